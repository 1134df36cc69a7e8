"""Non-maximum suppression in fixed shapes, with no sorting and no host synchronisation."""

from __future__ import annotations

import torch
from torch import Tensor

from uncertainty_monitor.estimate.postprocess.table import EMPTY, KEPT, OVERFLOW, UNSETTLED


def shortlist(chosen: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """The indices (size,) of the first true entries, which of those are real, and whether more were left over."""
    counts = chosen.cumsum(dim=0, dtype=torch.int32)
    ranks = torch.arange(1, size + 1, device=chosen.device, dtype=torch.int32)
    return torch.searchsorted(counts, ranks).clamp(max=len(chosen) - 1), ranks <= counts[-1], counts[-1] > size


def overlaps(boxes: Tensor) -> Tensor:
    """The intersection over union (N, N) of boxes (N, 4), as centre and size."""
    x, y, wide, high = boxes.unbind(dim=1)
    shared = _shared(x, wide) * _shared(y, high)
    areas = wide * high
    return shared / (areas[:, None] + areas - shared).clamp(min=1e-9)


def outranks(scores: Tensor) -> Tensor:
    """(N, N): whether the row's score is above the column's. Of equals, the first is."""
    order = torch.arange(len(scores), device=scores.device)
    return (scores[:, None] > scores) | ((scores[:, None] == scores) & (order[:, None] < order))


def survivors(beaten_by: Tensor, real: Tensor, overflow: Tensor, rounds: int) -> Tensor:
    """Each row's state. `beaten_by` (N, N) says whether the column would suppress the row.

    A box survives unless a survivor beats it. Repeating that from "all survive" settles on greedy suppression's result.
    """
    before = kept = real
    for _ in range(rounds):
        before, kept = kept, real & ~(beaten_by & kept).any(dim=1)
    return torch.where(overflow, OVERFLOW, torch.where(kept != before, UNSETTLED, torch.where(kept, KEPT, EMPTY)))


def _shared(centres: Tensor, sizes: Tensor) -> Tensor:
    starts, ends = centres - sizes / 2, centres + sizes / 2
    return (torch.minimum(ends[:, None], ends) - torch.maximum(starts[:, None], starts)).clamp(min=0)
