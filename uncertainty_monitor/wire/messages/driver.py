"""Reads DriverState, which after its header has a fixed size."""

from __future__ import annotations

import struct

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.errors import MalformedMessageError
from uncertainty_monitor.motion import DriverState
from uncertainty_monitor.wire.cdr.interpreter import CDR

#: The encapsulation, the stamp and the length of the frame's name.
_HEAD, _FIGURES = struct.Struct("<2s2xiII"), struct.Struct("<8f")


def read_driver(data: bytes) -> DriverState:
    """MalformedMessageError if it is no such message."""
    encapsulation, seconds, nanoseconds, name = _HEAD.unpack_from(data.ljust(_HEAD.size, b"\xff"))
    at = _HEAD.size + name + -name % 4
    if encapsulation != CDR[:2] or len(data) != at + _FIGURES.size:
        raise MalformedMessageError("the message is no DriverState")
    *gaze, drowsiness, load = _FIGURES.unpack_from(data, at)
    return DriverState(seconds * SECOND + nanoseconds, tuple(gaze), drowsiness, load)
