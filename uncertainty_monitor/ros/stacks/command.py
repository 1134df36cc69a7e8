"""A topic on which the vehicle is commanded."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile

from uncertainty_monitor.ros.graph import subscribers, why_undelivered
from uncertainty_monitor.ros.session import message_class


class Command:
    """A publisher that starts with the first of `types`, and can change to the one that its subscriber reads."""

    def __init__(
        self, node: Node, topic: str, types: Sequence[str], qos: QoSProfile | int = 10, *, shared: bool = False
    ) -> None:
        """On a `shared` topic monitors read what others send, and so are no subscribers that count."""
        self._subscribers = partial(subscribers, node, topic, monitors=not shared)
        self._node, self._topic, self._types, self._qos = node, topic, types, qos
        self.type_name = types[0]
        self.publisher = node.create_publisher(message_class(self.type_name), topic, qos)

    def publish(self, message: Any) -> None:
        """Send a message of `type_name`, or its bytes."""
        self.publisher.publish(message)

    def wanted_type(self) -> str:
        """The one of its types that a subscriber reads, and the present one if that will do."""
        read = {each.topic_type for each in self._subscribers()}
        return next((name for name in (self.type_name, *self._types) if name in read), self.type_name)

    def change_type(self, type_name: str) -> None:
        """Publish in another type from now on. The node must have no subscription to the topic meanwhile."""
        self._node.destroy_publisher(self.publisher)
        self.publisher = self._node.create_publisher(message_class(type_name), self._topic, self._qos)
        self.type_name = type_name
        self._node.get_logger().info(f"{self.publisher.topic_name} is now {type_name}, as its subscriber reads it")

    def why_undelivered(self) -> str:
        """Why nothing that could act on it gets it, or nothing."""
        return why_undelivered(self._node, self._topic, self.type_name, self._subscribers())
