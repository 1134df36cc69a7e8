"""Whether a topic's messages come from more than one publisher, by the numbers that each publisher gives its own."""

from __future__ import annotations

from collections import deque

#: The latest messages that are looked at. A slow publisher beside a fast one shows in only a few of them.
_KEPT = 50


class SequenceCheck:
    """One publisher's numbers only rise, and a restart sets them back once. Those of two go back again and again."""

    def __init__(self) -> None:
        self._last = -1
        self._went_back: deque[bool] = deque(maxlen=_KEPT)

    def take(self, number: int | None, data: bytes) -> None:
        """Take a message with a header, and its publication sequence number. Without one, its stamp has to do."""
        if number is None:
            number = int.from_bytes(data[8:12] + data[4:8], "little")
        self._went_back.append(0 < number <= self._last)
        self._last = number

    def may_be_mixed(self) -> bool:
        """Whether the latest messages do not look like one publisher's."""
        return sum(self._went_back) > 1
