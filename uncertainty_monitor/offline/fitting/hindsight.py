"""Labels where there are none: an object was real if the sources together held it, before and after."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.belief.existence.learned import source_column
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import PRIOR
from uncertainty_monitor.offline.fitting.gather import Gathered

Chances = NDArray[np.float64]
#: Seconds over which a track's other frames fade from a verdict, and the frames of PRIOR that every track is given.
_REACH, _PRIOR_FRAMES = 0.75, 3.0
#: No one frame says more than these log-odds.
_FAINTEST, _SUREST = -6.0, 8.0
#: Detectors share ghosts, so agreement proves less than it seems to. A real object is nearly always confirmed in the
#: end, so the lack of it proves more.
_FOR, _AGAINST = 0.75, 1.0


def hindsight(drive: Gathered, without: int | None = None, sharing: int = 1) -> Chances:
    """The probability that each example was real.

    A source is judged `without` its own word, which it shares among `sharing` sources on its sensor. That is NaN where
    no other source had a view.
    """
    rows, examples = drive.features[:, 0], drive.examples
    log_odds, evidence = np.nan_to_num(rows[:, 0].astype(float), nan=_FAINTEST), source_column(rows, "evidence")
    if without is not None:
        own = np.nan_to_num(evidence[:, without]) / sharing
        log_odds -= own
        # Its score is what is being judged. But that it saw what the others saw still counts, or two sources with
        # middling scores would talk each other down to nothing.
        log_odds += own.clip(0, -PRIOR) * (log_odds > PRIOR)
    order = np.lexsort((examples["time"], examples["id"]))
    around = np.empty(len(rows))
    around[order] = _smooth(examples["id"][order], examples["time"][order], log_odds[order].clip(_FAINTEST, _SUREST))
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
            kept = math.exp(-abs(times[at] - times[at - step]) / _REACH) if same else 0.0
            total, weight = kept * total + log_odds[at], kept * weight + 1
            totals[at] += total
            weights[at] += weight
    mean: Chances = totals / weights
    return mean
