"""The newest image on a topic whose type and reliability are found from the graph."""

from __future__ import annotations

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from uncertainty_monitor.estimate.images import IMAGE_TYPES, CameraFrame, read_message
from uncertainty_monitor.ros.inbox import Inbox
from uncertainty_monitor.ros.session import message_class, resolved_topic


class ImageSubscriber:
    """Its queue holds one message, so DDS drops those that come while the model works, and they cost nothing."""

    def __init__(self, node: Node, topic: str) -> None:
        self.topic = resolved_topic(node, topic)
        self._node, self._name, self._inbox = node, topic, Inbox(node)
        self._subscription: Subscription | None = None
        self._type_name, self._reliable = "", False

    def newest(self, timeout: int) -> CameraFrame | None:
        """The image that came last, waiting at most `timeout` nanoseconds for one. FrameError if it is broken."""
        taken = self._inbox.take(timeout)
        return read_message(self._type_name, taken[1]) if taken else None

    def connect(self) -> str:
        """Subscribe to match the topic's publishers. Returns the reason to report if no image comes."""
        publishers = self._node.get_publishers_info_by_topic(self._name)  # rclpy remaps the name itself.
        types = sorted({publisher.topic_type for publisher in publishers}, key=self._type_name.__ne__)
        if not (type_name := next((name for name in types if name in IMAGE_TYPES), "")):
            return f"has type {types[0]}, not Image or CompressedImage" if types else "has no publisher"
        # One lost packet loses a whole image, so best effort is only for publishers that offer no more.
        offers = {publisher.qos_profile.reliability for publisher in publishers if publisher.topic_type == type_name}
        reliable = offers == {ReliabilityPolicy.RELIABLE}
        if (type_name, reliable) != (self._type_name, self._reliable):
            self._subscribe(type_name, reliable=reliable)
        return "is connected but quiet"

    def _subscribe(self, type_name: str, *, reliable: bool) -> None:
        if self._subscription:
            self._inbox.unsubscribe(self._subscription)
        qos = QoSProfile(depth=1, reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT)
        self._subscription = self._inbox.subscribe(message_class(type_name), self._name, qos, lambda _: None)
        self._type_name, self._reliable = type_name, reliable
        self._node.get_logger().info(f"reading {self.topic} as {type_name}")
