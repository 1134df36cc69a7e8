"""Any orthogonal mix of the factors gives the same distribution. This finds one whose flows overlap least."""

from __future__ import annotations

from typing import Literal, NamedTuple, get_args

import torch
from torch import Tensor

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.stochastic.flows import check_shapes, flow_probabilities

Criterion = Literal["varimax", "quartimax", "equamax"]
#: The search sees at most this many pixels, which bounds its time and memory.
_MOST_PIXELS = 1 << 13
#: A pixel whose winner leads by this many standard deviations has no flow under any rotation.
_SETTLED = 3.0
_MOST_STEPS, _TOLERANCE = 150, 1e-6


class Rotation(NamedTuple):
    """Rotated factors, that with the most flow first."""

    #: (R, C, H, W).
    loadings: Tensor
    #: Orthogonal (R, R). Each row holds a new factor's shares of the old ones.
    matrix: Tensor


def crawford_ferguson(flows: Tensor, criterion: Criterion, rows: float | None = None) -> Tensor:
    """How far flows (R, ...) are from simple. `rows` is one factor's count of flows, if some zeros were left out."""
    squares = flows.flatten(1).square()
    columns = {"quartimax": 0, "varimax": 1, "equamax": len(flows) / 2}[criterion]
    kappa, fourths = columns / (rows or squares.shape[1]), squares.square().sum()
    within_rows, within_columns = (squares.sum(dim=dim).square().sum() - fourths for dim in (0, 1))
    return ((1 - kappa) * within_rows + kappa * within_columns) / 4


def rotate(mean: Tensor, loadings: Tensor, criterion: Criterion = "varimax") -> Rotation:
    """Rotate loadings (R, C, H, W) about mean (C, H, W), to a local minimum of the criterion of their flows."""
    check_shapes(mean, loadings)
    if criterion not in get_args(Criterion):
        raise InputError(f"the rotation is {criterion!r}. Use one of {', '.join(get_args(Criterion))}")
    if not (mean.isfinite().all() and loadings.isfinite().all()):
        raise InputError("the mean or the loadings hold NaN or infinity")
    with torch.inference_mode(mode=False), torch.no_grad(), torch.autocast(mean.device.type, enabled=False):
        centre, spread, share = _uncertain_pixels(mean, loadings)
        matrix = torch.eye(len(loadings), dtype=torch.float64, device=mean.device)
        if len(loadings) > 1 and centre.numel():
            matrix = _search(centre, spread, criterion, rows=mean.numel() * share)
        amounts = flow_probabilities(centre, _mixed(matrix, spread)).abs().sum(dim=(1, 2, 3))
        matrix = matrix[amounts.argsort(descending=True, stable=True)]
        return Rotation(_mixed(matrix, loadings), matrix.to(loadings.dtype))


def _mixed(matrix: Tensor, loadings: Tensor) -> Tensor:
    return torch.tensordot(matrix.to(loadings.dtype), loadings, dims=1)  # type: ignore[no-any-return]


def _uncertain_pixels(mean: Tensor, loadings: Tensor) -> tuple[Tensor, Tensor, float]:
    """The mean (C, 1, P) and loadings (R, C, 1, P) of pixels that can flow, and what share of all such they are."""
    top, winner = mean.max(dim=0, keepdim=True)
    variance = torch.zeros_like(mean, dtype=torch.float32)
    for factor in loadings:
        variance += (factor - factor.gather(0, winner)).float().square()
    every = (top - mean < _SETTLED * variance.sqrt()).any(dim=0).flatten().nonzero()[:, 0]
    drawn = torch.randperm(len(every), generator=torch.Generator().manual_seed(0))[:_MOST_PIXELS]
    kept = every[drawn.sort().values]
    centre, spread = (each.flatten(-2)[..., None, kept].float() for each in (mean, loadings))
    return centre, spread, len(kept) / max(len(every), 1)


def _search(mean: Tensor, loadings: Tensor, criterion: Criterion, rows: float) -> Tensor:
    """Descend from the better of two starts: the factors as they are, and their principal axes."""

    def cost(matrix: Tensor) -> Tensor:
        return crawford_ferguson(flow_probabilities(mean, _mixed(matrix, loadings)), criterion, rows)

    # What all of a pixel's classes share changes no winner.
    contrasts = (loadings - loadings.mean(dim=1, keepdim=True)).flatten(1).double()
    axes = torch.linalg.eigh(contrasts @ contrasts.T).eigenvectors.T
    starts = torch.stack([torch.eye(len(axes)).to(axes), axes])
    least, best = torch.stack([cost(each) for each in starts]).min(dim=0)
    if least <= 0:
        return starts[best]
    angles = torch.zeros_like(axes).contiguous().requires_grad_()
    optimizer = torch.optim.LBFGS(
        [angles], max_iter=_MOST_STEPS, tolerance_change=_TOLERANCE, line_search_fn="strong_wolfe"
    )

    def turned() -> Tensor:
        return torch.matrix_exp(angles - angles.T) @ starts[best]

    def evaluate() -> Tensor:
        optimizer.zero_grad()
        relative = cost(turned()) / least
        relative.backward()  # type: ignore[no-untyped-call]
        return relative.detach()

    optimizer.step(evaluate)  # type: ignore[no-untyped-call]
    return turned()
