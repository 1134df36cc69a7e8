"""Reads what tells of the vehicle itself: its motion, its transforms, its cameras and its driver."""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import cache, lru_cache
from math import hypot, isfinite
from struct import Struct

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.limits import MAX_FIGURE
from uncertainty_monitor.errors import MalformedMessageError
from uncertainty_monitor.motion import Camera, DriverState, Motion, Transform
from uncertainty_monitor.wire.cdr.errors import decoded, malformed
from uncertainty_monitor.wire.cdr.interpreter import CDR, PAYLOAD, get, position, scan, scan_whole, stamp_of
from uncertainty_monitor.wire.cdr.program import Boxed, program_for
from uncertainty_monitor.wire.families import CAMERA, TRANSFORMS, Kind
from uncertainty_monitor.wire.layout import Layout, layout_of
from uncertainty_monitor.wire.objects.unpack import yaw_of

_STAMP, _COUNT, _POSE = Struct("<iI"), Struct("<I"), Struct("<7d")
#: A CameraInfo's height and width, and all from K on but R and `do_rectify`.
_IMAGE_SIZE, _CALIBRATION = Struct("<2I"), Struct("<9d72x12d6I")
_AFTER_STAMP = PAYLOAD + _STAMP.size
#: Of a DriverState: the encapsulation, the stamp and the length of the frame's name.
_HEAD, _FIGURES = struct.Struct("<2s2xiII"), struct.Struct("<8f")


def motion_reader(layout: Layout) -> Callable[[bytes], Motion]:
    """A reader for one of the ego types. InputError for any other."""
    program = program_for(layout, Kind.MOTION)

    def read(data: bytes) -> Motion:
        fault, stamp, speed, yaw_rate, x, y, yaw = _unpack_motion(program, data)
        if fault:
            raise malformed(layout.name, fault)
        if not (isfinite(speed) and isfinite(yaw_rate)):
            raise MalformedMessageError(f"{layout.name} gives a speed of {speed} and a yaw rate of {yaw_rate}")
        return Motion(stamp, speed, yaw_rate, x, y, yaw)

    return read


def read_transforms(data: bytes) -> list[Transform]:
    """A TFMessage's transforms, with unit quaternions. One that is absurd or has a zero quaternion is left out."""
    fault, positions = _locate_transforms(_program(TRANSFORMS, Kind.TRANSFORMS), data)
    if fault:
        raise malformed(TRANSFORMS, fault)
    transforms = []
    for stamp_at, parent_at, child_at, pose_at in positions.tolist():
        seconds, nanoseconds = _STAMP.unpack_from(data, stamp_at)
        x, y, z, qx, qy, qz, qw = _POSE.unpack_from(data, pose_at)
        norm = hypot(qx, qy, qz, qw)
        if norm and isfinite(norm) and hypot(x, y, z) <= MAX_FIGURE:
            parent, child = _text_at(data, parent_at, TRANSFORMS), _text_at(data, child_at, TRANSFORMS)
            rotation = qx / norm, qy / norm, qz / norm, qw / norm
            transforms.append(Transform(seconds * SECOND + nanoseconds, parent, child, (x, y, z), rotation))
    return transforms


def read_camera(data: bytes) -> Camera:
    """The model of the image as it is published, binned and cropped. It is the same object while it is unchanged."""
    return _read_unstamped(data[:2], data[_AFTER_STAMP:])


@lru_cache(64)
def _read_unstamped(encapsulation: bytes, rest: bytes) -> Camera:
    data = encapsulation.ljust(_AFTER_STAMP, b"\0") + rest if rest else CDR
    fault, frame_at, size_at, calibration_at = _locate_camera(_program(CAMERA, Kind.CAMERA), data)
    if fault:
        raise malformed(CAMERA, fault)
    frame = _text_at(data, frame_at, CAMERA)
    height, width = _IMAGE_SIZE.unpack_from(data, size_at)
    *matrices, bin_x, bin_y, left, top, roi_height, roi_width = _CALIBRATION.unpack_from(data, calibration_at)
    intrinsics, projection = np.reshape(matrices[:9], (3, 3)), np.reshape(matrices[9:], (3, 4))
    if not projection.any():
        projection[:, :3] = intrinsics
    bin_x, bin_y = max(bin_x, 1), max(bin_y, 1)
    width, height = (roi_width or width) // bin_x, (roi_height or height) // bin_y
    across, down, depth = projection.tolist()
    across = [(value - left * scale) / bin_x for value, scale in zip(across, depth, strict=True)]
    down = [(value - top * scale) / bin_y for value, scale in zip(down, depth, strict=True)]
    if not (np.isfinite([across, down, depth]).all() and across[0] and down[1] and width and height):
        problem = f"the camera in frame {frame!r} is not calibrated: its CameraInfo needs a size, and P or K"
        raise MalformedMessageError(problem)
    return _first_equal(Camera(frame, width, height, (*across, *down, *depth)))


@lru_cache(64)
def _first_equal(camera: Camera) -> Camera:
    """Equal messages can differ in their bytes, since DDS does not clear its padding."""
    return camera


@cache
def _program(type_name: str, kind: Kind) -> Boxed:
    return program_for(layout_of(type_name), kind)


def _text_at(data: bytes, at: int, type_name: str) -> str:
    (count,) = _COUNT.unpack_from(data, at)
    return decoded(data[at + 4 : at + 3 + count], type_name)


@compiled
def _unpack_motion(boxed: Boxed, message: bytes) -> tuple[int, int, float, float, float, float, float]:
    program = boxed[0]
    data = scan_whole(program, message)
    if program.fault:
        return program.fault, 0, 0.0, 0.0, np.nan, np.nan, np.nan
    speed, yaw_rate = get(program, data, program.speed), get(program, data, program.yaw_rate)
    x, y, yaw = get(program, data, program.x), get(program, data, program.y), yaw_of(program, data)[0]
    if not (abs(x) <= MAX_FIGURE and abs(y) <= MAX_FIGURE and isfinite(yaw)):
        x = y = yaw = np.nan
    return program.fault, stamp_of(data), speed, yaw_rate, x, y, yaw


@compiled
def _locate_camera(boxed: Boxed, message: bytes) -> tuple[int, int, int, int]:
    program = boxed[0]
    scan_whole(program, message)
    frame, size = position(program, program.frame), position(program, program.size_v)
    return program.fault, PAYLOAD + frame, PAYLOAD + size, PAYLOAD + position(program, program.intrinsics)


@compiled
def _locate_transforms(boxed: Boxed, message: bytes) -> tuple[int, NDArray[np.int64]]:
    """Where each transform's stamp, parent, child and pose lie."""
    program = boxed[0]
    data, loop = scan_whole(program, message), program.ops[program.items]
    positions = np.empty((0 if program.fault else loop.count, 4), np.int64)
    program.at = loop.body
    for index in range(len(positions)):
        scan(program, data, program.items + 1, loop.partner)
        for column, field in enumerate((program.sec, program.frame, program.child, program.x)):
            positions[index, column] = PAYLOAD + position(program, field)
    return program.fault, positions


def read_driver(data: bytes) -> DriverState:
    """A DriverState, which has a fixed size after its header. MalformedMessageError if it is no such message."""
    encapsulation, seconds, nanoseconds, name = _HEAD.unpack_from(data.ljust(_HEAD.size, b"\xff"))
    at = _HEAD.size + name + -name % 4
    if encapsulation != CDR[:2] or len(data) != at + _FIGURES.size:
        raise MalformedMessageError("the message is no DriverState")
    *gaze, drowsiness, load = _FIGURES.unpack_from(data, at)
    return DriverState(seconds * SECOND + nanoseconds, tuple(gaze), drowsiness, load)
