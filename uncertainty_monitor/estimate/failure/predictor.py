"""Predicts from the image alone that the detector is failing, after ALERT (Zhang et al., 2014).

Its features are the brightness and detail of each cell, not its content. So it needs few frames, and can hardly
confuse an empty road with a blocked camera.
"""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.torch import weights

KIND = "failure predictor"
_SIDE, _CELLS, _OCTAVES, _WIDTH = 256, 8, 5, 24
#: Detail below about a quarter of a grey level is rounding.
_FLOOR = 1e-3


def measure(image: Tensor) -> Tensor:
    """From RGB bytes (height, width, 3) to (1, measures, 8, 8): each cell's brightness, and its detail by octave."""
    red, green, blue = image.unbind(2)
    grey = functional.adaptive_avg_pool2d((red.float() + green + blue)[None, None], _SIDE) / (3 * 255)
    planes = [functional.avg_pool2d(grey, _SIDE // _CELLS)]
    for _ in range(_OCTAVES):
        # A second difference is zero on a gradient, which is all that a covered lens shows.
        around = functional.avg_pool2d(grey, 3, stride=1, padding=1, count_include_pad=False)
        planes.append(functional.avg_pool2d((grey - around).abs(), grey.shape[2] // _CELLS))
        grey = functional.avg_pool2d(grey, 2)
    return torch.cat(planes, 1).add(_FLOOR).log() / 2 + 2


class Predictor(nn.Module):
    """One network for every cell, then a weighted mean over rows, then one for the whole image."""

    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.Sequential(nn.Linear(1 + _OCTAVES, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, _WIDTH), nn.Tanh())
        self.rows = nn.Parameter(torch.zeros(_CELLS))
        self.whole = nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, 1))

    def forward(self, measures: Tensor) -> Tensor:
        """The log odds of failure, for each of a batch of `measure`'s results."""
        rows = self.cell(measures.permute(0, 2, 3, 1)).mean(2)
        odds: Tensor = self.whole((rows * self.rows.softmax(0)[:, None]).sum(1))
        return odds[:, 0]

    def probability(self, image: Tensor) -> Tensor:
        """The probability (1,) of failure on an RGB image (height, width, 3), on the device."""
        return torch.sigmoid(self(measure(image)))


def load(path: Path) -> Predictor:
    """Read a file that `train-predictor` wrote."""
    tensors, _ = weights.load(path, KIND)
    predictor = Predictor()
    try:
        predictor.load_state_dict(tensors)
    except RuntimeError:
        raise InputError(f"{path}: does not hold this release's {KIND}. Train it again") from None
    return predictor.requires_grad_(requires_grad=False)
