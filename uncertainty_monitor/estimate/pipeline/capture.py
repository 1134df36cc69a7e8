"""Running a stage as one CUDA graph, so that its many small kernels cost one launch."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

Result = TypeVar("Result")
_WARM_UPS = 2


class Captured(Generic[Result]):
    """A function of tensors of fixed shapes. On a GPU, each call overwrites the result of the last.

    A graph reads the very tensors that it was first called with, so passing those again costs no copy. On the CPU the
    function is simply called. `within` gives a context that it needs whenever its Python runs.
    """

    def __init__(
        self,
        function: Callable[..., Result],
        *,
        fuse: bool,
        within: Callable[[], AbstractContextManager[Any]] = nullcontext,
    ) -> None:
        self._function, self._fuse, self._within = function, fuse, within
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *tensors: Tensor) -> Result:
        """Run on the current stream."""
        if not tensors[0].is_cuda:
            with self._within():
                return self._function(*tensors)
        graph = self._graph or self._capture(tensors)
        for ours, theirs in zip(self._inputs, tensors, strict=True):
            if ours is not theirs:
                ours.copy_(theirs)
        graph.replay()
        return self._result

    def _capture(self, tensors: tuple[Tensor, ...]) -> torch.cuda.CUDAGraph:
        from torch._dynamo import config as dynamo  # noqa: PLC0415 (slow, and the CPU does without them)
        from torch._inductor import config as inductor  # noqa: PLC0415

        function = torch.compile(self._function, dynamic=False) if self._fuse else self._function
        # Each size and budget is a compilation of the same code, and torch would give up after a few.
        with self._within(), dynamo.patch(recompile_limit=256), inductor.patch(freezing=True):
            for _ in range(_WARM_UPS):
                function(*tensors)
            self._inputs, self._graph = tensors, torch.cuda.CUDAGraph()
            with _gc_paused(), torch.cuda.graph(self._graph):
                self._result = function(*tensors)
        return self._graph


@contextmanager
def _gc_paused() -> Iterator[None]:
    """Collecting an older graph in the middle of a capture would break it."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
