"""Serialized messages, one at a time, in the order in which they were sent.

rclpy's executor builds a new wait set, a timer and a task for each message, and visits topics in a fixed order. That
costs more than the monitor's own work, and after a delay it would hand over /clock out of step with the data. So
subscriptions are read here from one lasting wait set, as `rclpy.wait_for_message` reads its own, and the executor only
answers services. benchmarks/speed/inbox.py compares the two.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription


class _HiddenFromExecutor(ReentrantCallbackGroup):  # type: ignore[misc]
    def can_execute(self, _entity: object) -> bool:
        return False


class Inbox:
    """All that comes in to a node. Create the node's services first."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self._group = _HiddenFromExecutor()
        self._services = [service.handle for service in node.services]
        self._subscriptions: dict[int, Subscription] = {}
        #: The oldest message of each subscription that has been taken but not handed over, with the time of sending.
        self._heads: dict[int, tuple[int, bytes, dict[str, Any]]] = {}
        #: What rmw knows of the message that `take` gave last.
        self.info: dict[str, Any] = {}
        self._resize()

    def subscribe(self, message_class: Any, topic: str, qos: QoSProfile, callback: Callable[[bytes], None]) -> Any:
        """Subscribe to a topic's bytes. `take` gives each message with this callback."""
        subscription = self._node.create_subscription(
            message_class, topic, callback, qos, callback_group=self._group, raw=True
        )
        self._subscriptions[subscription.handle.pointer] = subscription
        self._resize()
        return subscription

    def unsubscribe(self, subscription: Subscription) -> None:
        """Drop a subscription, and what it had queued."""
        del self._subscriptions[subscription.handle.pointer]
        self._heads.pop(subscription.handle.pointer, None)
        self._resize()
        self._node.destroy_subscription(subscription)

    def take(self, timeout: int) -> tuple[Callable[[bytes], None], bytes] | None:
        """The oldest message and its callback, waiting at most `timeout` nanoseconds for one. Services are answered."""
        wait_set, heads = self._wait_set, self._heads
        wait_set.clear_entities()
        for subscription in self._subscriptions.values():
            wait_set.add_subscription(subscription.handle)
        for service in self._services:
            wait_set.add_service(service)
        wait_set.wait(0 if heads else max(timeout, 0))

        for key in wait_set.get_ready_entities("subscription"):
            if key not in heads:
                subscription = self._subscriptions[key]
                if taken := subscription.handle.take_message(subscription.msg_type, subscription.raw):
                    heads[key] = taken[1]["source_timestamp"], taken[0], taken[1]
        if wait_set.get_ready_entities("service"):
            self._answer()
        if not heads:
            return None
        oldest = min(heads, key=heads.__getitem__)
        _, data, self.info = heads.pop(oldest)
        return self._subscriptions[oldest].callback, data

    def _answer(self) -> None:
        try:
            self._executor.spin_once(0)
        except Exception as error:  # noqa: BLE001 (rclpy's own services raise on bad requests, and no client may end us)
            self._node.get_logger().warning(f"a service request went unanswered: {type(error).__name__}: {error}")

    def _resize(self) -> None:
        # The counts are of subscriptions, guard conditions, timers, clients, services and events.
        counts = len(self._subscriptions), 0, 0, 0, len(self._services), 0
        self._wait_set = rclpy_implementation.WaitSet(*counts, self._node.context.handle)
