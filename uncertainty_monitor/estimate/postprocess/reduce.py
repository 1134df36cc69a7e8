"""From one network's samples to detections. They share anchors, so they are averaged first and suppressed once."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from uncertainty_monitor.estimate.pipeline.layouts import Candidates, ModelLayout
from uncertainty_monitor.estimate.postprocess import entropy
from uncertainty_monitor.estimate.postprocess.suppression import outranks, overlaps, shortlist, survivors
from uncertainty_monitor.estimate.postprocess.table import BROKEN, Budget, pack

#: From the indices (M,) of candidates to their aleatoric and epistemic uncertainty (M,), and covariance (M, 4, 4).
Uncertainty = Callable[[Tensor], tuple[Tensor, Tensor, Tensor]]


class Rules(NamedTuple):
    """What counts as a detection."""

    threshold: float
    overlap: float
    #: Whether the box's covariance comes from the boxes that overlap it, and not from samples.
    spread: bool = False


def sampled_split(candidates: Candidates, layout: ModelLayout, index: Tensor, column: Tensor) -> tuple[Tensor, Tensor]:
    """Aleatoric and epistemic uncertainty at `index`. Under a sigmoid they are those of the class in `column`."""
    samples = candidates.probabilities
    return entropy.split(samples[:, index] if layout.softmax else entropy.as_outcomes(samples[:, index, column]))


def reduce(
    candidates: Candidates, layout: ModelLayout, rules: Rules, budget: Budget, given: Uncertainty | None = None
) -> Tensor:
    """A table of detections. `given` states their uncertainty, where that does not come from samples."""
    first, *others = candidates.probabilities
    # Written as a sum of samples, this compiles to one coalesced pass, however the model lays its output out.
    mean = sum(others, first) / (1 + len(others))
    best = (mean[:, :-1] if layout.softmax else mean).amax(dim=1)
    # NaN is let through, so that it shows as a fault and not as an empty frame.
    index, real, overflow = shortlist(~(best < rules.threshold), min(budget.candidates, len(best)))
    scores, column = (mean[index, :-1] if layout.softmax else mean[index]).max(dim=1)
    labels = column if candidates.labels is None else candidates.labels[0, index]
    samples = candidates.boxes[:, index]
    boxes = samples.mean(dim=0)
    alike = (overlaps(boxes) > rules.overlap) & (labels[:, None] == labels) & real
    state = survivors(
        alike & outranks(scores).T & layout.suppresses, real, overflow, budget.rounds if layout.suppresses else 1
    )
    state = torch.where(real & ~(scores + boxes.sum(dim=1)).isfinite(), BROKEN, state)

    if given:
        aleatoric, epistemic, covariance = given(index)
    else:
        aleatoric, epistemic = sampled_split(candidates, layout, index, column)
        if len(samples) == 1:
            epistemic = torch.full_like(scores, torch.nan)
        if rules.spread:
            covariance = entropy.covariance(boxes[:, None] - boxes, alike.T * scores[:, None])
        else:
            covariance = entropy.covariance(samples - boxes, torch.ones_like(samples[..., 0]))
    return pack(state, (labels, scores, aleatoric.clamp(0, 1), epistemic), boxes, covariance)
