"""One frame's detections on the host, and their message. This module imports neither torch, numba nor ROS."""

from __future__ import annotations

import struct
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.errors import InputError

Floats = NDArray[np.float32]
#: An RGB image (height, width, 3).
Pixels = NDArray[np.uint8]
#: The numbers in one box.
BOX_2D, BOX_3D = 4, 7
_LITTLE_ENDIAN_CDR = b"\0\1\0\0"


class Maps(NamedTuple):
    """A segmentation at the image's size, each (H, W). Uncertainty is from 0 to 1, or NaN if it is not stated."""

    classes: NDArray[np.uint8]
    aleatoric: Floats
    epistemic: Floats

    def serialize(self, name: str, stamp_ns: int, frame: str) -> bytes:
        """One of the maps as a sensor_msgs/Image: mono8 for the classes, and 32FC1 for the others."""
        encoding, element = ("mono8", "u1") if name == "classes" else ("32FC1", "<f4")
        plane = getattr(self, name).astype(element, copy=False)
        high, wide = plane.shape
        pieces = [_LITTLE_ENDIAN_CDR, struct.pack("<iI", *split_stamp(stamp_ns)), _padded(_text(frame))]
        pieces += _count(high), _count(wide), _padded(_text(encoding) + b"\0")  # The byte is is_bigendian.
        return b"".join((*pieces, _count(wide * plane.itemsize), _count(plane.nbytes), plane.tobytes()))


class Estimates(NamedTuple):
    """N detections, best first, as UncertainDetections.msg defines them. NaN or a zero covariance is "not stated"."""

    labels: list[str]
    scores: Floats
    aleatoric: Floats
    epistemic: Floats
    #: The same measure as `epistemic`, under shifts of the input. The message does not carry it.
    sensitivity: Floats
    #: (N, 4) in the image's pixels, or (N, 7) in space.
    boxes: Floats
    covariance: Floats
    #: The predicted probability that the detector is failing on this frame, or 0.
    failure: float = 0.0
    #: From a segmentation model, whose components the detections are.
    maps: Maps | None = None

    def serialize(self, stamp_ns: int, frame: str) -> bytes:
        """An UncertainDetections, which an rclpy publisher takes as it is. The stamp is that of the image or cloud."""
        count, size = len(self.labels), self.boxes.shape[-1]
        columns = self.scores, self.aleatoric, self.epistemic, self.boxes, self.covariance
        shapes = [column.shape for column in columns]
        if size not in (BOX_2D, BOX_3D) or shapes != [(count,), (count,), (count,), (count, size), (count, size, size)]:
            raise InputError(f"{count} labels do not go with scores, uncertainties, boxes and covariance of {shapes}")
        pieces = [_LITTLE_ENDIAN_CDR, struct.pack("<iI", *split_stamp(stamp_ns))]
        # box_type is one byte, so it follows the frame with no padding.
        pieces += _padded(_text(frame) + bytes([size])), _count(count)
        pieces += (_padded(_text(label)) for label in self.labels)
        for column in columns:
            pieces += _count(column.size), column.astype("<f4", copy=False).tobytes()
        return b"".join((*pieces, _count(0), struct.pack("<f", self.failure)))  # No track ids.


def split_stamp(stamp_ns: int) -> tuple[int, int]:
    """A header's seconds and nanoseconds. A float is refused, since it is most likely in seconds."""
    if not isinstance(stamp_ns, Integral) or not 0 <= int(stamp_ns) < 2**31 * SECOND:
        raise InputError(f"a time must be an integer of nanoseconds, from 0 to the year 2038, not {stamp_ns!r}")
    return divmod(int(stamp_ns), SECOND)


def _count(count: int) -> bytes:
    return count.to_bytes(4, "little")


def _text(text: str) -> bytes:
    encoded = text.replace("\0", " ").encode(errors="replace")
    return _count(len(encoded) + 1) + encoded + b"\0"


def _padded(fields: bytes) -> bytes:
    return fields + bytes(-len(fields) % 4)
