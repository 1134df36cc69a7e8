"""Teaches the failure predictor without labels: what the detector finds in a clean frame, it should in a bad one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.estimates import Estimates, Floats
from uncertainty_monitor.estimate.failure import degrade
from uncertainty_monitor.estimate.failure.predictor import Predictor, measure
from uncertainty_monitor.estimate.images import Pixels
from uncertainty_monitor.estimate.metrics import auroc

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


class Figures(NamedTuple):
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
    """A frame's versions, the clean one first. One with nothing to lose is only covered, and not degraded."""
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
    a, b = wanted[:, None], found[None]
    reach = (a[..., 2:] + b[..., 2:]) / 2 - abs(a[..., :2] - b[..., :2])
    shared = np.minimum(reach, np.minimum(a[..., 2:], b[..., 2:])).clip(0).prod(-1)
    union = a[..., 2:].prod(-1) + b[..., 2:].prod(-1) - shared
    return float(1 - (shared >= _SAME_OBJECT * union).any(1).mean())


def train(frames: Sequence[list[Example]], threshold: float) -> tuple[Predictor, Figures]:
    """A predictor fitted to all frames, and the figures of a first one that did not see the last fifth.

    The frames that are held out lie together, since a frame's neighbours are nearly copies of it. A frame without
    detections may be an empty road or a blind camera, so it is taught as sound only if the first takes it for that.
    """
    telling, empty = (
        [frame for frame in frames if any(example.kind == DEGRADED for example in frame) == with_objects]
        for with_objects in (True, False)
    )
    if len(telling) < LEAST_FRAMES:
        raise InputError(
            f"the detector finds something with a score of {CONFIDENT} in {len(telling)} of {len(frames)} frames, and "
            f"training needs {LEAST_FRAMES}. Give more frames with objects in them, or check the model"
        )
    split = len(telling) * 4 // 5
    first, (kinds, measures, failed) = _fit(telling[:split]), _columns(telling[split:])
    predicted, open_lens = first(measures).sigmoid().numpy(), kinds != COVERED
    sound = [frame for frame in empty if first(frame[0].measures).sigmoid() <= threshold]
    return _fit(telling + sound), Figures(
        frames=len(telling) - split,
        auroc=auroc(predicted[open_lens], failed.numpy()[open_lens]),
        clean_alarms=float((predicted[kinds == CLEAN] > threshold).mean()),
        covered_alarms=float((predicted[kinds == COVERED] > threshold).mean()),
        blind=len(empty) - len(sound),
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
    optimizer = torch.optim.AdamW(predictor.parameters(), weight_decay=_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, total_steps=_STEPS)
    for batch in batches:
        optimizer.zero_grad()
        loss = functional.binary_cross_entropy_with_logits(predictor(measures[batch]), failed[batch].float())
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        schedule.step()
    return predictor.requires_grad_(requires_grad=False)
