"""Publishes what the monitor decides, as bytes, and logs each change of mode."""

from __future__ import annotations

import time
from collections.abc import Sequence

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import Publisher

from uncertainty_monitor.ros.clocks import LEAST_STEP
from uncertainty_monitor.ros.message_types import message_class
from uncertainty_monitor.ros.stacks import Stack
from uncertainty_monitor.status import Mode, Status
from uncertainty_monitor.wire import Layout, encode_diagnostics, encode_status

_DEPTH = 50
_LAST_WORD = Duration(seconds=0.5)


class Outputs:
    """The node's `Outlet`. Its topics are reliable and volatile: a heartbeat must not outlive its moment."""

    def __init__(self, node: Node, *, simulated: bool) -> None:
        self._node, self._simulated = node, simulated
        self._status = node.create_publisher(message_class("uncertainty_monitor/msg/MonitorStatus"), "~/status", _DEPTH)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", _DEPTH)
        #: With its namespace, since all monitors share /diagnostics.
        self._name = node.get_fully_qualified_name().removeprefix("/")
        self._objects: Publisher = None
        self._objects_type = ""
        #: The adapters that command the vehicle. They hear of each status first.
        self.stacks: Sequence[Stack] = ()
        self.latest: Status | None = None
        self._logged: tuple[Mode, bool] | None = None
        #: The system clock less the steady one at the start, and how far the system clock has stepped since.
        self._offset, self._stepped = time.time_ns() - time.monotonic_ns(), 0

    def objects(self, layout: Layout, data: bytes, _now: int) -> None:
        """Publish objects, in the lead source's type."""
        if layout.name != self._objects_type:
            if self._objects:
                self._node.destroy_publisher(self._objects)
            self._objects = self._node.create_publisher(message_class(layout.name), "~/objects", _DEPTH)
            self._objects_type = layout.name
        self._objects.publish(data)

    def status(self, status: Status) -> None:
        """Publish a status, and the commands that follow from it."""
        status = self.latest = self._on_ros_time(status)
        for stack in self.stacks:
            stack.command(status)
        self._status.publish(encode_status(status))
        if self._logged != (status.mode, status.ready):
            self._logged = status.mode, status.ready
            self._log(status)

    def diagnostics(self, status: Status) -> None:
        """Publish a status as diagnostics."""
        self._diagnostics.publish(encode_diagnostics(self._on_ros_time(status), self._name))

    def flush(self) -> None:
        """Give subscribers a moment to receive what has been published."""
        commands = (publisher for stack in self.stacks for publisher in stack.publishers)
        for publisher in (*commands, self._status, self._diagnostics):
            publisher.wait_for_all_acked(_LAST_WORD)

    def _on_ros_time(self, status: Status) -> Status:
        """Others judge a heartbeat's age by the system clock, which may have stepped away from the monitor's."""
        if self._simulated:
            return status
        now = time.time_ns()
        stepped = now - time.monotonic_ns() - self._offset
        if abs(stepped - self._stepped) > LEAST_STEP:  # A cause's start must not jitter from one status to the next.
            self._stepped = stepped
        details = tuple([each._replace(since=each.since + self._stepped) for each in status.details])
        return status._replace(stamp=now, details=details)

    def _log(self, status: Status) -> None:
        line = ": ".join(filter(None, (status.mode.name, "; ".join(status.causes))))
        # rclpy ties a severity to each line of source, so these cannot be one call.
        if status.mode is Mode.NOMINAL or not status.ready:
            self._node.get_logger().info(line)
        elif status.mode is Mode.DEFENSIVE:
            self._node.get_logger().warning(line)
        else:
            self._node.get_logger().error(line)
