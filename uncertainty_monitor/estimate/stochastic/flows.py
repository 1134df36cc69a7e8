"""Flow probabilities. Along one factor z, a pixel's logits are lines, and each class wins on an interval of z."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf, pi, sqrt
from typing import Any

import torch
from torch import Tensor

from uncertainty_monitor.errors import InputError

#: Loadings worked on at once: what stays in a core's cache, and what keeps a GPU busy.
_CPU_CHUNK, _GPU_CHUNK = 1 << 17, 1 << 24
#: Standard deviations, beyond which the normal density is lost in rounding.
_FAR = 6.0


def flow_probabilities(mean: Tensor, loadings: Tensor) -> Tensor:
    """From mean (C, H, W) and loadings (R, C, H, W), the flows (R, C, H, W). They are differentiable.

    A flow is the probability that a class wins as one factor alone varies, less 1 for the class that wins at the mean.
    Of equal logits the first wins, as for argmax. Half precision gives float32.
    """
    check_shapes(mean, loadings)
    dtype = torch.promote_types(torch.result_type(mean, loadings), torch.float32)
    flows: Tensor = _Flows.apply(mean.flatten(1).to(dtype), loadings.flatten(2).to(dtype))
    return flows.view(loadings.shape)


def check_shapes(mean: Tensor, loadings: Tensor) -> None:
    """Refuse what is not one image's mean and loadings."""
    if mean.ndim != 3 or loadings.shape[1:] != mean.shape or 0 in loadings.shape[:2]:  # noqa: PLR2004
        shapes = f"{tuple(mean.shape)} and {tuple(loadings.shape)}"
        raise InputError(f"mean and loadings must be (C, H, W) and (R, C, H, W), C and R at least 1, not {shapes}")


class _Flows(torch.autograd.Function):
    """For mean (C, P) and loadings (R, C, P). Autograd would keep every crossing, of which few matter."""

    @staticmethod
    def forward(ctx: Any, mean: Tensor, loadings: Tensor) -> Tensor:
        flows, ends = loadings.new_empty(loadings.shape), []
        for pixels in _chunks(loadings):
            lower, upper = _intervals(mean[:, pixels], loadings[..., pixels])
            shares = (_twice_cdf_less_one(upper) - _twice_cdf_less_one(lower)).clamp_(min=0).mul_(0.5)
            winner = mean[:, pixels].max(dim=0, keepdim=True).indices.expand(len(loadings), 1, -1)
            flows[..., pixels] = shares.scatter_add_(1, winner, shares.new_full(winner.shape, -1))
            if any(ctx.needs_input_grad):
                ends.append((pixels.start, *_crossings(lower, upper)))
        ctx.save_for_backward(loadings)
        ctx.ends = ends
        return flows

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor, Tensor]:
        """Raising a class's logit by 1 moves a crossing by 1 / (the difference of the two loadings)."""
        (loadings,) = ctx.saved_tensors
        by_mean, by_loadings = loadings.new_zeros(loadings.shape[1:]), torch.zeros_like(loadings)
        for start, factor, before, after, pixel, z in ctx.ends:
            left, right = (factor, before, pixel + start), (factor, after, pixel + start)
            rise, density = loadings[right] - loadings[left], (-z * z / 2).exp() / sqrt(2 * pi)
            gain = ((slope[left] - slope[right]) * density / rise).where(rise > 0, 0)
            for place, signed in ((left, gain), (right, -gain)):
                by_mean.index_put_(place[1:], signed, accumulate=True)
                by_loadings.index_put_(place, signed * z, accumulate=True)
        return by_mean, by_loadings


def _chunks(loadings: Tensor) -> Iterator[slice]:
    rank, classes, pixels = loadings.shape
    step = max((_CPU_CHUNK if loadings.is_cpu else _GPU_CHUNK) // (rank * classes), 1)
    return (slice(start, start + step) for start in range(0, pixels, step))


def _intervals(mean: Tensor, loadings: Tensor) -> tuple[Tensor, Tensor]:
    """The z between which each class wins, both (R, C, P). A class that never does has lower >= upper.

    Parallel lines need no branch: they cross at an infinity, on the side that leaves the lower one nothing.
    """
    limits, infinity = torch.finfo(mean.dtype), mean.new_full((), inf)
    mean = mean.clamp(min=limits.min / 2)  # Two classes that are masked with -inf would differ by NaN.
    lower, upper = loadings.new_full(loadings.shape, -inf), loadings.new_full(loadings.shape, inf)
    for first in range(len(mean) - 1):
        later = slice(first + 1, None)
        lead, rise = mean[first] - mean[later], loadings[:, later] - loadings[:, first, None]
        crossing = lead.where(lead != 0, limits.tiny) / rise
        # The end of the axis at which each later class is ahead, and then that at which the first is.
        side = infinity.copysign(rise)
        lower[:, later].clamp_(min=crossing.minimum(side))
        upper[:, later].clamp_(max=crossing.maximum(side))
        side.neg_()
        lower[:, first].clamp_(min=crossing.minimum(side).amax(dim=1))
        upper[:, first].clamp_(max=crossing.maximum(side).amin(dim=1))
    return lower, upper


def _twice_cdf_less_one(z: Tensor) -> Tensor:
    return z.clamp(-_FAR, _FAR).mul_(sqrt(0.5)).erf_()


def _crossings(lower: Tensor, upper: Tensor) -> tuple[Tensor, ...]:
    """Each place at which the winner changes: its factor, the classes before and after, its pixel, and its z."""
    factor, before, pixel = (lower.clamp(min=-_FAR) < upper.where(upper < _FAR, -inf)).nonzero(as_tuple=True)
    z, starts, ends = upper[factor, before, pixel], lower[factor, :, pixel], upper[factor, :, pixel]
    # Winners follow one another, so the next is the first to start of those that end later.
    after = starts.where(ends > starts.maximum(z[:, None]), inf).argmin(dim=1)
    return factor, before, after, pixel, z
