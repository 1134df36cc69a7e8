"""A replay's published objects, scored against labels."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.detections import Detections
from uncertainty_monitor.offline.replay.truth import GHOST, UNKNOWN, Truth
from uncertainty_monitor.status import NOMINAL, Status

BINS = 10


def bin_of(probabilities: NDArray[Any]) -> NDArray[np.int64]:
    """Which of BINS equal bins each probability is in."""
    return np.asarray(np.minimum(probabilities * BINS, BINS - 1), np.int64)


def calibration_error(probabilities: NDArray[Any], real: NDArray[Any]) -> float:
    """The expected calibration error: the mean gap between probability and frequency, over ten equal bins."""
    return float(abs(np.bincount(bin_of(probabilities), probabilities - real, BINS)).sum() / len(real))


class Score:
    """Counts errors from when the monitor is ready. A frame's errors are unwarned if the next status is NOMINAL."""

    def __init__(self, truth: Truth, *, ready: bool = False) -> None:
        self._truth, self._ready = truth, ready
        self.counts = dict.fromkeys(("frames", "real", "misses", "ghosts", "unwarned"), 0)
        self._errors_since_status = 0
        self._scores: list[NDArray[np.float64]] = []
        self._verdicts: list[NDArray[np.int8]] = []

    def objects(self, published: Detections) -> None:
        """Take a published frame."""
        rows, counts = published.rows, self.counts
        matches = self._truth.match(published, rows, np.nan_to_num(rows["score"]))
        if matches and self._ready:
            known, ghosts = matches.objects != UNKNOWN, int((matches.objects == GHOST).sum())
            counts["frames"] += 1
            counts["real"] += int(known.sum()) - ghosts + len(matches.missed)
            counts["misses"] += len(matches.missed)
            counts["ghosts"] += ghosts
            self._errors_since_status += ghosts + len(matches.missed)
            known &= ~np.isnan(rows["score"])
            self._scores.append(rows["score"][known])
            self._verdicts.append(matches.objects[known])

    def status(self, status: Status) -> None:
        """Take a status."""
        self.counts["unwarned"] += self._errors_since_status * (status.mode is NOMINAL)
        self._ready, self._errors_since_status = status.ready, 0

    def outcomes(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The probability of each object that the labels cover, and whether it was real."""
        return np.concatenate([[], *self._scores]), np.concatenate([[], *self._verdicts])

    def summary(self) -> dict[str, Any]:
        """The figures, as summary.json holds them. InputError if the labels fitted no frame."""
        self._truth.check_used()
        scores, real = self.outcomes()
        error = round(calibration_error(scores, real), 4) if len(real) else None
        return self.counts | {"unanswered_frames": self._truth.unused, "calibration_error": error}
