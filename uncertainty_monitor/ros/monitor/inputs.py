"""Subscribes to the monitor's topics as their types show in the graph, and finds out why one is silent or unfit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.monitor import Monitor, Topic
from uncertainty_monitor.ros.clocks import SimulatedTime, SteadyTime
from uncertainty_monitor.ros.graph import downstream, names_of, qos_problem
from uncertainty_monitor.ros.inbox import Inbox
from uncertainty_monitor.ros.monitor.sequence import SequenceCheck
from uncertainty_monitor.ros.session import message_class, resolved_topic
from uncertainty_monitor.wire import Kind, layout_of

#: Enough to outlast a stall of a second at 100 Hz. A heartbeat or a plan may be large, and only the latest counts.
_DEPTH, _SHORT_DEPTH = 100, 5
_QUIET, _UNPUBLISHED = "is connected but quiet", "has no publisher"
_FED = "is refused, since {node} makes it from the monitor's own objects. If it does not, set the source's independent"


@dataclass
class _Input:
    topic: Topic
    #: Its name in the graph, after the namespace and the remappings.
    resolved: str
    qos: QoSProfile
    subscription: Subscription | None = None
    type_name: str = ""
    #: Whether a message has come since the last poll. Once is enough for a latched topic.
    received: bool = False
    reason: str = ""
    sequence: SequenceCheck = field(default_factory=SequenceCheck)
    #: Why its messages are not handed on, or why they are but cannot be trusted.
    refusal: str = ""
    transport_fault: str = ""


class Inputs:
    """The monitor's subscriptions."""

    def __init__(self, node: Node, inbox: Inbox, monitor: Monitor, clock: SteadyTime | SimulatedTime) -> None:
        _check_names(node, monitor.topics)
        self._node, self._inbox, self._monitor, self._clock = node, inbox, monitor, clock
        self._inputs = [_Input(each, node.resolve_topic_name(each.name), _qos_for(each)) for each in monitor.topics]

    def poll_graph(self) -> None:
        """Ask the graph about the topics that are unconnected or silent, and about who feeds the others."""
        fed = downstream(self._node)
        for entry in self._inputs:
            if entry.topic.kind is Kind.OBJECTS:
                node = fed.get(entry.resolved)
                entry.refusal = _FED.format(node=node) if node and not entry.topic.independent else ""
                self._set_transport_fault(entry, entry.refusal or self._competing_publishers(entry))
            elif entry.topic.kind is Kind.MOTION:
                entry.refusal = self._competing_publishers(entry)
            self._explain(entry, entry.refusal or (_QUIET if entry.received else self._try_to_connect(entry)))
            entry.received &= entry.topic.latched

    def _competing_publishers(self, entry: _Input) -> str:
        """What to say if several publishers take turns. The graph alone would count one that has just been killed."""
        if not entry.sequence.may_be_mixed():
            return ""
        publishers = [each for each in self._publishers(entry) if each.topic_type == entry.type_name]
        if len(publishers) <= 1:
            return ""
        return f"has {len(publishers)} publishers, {names_of(publishers)}. Give each a topic of its own"

    def _publishers(self, entry: _Input) -> list[Any]:
        return list(self._node.get_publishers_info_by_topic(entry.topic.name))

    def _set_transport_fault(self, entry: _Input, transport_fault: str) -> None:
        if transport_fault != entry.transport_fault:
            entry.transport_fault = transport_fault
            self._monitor.report_transport_fault(entry.topic.name, transport_fault)
            if transport_fault and not entry.refusal:
                self._node.get_logger().warning(f"{entry.topic.name} {transport_fault}")

    def _explain(self, entry: _Input, reason: str) -> None:
        if reason != entry.reason:
            entry.reason = reason
            self._monitor.explain_silence(entry.topic.name, reason)
            if reason != _QUIET and (entry.topic.required or reason != _UNPUBLISHED):
                self._node.get_logger().warning(f"{entry.topic.name} {reason}")

    def _try_to_connect(self, entry: _Input) -> str:
        """Connect if that can be done, and say what a silence would mean."""
        publishers = self._publishers(entry)
        reason = _UNPUBLISHED
        for type_name in sorted({publisher.topic_type for publisher in publishers}, key=entry.type_name.__ne__):
            try:
                if type_name != entry.type_name:
                    self._connect(entry, type_name)
            except InputError as error:
                reason = str(error).removeprefix(f"{entry.topic.name} ")
                if not reason.startswith("has type"):
                    reason = f"has type {type_name}, which cannot be used: {reason}"
                continue
            problem = qos_problem((each.qos_profile, entry.qos) for each in publishers if each.topic_type == type_name)
            return f"offers incompatible QoS: {problem}" if problem else _QUIET
        return reason

    def _connect(self, entry: _Input, type_name: str) -> None:
        generated = message_class(type_name)
        handler = self._monitor.connect(entry.topic.name, layout_of(type_name) if entry.topic.kind else None)
        if entry.subscription:
            self._inbox.unsubscribe(entry.subscription)
        entry.subscription = self._inbox.subscribe(generated, entry.topic.name, entry.qos, self._relay(entry, handler))
        entry.type_name = type_name
        self._node.get_logger().info(f"reading {entry.subscription.topic_name} as {type_name}")

    def _relay(self, entry: _Input, handler: Callable[[bytes, int], None]) -> Callable[[bytes], None]:
        clock, inbox = self._clock, self._inbox

        def relay(data: bytes) -> None:
            if not entry.refusal:
                handler(data, clock.now)
            entry.received = True
            entry.sequence.take(inbox.info.get("publication_sequence_number"), data)

        return relay


def _qos_for(topic: Topic) -> QoSProfile:
    return QoSProfile(
        depth=_SHORT_DEPTH if topic.kind in (None, Kind.PLAN) else _DEPTH,
        reliability=ReliabilityPolicy.RELIABLE if topic.reliable or topic.latched else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if topic.latched else DurabilityPolicy.VOLATILE,
    )


def _check_names(node: Node, topics: list[Topic]) -> None:
    """Namespaces and remappings can make two names one, which the parameters alone do not show."""
    sources = {node.resolve_topic_name("~/objects"): "the monitor's own output"}
    for topic in topics:
        resolved = resolved_topic(node, topic.name)
        if topic.kind is Kind.OBJECTS and sources.setdefault(resolved, topic.name) != topic.name:
            raise InputError(f"{topic.name} is also {sources[resolved]}, and would only confirm it. Remove that source")
