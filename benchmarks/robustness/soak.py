"""Soak the live node, and exit with 1 if its memory grows, a status is late, or it stops the vehicle without cause.

Run as: scripts/with-ros python benchmarks/robustness/soak.py [--minutes 30] [--load CORES]

Six sources report the cars that the vehicle passes, at 30 Hz. Every few seconds one thing goes wrong: a source
restarts, a source's stamps jump, or the node's system clock steps, with the sources' or alone. The machine's own clock
is not touched.

A status is late by however much more than a heartbeat has passed since the last. That is judged by the node's stamps
and by arrival. Time for which this program itself did not run is taken off the second, and may make a stop rightful.

It fails on a false stop, a status 100 ms late, or 2 MB of memory growth.
"""

from __future__ import annotations

import argparse
import math
import os
import signal
import struct
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count, cycle
from pathlib import Path

import numpy as np
from geometry_msgs.msg import TwistStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.serialization import deserialize_message, serialize_message
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection3D, Detection3DArray, ObjectHypothesis, ObjectHypothesisWithPose

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.ros.inbox import Inbox
from uncertainty_monitor.ros.isolation import private_domain
from uncertainty_monitor.ros.session import message_class, ros_node
from uncertainty_monitor.run import HEARTBEAT
from uncertainty_monitor.status import Mode

SOURCES = tuple(f"source_{number}" for number in range(6))
RATE, CARS, SPEED, ROAD = 30, 20, 10.0, 80.0
MILLISECOND = SECOND // 1000
#: What is allowed: lateness, and growth (MB) after the first fifth of the run.
LATE, GROWTH = 100 * MILLISECOND, 2.0
#: If this program does not run for this long, every source is indeed silent.
STARVED = SECOND // 4
#: How far the node's clock is from the machine's after each step, and how far a source's stamps jump.
CLOCKS = tuple(round(seconds * SECOND) for seconds in (0, -3600, -3595, 86400, 86399.5, 2, -2))
JUMPS = tuple(round(seconds * SECOND) for seconds in (3600, -3600, 5, -5, 0.5, -0.5, -1e9))

NODE = f"""
import itertools, signal, time
from uncertainty_monitor.ros.monitor.node import main
real, clocks = time.time_ns, itertools.cycle({CLOCKS})
def step(*_):
    offset = next(clocks)
    time.time_ns = lambda: real() + offset
step()
signal.signal(signal.SIGUSR1, step)
raise SystemExit(main())
"""
#: Keeps a core busy for a share of each tenth of a second.
LOAD = """
import sys, time
share = float(sys.argv[1])
while True:
    until = time.monotonic() + share / 10
    while time.monotonic() < until:
        pass
    time.sleep((1 - share) / 10)
"""


def stamped(data: bytes, stamp: int) -> bytes:
    """A serialized message, under another stamp."""
    return data[:4] + struct.pack("<iI", *divmod(stamp, SECOND)) + data[12:]


class Road:
    """Cars parked on both sides of a clear lane. Their places are written straight into a serialized message."""

    def __init__(self) -> None:
        marks = 1234.5, 6789.5
        car = Detection3D(results=[ObjectHypothesisWithPose(hypothesis=ObjectHypothesis(class_id="car", score=0.95))])
        car.header.frame_id = "base_link"
        car.bbox.center.position.x, car.bbox.center.position.y = marks
        car.bbox.size.x, car.bbox.size.y, car.bbox.size.z = 4.4, 1.8, 1.5
        self._data = bytearray(serialize_message(Detection3DArray(header=car.header, detections=[car] * CARS)))
        self._numbers = np.frombuffer(self._data, np.float64, (len(self._data) - 4) // 8, offset=4)
        self._x, self._y = (np.flatnonzero(self._numbers == mark) for mark in marks)
        self._ahead, self._aside = np.arange(CARS) * ROAD / CARS, np.resize([4.0, -4.0], CARS)
        self._rng = np.random.default_rng(0)

    def seen(self, driven: float) -> bytes:
        """A noisy measurement, after so many metres."""
        noise = self._rng.normal(0, 0.05, (2, CARS))
        self._numbers[self._x] = (self._ahead - driven) % ROAD - ROAD / 4 + noise[0]
        self._numbers[self._y] = self._aside + noise[1]
        return bytes(self._data)


class Judge:
    """Reads every status."""

    def __init__(self, node: Node, inbox: Inbox) -> None:
        self._type = message_class("uncertainty_monitor/msg/MonitorStatus")
        self._reset = node.create_client(Trigger, "/uncertainty_monitor/reset")
        self._inbox = inbox
        inbox.subscribe(self._type, "/uncertainty_monitor/status", QoSProfile(depth=1000), self._hear)
        #: From the first NOMINAL on, each status's stamp on the machine's clock, and its arrival less `lost`.
        self.stamps: list[int] = []
        self.arrivals: list[int] = []
        #: For how long this program has been kept from running, in all and at the most, and when it was last starved.
        self.lost = self.most_lost = self._starved_at = 0
        self.modes: Counter[Mode] = Counter()
        self.false_stops = self.rightful_stops = 0
        self._mode = Mode.SAFE_STOP

    def overslept(self, by: int) -> None:
        """Note that this program woke late."""
        self.lost, self.most_lost = self.lost + by, max(self.most_lost, by)
        if by > STARVED:
            self._starved_at = time.monotonic_ns()

    def _hear(self, data: bytes) -> None:
        status, now = deserialize_message(data, self._type), time.monotonic_ns()
        before, self._mode = self._mode, Mode(status.mode)
        if not self.stamps and self._mode is not Mode.NOMINAL:
            return
        stamp, sent = (
            status.header.stamp.sec * SECOND + status.header.stamp.nanosec,
            self._inbox.info["source_timestamp"],
        )
        self.stamps.append(min((stamp - offset for offset in CLOCKS), key=lambda each: abs(each - sent)))
        self.arrivals.append(now - self.lost)
        self.modes[self._mode] += 1
        if self._mode is not before:
            print(f"{(self.stamps[-1] - self.stamps[0]) / SECOND:7.1f} s  {self._mode.name}", *status.causes, sep="; ")
        if self._mode is Mode.SAFE_STOP and before is not Mode.SAFE_STOP:
            rightful = now - self._starved_at < SECOND
            self.rightful_stops += rightful
            self.false_stops += not rightful
        if status.latched:
            self._reset.call_async(Trigger.Request())


class Vehicle:
    """Plays the sources and the odometry, and upsets them."""

    def __init__(self, node: Node, monitor: subprocess.Popen[bytes]) -> None:
        self._node, self._monitor, self._inbox, self._road = node, monitor, Inbox(node), Road()
        self.judge = Judge(node, self._inbox)
        self._publishers = {name: node.create_publisher(Detection3DArray, name, 10) for name in SOURCES}
        self._ego = node.create_publisher(TwistStamped, "twist", 10)
        motion = TwistStamped()
        motion.header.frame_id, motion.twist.linear.x = "base_link", SPEED
        self._motion = serialize_message(motion)
        #: How far the vehicle's clock is from the machine's, and each source's stamps from the vehicle's clock.
        self._clock, self._jumps = 0, dict.fromkeys(SOURCES, 0)
        self._due = self._start = time.monotonic_ns()

    def drive(self, seconds: float) -> None:
        """Publish for this long. The sources take turns, evenly spread over each period."""
        for name in SOURCES * round(seconds * RATE):
            self._listen_until(self._due)
            now, stamp = time.monotonic_ns(), time.time_ns() + self._clock
            self._due = max(self._due + SECOND // (RATE * len(SOURCES)), now)
            if name == SOURCES[0]:
                self._ego.publish(stamped(self._motion, stamp))
            if publisher := self._publishers.get(name):
                data = self._road.seen(SPEED * (now - self._start) / SECOND)
                publisher.publish(stamped(data, stamp + self._jumps[name]))
        if self._monitor.poll() is not None:
            sys.exit(f"the node ended with status {self._monitor.returncode}")

    def upset(self) -> Iterator[str]:
        """Drive on for ever, and name each upset once it is over."""
        clocks, jumps, clock = cycle((*CLOCKS[1:], CLOCKS[0])), cycle(JUMPS), 0
        for turn in count():
            name = SOURCES[turn % len(SOURCES)]
            self._node.destroy_publisher(self._publishers.pop(name))
            self.drive(1.5)
            self._publishers[name] = self._node.create_publisher(Detection3DArray, name, 10)
            self.drive(2.5)
            yield "restarts"

            self._jumps[name] = next(jumps)
            self.drive(2)
            self._jumps[name] = 0
            self.drive(2)
            yield "jumps of a source's stamps, there and back"

            before, clock, alone = clock, next(clocks), turn % 3 == 0
            self._monitor.send_signal(signal.SIGUSR1)
            self._clock += 0 if alone else clock - before
            self.drive(3)
            yield "steps of the node's clock alone" if alone else "steps of every clock"

    def _listen_until(self, moment: int) -> None:
        while True:
            asleep = time.monotonic_ns()
            message = self._inbox.take(moment - asleep)
            if (over := time.monotonic_ns() - moment) > HEARTBEAT // 5:
                self.judge.overslept(over)
                moment += over
            if message:
                callback, data = message
                callback(data)
            elif over >= 0:
                return


def resident(process: subprocess.Popen[bytes]) -> float:
    """A process's own memory, in MB. Mapped files are left out, since the kernel drops them and so hides growth."""
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("RssAnon:")[2].split()[0]) * 1024 / 1e6


def start(stack: ExitStack, program: str, *arguments: str) -> subprocess.Popen[bytes]:
    """Run Python source until the stack closes."""
    process = stack.enter_context(subprocess.Popen([sys.executable, "-c", program, *arguments]))
    stack.callback(process.terminate)
    return process


def soak(minutes: float, load: float) -> bool:
    """Print what was measured, and return whether it all holds."""
    settings = ["ego.topic:=/twist", *(f"sources.{name}.topic:=/{name}" for name in SOURCES)]
    arguments = ["--ros-args", "--log-level", "error", *(word for setting in settings for word in ("-p", setting))]
    subprocess.run([sys.executable, "-c", "import uncertainty_monitor.monitor as m; m.compile_now()"], check=True)
    with private_domain(), ros_node("soak", []) as node, ExitStack() as stack:
        monitor = start(stack, NODE, *arguments)
        vehicle = Vehicle(node, monitor)
        judge, patience = vehicle.judge, time.monotonic() + 180
        while not judge.stamps:
            vehicle.drive(1)
            if time.monotonic() > patience:
                sys.exit("the node never reached NOMINAL")
        for _ in range(cores := math.ceil(load)):
            start(stack, LOAD, str(load / cores))
        memory, loads, upsets, end = [], [], Counter[str](), time.monotonic() + 60 * minutes
        for upset in vehicle.upset():
            upsets[upset] += 1
            memory.append(resident(monitor))
            loads.append(os.getloadavg()[0])
            if time.monotonic() >= end:
                break
        # A node that has hung sends no late status, so the end counts as one.
        timelines = {
            "stamp": [*judge.stamps, time.time_ns()],
            "arrival": [*judge.arrivals, time.monotonic_ns() - judge.lost],
        }

    print(f"{minutes:g} min of {len(SOURCES)} sources of {CARS} objects at {RATE} Hz")
    print(f"load average: mean {np.mean(loads):.1f}, most {max(loads):.1f}, on {os.cpu_count()} cores")
    print("upsets:", "; ".join(f"{times} {upset}" for upset, times in upsets.items()))
    print("statuses:", ", ".join(f"{judge.modes[mode]} {mode.name}" for mode in Mode))
    print(f"this program was kept waiting for {judge.most_lost / MILLISECOND:.0f} ms at most")
    print(
        "memory without mapped files, MB:",
        *(f"{part.max():.1f}" for part in np.array_split(memory, min(10, len(memory)))),
    )
    growth = max(memory[len(memory) // 5 :]) - memory[len(memory) // 5]
    verdicts = {
        f"memory grew by {growth:.2f} MB after the first fifth": growth <= GROWTH,
        f"{judge.false_stops} false stops, and {judge.rightful_stops} for true silence": not judge.false_stops,
    }
    for name, times in timelines.items():
        late = np.diff(times) - HEARTBEAT
        tail, most = np.percentile(late, [99.9, 100]) / MILLISECOND
        line = f"late by {name}: p99.9 {tail:.0f} ms, most {most:.0f} ms, {(late > LATE).sum()} past the limit"
        verdicts[line] = late.max() <= LATE
    for line, holds in verdicts.items():
        print("pass" if holds else "FAIL", line)
    return all(verdicts.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=30.0)
    parser.add_argument(
        "--load", type=float, default=1.0, metavar="CORES", help="of competing work, which may be a share"
    )
    options = parser.parse_args()
    sys.exit(not soak(options.minutes, options.load))
