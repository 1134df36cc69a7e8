"""A bag of one drive, written from Python without ROS, for `init`, `replay` and `calibrate`."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

import numpy as np

from uncertainty_monitor.bags.bag import METADATA, holds_messages
from uncertainty_monitor.bags.writer import BagWriter, storage_path
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.boxes import BoxFormat, Names, from_boxes
from uncertainty_monitor.estimate.estimates import Estimates, split_stamp
from uncertainty_monitor.offline import rig_messages
from uncertainty_monitor.offline.replay.truth import TRUTH_TOPIC
from uncertainty_monitor.wire import layout_of
from uncertainty_monitor.wire.families import CAMERA, FLAT, TRANSFORMS

if TYPE_CHECKING:
    from typing_extensions import Self

_EGO, _MOUNTS = "/ego/twist", "/tf_static"
#: Of messages that arrive together, those that describe the vehicle come before the objects that need them.
_RIG, _MOTION, _OBJECTS = range(3)


class Recorder:
    """Records to a new folder. Calls may come in any order, and times are integer nanoseconds on one clock.

    The bag is whole after `close`, or when the context ends, even by an exception.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        self._files = ExitStack()
        self._files.push(self._remove_if_unusable)
        try:
            self._bag = self._files.enter_context(BagWriter(self.folder, "uncertainty-monitor recorder"))
        except FileExistsError as error:
            raise InputError(f"{error.filename} exists already. Remove it, or choose another folder") from None
        except OSError as error:
            raise InputError(f"{self.folder} cannot be written: {error.strerror}") from None
        # A bag is in order of arrival, so messages wait on disk until all are known.
        self._spool = self._files.enter_context(TemporaryFile(dir=self.folder))  # noqa: SIM115
        self._channels: dict[str, int] = {}
        #: By topic and stamp: the arrival, the turn among equals, the channel, and the offset and size in the spool.
        self._waiting: dict[tuple[str, int], tuple[int, int, int, int, int]] = {}
        self._mounts: dict[str, tuple[str, list[float]]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def detections(
        self, source: str, stamp_ns: int, frame: str, estimates: Estimates, *, arrival_ns: int | None = None
    ) -> None:
        """One frame of a source, even an empty one. `arrival_ns` is when it was ready, by default its stamp."""
        if not isinstance(estimates, Estimates):
            raise InputError(f"detections must be Estimates, from from_passes or from_boxes, not {type(estimates)}")
        self._add(_topic(source, "objects"), FLAT, stamp_ns, estimates.serialize(stamp_ns, frame), _OBJECTS, arrival_ns)

    def labels(
        self, stamp_ns: int, frame: str, boxes: Any, labels: Any, *, box_format: BoxFormat, names: Names = ()
    ) -> None:
        """All that was really there at a frame's stamp. No boxes say that nothing was."""
        truth = from_boxes(boxes, None, labels, box_format=box_format, names=names)
        self._add(TRUTH_TOPIC, FLAT, stamp_ns, truth.serialize(stamp_ns, frame), _OBJECTS)

    def ego(self, stamp_ns: int, speed: float, yaw_rate: float = 0.0) -> None:
        """The vehicle's speed in m/s, negative in reverse, and its yaw rate in rad/s, positive to the left."""
        twist = rig_messages.twist(split_stamp(stamp_ns), *_finite((speed, yaw_rate), 2, "speed and yaw rate"))
        self._add(_EGO, "geometry_msgs/msg/TwistStamped", stamp_ns, twist, _MOTION)

    def mount(
        self, frame: str, position: Sequence[float], rotation: Sequence[float] = (0, 0, 0, 1), parent: str = "base_link"
    ) -> None:
        """Where a sensor's frame is on the vehicle, for the whole drive: metres, and a quaternion as x, y, z, w."""
        self._check_open()
        place, turn = _finite(position, 3, "a position"), _finite(rotation, 4, "a rotation")
        if not math.isclose(math.hypot(*turn), 1, abs_tol=0.01):
            raise InputError(f"the rotation of {frame} is {turn}, which is no unit quaternion")
        self._mounts[frame] = parent, place + turn

    def camera(self, source: str, frame: str, width: int, height: int, matrix: Any) -> None:
        """The camera of a source's image boxes, for the whole drive. `matrix` is K (3, 3) or P (3, 4)."""
        if np.shape(matrix) not in ((3, 3), (3, 4)) or min(width, height) < 1:
            raise InputError(
                f"a camera needs a size and a 3x3 or 3x4 matrix, not {width}x{height} and {np.shape(matrix)}"
            )
        numbers = _finite(np.pad(matrix, ((0, 0), (0, 4 - np.shape(matrix)[1]))).ravel(), 12, "a camera's matrix")
        info = rig_messages.camera_info(frame, int(width), int(height), np.reshape(numbers, (3, 4)))
        self._add(_topic(source, "camera_info"), CAMERA, 0, info, _RIG)

    def close(self) -> None:
        """Finish the bag. A second call does nothing."""
        if self._spool.closed:
            return
        with self._files:
            if self._mounts:
                self._add(_MOUNTS, TRANSFORMS, 0, rig_messages.mounts(self._mounts), _RIG)
            start = min((arrival for arrival, turn, *_ in self._waiting.values() if turn != _RIG), default=0)
            for arrival, _, channel, offset, size in sorted(self._waiting.values()):
                self._spool.seek(offset)
                self._bag.write(channel, max(arrival, start), self._spool.read(size))

    def _add(self, topic: str, type_name: str, stamp: int, data: bytes, turn: int, arrival: int | None = None) -> None:
        self._check_open()
        split_stamp(arrival := stamp if arrival is None else arrival)
        if arrival < stamp:
            raise InputError(f"{topic}: arrival_ns is {arrival}, before the stamp {stamp}. It is a time, not a delay")
        if (topic, stamp) in self._waiting:
            raise InputError(
                f"{topic} has a message at {stamp} already. Give a frame in one call, and a drive its own bag"
            )
        if topic not in self._channels:
            self._channels[topic] = self._bag.add_topic(topic, layout_of(type_name), latched=turn == _RIG)
        offset = self._spool.tell()
        self._waiting[topic, stamp] = int(arrival), turn, self._channels[topic], offset, self._spool.write(data)

    def _remove_if_unusable(self, failure: object, *_: object) -> None:
        """A full disk may leave a bag with nothing in it, which would only block the next attempt."""
        if failure and not holds_messages(self.folder):
            for file in (storage_path(self.folder), self.folder / METADATA):
                file.unlink(missing_ok=True)
            with suppress(OSError):  # It may hold files of the caller's.
                self.folder.rmdir()

    def _check_open(self) -> None:
        if self._spool.closed:
            raise InputError(f"the recording in {self.folder} is closed")


def _topic(source: str, name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", source):
        raise InputError(f"a source is named {source!r}. Use lower-case words and digits, such as front_lidar2")
    return f"/perception/{source}/{name}"


def _finite(values: Any, count: int, what: str) -> list[float]:
    try:
        numbers = [float(value) for value in values]
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        raise InputError(f"{what} must be {count} finite numbers, not {' '.join(str(values).split())}")
    return numbers
