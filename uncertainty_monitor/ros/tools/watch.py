"""Finds a monitor's status in the graph, and follows it."""

from __future__ import annotations

from collections.abc import Iterator
from time import monotonic
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message

from uncertainty_monitor.clock import SECOND, nanoseconds
from uncertainty_monitor.ros.inbox import Inbox
from uncertainty_monitor.ros.session import message_class, resolved_topic
from uncertainty_monitor.status import CauseDetail, Mode, SourceStatus, Status

_TYPE = "uncertainty_monitor/msg/MonitorStatus"
#: Seconds. The status comes at 20 Hz.
_STALE = 1.0


def follow(node: Node, name: str) -> Iterator[Status | str]:
    """Each status of the monitor that has this name, namespace or status topic. While there is none, why not."""
    message_type, inbox = message_class(_TYPE), Inbox(node)
    stem = resolved_topic(node, name.rstrip("/")) if name.strip("/") else ""
    candidates = f"{stem}/status", f"{stem}/uncertainty_monitor/status", stem
    while True:
        running = [
            topic
            for topic, types in node.get_topic_names_and_types()
            if _TYPE in types and node.count_publishers(topic)
        ]
        if topic := next((candidate for candidate in candidates if candidate in running), ""):
            break
        others = ", ".join(sorted(topic.removesuffix("/status") for topic in running))
        advice = f"There is one at {others}" if others else "Check that it runs, and ROS_DOMAIN_ID"
        yield f"NO STATUS: no monitor is found at {stem or '/'}. {advice}"
        inbox.take(SECOND // 4)

    # Best effort, so that the monitor never waits for a terminal.
    qos = QoSProfile(depth=20, reliability=ReliabilityPolicy.BEST_EFFORT)
    inbox.subscribe(message_type, topic, qos, lambda _: None)
    last, received_at = None, monotonic()
    while True:
        if taken := inbox.take(SECOND // 4):
            last, received_at = status_from(deserialize_message(taken[1], message_type)), monotonic()
            yield last
        elif monotonic() - received_at > _STALE:
            why = "is silent" if node.count_publishers(topic) else "has no publisher"
            before = f". The last mode was {last.mode.name}" if last else ""
            yield f"{'STALE' if last else 'NO STATUS'}: {topic} {why}, which counts as SAFE_STOP{before}"


def status_from(message: Any) -> Status:
    """The status in a MonitorStatus."""
    fields = {name: getattr(message, name) for name in Status._fields if name != "stamp"}
    fields["mode"], fields["causes"] = Mode(min(message.mode, Mode.SAFE_STOP)), tuple(message.causes)
    fields["mode_since"], fields["out_of_service"] = nanoseconds(message.mode_since), tuple(message.out_of_service)
    fields["sources"] = tuple(
        SourceStatus._make(getattr(source, name) for name in SourceStatus._fields) for source in message.sources
    )
    fields["details"] = tuple(
        CauseDetail(each.code, each.source, each.object_id, nanoseconds(each.since)) for each in message.details
    )
    return Status(stamp=nanoseconds(message.header.stamp), **fields)
