"""Time ros/inbox.py, which uses rclpy's private WaitSet, against rclpy's own executor.

Run as: scripts/with-ros python benchmarks/speed/inbox.py

Each takes the same small raw messages from six topics, one at a time as a node that keeps up does. Times are the CPU
time of the taking alone, and the two take turns. Then each is given a backlog, to see whether it keeps its order.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from statistics import median

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_msgs.msg import UInt8

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.ros.inbox import Inbox
from uncertainty_monitor.ros.isolation import private_domain
from uncertainty_monitor.ros.session import ros_node

TOPICS, MESSAGES, BACKLOG = 6, 3000, 60
QOS = QoSProfile(depth=BACKLOG)


class Receiver:
    """A node that publishes to itself, and reads with an Inbox or with an executor."""

    def __init__(self, node: Node, *, with_inbox: bool) -> None:
        self._received: list[bytes] = []
        topics = [f"~/topic_{index}" for index in range(TOPICS)]
        self._publishers = [node.create_publisher(UInt8, topic, QOS) for topic in topics]
        self._spin: Callable[[], object]
        if with_inbox:
            inbox = Inbox(node)
            self._spin = lambda: (message := inbox.take(SECOND)) and message[0](message[1])
            for topic in topics:
                inbox.subscribe(UInt8, topic, QOS, self._keep)
        else:
            executor = SingleThreadedExecutor()
            executor.add_node(node)
            self._spin = lambda: executor.spin_once(1.0)
            for topic in topics:
                node.create_subscription(UInt8, topic, self._keep, QOS, raw=True)

    def take(self, topics: list[int]) -> tuple[int, bool]:
        """Send a message on each, and take them all. Returns the CPU time in ns, and whether they came in order."""
        self._received.clear()
        for number, topic in enumerate(topics):
            self._publishers[topic % TOPICS].publish(UInt8(data=number))
        began, end = time.thread_time_ns(), time.monotonic() + 10
        while len(self._received) < len(topics):
            self._spin()
            if time.monotonic() > end:
                raise SystemExit("a message did not arrive")
        return time.thread_time_ns() - began, [data[4] for data in self._received] == list(range(len(topics)))

    def _keep(self, data: bytes) -> None:
        self._received.append(data)


if __name__ == "__main__":
    with private_domain(), ros_node("inbox", []) as first:
        receivers = {"Inbox": Receiver(first, with_inbox=True), "executor": Receiver(Node("plain"), with_inbox=False)}
        rounds = [[receiver.take([number])[0] for receiver in receivers.values()] for number in range(MESSAGES)]
        times = [median(column) for column in zip(*rounds, strict=True)]
        print(f"{'':10}{'µs a message':>14}{'ratio':>8}{'backlog in order':>18}")
        for (name, receiver), taken in zip(receivers.items(), times, strict=True):
            in_order = receiver.take([number // 4 for number in range(BACKLOG)])[1]
            print(f"{name:10}{taken / 1e3:14.1f}{taken / times[0]:8.1f}{'yes' if in_order else 'no':>18}")
