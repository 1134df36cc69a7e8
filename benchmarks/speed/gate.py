"""Time velocity commands through the gate over DDS, beside a node that only passes their bytes on.

Run as: scripts/with-ros python benchmarks/speed/gate.py [--stamped]

Both nodes run at once and take commands in turn, so that a change in the machine's load falls on both alike. Meanwhile
the monitor watches one source at 10 Hz. A command that does not come back as it was sent counts as infinitely late.
"""

from __future__ import annotations

import argparse
import math
import struct
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from itertools import count, cycle
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import Twist, TwistStamped
from live import PERIOD, STAMP, parked_cars
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from vision_msgs.msg import Detection3DArray

from uncertainty_monitor.ros.inbox import Inbox
from uncertainty_monitor.ros.isolation import private_domain
from uncertainty_monitor.ros.session import ros_node

NODES = {"raw pass-through": "/relay", "gate": "/uncertainty_monitor"}
#: Seconds between commands, which drift through the source's period, and the most to wait for an answer or a start.
GAP, PATIENCE, START_UP = 0.007, 0.1, 12
SETTLING = 50


def relay(kind: Any) -> None:
    """An ordinary rclpy node that publishes each command as it came."""
    rclpy.init()
    node = Node("relay")
    output = node.create_publisher(kind, "~/cmd_vel_out", 10)
    node.create_subscription(kind, "~/cmd_vel_in", output.publish, qos_profile_sensor_data, raw=True)
    with suppress(Exception):  # Which one SIGTERM brings depends on where it lands.
        rclpy.spin(node)


class Stopwatch:
    """Plays the planner and the source, and times the answers."""

    def __init__(self, node: Node, kind: Any, objects: int) -> None:
        rng = np.random.default_rng(0)
        self._scenes = cycle([parked_cars(objects, rng) for _ in range(10)])
        self._source, self._next_frame = node.create_publisher(Detection3DArray, "lidar", 10), 0.0
        self._inputs = [node.create_publisher(kind, f"{name}/cmd_vel_in", 10) for name in NODES.values()]
        self._inbox = Inbox(node)
        for name in NODES.values():
            self._inbox.subscribe(kind, f"{name}/cmd_vel_out", qos_profile_sensor_data, lambda _: None)
        self._blank, self._numbers = serialize_message(kind())[:-48], count(1)

    def round(self) -> list[float]:
        """One command through each node, and their latencies in ms."""
        return [self._time(publisher) for publisher in self._inputs]

    def _time(self, publisher: Any) -> float:
        time.sleep(GAP)
        if time.perf_counter() >= self._next_frame:
            self._next_frame, scene = time.perf_counter() + PERIOD, next(self._scenes)
            stamp = struct.pack("<iI", *divmod(time.time_ns(), 1_000_000_000))
            self._source.publish(scene[: STAMP.start] + stamp + scene[STAMP.stop :])
        velocity = struct.pack("<6d", 1.0, 0, 0, 0, 0, 1e-6 * next(self._numbers))
        sent = time.perf_counter()
        publisher.publish(self._blank + velocity)
        while (left := sent + PATIENCE - time.perf_counter()) > 0:
            if (message := self._inbox.take(round(left * 1e9))) and velocity in message[1]:
                return (time.perf_counter() - sent) * 1e3
        return math.inf


def compare(kind: Any, objects: int, seconds: float) -> None:
    """Print each node's latency, and what the gate adds."""
    stamped = kind is TwistStamped
    settings = "sources.lidar.topic:=/lidar", "policy.latch:=false", "outputs:=[twist]", f"twist.stamped:={stamped}"
    commands = (
        [sys.executable, __file__, "--relay", *["--stamped"] * stamped],
        ["monitor_node", "--ros-args", "--log-level", "fatal", *(word for each in settings for word in ("-p", each))],
    )
    subprocess.run([sys.executable, "-c", "import uncertainty_monitor.monitor as m; m.compile_now()"], check=True)
    with private_domain(), ros_node("stopwatch", []) as node, ExitStack() as stack:
        for command in commands:
            stack.callback(stack.enter_context(subprocess.Popen(command)).terminate)
        stopwatch, end = Stopwatch(node, kind, objects), time.perf_counter() + START_UP
        while math.inf in stopwatch.round():
            if time.perf_counter() > end:
                sys.exit(f"commands did not pass both nodes within {START_UP} s")
        rounds, end = [], time.perf_counter() + seconds
        while time.perf_counter() < end or len(rounds) <= SETTLING:
            rounds.append(stopwatch.round())

    latencies = np.array(rounds[SETTLING:])
    figures = np.percentile(latencies, [50, 95, 99], axis=0, method="higher").T
    print(f"{len(latencies)} {kind.__name__} commands for each node, beside a source of {objects} objects")
    print(f"{'':20}{'p50 ms':>9}{'p95 ms':>9}{'p99 ms':>9}{'lost':>6}")
    for name, row, lost in zip(NODES, figures, np.isinf(latencies).sum(axis=0), strict=True):
        print(f"{name:20}{''.join(f'{figure:9.3f}' for figure in row)}{lost:6}")
    print(f"{'added':20}{''.join(f'{figure:9.3f}' for figure in figures[1] - figures[0])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stamped", action="store_true", help="send TwistStamped")
    parser.add_argument("--objects", type=int, default=100, help="in the source's message")
    parser.add_argument("--seconds", type=float, default=10, help="to time for")
    parser.add_argument("--relay", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    message_type = TwistStamped if options.stamped else Twist
    if options.relay:
        relay(message_type)
    else:
        compare(message_type, options.objects, options.seconds)
