"""What each injected fault does to a source's messages. The monitor gets bytes of the source's own type, as ever."""

from __future__ import annotations

import struct
from collections import deque
from collections.abc import Sequence

import numpy as np

from uncertainty_monitor.belief.frames import FIXED_FRAMES, Matrix, TfBuffer, plain
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config import schema
from uncertainty_monitor.detections import DETECTION, Detections, Label, Records
from uncertainty_monitor.errors import InputError, MalformedMessageError
from uncertainty_monitor.offline.inject.injection import Injection
from uncertainty_monitor.wire import Layout, ObjectReader, ObjectWriter

#: A late source is this many times its `max_lag` behind.
_LATENESS = 1.5
#: A short-sighted source keeps what is within this many metres, or in an image at least this many pixels tall.
_SIGHT, _LEAST_HEIGHT = 15.0, 100.0
#: An offset in metres to the vehicle's left, or in pixels to the right.
_OFFSET, _IMAGE_OFFSET = 3.0, 100.0
_SCORE_FACTOR = 0.4
_GHOSTS, _GHOST_SCORE = 4, 0.9
#: The corners of where ghosts appear, and their size: in metres about the vehicle, and in pixels of any usual image.
_GHOST_AREA, _GHOST_SIZE = ((8.0, -6.0), (30.0, 6.0)), (4.0, 1.8, 1.5)
_IMAGE_GHOST_AREA, _IMAGE_GHOST_SIZE = ((60.0, 200.0), (580.0, 320.0)), (80.0, 60.0, 0.0)
_INFINITY, _NAN = struct.pack("<f", np.inf), struct.pack("<f", np.nan)


class FaultInjector:
    """Injects faults into one source, for `replay` and `simulate`. `frames` locates the vehicle in its frame."""

    def __init__(self, name: str, settings: schema.Config, layout: Layout, frames: TfBuffer) -> None:
        source = settings.sources[name]
        self._name, self._frames, self._vehicle = name, frames, plain(settings.vehicle.frame)
        self._reader = ObjectReader(layout, source.class_map)
        self._writer = ObjectWriter(layout, [self._reader])
        self._ghost_label = Label.CAR if Label.CAR in source.labels else min(source.labels)
        self._delay = round(_LATENESS * source.max_lag * SECOND)
        self._backlog: deque[tuple[int, bytes]] = deque()
        self._frozen: dict[Injection, bytes] = {}

    def apply(self, data: bytes, now: int, faults: Sequence[Injection]) -> bytes | None:
        """What arrives in place of this message, if anything, under the active faults."""
        kinds = {fault.kind for fault in faults}
        for fault in faults:
            if fault.kind not in ("silent", "late"):
                data = self._rewrite(data, fault)
        if "late" not in kinds:
            self._backlog.clear()
        return None if "silent" in kinds else self._hold(data, now) if "late" in kinds else data

    def _hold(self, data: bytes, now: int) -> bytes | None:
        self._backlog.append((now + self._delay, data))
        due = None
        while self._backlog[0][0] <= now:
            _, due = self._backlog.popleft()
        return due

    def _rewrite(self, data: bytes, fault: Injection) -> bytes:
        try:
            frame = self._reader.read(data)
        except MalformedMessageError:
            return data
        if fault.kind == "frozen":
            frame = self._reader.read(self._frozen.setdefault(fault, data))._replace(stamp=frame.stamp)
        frame.rows["source"] = 0
        data = self._writer.write(frame.stamp, frame.frame, frame.in_image, self._rows(frame, fault.kind), [frame])
        return data.replace(_INFINITY, _NAN) if fault.kind == "nan" else data

    def _rows(self, frame: Detections, kind: str) -> Records:
        rows = frame.rows
        match kind:
            case "blind":
                return rows[:0]
            case "nan":
                # A box of whole pixels can hold NaN only in its score. The writer mends that, but not infinity.
                rows = rows if len(rows) else self._blanks(1)
                rows["x"], rows["score"], rows["source"] = np.nan, np.inf, -1
            case "short_sighted" if frame.in_image:
                return np.compress(rows["width"] >= _LEAST_HEIGHT, rows)
            case "short_sighted":
                places = np.column_stack([rows[axis] for axis in "xyz"]) - self._pose(frame)[:3, 3]
                return np.compress(np.linalg.norm(places, axis=1) <= _SIGHT, rows)
            case "offset":
                shift = (_IMAGE_OFFSET, 0, 0) if frame.in_image else _OFFSET * self._pose(frame)[:3, 1]
                for axis, step in zip("xyz", shift, strict=True):
                    rows[axis] += step
                rows["moved"] = True
            case "ghosts":
                return np.concatenate([rows, self._ghosts(frame)], dtype=DETECTION)
            case "doubtful":
                rows["score"] *= _SCORE_FACTOR
        return rows

    def _ghosts(self, frame: Detections) -> Records:
        """They keep their places about the vehicle for a second, with a detector's jitter. The stamp seeds both."""
        ghosts, stamp = self._blanks(_GHOSTS), abs(frame.stamp)
        area, size = (_IMAGE_GHOST_AREA, _IMAGE_GHOST_SIZE) if frame.in_image else (_GHOST_AREA, _GHOST_SIZE)
        places = np.random.default_rng(stamp // SECOND).uniform(*area, (_GHOSTS, 2))
        places += np.random.default_rng(stamp).normal(0, size[1] / 40, places.shape)
        pose = np.eye(4) if frame.in_image else self._pose(frame)
        ghosts["x"], ghosts["y"], ghosts["z"] = (places @ pose[:3, :2].T + pose[:3, 3] + pose[:3, 2] * size[2] / 2).T
        ghosts["length"], ghosts["width"], ghosts["height"] = size
        ghosts["yaw"], ghosts["score"] = np.arctan2(pose[1, 0], pose[0, 0]), _GHOST_SCORE
        return ghosts

    def _blanks(self, count: int) -> Records:
        rows = np.zeros(count, DETECTION)
        rows["source"], rows["label"] = -1, self._ghost_label
        rows["aleatoric"] = rows["epistemic"] = rows["variance"] = np.nan
        return rows

    def _pose(self, frame: Detections) -> Matrix:
        """The vehicle's, in the source's frame. With no transform, a source is taken to ride on the vehicle."""
        name = plain(frame.frame)
        if self._frames.root(name) == self._frames.root(self._vehicle):
            return self._frames.lookup(name, self._vehicle, frame.stamp)[0]
        if name in FIXED_FRAMES:
            raise InputError(f"to place a fault in {self._name}, /tf must join its frame {name} to {self._vehicle}")
        return np.eye(4)
