"""Why bytes are refused as a message, in words."""

from __future__ import annotations

from uncertainty_monitor.config import limits
from uncertainty_monitor.errors import LimitError, MalformedMessageError
from uncertainty_monitor.wire.cdr.program import Fault

_FAULTS: dict[int, str] = {
    Fault.NOT_CDR: "it is not plain CDR",
    Fault.BIG_ENDIAN: "it is big-endian, and only little-endian CDR is read",
    Fault.CUT_SHORT: "it is cut short, or has another layout",
    Fault.BAD_COUNT: "a string or sequence is longer than it has room for, so it is cut short or has another layout",
    Fault.BAD_TEXT: "a string is not terminated UTF-8",
    Fault.TRAILING: "bytes follow its last field, so it may have another layout",
    Fault.MIXED_FRAMES: "its 3D boxes are in different frames",
    Fault.BOX_TYPE: "box_type is neither BOX_2D nor BOX_3D",
    Fault.LENGTHS: "the lengths of its arrays do not match that of score",
    Fault.BAD_POINT: "a point holds NaN, infinity or an absurd coordinate",
}
_EXCESSES: dict[int, str] = {
    Fault.LARGE: (
        f"has more than {limits.MAX_MESSAGE_BYTES >> 20} MB of objects, {limits.MAX_PLAN_BYTES >> 20} MB of a plan, "
        f"or {limits.MAX_OTHER_BYTES >> 20} MB of other data"
    ),
    Fault.MANY_OBJECTS: f"has more than {limits.MAX_OBJECTS:,} objects",
    Fault.MANY_POINTS: f"has more than {limits.MAX_PLAN_POINTS:,} points",
    Fault.MANY_HYPOTHESES: f"has an object with more than {limits.MAX_HYPOTHESES:,} hypotheses",
    Fault.LONG_TEXT: f"has a string of more than {limits.MAX_TEXT:,} bytes",
}


def malformed(type_name: str, fault: int) -> MalformedMessageError:
    """The error for a fault."""
    if fault in _EXCESSES:
        return LimitError(f"a {type_name} {_EXCESSES[fault]}")
    return MalformedMessageError(f"malformed {type_name}: {_FAULTS[fault]}")


def decoded(text: bytes, type_name: str) -> str:
    """A string field's bytes as text."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        raise malformed(type_name, Fault.BAD_TEXT) from None
