"""The other side of the wire: starts the real programs, and talks to them over DDS.

Simulated time runs far ahead of discovery, and topics overtake one another. So a status says nothing of what has
arrived on another topic: wait for that with `Rig.until`, or with `Drive.feed_until` if it takes more frames.
"""

import subprocess
import time
from contextlib import suppress
from itertools import count

import pytest

pytest.importorskip("uncertainty_monitor.msg", reason="needs ROS 2 and the built messages: run under scripts/with-ros")

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistStamped
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from uncertainty_monitor.msg import MonitorStatus, UncertainDetections

SECOND = 1_000_000_000
FRAME = SECOND // 10
START = 1000 * SECOND
#: Seconds. Only a failing test waits this long, or one whose node must first compile.
GIVE_UP = 180
#: The longest wait for one message, in seconds.
TURN = 0.02
NODE = "/uncertainty_monitor"
#: On real time, so that a busy test machine is not taken for a failed source.
PATIENT = [f"sources.{name}.{setting}" for name in ("lidar", "stereo") for setting in ("timeout:=1", "stop_timeout:=2")]
PATIENT += ["ego.timeout:=1"]


def nanoseconds(stamp):
    return stamp.sec * SECOND + stamp.nanosec


def to_stamp(now):
    return Time(sec=now // SECOND, nanosec=now % SECOND)


def said(status):
    return " | ".join([*status.causes, *(source.reason for source in status.sources)])


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.node = Node("rig", start_parameter_services=False)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.statuses = self.listen(MonitorStatus, f"{NODE}/status")
        self.diagnostics = self.listen(DiagnosticArray, "/diagnostics")
        self.processes, self.clients = {}, {}
        self.monitor = None

    def listen(self, message_type, topic, qos=2000, **options):
        heard = []
        self.node.create_subscription(message_type, topic, lambda message: heard.append(message), qos, **options)  # noqa: PLW0108 (rclpy inspects the callback)
        return heard

    def spawn(self, *command):
        path = self.folder / f"output-{len(self.processes)}.txt"
        with path.open("w") as output:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        self.processes[process] = path
        return process

    def output(self, process=None):
        return self.processes[process or self.monitor].read_text()

    def start(self, *settings, params=None, program=("monitor_node",)):
        """Start the node with NAME:=VALUE settings, and wait for its first status."""
        self.statuses.clear()
        arguments = [word for setting in settings for word in ("-p", setting)]
        self.monitor = self.spawn(*program, "--ros-args", *(["--params-file", params] if params else []), *arguments)
        self.until(lambda: self.statuses)

    @property
    def status(self):
        return self.statuses[-1]

    @property
    def diagnosed(self):
        """The name of the mode in the latest diagnostics."""
        return self.diagnostics[-1].status[0].values[0].value

    def until(self, condition, meanwhile=lambda: None):
        deadline = time.monotonic() + GIVE_UP
        while not condition():
            died = self.monitor and self.monitor.poll()
            if died or time.monotonic() > deadline:
                outputs = "\n".join(map(self.output, self.processes))
                pytest.fail(f"{'the node died' if died else 'gave up'} at {self.statuses[-1:]}\n{outputs}")
            meanwhile()
            self.executor.spin_once(TURN)

    def spin(self, seconds):
        """For pacing, and to show that nothing comes. Time in which this process did not run skips no turn."""
        end, turns = time.monotonic() + seconds, count()
        self.until(lambda: next(turns) >= seconds / TURN and time.monotonic() > end)

    def deliver(self, publisher):
        """Wait until a reliable subscriber holds all that has been published."""
        self.until(lambda: publisher.get_subscription_count() and publisher.wait_for_all_acked(Duration(seconds=TURN)))

    def advertised(self):
        """The topics that the monitor publishes on from its start, of which the markers' is made last."""

        def topics():
            return dict(self.node.get_publisher_names_and_types_by_node(NODE[1:], "/"))

        self.until(lambda: NODE[1:] in self.node.get_node_names() and f"{NODE}/markers" in topics())
        return set(topics())

    def call(self, service_type, name, node=NODE, **request):
        if (name := f"{node}/{name}") not in self.clients:
            self.clients[name] = self.node.create_client(service_type, name)
        client = self.clients[name]
        self.until(client.service_is_ready)
        future = client.call_async(service_type.Request(**request))
        self.until(future.done)
        return future.result()

    def reset(self, node=NODE):
        return self.call(Trigger, "reset", node)

    def close(self):
        """The subscribers go first, so that no monitor waits for them to acknowledge its last status."""
        self.executor.shutdown()
        self.node.destroy_node()
        for process in self.processes:
            process.terminate()
        for process in self.processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()


class Drive:
    """Two detectors that agree on some cars, which keep pace with a vehicle that obeys no limit."""

    SETTINGS = ("sources.lidar.topic:=/lidar", "sources.stereo.topic:=/stereo", "ego.topic:=/twist")

    def __init__(self, rig, *settings, simulated=True, cars=3, heard=True, **options):
        """With `heard`, it waits until the monitor has found a subscriber for each of its commands."""
        self.rig, self.simulated, self.cars = rig, simulated, cars
        self.now, self.frames, self.offset, self.speed = START, 0, 0, 5.0
        self.epistemic = {"lidar": 0.05, "stereo": 0.05}
        #: Each source's frame, and how far ahead of the vehicle's that lies.
        self.mounts = dict.fromkeys(self.epistemic, ("base_link", 0.0))
        #: What a source sends in place of its detections: bytes, or None for nothing.
        self.instead = {}
        #: The statuses of each monitor that simulated time must not leave behind.
        self.followers = [rig.statuses]
        self.sources = {name: rig.node.create_publisher(UncertainDetections, name, 100) for name in self.epistemic}
        self.ego = rig.node.create_publisher(TwistStamped, "twist", 100)
        self.clock = rig.node.create_publisher(Clock, "clock", 100)
        rig.start(*self.SETTINGS, f"use_sim_time:={simulated}", *settings, **options)
        rig.until(lambda: all(topic.get_subscription_count() for topic in (self.ego, *self.sources.values())))
        rig.until(lambda: rig.diagnostics)
        if heard:
            self.until_heard()

    def until_heard(self):
        """The monitor asks the graph on real time, and logs what it finds."""
        self.rig.until(lambda: self.rig.output().rfind("does not arrive") <= self.rig.output().rfind("outputs arrive"))

    def set_clock(self, now):
        self.now = now
        self.clock.publish(Clock(clock=to_stamp(now)))

    def step(self):
        """One frame. On simulated time, it returns once the node has reached it."""
        if self.simulated:
            self.set_clock(self.now + FRAME)
        else:
            self.now = time.time_ns()
        self.frames += 1
        header = Header(stamp=to_stamp(self.now + self.offset), frame_id="base_link")
        motion = TwistStamped(header=header)
        motion.twist.linear.x = self.speed
        self.ego.publish(motion)
        for name, source in self.sources.items():
            if message := self.instead.get(name, self._detections(name, header.stamp)):
                source.publish(message)
        if self.simulated:
            self.rig.until(self._is_followed, self._repeat_clock)
        else:
            self.rig.spin(FRAME / SECOND)

    def run(self, seconds):
        for _ in range(round(seconds * SECOND / FRAME)):
            self.step()
        return self.rig.status

    def until(self, condition):
        """Drive until the status meets a condition. The limit is in frames, so it is no use for other topics."""
        seconds = 30 if self.simulated else GIVE_UP
        for _ in range(seconds * SECOND // FRAME):
            self.step()
            if condition(self.rig.status):
                return self.rig.status
        return pytest.fail(f"still {self.rig.status} after {seconds} s\n{self.rig.output()}")

    def until_mode(self, mode):
        return self.until(lambda status: status.mode == mode)

    def feed_until(self, condition):
        """Drive on, in a state that lasts, for as many frames as DDS takes to bring something."""
        self.rig.until(condition, self.step)

    def _is_followed(self):
        return all(0 <= self.now - nanoseconds(statuses[-1].header.stamp) < FRAME for statuses in self.followers)

    def _repeat_clock(self):
        self.set_clock(self.now)

    def _detections(self, name, stamp):
        frame, ahead = self.mounts[name]
        jitter = 0.01 * (self.frames % 7)  # Exact repeats would be a frozen detector.
        places = [(12.0 + 8 * (car // 3) + jitter - ahead, (0.0, 4.0, -4.0)[car % 3]) for car in range(self.cars)]
        return UncertainDetections(
            header=Header(stamp=stamp, frame_id=frame),
            box_type=UncertainDetections.BOX_3D,
            label=["car"] * self.cars,
            score=[0.9] * self.cars,
            aleatoric=[0.1] * self.cars,
            epistemic=[self.epistemic[name]] * self.cars,
            box=[number for x, y in places for number in (x, y, 0.75, 4.4, 1.8, 1.5, 0.0)],
        )
