"""Detections as one tensor of fixed shape, so that they leave the device in one small copy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from uncertainty_monitor.estimate.estimates import Estimates, Floats

#: A row's state, in its first column.
EMPTY, KEPT, UNSETTLED, OVERFLOW, BROKEN = range(5)
_FIGURES = 5


class Budget(NamedTuple):
    """The fixed number of candidates, and of rounds of suppression or pairing, for one frame."""

    candidates: int = 512
    rounds: int = 5

    def after(self, worst: int) -> Budget:
        """The budget to try next, when a table's greatest state was UNSETTLED or OVERFLOW."""
        return (
            self._replace(candidates=2 * self.candidates)
            if worst == OVERFLOW
            else self._replace(rounds=self.rounds + 2)
        )


class Columns(NamedTuple):
    """The kept rows of a table, best first. NaN and an all-zero covariance mean "not stated"."""

    labels: NDArray[np.int64]
    scores: Floats
    aleatoric: Floats
    epistemic: Floats
    boxes: Floats
    covariance: Floats

    def estimates(self, names: Sequence[str]) -> Estimates:
        """With each label's name, or its number if it has none."""
        labels = [names[label] if 0 <= label < len(names) else str(label) for label in self.labels.tolist()]
        unstated = np.full_like(self.scores, np.nan)
        return Estimates(labels, self.scores, self.aleatoric, self.epistemic, unstated, self.boxes, self.covariance)


def pack(state: Tensor, figures: tuple[Tensor, Tensor, Tensor, Tensor], boxes: Tensor, covariance: Tensor) -> Tensor:
    """`figures` are the labels, scores, aleatoric and epistemic uncertainty, each (N,). Boxes are (N, K)."""
    return torch.cat(
        [torch.stack([column.float() for column in (state, *figures)], dim=1), boxes, covariance.flatten(1)], dim=1
    )


def unpack(table: Floats) -> Columns:
    """A copy of the kept rows."""
    size = 4 if table.shape[1] == _FIGURES + 4 + 4 * 4 else 7
    rows = table[table[:, 0] == KEPT]
    rows = rows[(-rows[:, 2]).argsort(kind="stable")]
    boxes, covariance = rows[:, _FIGURES : _FIGURES + size], rows[:, _FIGURES + size :].reshape(-1, size, size)
    return Columns(rows[:, 1].astype(np.int64), rows[:, 2], rows[:, 3], rows[:, 4], boxes, covariance)
