"""Brings a status that version 0.1 recorded up to today's layout, which has the same fields and more after them."""

from __future__ import annotations

import math
import struct

from uncertainty_monitor.status import CauseDetail
from uncertainty_monitor.wire.layout import Layout
from uncertainty_monitor.wire.messages.encode import STATUS, encode_tail

_FIRST_STATUS = "RIHS01_94a1f8fdfe7b0deae87202d5643ffd024038b3907ea66b0e7783766b53a83f79"
_NOT_RECORDED = CauseDetail(0, "", 0, 0)


def is_upgradable(layout: Layout) -> bool:
    """Whether it is the MonitorStatus of version 0.1."""
    return layout.name == STATUS and layout.type_hash == _FIRST_STATUS


def upgrade_status(data: bytes) -> bytes:
    """The status with a clear distance of NaN and a code of 0 for each cause. Any other message is left as it is."""
    try:
        end, causes = _walk(data)
    except struct.error:
        return data
    if end != len(data):
        return data
    return data + struct.pack("<f", math.nan) + encode_tail(end + 4, can_reset=False, details=(_NOT_RECORDED,) * causes)


def _walk(data: bytes) -> tuple[int, int]:
    """Where the fields of version 0.1 end, and the number of causes."""

    def count(at: int) -> int:
        return int(struct.unpack_from("<I", data, at)[0])

    def past(text: int, flags: int, numbers: int) -> int:
        """Step over a string, then fields of one byte, and then fields of four."""
        at = text + 4 + count(text) + flags
        return at + -at % 4 + 4 * numbers

    trusted_source = past(12, flags=6, numbers=2)
    at = past(trusted_source, flags=0, numbers=1)
    causes = count(at - 4)
    for _ in range(causes):
        at = past(at, flags=0, numbers=0)
    sources, at = count(at), at + 4
    for _ in range(sources):
        reason = past(at, flags=1, numbers=1)
        at = past(reason, flags=0, numbers=2)
    return at, causes
