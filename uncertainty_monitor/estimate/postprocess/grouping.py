"""Groups the boxes of several passes by object, in fixed shapes and with no host synchronisation.

The boxes of every two passes are paired off, closest first. Then, from the best score down, a box that is in no group
seeds one, and its partners join it. A box has one partner in a pass at most, so a rider and a bicycle stay two.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor

from uncertainty_monitor.estimate.estimates import BOX_2D, BOX_3D
from uncertainty_monitor.estimate.postprocess import entropy
from uncertainty_monitor.estimate.postprocess.reduce import Rules
from uncertainty_monitor.estimate.postprocess.suppression import outranks, overlaps, survivors
from uncertainty_monitor.estimate.postprocess.table import EMPTY, KEPT, UNSETTLED, Budget, pack

#: Metres, added to each side in quadrature. Without it, pedestrians half a step apart would barely overlap.
_SLACK = 1.0


def group(passes: Tensor, shifts: Tensor | None, rules: Rules, budget: Budget) -> Tensor:
    """One table from the tables (T, M, columns) of T passes. `shifts` (T, 1, 4) is taken off their boxes."""
    size = BOX_3D if passes.shape[2] > BOX_3D**2 else BOX_2D
    states, labels, scores = passes[..., :3].unbind(dim=2)
    boxes = passes[..., -size * (size + 1) : -size * size]
    # Most candidates are suppressed by now, and the work grows with the square of the places.
    places, kept = min(passes.shape[1], max(budget.candidates // 2, 1)), states == KEPT
    scores, index = torch.where(kept, scores, -1).topk(places, dim=1)
    boxes = (boxes if shifts is None else boxes - shifts).take_along_dim(index[..., None], dim=1)
    table = merge(boxes, scores, labels.gather(1, index), rules, budget.rounds, kept.sum(dim=1).amax() > places)
    fault = torch.where(states > KEPT, states, EMPTY).amax()
    return torch.cat([table[:, :1].maximum(fault), table[:, 1:]], dim=1)


def merge(boxes: Tensor, scores: Tensor, labels: Tensor, rules: Rules, rounds: int, overflow: Tensor) -> Tensor:
    """A table of groups from boxes (T, M, K), scores and labels (T, M). A negative score marks an empty place."""
    count, real = len(scores), scores.flatten() >= 0
    boxes, scores, labels = torch.where(real[:, None], boxes.flatten(0, 1), 0), scores.flatten(), labels.flatten()
    partners, closeness, unpaired = _pair_off(_closeness(boxes, labels, real, rules.overlap), count, rounds)
    claimed_by = (closeness > 0) & outranks(scores).T
    state = survivors(claimed_by, real, overflow, rounds)
    rows, seeds = torch.arange(len(scores), device=scores.device), state == KEPT
    joins = torch.where(seeds, rows, torch.where(claimed_by & seeds, closeness, 0).argmax(dim=1))
    # From here on each is (T, N): what each pass gives to the group that a row would seed.
    present = (partners >= 0) & (joins[partners] == rows)
    label, agreed = _vote(labels[partners], scores[partners], present)
    score = agreed.mean(dim=0)
    aleatoric, epistemic = entropy.split(entropy.as_outcomes(agreed))
    if count == 1:
        epistemic = torch.full_like(score, torch.nan)
    state = torch.where(seeds & (score < rules.threshold), EMPTY, state)
    state = torch.where(unpaired, state.clamp(min=UNSETTLED), state)
    return pack(state, (label, score, aleatoric, epistemic), *_average(boxes, boxes[partners], present.float()))


def ground_overlaps(boxes: Tensor) -> Tensor:
    """How alike (N, N) the footprints of boxes (N, 7) are, from 0 to 1, whichever way round they face.

    Each is taken as a Gaussian with its second moments, and this is their squared Bhattacharyya coefficient. It is a
    half when a box has moved by about half its side.
    """
    x, y, _, length, width, _, yaw = boxes.unbind(dim=1)
    along, across = (length.square() + _SLACK**2) / 12, (width.square() + _SLACK**2) / 12
    middle, lean, area = (along + across) / 2, (along - across) / 2, (along * across).sqrt()
    moments = middle + lean * (2 * yaw).cos(), lean * (2 * yaw).sin(), middle - lean * (2 * yaw).cos()
    xx, xy, yy = ((moment[:, None] + moment) / 2 for moment in moments)
    dx, dy, determinant = x[:, None] - x, y[:, None] - y, xx * yy - xy.square()
    distance = (yy * dx.square() - 2 * xy * dx * dy + xx * dy.square()) / determinant
    return area[:, None] * area / determinant * (-distance / 4).exp()


def _closeness(boxes: Tensor, labels: Tensor, real: Tensor, least: float) -> Tensor:
    """(N, N), and 0 for boxes that are not one object. Class only decides between those that overlap enough."""
    overlap = overlaps(boxes) if boxes.shape[1] == BOX_2D else ground_overlaps(boxes)
    # Rounding may differ across the diagonal, and then the pairing need never settle.
    overlap = overlap.minimum(overlap.T)
    return torch.where((overlap > least) & real[:, None] & real, overlap + (labels[:, None] == labels), 0)


def _pair_off(closeness: Tensor, count: int, rounds: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's partner (T, N) in each pass or -1, the closeness of partners alone, and whether pairs were left over.

    In a round, free boxes pair if each is the other's best. That settles on what taking the closest pair first gives.
    """
    places, rows = len(closeness) // count, torch.arange(len(closeness), device=closeness.device)
    passes, home = torch.arange(count, device=rows.device), rows // places
    partners = torch.where(home[:, None] == passes, rows[:, None], -1)

    def still_open() -> Tensor:
        free = (partners < 0).repeat_interleave(places, dim=1)
        return torch.where(free & free.T, closeness, 0).reshape(-1, count, places)

    for _ in range(rounds):
        best, place = still_open().max(dim=2)
        choice = place + passes * places
        partners = torch.where((best > 0) & (choice[choice, home[:, None]] == rows[:, None]), choice, partners)
    paired = partners.repeat_interleave(places, dim=1) == rows
    return partners.T, torch.where(paired, closeness, 0), (still_open() > 0).any()


def _vote(labels: Tensor, scores: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """The class (N,) with the greatest sum of scores, and each pass's score (T, N) for it."""
    scores = torch.where(present, scores, 0)
    sums = ((labels[:, None] == labels) * scores).sum(dim=1)
    winner = labels.gather(0, torch.where(present, sums, -1).argmax(dim=0, keepdim=True))
    return winner[0], torch.where(labels == winner, scores, 0)


def _average(seeds: Tensor, members: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The mean (N, K) and covariance of members (T, N, K). Yaw is averaged modulo π, and faces as the seed does."""
    offsets = members - seeds
    if in_space := seeds.shape[1] == BOX_3D:
        # Unwrapped about the circular mean, since the seed itself may be the one that lies across the others.
        turns = offsets[..., -1]
        axis = torch.atan2((weights * (2 * turns).sin()).sum(dim=0), (weights * (2 * turns).cos()).sum(dim=0)) / 2
        offsets = _with_yaw(offsets, axis + _wrapped(turns - axis, math.pi))
    mean = seeds + (weights[..., None] * offsets).sum(dim=0) / weights.sum(dim=0).clamp(min=1)[:, None]
    return _with_yaw(mean, _wrapped(mean[:, -1], math.tau)) if in_space else mean, entropy.covariance(offsets, weights)


def _wrapped(angles: Tensor, period: float) -> Tensor:
    return angles - period * (angles / period).round()


def _with_yaw(boxes: Tensor, yaw: Tensor) -> Tensor:
    return torch.cat([boxes[..., :-1], yaw[..., None]], dim=-1)
