"""MetaSeg (Rottmann et al.): a component's quality, predicted from its shape and its pixels' uncertainty."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.estimates import Floats
from uncertainty_monitor.estimate.segmentation.components import Components
from uncertainty_monitor.estimate.torch import weights

KIND = "MetaSeg model"
#: A component's features are so many figures, and then three shares for each class.
_FIGURES, _HIDDEN = 20, 64
_NEIGHBOURS = [(down, right) for down in range(3) for right in range(3) if (down, right) != (1, 1)]


def features(found: Components, class_count: int) -> Floats:
    """A row for each component: size, position, interior and boundary uncertainty, and neighbouring classes."""
    prediction, sizes = found.prediction, found.sizes
    (high, wide), padded = prediction.classes.shape, np.pad(prediction.classes, 1, mode="edge")
    own = found.classes[found.owners]
    edge, beside = np.zeros(len(own), bool), np.zeros((len(sizes), class_count))
    for down, right in _NEIGHBOURS:
        neighbours = found.at(padded[down : down + high, right : right + wide])
        differs = neighbours != own
        edge |= differs
        beside += _count_pairs(found.owners[differs], neighbours[differs], beside.shape)
    boundary, boxes = found.total(edge), found.boxes()
    figures = [np.log(sizes), np.log1p(boundary), np.log1p(sizes - boundary), boundary / sizes, found.medians]
    figures += [*(boxes[:, :2] / (wide, high)).T, *np.log(boxes[:, 2:]).T, sizes / boxes[:, 2:].prod(axis=1)]
    for plane in (prediction.aleatoric + prediction.information, prediction.margin, prediction.probability):
        values = found.at(plane)
        whole, outer = found.total(values), found.total(values * edge)
        figures += [whole / sizes, outer / np.maximum(boundary, 1), (whole - outer) / np.maximum(sizes - boundary, 1)]
    figures.append(found.mean(prediction.information))
    runners_up = _count_pairs(found.owners, found.at(prediction.runner_up), beside.shape) / sizes[:, None]
    shares = np.eye(class_count)[found.classes], runners_up, beside / np.maximum(beside.sum(axis=1, keepdims=True), 1)
    return np.column_stack([*figures, *shares]).astype(np.float32)


def _count_pairs(owners: NDArray[Any], classes: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """How often each component goes with each class."""
    return np.bincount(owners.astype(np.int64) * shape[1] + classes, minlength=shape[0] * shape[1]).reshape(shape)


class MetaSeg(nn.Module):
    """From features to the logit of a quality between 0 and 1. It is small, and runs on the host."""

    centre: Tensor
    spread: Tensor

    def __init__(self, class_count: int) -> None:
        super().__init__()
        width = _FIGURES + 3 * class_count
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.layers = nn.Sequential(nn.Linear(width, _HIDDEN), nn.SiLU(), nn.Dropout(0.2), nn.Linear(_HIDDEN, 1))

    def standardise(self, rows: Tensor) -> None:
        """Take the figures' scales from these features. Shares keep theirs, or a rare class would be an outlier."""
        figures = rows[:, :_FIGURES]
        self.centre[:_FIGURES], self.spread[:_FIGURES] = figures.mean(dim=0), figures.std(dim=0).clamp(min=1e-3)

    def forward(self, rows: Tensor) -> Tensor:
        """(N,), from features (N, K)."""
        logits: Tensor = self.layers((rows - self.centre) / self.spread)[:, 0]
        return logits

    def quality(self, rows: Floats) -> Floats:
        """Each component's score."""
        with torch.no_grad():
            return self(torch.from_numpy(rows)).sigmoid().numpy()  # type: ignore[no-any-return]


def load(path: Path, trained_for: dict[str, str], chosen: list[int], class_count: int) -> MetaSeg:
    """Read a model. InputError if it was trained for something else, or without one of the chosen classes."""
    tensors, facts = weights.load(path, KIND)
    weights.check_trained_for(path, facts, trained_for, "metaseg")
    model, known = MetaSeg(class_count).eval(), facts.get("components")
    shapes = [{name: each.shape for name, each in state.items()} for state in (tensors, model.state_dict())]
    if shapes[0] != shapes[1] or not isinstance(known, list) or not (tensors["spread"] > 0).all():
        raise InputError(f"{path}: is damaged. Train it again")
    if unknown := [each for each in chosen if each not in known]:
        raise InputError(f"{path}: was not trained for class {unknown[0]}. Train it with the same components")
    model.load_state_dict(tensors)
    return model
