"""Time the live node over DDS, beside two nodes that only pass objects on, and read its memory.

Run as: scripts/with-ros python benchmarks/speed/live.py [--objects N]

Three sources report the same parked cars at 10 Hz. Latency runs from just before the last source's message is published
until that frame's objects are back. The three nodes take turns in short rounds, so that a change in the machine's load
falls on all alike. A frame that is not answered counts as infinitely late.
"""

from __future__ import annotations

import argparse
import math
import struct
import subprocess
import sys
import time
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import numpy as np
import rclpy
from geometry_msgs.msg import TwistStamped
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message, serialize_message
from vision_msgs.msg import Detection3D, Detection3DArray, ObjectHypothesis, ObjectHypothesisWithPose

from uncertainty_monitor.ros.inbox import Inbox
from uncertainty_monitor.ros.isolation import private_domain
from uncertainty_monitor.ros.session import ros_node

SOURCES = ("lidar", "radar", "stereo")
PERIOD, STAGGER = 0.1, 0.02
STARTING_FRAMES, SETTLING_FRAMES, ROUNDS = 80, 20, 3
#: Where a serialized message holds its header's stamp.
STAMP = slice(4, 12)


def relay(kind: str) -> None:
    """An ordinary rclpy node that takes every source, and publishes the last one as it came."""
    rclpy.init()
    node = Node("relay")
    output = node.create_publisher(Detection3DArray, "/uncertainty_monitor/objects", 10)
    for name in SOURCES:
        forward = output.publish if name == SOURCES[-1] else lambda _: None
        node.create_subscription(Detection3DArray, name, forward, 10, raw=kind == "raw")
    with suppress(Exception):  # Which one SIGTERM brings depends on where it lands.
        rclpy.spin(node)


def parked_cars(count: int, rng: np.random.Generator) -> bytes:
    """Rows of cars on both sides of a clear lane, each measured with some noise."""
    message = Detection3DArray()
    message.header.frame_id = "base_link"
    for number in range(count):
        row, place = divmod(number, 20)
        hypothesis = ObjectHypothesis(class_id="car", score=float(rng.uniform(0.85, 0.99)))
        car = Detection3D(header=message.header, results=[ObjectHypothesisWithPose(hypothesis=hypothesis)])
        car.bbox.center.position.x = 6.0 * row + float(rng.normal(0, 0.05))
        car.bbox.center.position.y = (-1) ** place * (4.0 + 3.0 * (place // 2)) + float(rng.normal(0, 0.05))
        car.bbox.size.x, car.bbox.size.y, car.bbox.size.z = 4.4, 1.8, 1.5
        message.detections.append(car)
    return serialize_message(message)


class Stopwatch:
    """Plays the sources, and times the answers."""

    def __init__(self, node: Node, objects: int) -> None:
        rng = np.random.default_rng(0)
        self._node, self._objects = node, objects
        self._scenes = cycle([parked_cars(objects, rng) for _ in range(10)])
        self._sources = [node.create_publisher(Detection3DArray, name, 10) for name in SOURCES]
        self._ego = node.create_publisher(TwistStamped, "twist", 10)
        self._inbox = Inbox(node)
        self._inbox.subscribe(Detection3DArray, "/uncertainty_monitor/objects", qos_profile_sensor_data, self._note)
        self._answer = math.inf, b""

    def time_node(self, command: list[str], frames: int) -> tuple[list[float], float]:
        """Start a node, and return its latencies (ms) and its peak resident memory (MB)."""
        with subprocess.Popen(command) as process:
            try:
                # A plain node may be too slow ever to answer within the period.
                if not any(math.isfinite(self._frame()) for _ in range(STARTING_FRAMES) if process.poll() is None):
                    return [math.inf] * frames, math.nan
                latencies = [self._frame() for _ in range(SETTLING_FRAMES + frames)][SETTLING_FRAMES:]
                if len(deserialize_message(self._answer[1], Detection3DArray).detections) != self._objects:
                    sys.exit(f"{command[0]} did not answer with all {self._objects} objects")
                peak = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
                return latencies, int(peak) * 1024 / 1e6
            finally:
                process.terminate()

    def _frame(self) -> float:
        start, motion = time.perf_counter(), TwistStamped()
        motion.header.stamp, motion.header.frame_id = self._node.get_clock().now().to_msg(), "base_link"
        self._ego.publish(motion)
        stamp = struct.pack("<iI", motion.header.stamp.sec, motion.header.stamp.nanosec)
        for turn, source in enumerate(self._sources):
            scene = next(self._scenes)
            data = scene[: STAMP.start] + stamp + scene[STAMP.stop :]
            self._listen_until(start + STAGGER * (turn + 0.5))
            sent = time.perf_counter()
            source.publish(data)
        self._listen_until(start + PERIOD)
        received, answer = self._answer
        return (received - sent) * 1e3 if answer[STAMP] == stamp and received > sent else math.inf

    def _listen_until(self, moment: float) -> None:
        while (left := moment - time.perf_counter()) > 0:
            if message := self._inbox.take(round(left * 1e9)):
                callback, data = message
                callback(data)

    def _note(self, data: bytes) -> None:
        self._answer = time.perf_counter(), data


def compare(objects: int, frames: int) -> None:
    """Print each node's latency and memory."""
    settings = ["ego.topic:=/twist", *(f"sources.{name}.topic:=/{name}" for name in SOURCES)]
    commands = {
        "raw pass-through": [sys.executable, __file__, "--relay", "raw"],
        "plain pass-through": [sys.executable, __file__, "--relay", "plain"],
        "monitor_node": ["monitor_node", "--ros-args", "--log-level", "fatal"],
    }
    commands["monitor_node"] += [word for setting in settings for word in ("-p", setting)]
    subprocess.run([sys.executable, "-c", "import uncertainty_monitor.monitor as m; m.compile_now()"], check=True)
    with private_domain(), ros_node("stopwatch", []) as node:
        stopwatch = Stopwatch(node, objects)
        each = math.ceil(frames / ROUNDS)
        rounds = [[stopwatch.time_node(command, each) for command in commands.values()] for _ in range(ROUNDS)]

    print(f"{len(SOURCES)} sources of {objects} objects at {1 / PERIOD:.0f} Hz, {each * ROUNDS} frames for each node")
    print(f"{'':20}{'p50 ms':>9}{'p95 ms':>9}{'p50/raw':>9}{'lost':>6}{'peak MB':>9}")
    raw_median = None
    for name, results in zip(commands, zip(*rounds, strict=True), strict=True):
        latencies = np.concatenate([latencies for latencies, _ in results])
        median, tail = np.percentile(latencies, [50, 95], method="higher")
        raw_median = raw_median or median
        lost, memory = np.isinf(latencies).sum(), max(peak for _, peak in results)
        print(f"{name:20}{median:9.2f}{tail:9.2f}{median / raw_median:9.2f}{lost:6}{memory:9.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--objects", type=int, default=100, help="in each source's message")
    parser.add_argument("--frames", type=int, default=90, help="to time for each node")
    parser.add_argument("--relay", choices=["raw", "plain"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.relay:
        relay(options.relay)
    else:
        compare(options.objects, options.frames)
