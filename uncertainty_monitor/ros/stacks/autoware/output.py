"""`outputs: [autoware]`: the velocity limit and its clear command. The stop manoeuvres go through /diagnostics."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time

from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.ros.inbox import Inbox
from uncertainty_monitor.ros.session import message_class
from uncertainty_monitor.ros.stacks.autoware.senders import CLEAR, CLEARS, LIMITS, OtherSenders
from uncertainty_monitor.ros.stacks.command import Command
from uncertainty_monitor.status import Status
from uncertainty_monitor.wire.messages.velocity_limit import INERT, NO_LIMIT, LimitSchedule, braking_of, hardest

#: The newer comes first, since a workspace that has it may still have the older.
_PACKAGES = "autoware_internal_planning_msgs", "tier4_planning_msgs"
#: The selector connects to nothing less. A depth of one keeps past limits from a selector that joins late.
_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class AutowareOutput:
    """One sender in the selector's table, under the node's full name."""

    def __init__(self, node: Node, config: Config, inbox: Inbox) -> None:
        types = _installed_types(config.autoware.messages)
        self._limits = Command(node, LIMITS, types, _LATCHED, shared=True)
        self._clears = Command(node, CLEARS, [name + CLEAR for name in types], _LATCHED, shared=True)
        self.commands: Sequence[Command] = self._limits, self._clears
        self._sender, self._step = node.get_fully_qualified_name(), config.autoware.limit_step
        self._schedule = LimitSchedule(self._step)
        self._others = OtherSenders(inbox, self._sender, self._update_braking)
        self._others.follow(types[0])
        #: The braking that the monitor needs, what was sent with the last limit, and the latest status's stamp.
        self._needed, self._sent, self._stamp = braking_of(config.vehicle), INERT, 0
        topic = self._limits.publisher.topic_name
        node.get_logger().info(f"limits go to {topic} as {types[0]}, from sender {self._sender}")

    def command(self, status: Status) -> None:
        """Send what is due."""
        self._stamp = status.stamp
        limit, clear = self._schedule.follow(status.speed_limit)
        if limit is not None:
            # A busy selector takes a limit and then a clear, in turn. A second copy outlasts a clear that waits.
            for _ in range(1 if clear is None else 2):
                self._send_limit()
        if clear is not None:
            self._clears.publish(self._message(self._clears, command=clear))

    def follow_graph(self) -> None:
        """Change to the selector's package, and tell it the state anew."""
        if (wanted := self._limits.wanted_type()) != self._limits.type_name:
            self._others.forget()
            self._limits.change_type(wanted)
            self._clears.change_type(wanted + CLEAR)
            self._others.follow(wanted)
            self._schedule = LimitSchedule(self._step)

    def _update_braking(self) -> None:
        if self._schedule.sent < NO_LIMIT and hardest(self._needed, self._others.constraints) != self._sent:
            self._send_limit()

    def _send_limit(self) -> None:
        limit = self._schedule.sent
        self._sent = hardest(self._needed, self._others.constraints) if limit < NO_LIMIT else INERT
        message = self._message(self._limits, max_velocity=limit, use_constraints=True)
        for name, value in self._sent._asdict().items():
            setattr(message.constraints, name, value)
        self._limits.publish(message)

    def _message(self, topic: Command, **fields: object) -> Any:
        stamp = Time(nanoseconds=self._stamp).to_msg()
        return topic.publisher.msg_type(stamp=stamp, sender=self._sender, **fields)


def _installed_types(choice: str) -> list[str]:
    """The types of VelocityLimit that may be used."""
    packages, types = _PACKAGES if choice == "auto" else (choice,), []
    for package in packages:
        with suppress(InputError):
            message_class(name := f"{package}/msg/VelocityLimit")
            types.append(name)
    if not types:
        raise InputError(
            f"the output autoware needs VelocityLimit. Source a workspace that has {' or '.join(packages)}"
        )
    return types
