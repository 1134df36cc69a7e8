"""The braking that the other senders ask of Autoware's velocity limit selector."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message

from uncertainty_monitor.ros.inbox import Inbox
from uncertainty_monitor.ros.session import message_class
from uncertainty_monitor.wire.messages.velocity_limit import INERT, NORMAL, Constraints

LIMITS = "/planning/scenario_planning/max_velocity_candidates"
CLEARS = "/planning/scenario_planning/clear_velocity_limit"
#: The operator's limit, which the selector enters under this name.
_API_LIMITS, _API = "/planning/scenario_planning/max_velocity_default", "api"
#: What turns the name of the limit's type into that of the clear's.
CLEAR = "ClearCommand"
_LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class OtherSenders:
    """Keeps the selector's table from its inputs, since its output shows only the winner. Calls `changed` after."""

    def __init__(self, inbox: Inbox, own_name: str, changed: Callable[[], None]) -> None:
        self._inbox, self._own_name, self._changed = inbox, own_name, changed
        self._table: dict[str, Constraints] = {}
        self._subscriptions: list[Any] = []

    @property
    def constraints(self) -> Collection[Constraints]:
        """Each sender's."""
        return self._table.values()

    def follow(self, type_name: str) -> None:
        """Subscribe to limits of this type, and to their clears."""
        limit, clear = message_class(type_name), message_class(type_name + CLEAR)
        for topic, kind, take in (
            (LIMITS, limit, self._take_limit),
            (_API_LIMITS, limit, partial(self._take_limit, sender=_API)),
            (CLEARS, clear, self._take_clear),
        ):
            self._subscriptions.append(self._inbox.subscribe(kind, topic, _LATCHED, partial(self._take, kind, take)))

    def forget(self) -> None:
        """Unsubscribe, and empty the table."""
        while self._subscriptions:
            self._inbox.unsubscribe(self._subscriptions.pop())
        self._table.clear()

    def _take(self, kind: Any, take: Callable[[Any], None], data: bytes) -> None:
        with suppress(RuntimeError, UnicodeError):  # The selector cannot read it either.
            take(deserialize_message(data, kind))

    def _take_limit(self, message: Any, sender: str = "") -> None:
        asked = Constraints._make(getattr(message.constraints, name) for name in Constraints._fields)
        asked = asked if message.use_constraints and all(map(math.isfinite, asked)) else NORMAL
        if (sender := sender or message.sender) != self._own_name and self._table.get(sender, INERT) != asked:
            self._table[sender] = asked
            self._changed()

    def _take_clear(self, message: Any) -> None:
        if message.command and self._table.pop(message.sender, None):
            self._changed()
