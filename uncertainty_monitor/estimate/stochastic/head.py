"""The last layer of a stochastic segmentation network, and the loss that trains it."""

from __future__ import annotations

from math import log

import torch
from torch import Tensor, nn
from torch.nn import functional

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.stochastic.distribution import Factors, sample

#: The slope of a square root has no bound at 0.
_LEAST_VARIANCE = 1e-5


class LowRankHead(nn.Module):
    """From features (B, channels, h, w) to Factors. It takes the place of a network's last 1×1 convolution."""

    def __init__(self, channels: int, classes: int, rank: int = 10) -> None:
        super().__init__()
        if min(channels, classes, rank) < 1:
            raise InputError(f"channels, classes and rank must be at least 1, not {channels}, {classes} and {rank}")
        self.mean = nn.Conv2d(channels, classes, 1)
        self.loadings = nn.Conv2d(channels, rank * classes, 1)
        self.diagonal = nn.Conv2d(channels, classes, 1)
        # Little noise at first, so that the mean is learned before the covariance can explain its errors away.
        with torch.no_grad():
            for parameter in self.loadings.parameters():
                parameter.mul_(0.1)
            self.diagonal.get_parameter("bias").fill_(-4)

    def forward(self, features: Tensor) -> Factors:
        """The distribution of each image's logits."""
        loadings = self.loadings(features).unflatten(1, (-1, self.mean.out_channels))
        return Factors(self.mean(features), loadings, functional.softplus(self.diagonal(features)) + _LEAST_VARIANCE)


def stochastic_loss(
    factors: Factors, labels: Tensor, *, samples: int = 20, weights: Tensor | None = None, ignore: int = -100
) -> Tensor:
    """The negative log-likelihood of whole label maps (B, h, w), by Monte Carlo, for each pixel that counts.

    Pixels are summed before samples are averaged, so a sample must explain all of a map. From that the
    loadings learn which pixels change together. `weights` (C,) and `ignore` are as for cross-entropy.
    """
    wanted = (len(factors.mean), *factors.mean.shape[2:])
    if labels.shape != wanted:
        raise InputError(f"labels must have the logits' batch and size, {wanted}, not {tuple(labels.shape)}")
    if samples < 1:
        raise InputError(f"samples must be at least 1, not {samples}")
    labels, losses = labels.long(), []
    for mean, loadings, diagonal, truth in zip(*(each.float() for each in factors), labels, strict=True):
        logits, truths = sample(mean, loadings, diagonal, samples), truth.expand(samples, -1, -1)
        each = functional.cross_entropy(logits, truths, weights, ignore_index=ignore, reduction="none")
        losses.append(log(samples) - (-each.sum(dim=(1, 2))).logsumexp(dim=0))
    counted = labels != ignore
    total = counted.sum() if weights is None else (weights[labels * counted] * counted).sum()
    return torch.stack(losses).sum() / total.where(total > 0, 1)
