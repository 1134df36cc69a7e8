"""The limits on what one source may send, beyond those that a message's reader checks."""

from __future__ import annotations

import numpy as np

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.limits import MAX_CROWD, MAX_RATE, MAX_SOURCE_FRAMES, SPOT
from uncertainty_monitor.detections import Detections
from uncertainty_monitor.errors import LimitError


class Admission:
    """Raises LimitError for a message of one source that is past a limit."""

    def __init__(self) -> None:
        self._second_ends = self._count = 0
        self._allowed = MAX_RATE
        self._frames: set[str] = set()

    def count(self, now: int) -> None:
        """Before a message is read. A flood is refused until it has been over for a second, to avoid flapping."""
        if now >= self._second_ends:
            flooding = self._count > MAX_RATE and now < self._second_ends + SECOND
            self._second_ends, self._count, self._allowed = now + SECOND, 0, 0 if flooding else MAX_RATE
        self._count += 1
        if self._count > self._allowed:
            raise LimitError(f"it sends more than {MAX_RATE:,} messages a second")

    def reset_count(self) -> None:
        """The clock stands still, so what has been counted may have come over any length of time."""
        self._count = 0

    def check(self, detections: Detections) -> None:
        """Before a frame updates the tracks."""
        if detections.frame not in self._frames:
            if len(self._frames) == MAX_SOURCE_FRAMES:
                raise LimitError(f"its headers have named more than {MAX_SOURCE_FRAMES} frames")
            self._frames.add(detections.frame)
        if len(detections.rows) > MAX_CROWD and _is_crowded(detections):
            raise LimitError(f"it has more than {MAX_CROWD} objects in one spot")


def _is_crowded(detections: Detections) -> bool:
    """A spot is a square of a grid. In an image its side is the box's longer one, rounded down to a power of two."""
    rows = detections.rows
    with np.errstate(all="ignore"):
        side = (
            np.exp2(np.floor(np.log2(np.fmax(rows["length"], rows["width"]).clip(1)))) if detections.in_image else SPOT
        )
        # Steps that share no multiple give each square of each grid a number of its own.
        spots = np.sort(np.floor(rows["x"] / side) * np.pi + np.floor(rows["y"] / side) * np.e + side)
    return bool((spots[MAX_CROWD:] == spots[:-MAX_CROWD]).any())
