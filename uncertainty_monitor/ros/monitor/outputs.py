"""Publishes what the monitor decides, as bytes, and logs each change of mode."""

from __future__ import annotations

import time
from contextlib import suppress

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import Publisher

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.schema import Config, Vehicle
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.monitor import Monitor
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.ros.clocks import LEAST_STEP, SimulatedStamps
from uncertainty_monitor.ros.graph import subscribers, why_undelivered
from uncertainty_monitor.ros.inbox import Inbox
from uncertainty_monitor.ros.session import message_class
from uncertainty_monitor.ros.stacks import stacks_for
from uncertainty_monitor.status import Mode, Status
from uncertainty_monitor.wire import Kind, Layout, encode_diagnostics, encode_status, kind_of, layout_of
from uncertainty_monitor.wire.messages.markers import encode_markers

_DEPTH = 50
_FLUSH_TIMEOUT = Duration(seconds=0.5)
_MARKER_PERIOD = SECOND // 5


class Outputs:
    """The node's `Outlet`. Its topics are reliable and volatile: a heartbeat must not outlive its moment."""

    def __init__(self, node: Node, config: Config, inbox: Inbox, *, simulated: bool) -> None:
        self._node, self._simulated, self._shadow = node, simulated, config.shadow
        self._for_autoware = "autoware" in config.outputs and not config.shadow
        self._stamps = None if simulated else SimulatedStamps(node, inbox)
        self._status = node.create_publisher(message_class("uncertainty_monitor/msg/MonitorStatus"), "~/status", _DEPTH)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", _DEPTH)
        #: With its namespace, since all monitors share /diagnostics.
        self._name = node.get_fully_qualified_name().removeprefix("/")
        self._objects: Publisher = None
        self._objects_type = ""
        #: The adapters that command the vehicle. They get each status first.
        self._stacks = stacks_for(config, node, inbox)
        self._undelivered = ""
        self.latest: Status | None = None
        self._logged: tuple[Mode, bool] | None = None
        #: The system clock less the steady one at the start, and how far the system clock has stepped since.
        self._offset, self._stepped = time.time_ns() - time.monotonic_ns(), 0

    def objects(self, layout: Layout, data: bytes, _now: int) -> None:
        """Publish objects. Their type changes only while it is a stand-in, which nothing subscribes to."""
        if layout.name != self._objects_type:
            if self._objects:
                self._node.destroy_publisher(self._objects)
            self._objects = self._node.create_publisher(message_class(layout.name), "~/objects", _DEPTH)
            self._objects_type = layout.name
        self._objects.publish(data)

    def status(self, status: Status) -> None:
        """Publish a status, and the commands that follow from it."""
        status = self.latest = self._on_ros_time(status)
        for stack in self._stacks:
            stack.command(status)
        self._status.publish(encode_status(status))
        if self._logged != (status.mode, status.ready):
            self._logged = status.mode, status.ready
            self._log(status)

    def diagnostics(self, status: Status) -> None:
        """Publish a status as diagnostics."""
        status = self._on_ros_time(status)
        if self._stamps:
            status = status._replace(stamp=self._stamps.stamp(status.stamp))
        self._diagnostics.publish(encode_diagnostics(status, self._name))

    def poll_graph(self, monitor: Monitor) -> None:
        """Follow the subscribers' types, and tell the monitor what does not reach them."""
        for stack in self._stacks:
            stack.follow_graph()
        problems = [
            command.why_undelivered() for stack in self._stacks for command in stack.commands if not self._shadow
        ]
        if self._stamps and self._for_autoware:  # On real time, its graph would drop every entry.
            problems.append(self._stamps.mismatch)
        readers = subscribers(self._node, "~/objects")
        # Nothing need read the objects, but a node that means to must get them.
        if readers and self._objects:
            problems.append(why_undelivered(self._node, "~/objects", self._objects_type, readers))
        for type_name in sorted({each.topic_type for each in readers if kind_of(each.topic_type) is Kind.OBJECTS}):
            with suppress(InputError):
                message_class(type_name)
                monitor.settle_output(layout_of(type_name))
        undelivered = ", and ".join(filter(None, problems))
        if undelivered and undelivered != self._undelivered:
            self._node.get_logger().warning(Cause.OUTPUT_UNHEARD.found(why=undelivered).text)
        elif self._undelivered and not undelivered:
            self._node.get_logger().info("all outputs arrive")
        self._undelivered = undelivered
        monitor.report_undelivered(undelivered)

    def flush(self) -> None:
        """Give subscribers a moment to receive what has been published."""
        commands = (command.publisher for stack in self._stacks for command in stack.commands)
        for publisher in (*commands, self._status, self._diagnostics):
            publisher.wait_for_all_acked(_FLUSH_TIMEOUT)

    def _on_ros_time(self, status: Status) -> Status:
        """Others measure a heartbeat's age by the system clock, which may have stepped away from the monitor's."""
        if self._simulated:
            return status
        now = time.time_ns()
        stepped = now - time.monotonic_ns() - self._offset
        if abs(stepped - self._stepped) > LEAST_STEP:  # A cause's start must not jitter from one status to the next.
            self._stepped = stepped
        details = tuple([each._replace(since=each.since + self._stepped) for each in status.details])
        return status._replace(stamp=now, details=details, mode_since=status.mode_since + self._stepped)

    def _log(self, status: Status) -> None:
        line = ": ".join(filter(None, (status.mode.name, "; ".join(status.causes))))
        # rclpy ties a severity to each line of source, so these cannot be one call.
        if status.mode is Mode.NOMINAL or not status.ready:
            self._node.get_logger().info(line)
        elif status.mode is Mode.DEFENSIVE:
            self._node.get_logger().warning(line)
        else:
            self._node.get_logger().error(line)


class Markers:
    """The picture for RViz. Each message is a whole one, so a slow viewer loses old ones and holds nothing up."""

    def __init__(self, node: Node, monitor: Monitor, vehicle: Vehicle) -> None:
        self._publisher = node.create_publisher(message_class("visualization_msgs/msg/MarkerArray"), "~/markers", 1)
        self._monitor, self._vehicle = monitor, vehicle
        self._due = 0

    def draw(self, status: Status | None, steady: int) -> None:
        """Call this when no input waits."""
        if status and steady >= self._due:
            self._due = steady + _MARKER_PERIOD
            if self._publisher.get_subscription_count():
                vehicle = self._vehicle
                self._publisher.publish(encode_markers(status, self._monitor.view, vehicle.frame, vehicle.width))
