"""The one sequential test for every fault of content: a cumulative sum (Page, 1954).

A frame adds the time that it stands for, weighted from -1 to 1 by its log-likelihood ratio for the fault. The weight is
bounded, since the objects in a frame and the frames in a second are far from independent.
"""

from __future__ import annotations

from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import (
    BEYOND,
    CUSUM_LEAK,
    CUSUM_THRESHOLD,
    FEW,
    ONE_ODD_OBJECT,
    PLAIN_EVIDENCE,
)


@compiled
def frame_weight(ratio: float, leaks: bool) -> float:
    """A frame's weight. With no evidence for the fault beyond chance, the sum falls, at least if it `leaks`."""
    if ratio > ONE_ODD_OBJECT:
        return min((ratio - ONE_ODD_OBJECT) / PLAIN_EVIDENCE, 1.0)
    return min(max(ratio / PLAIN_EVIDENCE, -1.0), -CUSUM_LEAK * leaks)


@compiled
def accumulate(cusum: float, seconds: float, weight: float) -> float:
    """The new sum. It takes FEW frames at least to hold, and is bounded, so that a long fault ends as soon."""
    return min(max(cusum + min(seconds * weight, BEYOND * CUSUM_THRESHOLD / FEW), 0.0), 2 * CUSUM_THRESHOLD)


@compiled
def holds(cusum: float, held: bool) -> bool:
    """Whether the fault stands. It begins at the threshold, and ends at half of it."""
    return cusum >= (CUSUM_THRESHOLD / 2 if held else CUSUM_THRESHOLD)
