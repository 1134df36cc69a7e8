"""Labels from a bag, and which objects they show to be real."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.belief.frames import plain
from uncertainty_monitor.belief.records import KIND_OF
from uncertainty_monitor.belief.tracking.association import TARGET, associate
from uncertainty_monitor.config.params import resolve
from uncertainty_monitor.detections import Defect, Detections, Label, Records
from uncertainty_monitor.errors import InputError, MalformedMessageError
from uncertainty_monitor.offline.replay.drive import layout_in
from uncertainty_monitor.wire import Kind, ObjectReader, kind_of

#: Where our own bags have their labels, and the class of one that marks a place where the truth is unknown.
TRUTH_TOPIC, IGNORE = "/ground_truth/objects", "ignore"
REAL, GHOST, UNKNOWN = 1, 0, -1
#: Metres within which an object matches a label, and within which an IGNORE label exempts it.
MATCH_RADIUS, IGNORE_RADIUS = 2.0, 3.0
#: Labels count for a frame whose stamp is this near to theirs, in nanoseconds.
_NEAR = 25_000_000
#: What the vehicle can drive under is neither wanted nor wrong, so these names borrow that class.
_IGNORED = dict.fromkeys((IGNORE, "dontcare"), Label.UNDER_DRIVABLE.name.lower())


#: Reads the published objects back, as a subscriber would.
reader_of = cache(ObjectReader)


class Matches(NamedTuple):
    """One frame: REAL, GHOST or UNKNOWN for each object, and the labels that no object matched."""

    objects: NDArray[np.int8]
    missed: Records


class Labels:
    """What was really there, frame by frame, in the frame of the published objects. Errors name them by `where`."""

    def __init__(self, frames: Iterable[Detections], where: str) -> None:
        self._frames, self._where = sorted(frames, key=lambda frame: frame.stamp), where
        self._stamps = [frame.stamp for frame in self._frames]
        self._used: set[int] = set()

    def match(self, published: Detections, boxes: Records, preference: NDArray[np.float64]) -> Matches | None:
        """Match boxes of the published frame to its labels, if it has any. Of two, the preferred box is matched."""
        place = bisect_left(self._stamps, published.stamp - _NEAR)
        if place == len(self._stamps) or self._stamps[place] > published.stamp + _NEAR:
            return None
        labels = min(self._frames[place : place + 2], key=lambda frame: abs(frame.stamp - published.stamp))
        if len(labels.rows) and (plain(labels.frame), labels.in_image) != (plain(published.frame), published.in_image):
            raise InputError(
                f"{self._where} has {_kind(labels)}, but the objects are {_kind(published)}. "
                "Transform the labels, or set arbitration.lead to a source like them"
            )
        self._used.add(labels.stamp)
        ignored = labels.rows["label"] == Label.UNDER_DRIVABLE
        real, targets = labels.rows[~ignored], _targets(boxes, preference, in_image=published.in_image)
        real["label"] = Label.CAR  # Place alone decides, so every label and target is of one Kind.
        matches = associate(real, targets, published.in_image)
        verdicts = np.where(_ignored(boxes, labels.rows[ignored], in_image=published.in_image), UNKNOWN, GHOST)
        verdicts[matches[matches >= 0]] = REAL
        return Matches(verdicts.astype(np.int8), labels.rows[~ignored][matches < 0])

    @property
    def unused(self) -> int:
        """How many frames of labels had no frame of objects."""
        return len(set(self._stamps) - self._used)

    def check_used(self) -> None:
        """Refuse labels that fitted no frame."""
        if not self._used:
            raise InputError(
                f"{self._where}: no label has a stamp within {_NEAR // 10**6} ms of a frame of the objects"
            )


class Truth(Labels):
    """The labels on one of a bag's topics."""

    def __init__(self, bag: Bag, topic: str) -> None:
        where = f"{bag.path}: {(topic := resolve(topic))}"
        if not bag.has(topic):
            raise InputError(f"{bag.path}: no labels on {topic}. The bag's topics are: {bag.listing()}")
        if kind_of(bag.topics[topic].type_name) is not Kind.OBJECTS:
            raise InputError(f"{where} has type {bag.topics[topic].type_name}, which holds no objects")
        reader = ObjectReader(layout_in(bag, topic), _IGNORED)
        try:
            frames = [reader.read(data)._replace(data=b"", places=None) for _, _, data in bag.messages([topic])]
        except MalformedMessageError as error:
            raise InputError(f"{where}: {error}") from None
        if any((frame.rows["defect"] == Defect.NOT_FINITE).any() for frame in frames):
            raise InputError(f"{where}: a label holds NaN or infinity")
        if any((frame.rows["defect"] == Defect.IN_PIXELS).any() for frame in frames):
            raise InputError(f"{where}: a label's 3D box is in pixels, and its result has no pose")
        super().__init__(frames, where)


def _targets(boxes: Records, preference: NDArray[np.float64], *, in_image: bool) -> Records:
    targets = np.zeros(len(boxes), TARGET)
    for name in ("x", "y", "length", "width"):
        targets[name] = boxes[name]
    targets["cos_yaw"], targets["kind"], targets["handicap"] = 1, KIND_OF[Label.CAR], 1 - preference
    targets["along"], targets["across"] = (boxes["length"] / 2, boxes["width"] / 2) if in_image else (MATCH_RADIUS,) * 2
    return targets


def _ignored(boxes: Records, ignored: Records, *, in_image: bool) -> NDArray[np.bool_]:
    dx, dy = boxes["x"][:, None] - ignored["x"], boxes["y"][:, None] - ignored["y"]
    inside = (2 * abs(dx) <= ignored["length"]) & (2 * abs(dy) <= ignored["width"])
    return np.asarray((inside if in_image else np.hypot(dx, dy) <= IGNORE_RADIUS).any(axis=1))


def _kind(frame: Detections) -> str:
    return f"{'image' if frame.in_image else '3D'} boxes in frame {frame.frame!r}"
