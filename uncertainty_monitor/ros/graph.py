"""What the ROS graph says of who reads the monitor's outputs."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSCompatibility, QoSProfile, qos_check_compatible

from uncertainty_monitor.clips.settings import NODE as RECORDER
from uncertainty_monitor.wire import Kind, kind_of
from uncertainty_monitor.wire.messages.encode import STATUS

#: The usual names of nodes that only record or show what they read.
_OBSERVERS = re.compile(rf"_ros2cli_|rosbag2_recorder|rviz|rqt_|foxglove_bridge|plotjuggler|{RECORDER}")


def subscribers(node: Node, topic: str, *, monitors: bool = True) -> list[Any]:
    """The subscriptions to a topic that may act on it: not those of recorders and viewers. rclpy remaps the name."""
    return [
        each
        for each in node.get_subscriptions_info_by_topic(topic)
        if not _OBSERVERS.match(each.node_name) and (monitors or STATUS not in _published_by(node, each).values())
    ]


def why_undelivered(node: Node, name: str, type_name: str, subscriptions: list[Any]) -> str:
    """Why none of its subscribers gets what the node publishes under this name, or nothing if one does."""
    topic = node.resolve_topic_name(name)
    alike = [each.qos_profile for each in subscriptions if each.topic_type == type_name]
    if not subscriptions:
        return f"nothing subscribes to {topic}"
    if not alike:
        return f"{topic} is {type_name}, but {_name_of(subscriptions[0])} reads {subscriptions[0].topic_type}"
    # The graph has the QoS in force, where the publisher's own profile leaves much at "default".
    own = [
        each for each in node.get_publishers_info_by_topic(name) if _name_of(each) == node.get_fully_qualified_name()
    ]
    problem = qos_problem((each.qos_profile, qos) for each in own for qos in alike)
    return problem and f"the subscriber to {topic} asks for incompatible QoS: {problem}"


def qos_problem(pairs: Iterable[tuple[QoSProfile, QoSProfile]]) -> str:
    """Why no pair of a publisher's and a subscriber's QoS connects, or nothing if one does."""
    verdicts = [qos_check_compatible(offered, asked) for offered, asked in pairs]
    if not verdicts or any(verdict != QoSCompatibility.ERROR for verdict, _ in verdicts):
        return ""
    return str(verdicts[0][1]).replace("ERROR: ", "").strip(";").lower()


def downstream(node: Node) -> dict[str, str]:
    """The topics of objects that are made from the monitor's own, at any remove, each with the node that makes it."""
    found: dict[str, str] = {}
    waiting = ["~/objects"]
    watchers = set(map(_name_of, node.get_subscriptions_info_by_topic("~/status")))
    while waiting:
        for reader in subscribers(node, waiting.pop(), monitors=False):
            kinds = {name: kind_of(type_name) for name, type_name in _published_by(node, reader).items()}
            # A simulator or a test plays the sensors, and reads the objects for another purpose.
            if Kind.MOTION in kinds.values() or _name_of(reader) in watchers:
                continue
            made = [name for name, kind in kinds.items() if kind is Kind.OBJECTS and name not in found]
            found |= dict.fromkeys(made, _name_of(reader))
            waiting += made
    return found


def names_of(endpoints: Iterable[Any]) -> str:
    """The nodes of these publishers or subscriptions."""
    return " and ".join(sorted(map(_name_of, endpoints)))


def _name_of(endpoint: Any) -> str:
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


def _published_by(node: Node, endpoint: Any) -> dict[str, str]:
    """The type of each topic that the endpoint's node publishes."""
    try:
        topics = node.get_publisher_names_and_types_by_node(endpoint.node_name, endpoint.node_namespace)
    except RuntimeError:  # The node has gone, is not yet known, or is a bare DDS program.
        return {}
    return {name: types[0] for name, types in topics}
