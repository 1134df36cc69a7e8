"""Random rigs of unlike sensors, the roads that they drive, and what can happen on the way."""

import math
from dataclasses import dataclass, replace

import numpy as np
from hypothesis import strategies as st

from tests.story import SECOND, SIZES, SOLID, UNCERTAIN, Drive, Sensor, camera
from uncertainty_monitor.config.schema import PolicySettings, Vehicle
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import Mode

VEHICLE, POLICY = Vehicle(), PolicySettings()
HEARTBEAT = 0.05


def stopping_distance(speed, age=0.0):
    """Written out here, so that the monitor's own is not checked against itself."""
    return abs(speed) * (VEHICLE.reaction_time + age) + speed**2 / (2 * VEHICLE.deceleration)


def codes(status):
    return {Cause.of(detail.code) for detail in status.details}


def modes(statuses):
    return {status.mode for status in statuses}


def is_stopped(status):
    return status.mode is Mode.SAFE_STOP


def is_nominal(status):
    return status.mode is Mode.NOMINAL


def tenths(least, most):
    return st.integers(round(10 * least), round(10 * most)).map(lambda number: number / 10)


def changed(column, change):
    """An edit of one column of a sensor's rows."""

    def edit(rows):
        rows[column] = change(rows[column])
        return rows

    return edit


FAULTS = {
    "silent": {"silent": True},
    "late": {"lag": 1.5},
    "malformed": {"corrupt": lambda data: data[:-9]},
    "nan": {"edit": changed("x", lambda _: np.nan)},
    "blind": {"edit": lambda rows: rows[:0]},
    "offset": {"edit": changed("y", lambda y: y + 3)},
    "dim": {"edit": changed("score", lambda score: 0.4 * score)},
    "unsure": {"epistemic": 0.9},
}
faults = st.sampled_from(list(FAULTS))
#: Those that show in the messages themselves, whatever the scene.
delivery_faults = st.sampled_from(["silent", "late", "malformed"])
scenes = st.sampled_from(["parked", "traffic", "empty"])
busy_scenes = st.sampled_from(["parked", "traffic"])


@dataclass(frozen=True)
class Rig:
    """Sensors of which "lidar" always covers the path, and a signed speed that stops well within its reach."""

    sensors: dict
    speed: float
    ego: object = True

    @property
    def age(self):
        """The seconds within which every source has told of a moment."""
        return max(sensor.lag + sensor.burst / sensor.rate for sensor in self.sensors.values())

    @property
    def period(self):
        return max(1 / sensor.rate for sensor in self.sensors.values())

    @property
    def stop_timeout(self):
        """The silence that stops the vehicle: five periods, 0.5 s at least, and two and a half pauses of a burst."""
        return max(max(5, 2.5 * sensor.burst) / sensor.rate for sensor in (*self.sensors.values(), Sensor()))

    def with_lidar(self, **changes):
        return replace(self, sensors=self.sensors | {"lidar": replace(self.sensors["lidar"], **changes)})

    def start(self, scene="empty", **options):
        return Trip(self, scene, **options)

    def cruise(self, scene="empty", **options):
        """Long enough for a source's bursts to be learnt, and for the start-up to be over."""
        trip = self.start(scene, **options).run(4)
        trip.seconds_until(lambda status: is_nominal(status) and status.speed_limit == math.inf)
        trip.obeys = options.get("obeys", False)
        return trip


class Trip(Drive):
    """A drive whose places are given from the leading bumper, in the direction of travel."""

    def __init__(self, rig, scene, **options):
        sensors = {name: replace(sensor) for name, sensor in rig.sensors.items()}
        super().__init__(sensors, **{"speed": rig.speed, "ego": rig.ego} | options | {"obeys": False})
        self.rig, self.direction = rig, math.copysign(1, rig.speed)
        self.bumper = VEHICLE.front if rig.speed > 0 else VEHICLE.rear
        #: The vehicle's unsigned speed at each status, and the indices of those that `reset` brought about.
        self.speeds, self.resets = [abs(self.speed)] * len(self.statuses), set()
        if scene == "parked":
            for number, gap in enumerate(range(-28, 70 + round(20 * abs(rig.speed)), 7)):
                self.car(gap, 5 * (-1) ** number)
        elif scene == "traffic":
            for gap, left in ((8, 4), (13, -4), (18, 4), (23, -4)):
                # Cars that reverse along on both sides have a test of their own.
                self.car(gap, left if rig.speed > 0 else 4, speed=rig.speed)

    def status(self, status):
        super().status(status)
        if hasattr(self, "speeds"):
            self.speeds.append(abs(self.speed))

    def _detect(self, name, thing):
        """Most parked cars are far out of reach, and that is quick to tell."""
        return super()._detect(name, thing) if abs(thing.x - self.pose[0]) < self.sensors[name].reach + 2 else None

    def car(self, gap, left=0.0, **details):
        return self.add_car(self.direction * (self.bumper + gap), left, **details)

    def person(self, gap, left=0.0, **details):
        return self.add_pedestrian(self.direction * (self.bumper + gap), left, **details)

    def gap_to(self, thing):
        return self.direction * (thing.x - self.pose[0]) - self.bumper - SIZES[thing.label][0] / 2

    def approach(self, thing, gap):
        while self.gap_to(thing) > gap and abs(self.speed) > 0.1:
            self.run(HEARTBEAT)
        return self

    def lose_person(self, gap, left=0.0):
        """A standing person who is detected for a second and a half, and by no source from `gap` on."""
        person = self.person(gap + 1.5 * abs(self.speed), left)
        self.run(1.5)
        person.missed = True
        return person

    def fail(self, fault, *names):
        """The named sources, or all. A fault of None makes them sound again."""
        for name in names or self.sensors:
            self.sensors[name] = replace(self.rig.sensors[name], **FAULTS.get(fault, {}))
        return self

    def during(self, seconds):
        """Run on, and give the statuses of that time."""
        first = len(self.statuses)
        return self.run(seconds).statuses[first:]

    def next_status(self):
        """Run on to a moment at which a status has just gone out."""
        first = len(self.statuses)
        while len(self.statuses) == first or self.last.stamp < self.now:
            self.run(max(self.monitor.due - self.now, 1) / SECOND)
        return self.last

    def reset(self):
        first = len(self.statuses)
        accepted, _ = self.monitor.reset(self.now)
        self.resets.update(range(first, len(self.statuses)))
        return accepted

    def live_through(self, events):
        for (kind, *details), seconds in events:
            if kind == "fault":
                fault, names = details
                self.fail(fault, *(name for name in self.sensors if name in names))
            elif kind == "person":
                gap, left, score, only = details
                self.person(gap, left, scores=dict.fromkeys(self.sensors, score), only=only)
            elif kind == "lost":
                self.lose_person(*details)
            elif kind == "ego":
                self.ego_silent = not self.ego_silent
            elif kind == "tf":
                self.tf_silent = not self.tf_silent
            elif kind == "stall":
                self.stall(*details)
            elif kind == "reset":
                self.next_status()
                self.reset()
            self.run(seconds)
        return self


@st.composite
def timings(draw):
    # Each period is a whole number of nanoseconds, or rounding would reorder the frames of a burst.
    rate = draw(st.sampled_from([10, 20, 16, 5]))
    return {
        "rate": rate,
        "phase": draw(st.sampled_from([0, 0.013, 0.037])),
        "lag": draw(st.sampled_from([0.04, 0.01, 0.09, 0.2])),
        "burst": draw(st.sampled_from([1, 1, 1, 2, 4] if rate >= 10 else [1])),
        "score": draw(st.sampled_from([0.95, 0.8, 0.6])),
    }


@st.composite
def sensors_3d(draw, name, direction):
    """One that looks in that direction, 1 or -1. Its range and its view are each stated or unset."""
    reach, view = draw(st.sampled_from([80, 50, 35])), draw(st.sampled_from([360, 180, 120, 70]))
    stated = {"range": reach} if draw(st.booleans()) else {}
    stated |= {"field_of_view": view} if draw(st.booleans()) else {}
    frame = draw(st.sampled_from(["base_link", name, "map"] if direction > 0 or view == 360 else [name]))
    mount = 0.0, 0.0, 0.0
    if frame == name:
        turns = [0.0, math.pi / 2, math.pi] if view == 360 else [0.0 if direction > 0 else math.pi]
        mount = direction * draw(tenths(0, 1)), draw(tenths(-0.4, 0.4)), draw(st.sampled_from(turns))
    kind = draw(st.sampled_from([UNCERTAIN, SOLID]))
    return Sensor(reach=reach, view=view, frame=frame, mount=mount, type_name=kind, settings=stated, **draw(timings()))


ALONE, WITH_CAMERA, PAIR, ALL = (), ("camera",), ("radar",), ("radar", "camera")


@st.composite
def rigs(draw, beside=(ALONE, WITH_CAMERA, ALONE, WITH_CAMERA, PAIR, ALL), directions=(1, 1, -1)):
    """A lidar, and one choice of what is `beside` it. The camera always looks forward."""
    direction, others = draw(st.sampled_from(directions)), draw(st.sampled_from(beside))
    sensors = {"lidar": draw(sensors_3d("lidar", direction))}
    if "radar" in others:
        sensors["radar"] = draw(sensors_3d("radar", direction))
    if "camera" in others:
        sensors["camera"] = camera(reach=draw(st.sampled_from([60, 40])), **draw(timings()))
    speed = draw(tenths(2, 13 if direction > 0 else 4))
    reach = min(sensor.reach for name, sensor in sensors.items() if name != "camera")
    # It leaves two seconds and some metres in which to watch an object before the vehicle must brake for it.
    while stopping_distance(speed, Rig(sensors, speed).age + 2) + 11 > reach:
        speed -= 0.5
    return Rig(sensors, direction * round(speed, 1), draw(st.sampled_from([True, "odometry"])))


_names = st.sampled_from([("lidar",), ("lidar", "radar", "camera"), ("camera",), ("radar",)])
_events = st.one_of(
    st.tuples(st.just("fault"), faults, _names),
    st.just(("fault", None, ())),
    st.tuples(st.just("person"), tenths(2, 30), tenths(-3, 3), st.sampled_from([0.2, 0.3, 0.45, 0.9]), _names),
    st.tuples(st.just("lost"), tenths(2, 20)),
    st.tuples(st.just("stall"), tenths(0.2, 1.5)),
    st.tuples(st.sampled_from(["reset", "ego", "tf"])),
)
#: Events for `Trip.live_through`, each with the seconds that follow it.
histories = st.lists(st.tuples(_events, tenths(0.1, 4)), min_size=2, max_size=6)


@dataclass(frozen=True)
class Story:
    """Any rig on any road, through any events."""

    rig: Rig
    scene: str
    events: list
    obeys: bool = True
    latch: bool = True

    def start(self):
        return self.rig.cruise(self.scene, obeys=self.obeys, policy__latch=self.latch)

    def play(self):
        return self.start().live_through(self.events)


stories = st.builds(Story, rigs(), scenes, histories, st.booleans(), st.booleans())
