"""Publishes the picture for RViz, if it has a subscriber."""

from __future__ import annotations

from rclpy.node import Node

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.schema import Vehicle
from uncertainty_monitor.monitor import Monitor
from uncertainty_monitor.ros.message_types import message_class
from uncertainty_monitor.status import Status
from uncertainty_monitor.wire.messages.markers import encode_markers

_PERIOD = SECOND // 5


class Markers:
    """Each message is a whole picture, so a slow viewer loses old ones and holds nothing up."""

    def __init__(self, node: Node, monitor: Monitor, vehicle: Vehicle) -> None:
        self._publisher = node.create_publisher(message_class("visualization_msgs/msg/MarkerArray"), "~/markers", 1)
        self._monitor, self._vehicle = monitor, vehicle
        self._due = 0

    def draw(self, status: Status | None, steady: int) -> None:
        """Call this when no input waits."""
        if status and steady >= self._due:
            self._due = steady + _PERIOD
            if self._publisher.get_subscription_count():
                vehicle = self._vehicle
                self._publisher.publish(encode_markers(status, self._monitor.view, vehicle.frame, vehicle.width))
