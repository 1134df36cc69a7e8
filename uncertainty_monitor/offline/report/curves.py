"""Reliability, ROC and precision-recall, from counts that add up over drives and do not grow with them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.offline.replay.scoring import BINS, bin_of

#: The thresholds are even in log-odds, since a good model's probabilities crowd near 1.
_THRESHOLDS = 1 / (1 + np.exp(-np.linspace(-12, 12, 1201)))


class ScoreHistogram(NamedTuple):
    """Published objects that the labels cover."""

    #: Shape (2, thresholds + 1): the ghosts and the real ones, by rising probability.
    ranked: NDArray[np.int64]
    #: Shape (3, BINS): how many there are in each bin, the sum of their probabilities, and how many are real.
    binned: NDArray[np.float64]
    #: Labelled objects, found or not.
    labels: int


def histogram_of(probabilities: NDArray[Any], real: NDArray[Any], labels: int) -> ScoreHistogram:
    """Count one drive's objects."""
    probabilities = probabilities.clip(0, 1)
    ranks, bins = np.searchsorted(_THRESHOLDS, probabilities), bin_of(probabilities)
    return ScoreHistogram(
        np.array([np.bincount(ranks[real == verdict], minlength=len(_THRESHOLDS) + 1) for verdict in (0, 1)]),
        np.array([np.bincount(bins, weights, BINS) for weights in (None, probabilities, real)], float),
        labels,
    )


def curves_of(histograms: Sequence[ScoreHistogram]) -> dict[str, Any] | None:
    """The curves of all these drives together. None without objects, and a curve that is undefined is None too."""
    if not any(histogram.ranked.any() for histogram in histograms):
        return None
    ranked, binned = np.sum([t.ranked for t in histograms], axis=0), np.sum([t.binned for t in histograms], axis=0)
    ghosts, real = ranked[:, ranked.any(axis=0)][:, ::-1].cumsum(axis=1)
    counts, stated, found = binned[:, binned[0] > 0]
    reliability = _curve(stated / counts, found / counts, abs(stated - found).sum() / counts.sum())
    curves = {"reliability": reliability | {"counts": counts.astype(int).tolist()}, "roc": None, "precision": None}
    if real[-1]:
        recall, precision = real / sum(histogram.labels for histogram in histograms), real / (real + ghosts)
        area = np.diff(recall, prepend=0) @ precision
        curves["precision"] = _curve(np.append(0, recall), np.append(precision[0], precision), area)
    if real[-1] and ghosts[-1]:
        x, y = np.append(0, ghosts / ghosts[-1]), np.append(0, real / real[-1])
        curves["roc"] = _curve(x, y, np.diff(x) @ (y[1:] + y[:-1]) / 2)
    return curves


def _curve(x: NDArray[Any], y: NDArray[Any], figure: float) -> dict[str, Any]:
    return {"x": x.round(4).tolist(), "y": y.round(4).tolist(), "figure": float(figure)}
