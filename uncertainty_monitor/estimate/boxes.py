"""A user's own boxes, scores and labels, checked and in the message's form. This module does not import torch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.estimates import BOX_2D, BOX_3D, Estimates, Floats

#: In pixels: two corners, the top left and the size, or the centre and the size. In space: centre, size and yaw.
BoxFormat = Literal["xyxy", "xywh", "cxcywh", "xyzlwh_yaw"]
Names = Sequence[str] | Mapping[int, str]
Reals = NDArray[np.floating[Any]]


def from_boxes(boxes: Any, scores: Any, labels: Any, *, box_format: BoxFormat, names: Names = ()) -> Estimates:
    """Detections as they are, with no uncertainty stated. Each of the three is a tensor, an array or a list.

    Labels are strings, or numbers that `names` turns into strings. With `scores` None, every box is certain.
    """
    boxes = _centred(_numbers(boxes, "boxes"), box_format)
    scores = np.ones(len(boxes), np.float32) if scores is None else _numbers(scores, "scores")
    labels = _named(labels, names)
    if scores.shape != (len(boxes),) or len(labels) != len(boxes):
        raise InputError(f"{len(boxes)} boxes have scores of shape {scores.shape} and {len(labels)} labels")
    if len(wrong := scores[(scores < 0) | (scores > 1)]):
        raise InputError(f"a score is {wrong[0]:g}, outside 0 to 1. Logits need their sigmoid or softmax first")
    order, size = np.argsort(-scores, kind="stable"), boxes.shape[1]
    aleatoric, epistemic, sensitivity = np.full((3, len(order)), np.nan, np.float32)
    covariance = np.zeros((len(order), size, size), np.float32)
    labels = [labels[at] for at in order.tolist()]
    return Estimates(labels, scores[order], aleatoric, epistemic, sensitivity, boxes[order], covariance)


def corners(boxes: Reals) -> tuple[Reals, Reals]:
    """The top left and bottom right (..., 2) of boxes (..., 4) given as centre and size."""
    return boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2


def intersection_and_union(first: Reals, second: Reals) -> tuple[Reals, Reals]:
    """Both areas (N, M), for boxes (N, 4) and (M, 4) given as centre and size."""
    (low, high), (other_low, other_high) = corners(first[:, None]), corners(second)
    common = (np.minimum(high, other_high) - np.maximum(low, other_low)).clip(0).prod(axis=-1)
    return common, (high - low).prod(axis=-1) + (other_high - other_low).prod(axis=-1) - common


def _numbers(values: Any, what: str) -> Floats:
    try:
        with np.errstate(over="ignore"):
            numbers = np.array(
                values.detach().cpu().float().numpy() if hasattr(values, "detach") else values, np.float32
            )
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"{what} must be one tensor, array or list of numbers, with rows of one length") from None
    if not np.isfinite(numbers).all():
        raise InputError(f"{what} hold NaN or infinity")
    return numbers


def _centred(boxes: Floats, box_format: BoxFormat) -> Floats:
    if box_format not in get_args(BoxFormat):
        raise InputError(f"box_format is {box_format!r}. Use one of {', '.join(get_args(BoxFormat))}")
    size = BOX_3D if box_format == "xyzlwh_yaw" else BOX_2D
    if boxes.shape[:1] == (0,):
        return boxes.reshape(0, size)
    if boxes.shape[1:] != (size,):
        raise InputError(f"boxes have shape {boxes.shape}, but {box_format} needs (N, {size})")
    sides = boxes[:, 3:6] if size == BOX_3D else boxes[:, 2:]
    if box_format == "xyxy":
        sides -= boxes[:, :2]
    if box_format in ("xyxy", "xywh"):
        boxes[:, :2] += sides / 2
    if (sides < 0).any():
        raise InputError(f"a box has a negative side when it is read as {box_format}. Check box_format")
    return boxes


def _named(labels: Any, names: Names) -> list[str]:
    labels = labels.tolist() if hasattr(labels, "tolist") else labels
    if isinstance(labels, str) or not isinstance(labels, Sequence):
        raise InputError(f"labels must hold one name or number for each box, not be {labels!r}")
    known: Mapping[Any, str] = names if isinstance(names, Mapping) else dict(enumerate(names))

    def name(label: Any) -> str:
        if isinstance(label, str):
            return str(label)
        # A bare number would be read as one of Autoware's classes, and COCO's person would become a car.
        if not np.isscalar(label) or label not in known:
            raise InputError(
                f"label {label!r} has no name. Give one string or number for each box, and numbers `names`"
            )
        return str(known[label])

    return [name(label) for label in labels]
