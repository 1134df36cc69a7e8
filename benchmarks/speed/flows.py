"""Flow probabilities and rotations beside the authors' code, in CPU time on one thread.

python benchmarks/speed/flows.py CHECKOUT MODEL IMAGE...

CHECKOUT is a copy of JakobCode/StructuringSSNs, which needs einops. MODEL is an ONNX file from factors.py.

The published figures are for loadings of shape (10, 11, 45, 60).
"""

from __future__ import annotations

import argparse
import contextlib
import io
import itertools
import runpy
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, get_args
from unittest import mock

import numpy as np
import torch
from scipy.stats import ortho_group
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]
from torch import Tensor

from uncertainty_monitor.estimate.images import read_file
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.stochastic import crawford_ferguson, flow_probabilities, rotate
from uncertainty_monitor.estimate.stochastic.explanation import load, predict
from uncertainty_monitor.estimate.stochastic.rotation import Criterion

#: In place of their pool of processes, so that their work is on this thread, and pays for no pickling.
SERIAL = SimpleNamespace(starmap=itertools.starmap, close=lambda: None)


def authors(checkout: Path) -> SimpleNamespace:
    """Their module. It names a decorator that numpy 2 no longer has."""
    with mock.patch.dict(vars(np), deprecate=lambda function: function):
        return SimpleNamespace(**runpy.run_path(str(checkout / "FactorRotations" / "utils" / "rotator.py")))


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The least CPU time in seconds, and the result."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
            result = work()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def as_theirs(values: Tensor) -> Any:
    """From (..., C, H, W) to (pixels × classes, ...)."""
    return values.movedim(-3, -1).flatten(-3).movedim(-1, 0).contiguous().numpy()


def their_rotation(theirs: SimpleNamespace, mean: Tensor, loadings: Tensor, criterion: Criterion) -> Tensor:
    """As their PreComputeRotations.py: a random start, 20 steps on the loadings, and up to 100 on the flows."""
    rotator, columns = theirs.Rotator(num_c=len(mean)), as_theirs(loadings)
    start = ortho_group.rvs(len(loadings), random_state=0)
    _, start, _ = rotator.solve_orthogonal(columns, criterion, init=start, max_iter=20)
    rotator.toggle_use_fp(use_fp=True, mean_logits=as_theirs(mean))
    rotator.pool = SERIAL
    _, matrix, _ = rotator.solve_orthogonal(columns, criterion, init=start)
    return torch.einsum("on,ochw->nchw", torch.from_numpy(matrix).float(), loadings)


def compare(theirs: SimpleNamespace, mean: Tensor, loadings: Tensor, criteria: list[Criterion]) -> None:
    """Print a line for the flows, and one for each rotation."""
    given = as_theirs(mean), as_theirs(loadings), len(mean)
    slow, expected = timed(partial(theirs.get_flowprobs, *given, gradient=False, usepool=False), 5)
    fast, flows = timed(partial(flow_probabilities, mean, loadings), 5)
    apart = np.abs(as_theirs(flows) - expected["f"]).max()
    print(f"  flows: {slow * 1e3:.0f} ms to our {fast * 1e3:.1f} ms, {slow / fast:.1f} times. Apart by {apart:.1e}")
    for criterion in criteria:
        fast, ours = timed(partial(rotate, mean, loadings, criterion), 2)
        slow, rotated = timed(partial(their_rotation, theirs, mean, loadings, criterion))
        before, their, our = (
            crawford_ferguson(flow_probabilities(mean, each), criterion) for each in (loadings, rotated, ours.loadings)
        )
        reached = f"Criterion from {before:.3f} to their {their:.3f} and our {our:.3f}"
        print(f"  {criterion}: {slow:.1f} s to our {fast:.2f} s, {slow / fast:.1f} times. {reached}", flush=True)


def main() -> None:
    """Compare on the model's factors for each image."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("model")
    parser.add_argument("images", type=Path, nargs="+")
    parser.add_argument("--rotations", nargs="*", choices=get_args(Criterion), default=get_args(Criterion))
    options = parser.parse_args()
    theirs, settings = authors(options.checkout), Settings(model=(options.model,))
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for path in options.images:
            mean, loadings, _ = predict(load(settings), read_file(path.read_bytes()), settings)
            print(f"{path.name}: loadings {tuple(loadings.shape)}")
            compare(theirs, mean, loadings, options.rotations)


if __name__ == "__main__":
    main()
