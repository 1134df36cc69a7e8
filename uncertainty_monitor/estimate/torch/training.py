"""The training loop of the small models: the student, the failure predictor and MetaSeg."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor


def minimise(
    loss: Callable[[Tensor], Tensor], parameters: Iterable[Tensor], batches: Tensor, rate: float, decay: float
) -> None:
    """Take one AdamW step for each row of indices in `batches`, on a one-cycle schedule that peaks at `rate`."""
    optimizer = torch.optim.AdamW(parameters, weight_decay=decay)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=len(batches))
    with torch.enable_grad():
        for batch in batches:
            optimizer.zero_grad()
            loss(batch).backward()  # type: ignore[no-untyped-call]
            optimizer.step()
            schedule.step()
