"""What is fitted for each source: what its scores mean, where it sees, and how often it misses."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.isotonic import isotonic_regression

from uncertainty_monitor.belief.existence.learned import source_column
from uncertainty_monitor.belief.model import SourceModel
from uncertainty_monitor.belief.records import HIDDEN, IN_VIEW, KINDS, KNOTS
from uncertainty_monitor.config.constants import SUREST
from uncertainty_monitor.offline.fitting.gather import Gathered
from uncertainty_monitor.offline.fitting.hindsight import Chances

#: The weight of a knot's prior, in examples. Frames are not independent, so these are few objects.
_GUESS = 10.0
#: One source's calibrated probability is clipped to this, and to 1 minus this.
_SUREST = 0.995
#: The weight of a fitted detection rate, in objects. It is capped so that the current drive can still move it.
_CHANCES = 300.0


def fit_source(index: int, drives: Sequence[Gathered], real: Chances) -> SourceModel:
    """`real` has, for the drives' examples in order, the probability that each is real, or NaN."""
    scores = np.concatenate([drive.scores[:, index] for drive in drives])
    kinds = np.concatenate([drive.examples["kind"] for drive in drives])
    hidden = np.concatenate([source_column(drive.features[:, 0], "hidden")[:, index] for drive in drives])
    records = np.array([drive.sources[index] for drive in drives])
    detected = ~np.isnan(scores) & ~np.isnan(real)
    pooled = _curve(scores[detected], real[detected], np.clip(KNOTS, -SUREST, SUREST))
    curves = [
        _curve(scores[chosen], real[chosen], pooled) for chosen in (detected & (kinds == kind) for kind in range(KINDS))
    ]
    chances, hits = np.zeros((2, KINDS, 3))
    for kind in range(KINDS):
        for visibility, flag in ((HIDDEN, 1), (IN_VIEW, 0)):
            chosen = (kinds == kind) & (hidden == flag) & ~np.isnan(real)
            share = min(_CHANCES / max(real[chosen].sum(), 1), 1)
            chances[kind, visibility], hits[kind, visibility] = (
                share * real[chosen].sum(),
                share * real[chosen & detected].sum(),
            )
    usual = records["usual_score"][records["usual_score"] > 0]
    return SourceModel(
        calibration=np.round(curves, 4).tolist(),
        coverage=records["coverage"].max(axis=0).round(1).tolist(),
        kind_reach=np.nan_to_num(records["kind_reach"].max(axis=0)).round(1).tolist(),
        chances=chances.round(2).tolist(),
        hits=hits.round(2).tolist(),
        scatter=float(np.median(records["scatter"])),
        usual_ghosts=float(records["usual_ghosts"].mean()),
        calibrated_score=float(np.median(usual)) if len(usual) else 0.0,
    )


def _curve(scores: NDArray[np.float32], real: Chances, guess: Chances) -> Chances:
    """Log-odds at KNOTS: each score is shared between the knots on either side, and the result made monotonic."""
    with np.errstate(divide="ignore"):
        place = np.clip(np.log(scores / (1 - scores)) - KNOTS[0], 0, len(KNOTS) - 1.001)
    below, above = place.astype(int), place % 1

    def total(amounts: Chances) -> Chances:
        lower, upper = (
            np.bincount(below + step, amounts * share, len(KNOTS)) for step, share in ((0, 1 - above), (1, above))
        )
        return np.asarray(lower + upper, float)

    counts = total(np.ones(len(scores)))
    guessed = _GUESS * np.where(counts > 0, 1, 0.01)
    chance = (total(real) + guessed / (1 + np.exp(-guess))) / (counts + guessed)
    chance = isotonic_regression(chance, sample_weight=counts + guessed, y_min=1 - _SUREST, y_max=_SUREST)
    return np.asarray(np.log(chance / (1 - chance)))
