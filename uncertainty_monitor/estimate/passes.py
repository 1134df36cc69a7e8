"""From several passes of a user's own detector, in 2D or 3D, to detections with their uncertainty."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.boxes import BoxFormat, Names, from_boxes
from uncertainty_monitor.estimate.estimates import Estimates
from uncertainty_monitor.estimate.postprocess.grouping import merge
from uncertainty_monitor.estimate.postprocess.reduce import Rules
from uncertainty_monitor.estimate.postprocess.table import KEPT, Budget, unpack

#: Every box is compared with every other, and this many take a few gigabytes.
_MOST_PLACES = 8192


def from_passes(
    passes: Iterable[Any], *, box_format: BoxFormat, names: Names = (), threshold: float = 0.0, overlap: float = 0.5
) -> Estimates:
    """Group what the passes saw of one input. A pass is (boxes, scores, labels), or a dict with those keys.

    A group's score is its mean over all passes, with 0 for each that missed it, and only `threshold` drops a group.
    The work is done on the GPU if the boxes are there.
    """
    if not (0 <= threshold <= 1 and 0 < overlap < 1):
        raise InputError(f"threshold is {threshold} and overlap {overlap}. Both must lie between 0 and 1")
    results, device = [], torch.device("cpu")
    for number, one in enumerate(passes):
        try:
            boxes, scores, labels = _parts(one)
            results.append(from_boxes(boxes, scores, labels, box_format=box_format, names=names))
        except InputError as error:
            raise InputError(f"pass {number}: {error}") from None
        device = boxes.device if isinstance(boxes, Tensor) and boxes.is_cuda else device
    if not results:
        raise InputError("there are no passes. One that saw nothing still counts: give it as ([], [], [])")
    classes = sorted({label for one in results for label in one.labels})
    boxes, scores, labels = (torch.from_numpy(part).to(device) for part in _padded(results, classes))
    rules, rounds, overflow = Rules(threshold, overlap), Budget().rounds, torch.tensor(data=False, device=device)
    with torch.autocast(device.type, enabled=False):
        while (table := merge(boxes, scores, labels, rules, rounds, overflow).cpu().numpy())[:, 0].max() > KEPT:
            rounds *= 2
    return unpack(table).estimates(classes)


def _parts(one: Any) -> tuple[Any, Any, Any]:
    try:
        boxes, scores, labels = (one["boxes"], one["scores"], one["labels"]) if isinstance(one, Mapping) else one
    except (KeyError, TypeError, ValueError):
        raise InputError("must be (boxes, scores, labels), or a dict with those keys") from None
    if scores is None:
        raise InputError("has no scores")
    return boxes, scores, labels


def _padded(results: Sequence[Estimates], classes: Sequence[str]) -> tuple[Any, Any, Any]:
    """Boxes (T, M, K), scores and class numbers (T, M). A score of 0 is absence, so padding is left out."""
    counts = [int(np.count_nonzero(one.scores)) for one in results]
    shape, numbers = (len(results), max(*counts, 1)), {name: number for number, name in enumerate(classes)}
    if shape[0] * shape[1] > _MOST_PLACES:
        raise InputError(
            f"{shape[0]} passes of up to {shape[1]} boxes are over {_MOST_PLACES} in all. "
            "Suppress each pass's duplicates, and drop its lowest scores"
        )
    boxes = np.zeros((*shape, results[0].boxes.shape[1]), np.float32)
    scores, labels = np.full(shape, -1, np.float32), np.zeros(shape, np.int64)
    for at, (one, count) in enumerate(zip(results, counts, strict=True)):
        boxes[at, :count], scores[at, :count] = one.boxes[:count], one.scores[:count]
        labels[at, :count] = [numbers[label] for label in one.labels[:count]]
    return boxes, scores, labels
