"""Logits as mean + loadings · z + √diagonal ε, with z (R,) for the whole image and ε for each logit standard normal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from uncertainty_monitor.errors import InputError


class Factors(NamedTuple):
    """What a stochastic segmentation network returns."""

    #: (B, C, h, w).
    mean: Tensor
    #: (B, R, C, h, w): how far each logit moves with one standard deviation of each factor.
    loadings: Tensor
    #: (B, C, h, w): the variance that each logit has on its own.
    diagonal: Tensor


def one_image(outputs: Sequence[Tensor]) -> Factors:
    """A network's outputs for a batch of one, checked, as float32 and without the batch."""
    match shapes := [tuple(each.shape) for each in outputs]:
        case [(1, _, _, _) as mean, (1, _, *cells), diagonal] if (1, *cells) == mean == diagonal and all(shapes[1]):
            return Factors(*(each[0].float() for each in outputs))
    wanted = "mean (B, C, h, w), loadings (B, R, C, h, w) and diagonal (B, C, h, w)"
    raise InputError(f"the model must give {wanted}, but gives {', '.join(map(str, shapes))}")


def sample(
    mean: Tensor, loadings: Tensor, diagonal: Tensor, count: int, generator: torch.Generator | None = None
) -> Tensor:
    """`count` draws (count, C, h, w) of one image's logits, from mean and diagonal (C, h, w), loadings (R, C, h, w)."""
    scores = torch.randn(count, len(loadings), generator=generator, dtype=mean.dtype, device=mean.device)
    noise = torch.randn(count, *mean.shape, generator=generator, dtype=mean.dtype, device=mean.device)
    shared: Tensor = torch.tensordot(scores, loadings, dims=1)
    return torch.addcmul(mean + shared, noise, diagonal.sqrt())
