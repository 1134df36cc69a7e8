import numba
import numpy as np
import pytest

from uncertainty_monitor.wire.cdr.spans import clear, load, part, paste, span_of, store


@numba.njit
def read_word(buffer, at):
    return load(part(span_of(buffer), 4, 8), at, np.uint32)


@numba.njit
def scribble(buffer, at):
    middle = part(span_of(buffer), 4, 8)
    clear(middle, at, 4)
    store(middle, at, np.uint32(0))
    paste(middle, at, part(span_of(buffer), 0, 4))


@pytest.mark.parametrize("at", [-1, 5, 8, 2**63 - 1])
def test_nothing_outside_a_span_is_read_or_written(at):
    buffer = bytearray(range(16))
    with pytest.raises(IndexError):
        read_word(buffer, at)
    scribble(buffer, at)
    assert buffer == bytes(range(16))


def test_a_spans_last_bytes_are_within_it():
    buffer = bytearray(range(16))
    scribble(buffer, 4)
    assert read_word(buffer, 4) == 0x03020100
