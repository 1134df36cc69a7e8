"""Velocity commands as CDR: a Twist, or a TwistStamped."""

from __future__ import annotations

from struct import Struct

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.wire.cdr.interpreter import CDR
from uncertainty_monitor.wire.messages.encode import encode_header

_VELOCITY, _STAMP, _COUNT = Struct("<6d"), Struct("<iI"), Struct("<I")
_STAMP_AT, _LENGTH_AT, _FRAME_AT = 4, 12, 16
_ZERO = (0.0,) * 6
_PLAIN, _STAMPED = "geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"


def twist_types(*, stamped: bool) -> tuple[str, str]:
    """Both types, with that one first."""
    return (_STAMPED, _PLAIN) if stamped else (_PLAIN, _STAMPED)


def _padded_header(stamp: int, frame: str) -> bytes:
    """The start of a message whose header is followed by a float64."""
    header = encode_header(stamp, frame)
    return header + bytes((len(CDR) - len(header)) % 8)


class TwistCodec:
    """Reads commands, and writes shares of the last sound one, in either type. A header that was read is kept."""

    def __init__(self, frame: str) -> None:
        self._head = _padded_header(0, frame)
        self._velocity: tuple[float, ...] = _ZERO

    def read(self, type_name: str, data: bytes) -> tuple[float, float, float, float, float, float] | None:
        """The linear and then the angular velocity, or None if the message is malformed."""
        start = len(CDR)
        if data[:2] != CDR[:2] or len(data) < start + _VELOCITY.size:
            return None
        if type_name == _STAMPED:
            end = _FRAME_AT + _COUNT.unpack_from(data, _LENGTH_AT)[0]
            start = end + (len(CDR) - end) % 8
            if len(data) < start + _VELOCITY.size or data[end - 1]:
                return None
            self._head = data[:start]
        velocity = self._velocity = _VELOCITY.unpack_from(data, start)
        return velocity

    def write(self, type_name: str, share: float, stamp: int | None = None) -> bytes:
        """That share of the command, with a new stamp if one is given. A share of 0 is zero, even of NaN."""
        head = self._head if type_name == _STAMPED else CDR
        if type_name == _STAMPED and stamp is not None:
            head = head[:_STAMP_AT] + _STAMP.pack(*divmod(stamp, SECOND)) + head[_LENGTH_AT:]
        return head + _VELOCITY.pack(*([share * part for part in self._velocity] if share else _ZERO))
