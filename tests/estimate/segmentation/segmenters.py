"""A segmentation model whose classes are the colours red, green and blue, and pictures for it."""

import warnings

import numpy as np
import torch
from torch import nn

from uncertainty_monitor.estimate import Detector, Estimator, Settings

CLASSES = ("car", "road", "pedestrian")
CAR, ROAD, PEDESTRIAN = 255 * np.eye(3, dtype=np.uint8)


class Colours(nn.Module):
    def __init__(self, gain=4.0, stride=1):
        super().__init__()
        self.trunk, self.classifier = nn.AvgPool2d(stride), nn.Conv2d(3, 3, 1, bias=False)
        self.classifier.weight.data = gain * torch.eye(3)[..., None, None]

    def forward(self, images):
        return self.classifier(self.trunk(images))


def described(module):
    return Detector(module, "segmentation", CLASSES, head="classifier", last_layer="classifier")


def segmenter(*modules, **settings):
    settings = {"device": "cpu", "components": ["car", "pedestrian"]} | settings
    return Estimator(Settings(**settings), [described(module) for module in modules or [Colours()]])


def street():
    """A car of 12 by 8 pixels about (16, 12), and a fainter pedestrian of 4 by 10 about (32, 15)."""
    image = np.tile(ROAD, (32, 48, 1))
    image[8:16, 10:22], image[10:20, 30:34] = CAR, PEDESTRIAN // 2
    return image


def as_onnx(module, path):
    """As anyone would export it, with no metadata on its outputs."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # The old exporter is far quicker.
        torch.onnx.export(module.eval(), (torch.zeros(1, 3, 32, 48),), path, dynamo=False)
    return path


class BrokenInTheDark(Colours):
    """Gives NaN for a black image."""

    def forward(self, images):
        return super().forward(images / images.max())


def labelled(seed):
    """Bright squares are cars. Faint ones look like cars to the model, but are road."""
    random, labels = np.random.default_rng(seed), np.ones((32, 48), np.uint8)
    image = np.tile(ROAD, (32, 48, 1))
    for number, left in enumerate(range(0, 48, 6)):
        top, side, real = random.integers(26), random.integers(2, 5), number % 2
        image[top : top + side, left : left + side] = (random.integers(200, 256) // (2 - real), 0, 0)
        labels[top : top + side, left : left + side] = not real
    return image, labels
