"""Pseudo-labels, called hindsight: each track's log-odds, smoothed over its earlier and later frames."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.belief.existence.learned import source_column
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import PRIOR
from uncertainty_monitor.offline.fitting.gather import Gathered

Chances = NDArray[np.float64]
#: The smoothing's time constant in seconds, and the frames of PRIOR that every track is given.
_TIME_CONSTANT, _PRIOR_FRAMES = 0.75, 3.0
#: One frame's log-odds are clipped to these.
_LOWEST, _HIGHEST = -6.0, 8.0
#: Detectors share ghosts, so agreement proves less than it seems to. A real object is nearly always confirmed in the
#: end, so the lack of it proves more.
_FOR, _AGAINST = 0.75, 1.0


def hindsight(drive: Gathered, without: int | None = None, sharing: int = 1) -> Chances:
    """The probability that each example was real.

    To fit a source, give its index as `without`, and the number of sources on its sensor as `sharing`. Its own evidence
    is then left out, and the result is NaN where no other source had a view.
    """
    rows, examples = drive.features[:, 0], drive.examples
    log_odds, evidence = np.nan_to_num(rows[:, 0].astype(float), nan=_LOWEST), source_column(rows, "evidence")
    if without is not None:
        own = np.nan_to_num(evidence[:, without]) / sharing
        log_odds -= own
        # Its score is left out, but its agreement with the others still counts. Otherwise two sources with
        # middling scores would drive each other's calibration to zero.
        log_odds += own.clip(0, -PRIOR) * (log_odds > PRIOR)
    order = np.lexsort((examples["time"], examples["id"]))
    around = np.empty(len(rows))
    around[order] = _smooth(examples["id"][order], examples["time"][order], log_odds[order].clip(_LOWEST, _HIGHEST))
    real: Chances = 1 / (1 + np.exp(-around * np.where(around > 0, _FOR, _AGAINST)))
    if without is not None:
        real[np.isnan(np.delete(evidence, without, axis=1)).all(axis=1)] = np.nan
    return real


@compiled
def _smooth(ids: NDArray[np.int64], times: Chances, log_odds: Chances) -> Chances:
    """A mean over each track, with weights that fade exponentially both ways."""
    totals, weights = _PRIOR_FRAMES * PRIOR - log_odds, np.full(len(ids), _PRIOR_FRAMES - 1)
    for step in (1, -1):
        total = weight = 0.0
        for count in range(len(ids)):
            at = count if step > 0 else len(ids) - 1 - count
            same = count > 0 and ids[at - step] == ids[at]
            kept = math.exp(-abs(times[at] - times[at - step]) / _TIME_CONSTANT) if same else 0.0
            total, weight = kept * total + log_odds[at], kept * weight + 1
            totals[at] += total
            weights[at] += weight
    mean: Chances = totals / weights
    return mean
