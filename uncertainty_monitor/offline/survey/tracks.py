"""The distinct objects that each source detects in the first minutes of a bag, for `init`."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.belief.frames import FIXED_FRAMES, TfBuffer, plain
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.detections import Defect, Detections, Records
from uncertainty_monitor.errors import MalformedMessageError
from uncertainty_monitor.offline.replay.drive import layout_in
from uncertainty_monitor.wire import Kind, ObjectReader, kind_of, read_transforms
from uncertainty_monitor.wiring import TF, TF_STATIC

#: How much of a bag is read, the least time between two frames that are used, and the most detections used of one.
SAMPLE_SECONDS, _LEAST_INTERVAL, _MOST_ROWS = 300, 0.08, 200
#: Detections in two frames are one object within this many metres, and what this speed in m/s covers between frames.
_GATE, _RELATIVE_SPEED = 1.0, 30.0
#: The seconds for which a track may go undetected, and the detections that tell an object from a stray.
_MEMORY, _LEAST_HITS = 1.0, 5
#: One detection of a track. `place` is x + iy. `inner` is false in the first and the last frames that were read.
POINT = np.dtype([("track", "i8"), ("frame", "i8"), ("place", "c16"), ("score", "f8"), ("label", "i4"), ("inner", "?")])


class SourceSample:
    """One source's stamps, and its detections linked into tracks.

    Places are in pixels, or on the ground about the source's frame, or about the vehicle if that frame is fixed.
    """

    def __init__(self, reader: ObjectReader, frames: TfBuffer, vehicle: str) -> None:
        self._reader, self._frames, self._vehicle = reader, frames, vehicle
        #: The stamps as they are serialized, which serves to compare them.
        self.stamps: set[bytes] = set()
        self.frame, self.in_image = "", bool(reader.in_image)
        #: Whether its frame is fixed, and no transform has placed the vehicle in it.
        self.unplaced = False
        self._points: list[Records] = []
        self._recent, self._seen_at = np.zeros(0, POINT), np.zeros(0)
        self._used_at, self._tracks = -np.inf, 0

    @property
    def optical(self) -> bool:
        """Whether its frame looks along z, by the naming of REP 103."""
        return "optical" in self.frame

    def take(self, data: bytes, seconds: float) -> None:
        """Take a message that arrived this far into the bag."""
        self.stamps.add(data[4:12])
        if seconds - self._used_at >= _LEAST_INTERVAL:
            found = self._reader.read(data)
            self.frame, self.in_image = plain(found.frame), found.in_image
            rows = found.rows[found.rows["defect"] == Defect.NONE]
            rows = rows[np.argsort(-rows["score"])[:_MOST_ROWS]]
            if (places := self._places(found, rows)) is not None:
                self._link(rows, places, seconds)
            self._used_at = seconds

    def tracks(self) -> list[Records]:
        """The POINT rows of each object that was detected steadily, with a score that is not low for this source."""
        if not self._tracks:
            return []
        points = np.concatenate(self._points)
        points["inner"] = (points["frame"] > 1) & (points["frame"] < len(self._points) - 2)
        points = points[np.argsort(points["track"], kind="stable")]
        points["score"] = np.nan_to_num(points["score"], nan=1.0)
        least_score = np.quantile(points["score"], 0.9) / 2
        ends = np.cumsum(hits := np.bincount(points["track"]))
        lasting = (points[ends[number] - hits[number] : ends[number]] for number in np.flatnonzero(hits >= _LEAST_HITS))
        return [
            track
            for track in lasting
            if 2 * len(track) > np.ptp(track["frame"]) and track["score"].mean() >= least_score
        ]

    def _places(self, found: Detections, rows: Records) -> NDArray[np.complex128] | None:
        x, y, z = rows["x"], rows["y"], rows["z"]
        if not self.in_image and self.optical:
            x, y = z, -x
        elif not self.in_image and self.frame != self._vehicle:
            fixed, root = self.frame.rpartition("/")[2] in FIXED_FRAMES, self._frames.root(self._vehicle)
            if self._frames.root(self.frame) == root:
                matrix, moving = self._frames.lookup(self._vehicle, self.frame, found.stamp)
                if fixed or (moving is not None and self.frame == root):
                    x, y = matrix[:2] @ np.array([x, y, z, np.ones_like(x)])
            elif fixed:
                self.unplaced = not self._points
                return None
        self.unplaced = False
        return np.asarray(x + 1j * y)

    def _link(self, rows: Records, places: NDArray[np.complex128], seconds: float) -> None:
        """A detection continues a track if each is the other's nearest."""
        points = np.zeros(len(rows), POINT)
        points["frame"], points["place"] = len(self._points), places
        points["score"], points["label"] = rows["score"], rows["label"]
        linked, kept = np.zeros(len(rows), bool), seconds - self._seen_at < _MEMORY
        if len(rows) and len(self._recent):
            gaps = np.abs(places[:, None] - self._recent["place"])
            nearest, each = gaps.argmin(axis=1), np.arange(len(rows))
            metres = _GATE + _RELATIVE_SPEED * min(seconds - self._used_at, _MEMORY)
            gate = np.maximum(rows["length"], rows["width"]) if self.in_image else metres
            linked = (gaps.argmin(axis=0)[nearest] == each) & (gaps[each, nearest] < gate)
            points["track"], kept[nearest[linked]] = self._recent["track"][nearest], False
        points["track"][~linked] = self._tracks + np.arange(new := np.count_nonzero(~linked))
        self._tracks += int(new)
        self._points.append(points)
        self._recent = np.concatenate([points, self._recent[kept]])
        self._seen_at = np.concatenate([np.full(len(points), seconds), self._seen_at[kept]])


def sample_sources(bag: Bag, topics: Collection[str], vehicle: str) -> dict[str, SourceSample]:
    """Read the start of the bag, in one pass. `vehicle` is the vehicle's frame."""
    frames = TfBuffer()
    samples = {topic: SourceSample(ObjectReader(layout_in(bag, topic)), frames, vehicle) for topic in topics}
    for topic, arrival, data, seconds in opening(bag, [*topics, *transform_topics(bag)]):
        with suppress(MalformedMessageError):
            if topic in samples:
                samples[topic].take(data, seconds)
            else:
                frames.add_all(read_transforms(data), arrival, static=topic == TF_STATIC)
    return samples


def transform_topics(bag: Bag) -> list[str]:
    """Those of /tf and /tf_static that the bag has."""
    return [
        name for name in (TF, TF_STATIC) if bag.has(name) and kind_of(bag.topics[name].type_name) is Kind.TRANSFORMS
    ]


def opening(bag: Bag, topics: Sequence[str]) -> Iterator[tuple[str, int, bytes, float]]:
    """The first SAMPLE_SECONDS of these topics: each message's topic, arrival, bytes and seconds into the bag."""
    seconds, last = 0.0, 0
    for topic, arrival, data in bag.messages(topics):
        # A gap, or a clock that goes back, must neither end the sample nor prolong it.
        seconds, last = seconds + min(abs(arrival - last) / SECOND, _MEMORY), arrival
        if seconds > SAMPLE_SECONDS:
            break
        yield topic, arrival, data, seconds
