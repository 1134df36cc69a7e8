"""The output nav2: a speed limit for the controller, and a stop through twist_mux, since a limit cannot stop."""

from __future__ import annotations

import math
from collections.abc import Sequence
from struct import Struct

from rclpy.node import Node

from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.policy.gate import allowed_speed
from uncertainty_monitor.ros.stacks.command import Command
from uncertainty_monitor.status import Status
from uncertainty_monitor.wire.cdr.interpreter import CDR
from uncertainty_monitor.wire.messages.encode import encode_header
from uncertainty_monitor.wire.messages.twist import TwistCodec, twist_types

#: In percent. Nav2 reads 0 as no limit, so a stop sends the least.
_NO_LIMIT, _LEAST, _MOST = 0.0, 0.1, 100.0
#: What follows a SpeedLimit's header, if its frame is empty.
_PERCENTAGE = Struct("<?2xd")
_LOCKED, _UNLOCKED = CDR + b"\x01", CDR + b"\x00"


class Nav2Output:
    """Nothing here is latched, so every status repeats the state. The lock is thus a heartbeat too."""

    def __init__(self, node: Node, config: Config) -> None:
        self._max_speed = config.vehicle.max_speed
        self._codec = TwistCodec(config.vehicle.frame)
        self._limit = Command(node, "speed_limit", ["nav2_msgs/msg/SpeedLimit"])
        self._lock = Command(node, "~/lock", ["std_msgs/msg/Bool"])
        self._zero = Command(node, "~/cmd_vel_stop", twist_types(stamped=config.nav2.stamped))
        self._limiting = False
        self.commands: Sequence[Command] = self._zero, self._lock, self._limit

    def command(self, status: Status) -> None:
        """Publish the lock, a zero while it is on, and the limit while there is one."""
        speed = allowed_speed(status)
        if not speed:
            self._zero.publish(self._codec.write(self._zero.type_name, 0.0, status.stamp))
        self._lock.publish(_UNLOCKED if speed else _LOCKED)
        limiting = math.isfinite(speed)
        # The last writer wins, so a repeated release would wipe out the limits of others.
        if limiting or self._limiting:
            percent = min(max(_MOST * speed / self._max_speed, _LEAST), _MOST) if limiting else _NO_LIMIT
            self._limit.publish(encode_header(status.stamp, "") + _PERCENTAGE.pack(True, percent))  # noqa: FBT003
        self._limiting = limiting

    def follow_graph(self) -> None:
        """Send the zero in twist_mux's type."""
        if (wanted := self._zero.wanted_type()) != self._zero.type_name:
            self._zero.change_type(wanted)
