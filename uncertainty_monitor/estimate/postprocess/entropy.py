"""Splits predictive entropy into aleatoric and epistemic uncertainty, each from 0 to 1."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.special import entr


def as_outcomes(scores: Tensor) -> Tensor:
    """A sigmoid's scores (...) as two outcomes (..., 2). Its classes do not compete, so they never share a softmax."""
    return torch.stack([scores, 1 - scores], dim=-1).clamp(0, 1)


def entropy(outcomes: Tensor) -> Tensor:
    """The entropy (...) of probabilities (..., C), divided by log C."""
    summed: Tensor = entr(outcomes).sum(dim=-1)
    return summed / math.log(outcomes.shape[-1])


def split(samples: Tensor) -> tuple[Tensor, Tensor]:
    """From probabilities (S, ..., C): the mean entropy, which is aleatoric, and the mutual information, epistemic."""
    aleatoric = entropy(samples).mean(dim=0)
    return aleatoric, (entropy(samples.mean(dim=0)) - aleatoric).clamp(min=0)


def last_layer_information(outcomes: Tensor, features: Tensor, weight: Tensor, rate: float) -> Tensor:
    """The mutual information under dropout before a last linear layer and its softmax, with no sampling.

    The logits have covariance Σ = r / (1 - r) W diag(f²) Wᵀ, and to second order the information is half their variance
    under the prediction p: (Σₖ pₖ Σₖₖ - pᵀ Σ p) / 2. Shapes are (N, C), (N, D) and (C, D).
    """
    spread = outcomes @ weight.square() - (outcomes @ weight).square()
    nats = rate / (1 - rate) / 2 * (features.square() * spread).sum(dim=-1)
    return (nats / math.log(outcomes.shape[-1])).clamp(min=0).minimum(entropy(outcomes))


def last_layer_covariance(shares: Tensor, features: Tensor, weight: Tensor, rate: float) -> Tensor:
    """Likewise, to first order, the covariance (N, 4, 4) of boxes (N, 4) that a sigmoid gives, with weights (4, D)."""
    slopes = (shares * (1 - shares))[..., None] * weight * features[:, None]
    return rate / (1 - rate) * slopes @ slopes.mT


def covariance(offsets: Tensor, weights: Tensor) -> Tensor:
    """The weighted covariance (N, K, K) of vectors (S, N, K), with weights (S, N). Zero where there is only one."""
    shares = weights / weights.sum(dim=0).clamp(min=1e-12)
    centred = offsets - (shares[..., None] * offsets).sum(dim=0)
    scatter = (shares[..., None, None] * centred[..., :, None] * centred[..., None, :]).sum(dim=0)
    return scatter / (1 - shares.square().sum(dim=0)).clamp(min=1e-3)[:, None, None]
