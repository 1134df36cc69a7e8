"""A drive to tell stories in: objects, sensors and faults, as serialized messages through a real Monitor."""

import heapq
import math
import struct
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.detections import DETECTION, Label
from uncertainty_monitor.monitor import Monitor
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.wire import ObjectReader, ObjectWriter, layout_of

SECOND, START = 10**9, 1_700_000_000 * 10**9
UNCERTAIN = "uncertainty_monitor/msg/UncertainDetections"
SOLID, FLAT = "vision_msgs/msg/Detection3DArray", "vision_msgs/msg/Detection2DArray"
SIZES = {Label.CAR: (4.2, 1.8, 1.5), Label.PEDESTRIAN: (0.6, 0.6, 1.7), Label.UNKNOWN: (1.0, 1.0, 1.0)}
FOCAL, WIDTH, HEIGHT, CAMERA_HEIGHT = 700.0, 1280, 720, 1.5
OPTICAL = (-0.5, 0.5, -0.5, 0.5)

STORE = get_typestore(Stores.ROS2_JAZZY)
STORE.register(get_types_from_msg(layout_of("tf2_msgs/msg/TFMessage").text, "tf2_msgs/msg/TFMessage"))


def make(name, *fields):
    return STORE.types[name.replace("/", "/msg/")](*fields)


def serialize(message):
    return bytes(STORE.serialize_cdr(message, message.__msgtype__))


def header(stamp, frame):
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(stamp, SECOND)), frame)


def transforms(stamp, parent, child, translation, rotation):
    motion = make(
        "geometry_msgs/Transform",
        make("geometry_msgs/Vector3", *translation),
        make("geometry_msgs/Quaternion", *rotation),
    )
    stamped = make("geometry_msgs/TransformStamped", header(stamp, parent), child, motion)
    return serialize(make("tf2_msgs/TFMessage", [stamped]))


def twist(stamp, speed, yaw_rate=0.0):
    linear, angular = make("geometry_msgs/Vector3", speed, 0, 0), make("geometry_msgs/Vector3", 0, 0, yaw_rate)
    motion = make("geometry_msgs/Twist", linear, angular)
    return serialize(make("geometry_msgs/TwistStamped", header(stamp, "base_link"), motion))


def _pose(x, y, yaw):
    return make(
        "geometry_msgs/Pose", make("geometry_msgs/Point", x, y, 0), make("geometry_msgs/Quaternion", *_turn(yaw))
    )


def odometry(stamp, pose, speed, yaw_rate=0.0):
    linear, angular = make("geometry_msgs/Vector3", speed, 0, 0), make("geometry_msgs/Vector3", 0, 0, yaw_rate)
    place = make("geometry_msgs/PoseWithCovariance", _pose(*pose), np.zeros(36))
    motion = make("geometry_msgs/TwistWithCovariance", make("geometry_msgs/Twist", linear, angular), np.zeros(36))
    return serialize(make("nav_msgs/Odometry", header(stamp, "odom"), "base_link", place, motion))


def path(stamp, points, frame="map"):
    head = header(stamp, frame)
    return serialize(
        make("nav_msgs/Path", head, [make("geometry_msgs/PoseStamped", head, _pose(*p, 0)) for p in points])
    )


def camera_info(stamp):
    projection = np.array([[FOCAL, 0, WIDTH / 2, 0], [0, FOCAL, HEIGHT / 2, 0], [0, 0, 1, 0]])
    whole = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    matrices = np.zeros(5), projection[:, :3].ravel(), np.eye(3).ravel(), projection.ravel()
    return serialize(
        make("sensor_msgs/CameraInfo", header(stamp, "optical"), HEIGHT, WIDTH, "", *matrices, 0, 0, whole)
    )


@dataclass
class Thing:
    """An object on the ground. `only` makes it a ghost of some sensors, and `scores` overrides theirs."""

    label: Label
    x: float
    y: float
    speed: float = 0.0
    only: tuple = ()
    scores: dict = field(default_factory=dict)
    #: Its speed along the ground's y axis, and whether every sensor misses it.
    leftward: float = 0.0
    missed: bool = False


@dataclass
class Sensor:
    """How a source really behaves, which the monitor is not told."""

    rate: float = 10.0
    phase: float = 0.0
    lag: float = 0.04
    view: float = 360.0
    #: The middle of its view, in degrees from its frame's x axis.
    facing: float = 0.0
    reach: float = 80.0
    score: float = 0.95
    noise: float = 0.03
    epistemic: float = math.nan
    aleatoric: float = math.nan
    variance: float = math.nan
    type_name: str = UNCERTAIN
    frame: str = "base_link"
    #: Where its frame is on the vehicle: x, y and yaw.
    mount: tuple = (0.0, 0.0, 0.0)
    clock_offset: float = 0.0
    silent: bool = False
    #: Its frames are held back, and sent this many at a time.
    burst: int = 1
    mute_when_empty: bool = False
    #: Changes to the rows, and to the bytes, just before they are sent.
    edit: object = None
    corrupt: object = None
    settings: dict = field(default_factory=dict)


def camera(**changes):
    settings = {"camera_info": "/camera_info"} | changes.pop("settings", {})
    return Sensor(**{"type_name": FLAT, "frame": "optical", "view": 80.0, "settings": settings} | changes)


class Drive:
    """With `obeys`, the vehicle keeps to the monitor's limit. It is held to that, as it is with `commanding`.

    `ego` is True for a twist, or "odometry" for a pose too. `edit_ego` may change the pose, the speed and the yaw rate
    that it reports. With `trajectory__topic="/plan"`, `plan` is sent at 5 Hz while it is set: (x, y) on the ground.
    """

    def __init__(
        self, sensors=None, *, speed=10.0, ego=True, obeys=False, tf=True, start=True, model=None, **parameters
    ):
        commanding = parameters.pop("commanding", obeys)
        self.sensors = sensors or {"lidar": Sensor(), "radar": Sensor(lag=0.06)}
        self.speed = self.cruise = speed
        self.yaw_rate, self.pose, self.obeys = 0.0, np.zeros(3), obeys
        self.ego_silent, self.tf_silent, self._with_pose = not ego, False, ego == "odometry"
        self.edit_ego, self.plan, self._steps = lambda *motion: motion, None, 0
        self.things, self.statuses, self.diagnosed, self.frames, self.sent = [], [], [], [], {}
        self.now, self.random, self._events, self._order = START, np.random.default_rng(0), [], count()
        flat = {name.replace("__", "."): value for name, value in parameters.items()} | (
            {"ego.topic": "/ego"} if ego else {}
        )
        for name, sensor in self.sensors.items():
            flat |= {f"sources.{name}.{key}": value for key, value in ({"topic": f"/{name}"} | sensor.settings).items()}
        self.config = parse(flat)
        self.monitor = Monitor(self.config, self, model, commanding=commanding)
        types = {"/ego": "geometry_msgs/msg/TwistStamped", "/camera_info": "sensor_msgs/msg/CameraInfo"}
        types |= {"/ego": "nav_msgs/msg/Odometry"} if self._with_pose else {}
        types |= {"/plan": "nav_msgs/msg/Path", "/driver": "uncertainty_monitor/msg/DriverState"}
        types |= dict.fromkeys(("/tf", "/tf_static"), "tf2_msgs/msg/TFMessage")
        types |= {f"/{name}": sensor.type_name for name, sensor in self.sensors.items()}
        self.handlers = {
            topic.name: self.monitor.connect(topic.name, topic.kind and layout_of(types[topic.name]))
            for topic in self.monitor.topics
        }
        self._writers = {name: ObjectWriter(layout_of(sensor.type_name)) for name, sensor in self.sensors.items()}
        self._readers, self._queue = {}, None
        if start:
            self.monitor.tick(START)
        self._at(START, self._step)
        for name, sensor in self.sensors.items():
            self._at(START + round(sensor.phase * SECOND), self._sense, name, 0)
            if tf:
                self._mount(sensor)

    def add_car(self, ahead, left=0.0, **details):
        return self._add(Label.CAR, ahead, left, details)

    def add_pedestrian(self, ahead, left=0.0, **details):
        return self._add(Label.PEDESTRIAN, ahead, left, details)

    def add_traffic(self):
        """Cars that keep pace in the lanes on either side, near and far."""
        places = ((12, 4.5), (22, -4.5), (34, 4.5), (45, -4.5))
        return [self.add_car(ahead, left, speed=self.speed) for ahead, left in places]

    def park_cars(self, length=400):
        """Along both sides of the road, clear of the path."""
        return [self.add_car(ahead, 6 * (-1) ** n) for n, ahead in enumerate(range(-70, length, 7))]

    def blind(self, *names):
        for name in names:
            self.sensors[name].edit = lambda rows: rows[:0]

    def send(self, topic, data):
        if self._queue is None:
            self.handlers[topic](data, self.now)
        else:
            self._queue.append((topic, data))

    def run(self, seconds):
        end = self.now + round(seconds * SECOND)
        while (moment := min(self._events[0][0], self.monitor.due)) <= end:
            self.now = max(self.now, moment)
            if self._events[0][0] <= self.now:
                _, _, action, arguments = heapq.heappop(self._events)
                action(*arguments)
            else:
                self.monitor.tick(self.now)
        self.now = end
        return self

    def stall(self, seconds):
        """The world goes on, and its messages queue, while the monitor does not run."""
        end, queued = self.now + round(seconds * SECOND), []
        while self._events[0][0] <= end:
            self.now, _, action, arguments = heapq.heappop(self._events)
            self._queue = queued
            action(*arguments)
        self.now, self._queue = end, None
        self.monitor.stalled(seconds)
        for message in queued:
            self.send(*message)

    def message(self, name, edit=None):
        """What the sensor would send of this moment."""
        sensor = self.sensors[name]
        rows = np.array([row for thing in self.things if (row := self._detect(name, thing))], DETECTION)
        rows = edit(rows) if edit else rows
        if sensor.mute_when_empty and not len(rows):
            return None
        stamp = self.now + round(sensor.clock_offset * SECOND)
        data = self._writers[name].write(stamp, sensor.frame, sensor.frame == "optical", rows)
        self.sent[name, stamp] = sensor.corrupt(data) if sensor.corrupt else data
        return self.sent[name, stamp]

    def seconds_until(self, holds, patience=10.0):
        """Run until the status satisfies `holds`, and say how long that took."""
        start, first = self.now, len(self.statuses)
        while self.now - start < patience * SECOND:
            self.run(0.05)
            if status := next((each for each in self.statuses[first:] if holds(each)), None):
                return (status.stamp - start) / SECOND
        return math.inf

    def since(self, seconds):
        return [status for status in self.statuses if status.stamp > self.now - seconds * SECOND]

    def seconds_until_cause(self, cause, patience=10.0):
        return self.seconds_until(lambda status: any(each.code == cause.code for each in status.details), patience)

    def modes_over(self, seconds):
        """Run on, and give every mode that was published meanwhile."""
        return {status.mode for status in self.run(seconds).since(seconds)}

    def codes_over(self, seconds):
        """Run on, and give every cause that was named meanwhile."""
        return {Cause.of(detail.code) for status in self.run(seconds).since(seconds) for detail in status.details}

    def detail(self, cause):
        return next(detail for detail in self.last.details if detail.code == cause.code)

    def gap_to(self, thing):
        """The metres from the front bumper to the near end of something that is straight ahead."""
        ahead = (complex(thing.x, thing.y) - complex(*self.pose[:2])) * np.exp(-1j * self.pose[2])
        return ahead.real - SIZES[thing.label][0] / 2 - self.config.vehicle.front

    def reset(self):
        """Whether it was accepted."""
        return self.monitor.reset(self.now)[0]

    def source(self, name):
        return next(source for source in self.last.sources if source.name == name)

    @property
    def last(self):
        return self.statuses[-1]

    @property
    def causes(self):
        return " | ".join(self.last.causes)

    @property
    def codes(self):
        return [Cause.of(detail.code) for detail in self.last.details]

    @property
    def rows(self):
        return self.frames[-1][1].rows

    @property
    def labels(self):
        return sorted(Label(label).name.lower() for label in self.rows["label"])

    @property
    def ids(self):
        """Those of the last UncertainDetections, where only the four bytes of `failure` follow them."""
        data, length = self.frames[-1][1].data, len(self.rows)
        return set(struct.unpack_from(f"<{length}Q", data, len(data) - 4 - 8 * length))

    def objects(self, layout, data, now):
        if layout not in self._readers:
            self._readers[layout] = ObjectReader(layout)
        self.frames.append((now, self._readers[layout].read(data)))

    def status(self, status):
        self.statuses.append(status)

    def diagnostics(self, status):
        self.diagnosed.append(status)

    def _add(self, label, ahead, left, details):
        x, y, yaw = self.pose
        place = complex(x, y) + complex(ahead, left) * np.exp(1j * yaw)
        self.things.append(Thing(label, place.real, place.imag, **details))
        return self.things[-1]

    def _at(self, moment, action, *arguments):
        heapq.heappush(self._events, (moment, next(self._order), action, arguments))

    def _mount(self, sensor):
        x, y, yaw = sensor.mount
        if sensor.frame == "optical":
            self.send("/tf_static", transforms(0, "base_link", "optical", (0, 0, CAMERA_HEIGHT), OPTICAL))
            if "/camera_info" in self.handlers:
                self.send("/camera_info", camera_info(START))
        elif sensor.frame not in ("base_link", "map"):
            self.send("/tf_static", transforms(0, "base_link", sensor.frame, (x, y, 0), _turn(yaw)))

    def _step(self):
        step = 0.02
        if self.now > START:
            self.pose += step * np.array(
                [self.speed * math.cos(self.pose[2]), self.speed * math.sin(self.pose[2]), self.yaw_rate]
            )
            for thing in self.things:
                thing.x, thing.y = thing.x + step * thing.speed, thing.y + step * thing.leftward
        if self.obeys and self.statuses:
            wanted = math.copysign(min(abs(self.cruise), self.last.speed_limit), self.cruise)
            self.speed += float(np.clip(wanted - self.speed, -4 * step, 4 * step))
        self._stepped = self.now
        if not self.ego_silent:
            pose, *motion = self.edit_ego(self.pose.copy(), self.speed, self.yaw_rate)
            self.send("/ego", odometry(self.now, pose, *motion) if self._with_pose else twist(self.now, *motion))
        planning, self._steps = "/plan" in self.handlers, self._steps + 1
        if (planning or any(sensor.frame == "map" for sensor in self.sensors.values())) and not self.tf_silent:
            self.send("/tf", transforms(self.now, "map", "base_link", (*self.pose[:2], 0), _turn(self.pose[2])))
        if planning and self.plan is not None and self._steps % 10 == 1:
            self.send("/plan", path(self.now, self.plan))
        self._at(self.now + round(step * SECOND), self._step)

    def _sense(self, name, number):
        sensor = self.sensors[name]
        self._at(START + round((sensor.phase + (number + 1) / sensor.rate) * SECOND), self._sense, name, number + 1)
        if heartbeat := sensor.settings.get("heartbeat"):
            self._at(self.now + round(sensor.lag * SECOND) + 1, self.send, heartbeat, b"")
        if not sensor.silent and (data := self.message(name, sensor.edit)) is not None:
            held = (sensor.burst - 1 - number % sensor.burst) / sensor.rate
            self._at(self.now + round((sensor.lag + held) * SECOND), self.send, f"/{name}", data)

    def _detect(self, name, thing):
        sensor, lead = self.sensors[name], (self.now - self._stepped) / SECOND
        ground = complex(thing.x + lead * thing.speed, thing.y + lead * thing.leftward)
        seen = (ground - complex(*self.pose[:2])) * np.exp(-1j * self.pose[2]) - lead * self.speed
        seen = (seen - complex(*sensor.mount[:2])) * np.exp(-1j * sensor.mount[2])
        if (
            thing.missed
            or name not in (thing.only or (name,))
            or abs(seen) > sensor.reach
            or abs(np.angle(seen * np.exp(-1j * math.radians(sensor.facing)), deg=True)) > sensor.view / 2
        ):
            return None
        place = (ground if sensor.frame == "map" else seen) + complex(*self.random.normal(0, sensor.noise, 2))
        length, width, height = SIZES[thing.label]
        box = place.real, place.imag, height / 2, length, width, height, -sensor.mount[2]
        if sensor.frame == "optical":
            box = _picture(place, length, width, height)
        figures = thing.scores.get(name, sensor.score), sensor.aleatoric, sensor.epistemic, sensor.variance
        return box and (*box, *figures, thing.label, 0, 0, -1, 0, False)


def _turn(yaw):
    return 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)


def _picture(place, length, width, height):
    depths = place.real + np.array([[-length / 2], [length / 2]])
    if depths.min() < 1:
        return None
    columns = np.clip(WIDTH / 2 - FOCAL * (place.imag + np.array([-width / 2, width / 2])) / depths, 0, WIDTH)
    lines = np.clip(HEIGHT / 2 + FOCAL * (CAMERA_HEIGHT - np.array([0, height])) / depths, 0, HEIGHT)
    centre = (columns.min() + columns.max()) / 2, (lines.min() + lines.max()) / 2
    return (*centre, 0.0, np.ptp(columns), np.ptp(lines), 0.0, 0.0) if np.ptp(columns) else None
