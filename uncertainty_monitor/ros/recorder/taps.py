"""The recorder's subscriptions, each made to match its publishers as they show in the graph."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.ros.inbox import Inbox
from uncertainty_monitor.ros.session import message_class


class Offer(NamedTuple):
    """The most that a subscription can ask for and still match every publisher."""

    type_name: str
    reliable: bool
    latched: bool


@dataclass
class Tap:
    """One topic. `connect` gives the callback for its messages, and `lose` takes the count of those that never came."""

    #: The name after remapping, and that before it. rclpy is given the latter, since it remaps every name itself.
    topic: str
    unmapped: str
    depth: int
    connect: Callable[[Offer], Callable[[bytes], None]]
    lose: Callable[[int], None]
    #: Whether to say so while it has no publisher.
    expected: bool
    #: Whether it is latched, whatever some publisher may offer.
    latched: bool

    def __post_init__(self) -> None:
        self._offer: Offer | None = None
        self._subscription: Subscription | None = None
        self._publishers: list[object] = []
        self._sequence, self._problem = 0, ""

    def poll_graph(self, node: Node, inbox: Inbox, *, patient: bool) -> None:
        """Subscribe, or do so anew if the publishers ask for that. While `patient`, their absence is not reported."""
        publishers = node.get_publishers_info_by_topic(self.unmapped)
        if (identities := [each.endpoint_gid for each in publishers]) != self._publishers:
            self._publishers, self._sequence = identities, 0
        if not publishers:
            self._report(node, "it has no publisher" if self.expected and not patient else "")
            return
        offer = Offer(
            min(each.topic_type for each in publishers),
            all(each.qos_profile.reliability == ReliabilityPolicy.RELIABLE for each in publishers),
            self.latched or all(each.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for each in publishers),
        )
        try:
            if offer != self._offer:
                self._subscribe(inbox, offer)
                node.get_logger().info(f"recording {self.topic} as {offer.type_name}")
            self._report(node, "")
        except InputError as error:
            self._report(node, str(error))

    def _subscribe(self, inbox: Inbox, offer: Offer) -> None:
        generated, take = message_class(offer.type_name), self.connect(offer)
        qos = QoSProfile(
            depth=self.depth,
            reliability=ReliabilityPolicy.RELIABLE if offer.reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if offer.latched else DurabilityPolicy.VOLATILE,
        )

        def relay(data: bytes) -> None:
            # rclpy does not say who sent a message, so a gap in the numbers tells something only of a lone publisher.
            last, self._sequence = self._sequence, inbox.info.get("publication_sequence_number") or 0
            if last and self._sequence > last + 1 and len(self._publishers) == 1:
                self.lose(self._sequence - last - 1)
            take(data)

        if self._subscription:
            inbox.unsubscribe(self._subscription)
        self._subscription, self._offer = inbox.subscribe(generated, self.unmapped, qos, relay), offer

    def _report(self, node: Node, problem: str) -> None:
        if problem and problem != self._problem:
            node.get_logger().warning(f"{self.topic} is not being recorded: {problem}")
        self._problem = problem
