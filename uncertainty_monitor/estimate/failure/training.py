"""Trains the failure predictor without labels: detections in a clean frame are the truth for degraded copies."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.boxes import intersection_and_union
from uncertainty_monitor.estimate.estimates import Estimates, Floats, Pixels
from uncertainty_monitor.estimate.failure import degrade
from uncertainty_monitor.estimate.failure.predictor import Predictor, measure
from uncertainty_monitor.estimate.metrics import auroc
from uncertainty_monitor.estimate.torch.training import minimise

CLEAN, DEGRADED, COVERED = "clean", "degraded", "covered"
#: The least number of frames with a confident detection, and the score that is confident.
LEAST_FRAMES, CONFIDENT = 10, 0.5
_SAME_OBJECT, _MOST = 0.5, 0.5
_COVERS, _STEPS, _BATCH, _LEARNING_RATE, _DECAY = 2, 1500, 96, 0.02, 0.05


class Example(NamedTuple):
    """One version of a frame."""

    kind: str
    measures: Tensor
    failed: bool


class PredictorFigures(NamedTuple):
    """How a predictor does on frames that it was not fitted to."""

    frames: int
    #: Over the clean and the degraded versions. NaN if the detector failed on none.
    auroc: float
    #: The shares of clean and of covered frames that are above the threshold.
    clean_alarms: float
    covered_alarms: float
    #: Frames without a confident detection that are above it as they are.
    blind: int


def examples(pixels: Pixels, detect: Callable[[Pixels], Estimates], seed: int) -> list[Example]:
    """A frame's versions, the clean one first. One with no confident detection is only covered, not degraded."""
    clean = detect(pixels)
    wanted = clean.boxes[clean.scores >= CONFIDENT]
    made = [_example(CLEAN, pixels, failed=False)]
    for number, degradation in enumerate(degrade.PARTIAL if len(wanted) else ()):
        image = degrade.degraded(pixels, degradation, np.random.default_rng([seed, number]))
        made.append(_example(DEGRADED, image, failed=lost(wanted, detect(image).boxes) > _MOST))
    rng = np.random.default_rng([seed, len(degrade.PARTIAL)])
    return made + [_example(COVERED, degrade.degraded(pixels, degrade.cover, rng), failed=True) for _ in range(_COVERS)]


def lost(wanted: Floats, found: Floats) -> float:
    """The share of the wanted boxes, as centre and size, that no found box of any class overlaps by half."""
    shared, union = intersection_and_union(wanted, found)
    return float(1 - (shared >= _SAME_OBJECT * union).any(1).mean())


def train(frames: Sequence[list[Example]], threshold: float) -> tuple[Predictor, PredictorFigures]:
    """A predictor fitted to all frames, and the figures of a first one that did not see the last fifth.

    The frames that are held out lie together, since a frame's neighbours are nearly copies of it. A frame without
    detections may be an empty road or a blind camera, so it is used only if the first predictor raises no alarm.
    """
    usable, empty = (
        [frame for frame in frames if any(example.kind == DEGRADED for example in frame) == with_objects]
        for with_objects in (True, False)
    )
    if len(usable) < LEAST_FRAMES:
        raise InputError(
            f"the detector finds something with a score of {CONFIDENT} in {len(usable)} of {len(frames)} frames, and "
            f"training needs {LEAST_FRAMES}. Give more frames with objects in them, or check the model"
        )
    split = len(usable) * 4 // 5
    first, (kinds, measures, failed) = _fit(usable[:split]), _columns(usable[split:])
    predicted, open_lens = first(measures).sigmoid().numpy(), kinds != COVERED
    clear = [frame for frame in empty if first(frame[0].measures).sigmoid() <= threshold]
    return _fit(usable + clear), PredictorFigures(
        frames=len(usable) - split,
        auroc=auroc(predicted[open_lens], failed.numpy()[open_lens]),
        clean_alarms=float((predicted[kinds == CLEAN] > threshold).mean()),
        covered_alarms=float((predicted[kinds == COVERED] > threshold).mean()),
        blind=len(empty) - len(clear),
    )


def _example(kind: str, pixels: Pixels, *, failed: bool) -> Example:
    return Example(kind, measure(torch.from_numpy(pixels.copy())), failed)


def _columns(frames: Sequence[list[Example]]) -> tuple[NDArray[np.str_], Tensor, Tensor]:
    kinds, measures, failed = zip(*(example for frame in frames for example in frame), strict=True)
    return np.array(kinds), torch.cat(measures), torch.tensor(failed)


def _fit(frames: Sequence[list[Example]]) -> Predictor:
    """On the CPU, where so small a model takes seconds. The same frames give the same predictor."""
    _, measures, failed = _columns(frames)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        predictor = Predictor()
        batches = torch.randint(len(failed), (_STEPS, _BATCH))

    def loss(batch: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(predictor(measures[batch]), failed[batch].float())

    minimise(loss, predictor.parameters(), batches, _LEARNING_RATE, _DECAY)
    return predictor.requires_grad_(requires_grad=False)
