"""What a recording says of the vehicle itself, as CDR: its motion, its sensors' mounts and its cameras."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.wire.cdr.interpreter import CDR

_UNSTAMPED = "iI", (0, 0)


def twist(stamp: tuple[int, int], speed: float, yaw_rate: float) -> bytes:
    """A TwistStamped in base_link. The stamp is seconds and nanoseconds."""
    return _encode(("iI", stamp), "base_link", ("6d", (speed, 0, 0, 0, 0, yaw_rate)))


def mounts(poses: Mapping[str, tuple[str, Sequence[float]]]) -> bytes:
    """A TFMessage, from each frame's parent, and its position and quaternion."""
    fields = (field for child, (parent, pose) in poses.items() for field in (_UNSTAMPED, parent, child, ("7d", pose)))
    return _encode(("I", [len(poses)]), *fields)


def camera_info(frame: str, width: int, height: int, projection: NDArray[np.float64]) -> bytes:
    """The CameraInfo of a rectified image, from its P (3, 4)."""
    distortion, uncropped = (("I", [5]), ("5d", [0] * 5)), ("6I?", [0] * 7)
    matrices = ("30d", [*projection[:, :3].flat, *np.eye(3).flat, *projection.flat])
    return _encode(_UNSTAMPED, frame, ("2I", (height, width)), "plumb_bob", *distortion, matrices, uncropped)


def _encode(*fields: str | tuple[str, Sequence[float]]) -> bytes:
    """Each field is a string, or a format of `struct` with its values."""
    body = b""
    for field in fields:
        if isinstance(field, str):
            text = field.encode(errors="replace") + b"\0"
            body += bytes(-len(body) % 4) + struct.pack("<I", len(text)) + text
        else:
            body += bytes(-len(body) % (8 if "d" in field[0] else 4)) + struct.pack(f"<{field[0]}", *field[1])
    return CDR + body
