"""The tree of coordinate frames, from /tf and /tf_static."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.limits import MAX_TF_DEPTH, MAX_TF_FRAMES
from uncertainty_monitor.errors import LimitError
from uncertainty_monitor.motion import Transform

#: A rigid motion, 4x4.
Matrix = NDArray[np.float64]
#: The frames that REP 105 fixes to the ground. In any other, a source is taken to ride on the vehicle.
FIXED_FRAMES = ("map", "odom", "earth", "world")
_SAMPLES_KEPT = 256
#: Some trackers give each object a frame. Among this many, a moving one is dropped after this many nanoseconds.
_CROWDED, _STALE = 500, 2 * SECOND
#: The nanoseconds between two searches for such frames.
_SWEEP = 10**8


@dataclass
class _Link:
    parent: str
    static: bool
    arrival: int = 0
    samples: deque[Transform] = field(default_factory=lambda: deque(maxlen=_SAMPLES_KEPT))

    def at(self, stamp: int) -> Matrix:
        """Interpolated between the samples on either side, or else the nearest one."""
        later = self.samples[-1]
        for earlier in reversed(self.samples):
            if earlier.stamp <= stamp or stamp == 0:
                break
            later = earlier
        share = (stamp - earlier.stamp) / (later.stamp - earlier.stamp) if later is not earlier else 0.0
        sign = math.copysign(1, np.dot(earlier.rotation, later.rotation))
        rotation = (1 - share) * np.array(earlier.rotation) + sign * share * np.array(later.rotation)
        translation = (1 - share) * np.array(earlier.translation) + share * np.array(later.translation)
        return _matrix(translation, rotation / np.linalg.norm(rotation))


class TfBuffer:
    """Answers where one frame is in another."""

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}
        self._swept = 0
        #: Counts the changes that could alter a static answer.
        self.version = 0

    def add_all(self, transforms: list[Transform], now: int, *, static: bool) -> None:
        """Take one message's transforms. A frame past the limit is a LimitError, but known frames are still updated."""
        refusal = None
        for transform in transforms:
            try:
                self.add(transform, now, static=static)
            except LimitError as error:
                refusal = error
        if refusal:
            raise refusal

    def add(self, transform: Transform, now: int, *, static: bool) -> bool:
        """Take a transform, and say whether its figures were sound. LimitError if it is a frame too many."""
        if not (math.isfinite(sum(transform.translation)) and 0.9 < math.hypot(*transform.rotation) < 1.1):  # noqa: PLR2004
            return False
        parent, child = plain(transform.parent), plain(transform.child)
        link = self._links.get(child)
        if link is None or link.parent != parent or static or link.static:
            if child in self._ancestors(parent):
                return False
            if link is None and len(self._links) >= _CROWDED:
                self._make_room(now)
            link = self._links[child] = _Link(parent, static)
            self.version += 1
        elif transform.stamp == link.samples[-1].stamp != 0:
            return True  # A repeat does not keep it fresh.
        elif transform.stamp < link.samples[-1].stamp:
            link.samples.clear()
        link.samples.append(transform)
        link.arrival = now
        return True

    def forget_motion(self) -> None:
        """Keep only the static transforms, which are not sent again when a bag loops."""
        self._links = {child: link for child, link in self._links.items() if link.static}
        self.version += 1

    def root(self, frame: str) -> str:
        """The top of the frame's tree. Two frames are connected if they have the same."""
        return self._ancestors(frame)[-1]

    def lookup(self, target: str, source: str, stamp: int) -> tuple[Matrix, int | None]:
        """From `source` into `target`, which are connected, and the arrival of the oldest moving link, if any."""
        up, down = self._ancestors(source), self._ancestors(target)
        rising = [self._links[frame] for frame in up if frame not in down]
        falling = [self._links[frame] for frame in down if frame not in up]
        matrix = np.eye(4)
        for link in rising:
            matrix = link.at(stamp) @ matrix
        for link in reversed(falling):
            matrix = np.linalg.inv(link.at(stamp)) @ matrix
        return matrix, min((link.arrival for link in rising + falling if not link.static), default=None)

    def _make_room(self, now: int) -> None:
        if abs(now - self._swept) >= _SWEEP:
            self._swept = now
            self._links = {
                name: each for name, each in self._links.items() if each.static or now - each.arrival < _STALE
            }
        if len(self._links) >= MAX_TF_FRAMES:
            raise LimitError(f"there are more than {MAX_TF_FRAMES:,} frames")

    def _ancestors(self, frame: str) -> list[str]:
        """A frame that lies too deep does not reach its root, and so is reported as having no transform."""
        lineage = [frame]
        while (link := self._links.get(lineage[-1])) and len(lineage) <= MAX_TF_DEPTH:
            lineage.append(link.parent)
        return lineage


def plain(frame: str) -> str:
    """The frame's name without the leading slash that ROS 1 drivers give it."""
    return frame.lstrip("/")


def _matrix(translation: NDArray[np.float64], rotation: NDArray[np.float64]) -> Matrix:
    x, y, z, w = rotation.tolist()
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), translation[0]],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), translation[1]],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), translation[2]],
            [0, 0, 0, 1],
        ]
    )
