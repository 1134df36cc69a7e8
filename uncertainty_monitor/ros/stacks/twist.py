"""The output twist: a gate between whatever gives velocity commands and the base."""

from __future__ import annotations

from collections.abc import Sequence
from time import monotonic

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile, ReliabilityPolicy

from uncertainty_monitor.config import Config
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.policy.gate import Gate
from uncertainty_monitor.ros.inbox import Inbox
from uncertainty_monitor.ros.message_types import message_class
from uncertainty_monitor.status import Status
from uncertainty_monitor.wire.twist import TwistCodec

_IN, _OUT = "~/cmd_vel_in", "~/cmd_vel_out"
_DEPTH = 10


class TwistOutput:
    """Runs on steady time, so that a command expires even while a simulated clock stands still."""

    def __init__(self, node: Node, config: Config, inbox: Inbox) -> None:
        if (topic := node.resolve_topic_name(_IN)) == node.resolve_topic_name(_OUT):
            raise InputError(f"cmd_vel_in and cmd_vel_out are both {topic}, so the gate would feed itself. Remap one")
        self._shadow, self._gate = config.shadow, Gate(config)
        self._codec = TwistCodec(config.vehicle.frame, stamped=config.twist.stamped)
        self._stamp = 0
        message = message_class(self._codec.type_name)
        # A best-effort subscriber and a reliable publisher connect to everything.
        self._out = node.create_publisher(message, _OUT, _DEPTH)
        qos = QoSProfile(depth=_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
        inbox.subscribe(message, _IN, qos, self._pass if config.shadow else self._take)
        self.publishers: Sequence[Publisher] = (self._out,)

    def command(self, status: Status) -> None:
        """Brake between commands, and repeat zero while none is in force. At the exit there is no time to brake."""
        if self._shadow:
            return
        self._stamp = status.stamp
        last = any(detail.code == Cause.SHUT_DOWN.code for detail in status.details)
        share = 0.0 if last else self._gate.follow(status, monotonic())
        if share is not None:
            self._out.publish(self._codec.write(share, status.stamp))

    def _pass(self, data: bytes) -> None:
        self._out.publish(data)

    def _take(self, data: bytes) -> None:
        velocity = self._codec.read(data)
        share = self._gate.take(velocity, monotonic())
        self._out.publish(data if share == 1 else self._codec.write(share, None if velocity else self._stamp))
