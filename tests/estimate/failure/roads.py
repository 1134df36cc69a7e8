"""Textured scenes, and a detector that loses their red car when the image gets bad."""

import numpy as np
from PIL import Image

from tests.estimate.scenes import RedSquares
from uncertainty_monitor.estimate import Detector, Estimator, Settings

SIZE = {"height": 64, "width": 96}
SHAPE = 64, 96, 3
COVERS = {
    "black": np.zeros_like,
    "grey": lambda image: np.full_like(image, 128),
    "hand": lambda image: (image // 32 + (170, 100, 80)).astype(np.uint8),
    "frosted": lambda image: np.array(Image.fromarray(image).resize((3, 2)).resize(image.shape[1::-1])),
}


class RedCars(RedSquares):
    def forward(self, images):
        redness = (images[:, 0] - images[:, 1]).float().amax(dim=(1, 2))
        return super().forward(images).nan_to_num() * (redness > 0.15)[:, None, None]


def detector():
    return Detector(RedCars("yolov8"), "yolov8", ("person", "car", "bicycle"))


def road(seed, *, car=True):
    """Grey, with detail at every scale."""
    rng = np.random.default_rng(seed)
    octaves = (Image.fromarray(rng.normal(0, 20, (2 * n, 3 * n)).astype(np.float32)) for n in (2, 4, 8, 16, 32))
    grey = 120 + sum(np.array(octave.resize(SHAPE[1::-1])) for octave in octaves)
    image = np.repeat(grey.clip(0, 255).astype(np.uint8)[..., None], 3, axis=2)
    if car:
        top, left = rng.integers(20, 45), rng.integers(5, 70)
        image[top : top + 12, left : left + 16] = 230, 20, 20
    return image


def estimator(**settings):
    return Estimator(Settings(**{"device": "cpu", "method": "softmax", **SIZE, **settings}), [detector()])
