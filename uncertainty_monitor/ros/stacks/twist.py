"""The output twist: a gate between whatever gives velocity commands and the base."""

from __future__ import annotations

from collections.abc import Sequence
from time import monotonic

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.policy.gate import Gate
from uncertainty_monitor.ros.inbox import Inbox
from uncertainty_monitor.ros.session import message_class
from uncertainty_monitor.ros.stacks.command import Command
from uncertainty_monitor.status import Status
from uncertainty_monitor.wire.messages.twist import TwistCodec, twist_types

_IN, _OUT = "~/cmd_vel_in", "~/cmd_vel_out"
#: A best-effort subscriber and a reliable publisher connect to everything.
_BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)


class TwistOutput:
    """Runs on steady time, so that a command expires even while a simulated clock stands still."""

    def __init__(self, node: Node, config: Config, inbox: Inbox) -> None:
        if (topic := node.resolve_topic_name(_IN)) == node.resolve_topic_name(_OUT):
            raise InputError(f"cmd_vel_in and cmd_vel_out are both {topic}, so the gate would feed itself. Remap one")
        self._node, self._inbox, self._shadow, self._gate = node, inbox, config.shadow, Gate(config)
        self._types, self._codec = twist_types(stamped=config.twist.stamped), TwistCodec(config.vehicle.frame)
        self._stamp = 0
        self._out = Command(node, _OUT, self._types)
        self._in_type = self._types[0]
        self._in = self._subscribe()
        self.commands: Sequence[Command] = (self._out,)

    def command(self, status: Status) -> None:
        """Brake between commands, and repeat zero while none is in force. At the exit there is no time to brake."""
        self._stamp = status.stamp
        if self._shadow:
            return
        last = any(detail.code == Cause.SHUT_DOWN.code for detail in status.details)
        share = 0.0 if last else self._gate.follow(status, monotonic())
        if share is not None:
            self._out.publish(self._codec.write(self._out.type_name, share, status.stamp))

    def follow_graph(self) -> None:
        """Take each side's own type. The two may differ."""
        if (wanted := self._out.wanted_type()) != self._out.type_name:
            self._out.change_type(wanted)
        offered = {each.topic_type for each in self._node.get_publishers_info_by_topic(_IN)}
        if self._in_type not in offered and (offered := offered.intersection(self._types)):
            self._inbox.unsubscribe(self._in)
            self._in_type = offered.pop()
            self._in = self._subscribe()

    def _subscribe(self) -> Subscription:
        return self._inbox.subscribe(message_class(self._in_type), _IN, _BEST_EFFORT, self._take)

    def _take(self, data: bytes) -> None:
        velocity, out_type = self._codec.read(self._in_type, data), self._out.type_name
        share = float(bool(velocity)) if self._shadow else self._gate.take(velocity, monotonic())
        alike = self._in_type == out_type
        if alike and (share == 1 or self._shadow):
            self._out.publish(data)
        else:
            self._out.publish(self._codec.write(out_type, share, None if velocity and alike else self._stamp))
