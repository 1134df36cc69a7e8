"""Time the reader of objects on wire/cdr/spans.py, which emits LLVM itself, and on plain numba arrays.

Run as: scripts/with-ros python benchmarks/speed/spans.py

The reader is imported twice, the second time with the plain functions here in the place of spans.py. They check the
same bounds. Numbers are put together from single bytes, which is many times quicker than a slice and its `view`.
Times are CPU time, the least of many rounds taken in turn. Compiling the second reader takes about half a minute.
"""

from __future__ import annotations

import sys
import time
from importlib import import_module
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from live import parked_cars
from numba import njit
from numba.extending import overload
from numba.np.numpy_support import as_dtype

from uncertainty_monitor import wire

OBJECTS, ROUNDS = 100, 2000
TYPE = "vision_msgs/msg/Detection3DArray"
compiled = njit(error_model="numpy")


class Slice(NamedTuple):
    """A part of an array of bytes. `address` is its start plus 1, since the reader takes 0 for no bytes at all."""

    array: Any
    address: int
    size: int


NOTHING = Slice(np.frombuffer(b"", np.uint8), 0, 0)


@compiled
def span_of(buffer: Any) -> Slice:
    """All of a buffer."""
    return Slice(np.frombuffer(buffer, np.uint8), 1, len(buffer))


@compiled
def part(span: Slice, at: int, size: int) -> Slice:
    """`size` bytes from `at`."""
    if not 0 <= at <= at + size <= span.size:
        raise IndexError
    return Slice(span.array, span.address + at, size)


def load(span: Slice, at: int, scalar: Any) -> Any:
    """The number at byte `at`."""


@overload(load)
def _load(span, at, scalar):  # noqa: ANN001, ANN202, ARG001 (numba compares this signature with the next)
    number, size = as_dtype(scalar.dtype).type, scalar.dtype.bitwidth // 8
    unsigned = np.dtype(f"u{size}").type

    def assemble(span, at, scalar):  # noqa: ANN001, ANN202, ARG001
        if not 0 <= at <= span.size - size:
            raise IndexError
        bits = np.uint64(0)
        for index in range(size):
            bits |= np.uint64(span.array[np.uint64(span.address - 1 + at + index)]) << np.uint64(8 * index)
        return unsigned(bits).view(number)

    return assemble


def plain_wire() -> Any:
    """The package `wire` on plain arrays. It only reads, so its writes are left out, which can only favour it."""
    no_write = compiled(lambda _span, _to, _what: None)
    spans = SimpleNamespace(store=no_write, paste=no_write, clear=no_write, span_of=span_of, part=part, load=load)
    spans.NOTHING, spans.Span, spans.aligned = NOTHING, compiled(lambda _at, _size: NOTHING), wire.cdr.spans.aligned
    for name in [name for name in sys.modules if name.startswith(wire.__name__)]:
        del sys.modules[name]
    spans.__name__ = f"{wire.__name__}.cdr.spans"
    sys.modules[spans.__name__] = spans
    with patch("uncertainty_monitor.compiled.compiled", compiled):  # This code must stay out of the cache.
        return import_module(wire.__name__)


if __name__ == "__main__":
    message = parked_cars(OBJECTS, np.random.default_rng(0))
    packages = {"spans": wire, "plain arrays": plain_wire()}
    readers = {name: package.ObjectReader(package.layout_of(TYPE)) for name, package in packages.items()}
    if len({reader.read(message).digest for reader in readers.values()}) > 1:
        sys.exit("the two readers disagree")
    least = dict.fromkeys(readers, np.inf)
    for _ in range(ROUNDS):
        for name, reader in readers.items():
            began = time.thread_time_ns()
            reader.read(message)
            least[name] = min(least[name], time.thread_time_ns() - began)
    print(f"{f'{OBJECTS} objects':14}{'µs a message':>14}{'ratio':>8}")
    for name, taken in least.items():
        print(f"{name:14}{taken / 1e3:14.1f}{taken / least['spans']:8.1f}")
