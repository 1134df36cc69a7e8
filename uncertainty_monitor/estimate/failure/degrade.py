"""What weather, light and dirt do to a camera's image, at a random strength from harmless to blinding.

Images are (1, 3, height, width) from 0 to 1. Lengths are shares of the image, so its resolution does not matter.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from uncertainty_monitor.estimate.estimates import Pixels

Degradation = Callable[[Tensor, Generator], Tensor]
#: From red to brown: a hand, with or without light shining through it, or mud.
_SKIN = np.array([1.0, 0.6, 0.45])


def degraded(pixels: Pixels, degradation: Degradation, rng: Generator) -> Pixels:
    """A copy of an RGB image, degraded."""
    image = torch.from_numpy(pixels.copy()).permute(2, 0, 1)[None] / 255
    return (degradation(image, rng)[0].clamp(0, 1) * 255).round().byte().permute(1, 2, 0).contiguous().numpy()


def fog(image: Tensor, rng: Generator) -> Tensor:
    """Koschmieder's law, with the distance growing up the image as a road's does. Mist on the lens also blurs."""
    distance = torch.linspace(1, rng.uniform(0.3, 1), image.shape[2])[:, None] * (0.8 + 0.4 * _patches(image, rng))
    transmission = torch.exp(-rng.uniform(0.5, 6) * distance)
    cells = _between(rng, 40, 2000)
    air = torch.tensor(rng.uniform(0.4, 0.95) + rng.normal(0, 0.02, (3, 1, 1))).float()
    return _grainy(air.lerp(_softened(image, cells, cells), transmission), _between(rng, 0.001, 0.015), rng)


def blur(image: Tensor, rng: Generator) -> Tensor:
    """Lost focus, or shake, which blurs more in one direction."""
    cells, stretch = _between(rng, 10, 200), _between(rng, 0.5, 2)
    return _grainy(_softened(image, cells * stretch, cells / stretch), _between(rng, 0.001, 0.015), rng)


def glare(image: Tensor, rng: Generator) -> Tensor:
    """A low sun, and the overexposure that goes with it."""
    return image * _between(rng, 1, 4) + rng.uniform(0.5, 3) * torch.exp(
        -((_away(image, rng) / rng.uniform(0.15, 0.8)) ** 2)
    )


def darkness(image: Tensor, rng: Generator) -> Tensor:
    """From dusk to night. The shadows go first, and the sensor's noise stays."""
    return _grainy(image ** rng.uniform(1, 1.8) * _between(rng, 0.02, 0.8), _between(rng, 0.001, 0.02), rng)


def noise(image: Tensor, rng: Generator) -> Tensor:
    """A sensor at high gain."""
    return _grainy(image, _between(rng, 0.02, 0.5), rng)


def smear(image: Tensor, rng: Generator) -> Tensor:
    """Something over a part of the lens."""
    hidden = torch.sigmoid((rng.uniform(0.15, 0.8) - _away(image, rng)) * _between(rng, 10, 60))
    return image.lerp(cover(image, rng), hidden)


def cover(image: Tensor, rng: Generator) -> Tensor:
    """Something over the whole lens: opaque and of any colour, or so frosted that only patches of light pass."""
    tints = np.ones(3), _SKIN ** rng.uniform(0.3, 3), rng.uniform(0, 1, 3)
    level = rng.choice([0, _between(rng, 0.01, 1), rng.uniform(0, 1.2)], p=[0.1, 0.3, 0.6])
    colour = torch.tensor(level * tints[rng.integers(len(tints))]).float()[:, None, None]
    lit = colour * (1 - rng.choice([0, rng.uniform()]) * _patches(image, rng))
    cells = rng.uniform(2, 10)
    covered = lit.lerp(_softened(image, cells, cells), float(rng.choice([0, rng.uniform(), 1], p=[0.5, 0.25, 0.25])))
    return _grainy(covered, rng.choice([0, _between(rng, 0.002, 0.1)], p=[0.3, 0.7]), rng)


#: Those that a detector may or may not see through.
PARTIAL: tuple[Degradation, ...] = fog, blur, glare, darkness, noise, smear


def _between(rng: Generator, low: float, high: float) -> float:
    """A log-uniform random number."""
    return float(low * (high / low) ** rng.uniform())


def _grainy(image: Tensor, deviation: float, rng: Generator) -> Tensor:
    return image + float(deviation) * torch.from_numpy(rng.standard_normal(tuple(image.shape), np.float32))


def _softened(image: Tensor, rows: float, columns: float) -> Tensor:
    """The image, blurred by resampling to `rows` by `columns` and back."""
    size = min(round(rows), image.shape[2]), min(round(columns), image.shape[3])
    return _stretched(functional.interpolate(image, size, mode="bilinear", antialias=True), image)


def _patches(image: Tensor, rng: Generator) -> Tensor:
    """A smooth random field, from about 0 to 1."""
    return _stretched(torch.from_numpy(rng.random((1, 1, *rng.integers(2, 6, 2)), np.float32)), image)


def _stretched(small: Tensor, image: Tensor) -> Tensor:
    stretched: Tensor = functional.interpolate(small, image.shape[2:], mode="bicubic")
    return stretched


def _away(image: Tensor, rng: Generator) -> Tensor:
    """Each pixel's distance (H, W) from a random point, with the image's sides as 1."""
    down, across = (torch.linspace(0, 1, side) - rng.uniform() for side in image.shape[2:])
    return torch.hypot(down[:, None], across)
