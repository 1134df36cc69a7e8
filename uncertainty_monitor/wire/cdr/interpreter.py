"""The one interpreter of CDR. It steps through a message by its program, and can copy what it passes.

Positions count from the end of the four-byte encapsulation, as CDR's alignment does.
"""

from __future__ import annotations

import numpy as np

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.detections import Record
from uncertainty_monitor.wire.cdr.program import Code, Fault, Scalar
from uncertainty_monitor.wire.cdr.spans import NOTHING, Span, aligned, clear, load, part, paste, span_of, store

#: The encapsulation of little-endian CDR. Its last two bytes are options.
CDR = b"\0\1\0\0"
PAYLOAD = len(CDR)
#: In a message that begins with a header: the op of its frame, and where that text starts.
HEADER_FRAME, FRAME_TEXT = 1, 12


@compiled
def begin(program: Record, message: bytes) -> Span:
    """Start on a message, and return its payload."""
    whole = span_of(message)
    program.at, program.fault = 0, Fault.NONE
    if not PAYLOAD <= whole.size <= program.most_bytes:
        program.fault = Fault.CUT_SHORT if whole.size < PAYLOAD else Fault.LARGE
        return NOTHING
    if load(whole, 0, np.uint8) != CDR[0] or load(whole, 1, np.uint8) != CDR[1]:
        program.fault = Fault.BIG_ENDIAN if load(whole, 0, np.uint16) == 0 else Fault.NOT_CDR
    payload: Span = part(whole, PAYLOAD, whole.size - PAYLOAD)
    return payload


@compiled
def finish(program: Record, data: Span) -> None:
    """Check that only padding is left. Fast DDS also leaves room to align a last sequence that is empty."""
    if not program.fault and data.size > program.at + 3:
        room = 0
        for op in program.ops[max(program.stop - 2, 0) : program.stop]:
            room += 4 * (op.code == Code.BLOCK and op.alignment > 4 and op.count == 0)  # noqa: PLR2004
        if data.size > program.at + 3 + room:
            program.fault = Fault.TRAILING


@compiled
def walk(program: Record, data: Span, out: Span, first: int, stop: int) -> None:
    """Run the ops from `first` up to `stop`, or up to a fault, and note in each where it lay.

    Unless `out` is NOTHING they are copied there. If `data` is NOTHING too, blank fields are written.
    """
    step = first
    while step < stop and not program.fault:
        op = program.ops[step]
        if op.code == Code.REPEAT:
            loop = program.ops[op.partner]
            loop.left -= 1
            if loop.left:
                step = op.partner
            elif loop.framed and program.foreign:
                store(out, loop.to, np.uint32(0))
                program.to = loop.to + 4
        else:
            if data.address:
                _take(program, op, data)
            else:
                op.body = op.count = 0
            if out.address and not program.fault:
                _give(program, op, data, out)
            if op.code == Code.LOOP and not op.count:
                step = op.partner
        step += 1


@compiled
def scan(program: Record, data: Span, first: int, stop: int) -> None:
    """Walk without copying."""
    # The cast keeps numba from compiling `walk` again for a literal.
    walk(program, data, NOTHING, np.int64(first), stop)  # type: ignore[arg-type]


@compiled
def scan_whole(program: Record, message: bytes) -> Span:
    """Check a message from end to end, and return its payload."""
    data = begin(program, message)
    scan(program, data, 0, program.stop)
    finish(program, data)
    return data


@compiled
def _take(program: Record, op: Record, data: Span) -> None:
    if op.code == Code.RUN:
        op.at = aligned(program.at, op.alignment)
        program.at = op.at + op.size
        if program.at > data.size:
            program.fault = Fault.CUT_SHORT
        return
    op.at = (program.at + 3) & -4
    if op.at + 4 > data.size:
        program.fault = Fault.CUT_SHORT
        return
    op.count = op.left = load(data, op.at, np.uint32)
    op.body = aligned(op.at + 4, op.alignment) if op.count else op.at + 4
    end = op.body + op.count * op.size
    if end > data.size or op.count > op.limit:
        program.fault = Fault.BAD_COUNT.value if end > data.size else op.excess
    elif op.code == Code.TEXT and op.count and load(data, end - 1, np.uint8):
        program.fault = Fault.BAD_TEXT
    program.at = op.body if op.code == Code.LOOP else end


@compiled
def _give(program: Record, op: Record, data: Span, out: Span) -> None:
    if op.code == Code.RUN:
        op.to = pad(program, out, op.alignment)
        program.to += op.size
        if data.address and not (op.framed and program.foreign):
            paste(out, op.to, part(data, op.at, op.size))
        else:
            clear(out, op.to, op.size)
            _store_as(out, op.to + op.preset_offset, op.preset_scalar, op.preset)
    elif op.code == Code.TEXT:
        append_text(program, out, text_of(op, data) if op.text_size < 0 else Span(op.text_address, op.text_size))
    else:
        op.to = append_count(program, out, op.count)
        if op.code == Code.BLOCK and op.count:
            paste(out, pad(program, out, op.alignment), part(data, op.body, op.count * op.size))
            program.to += op.count * op.size


@compiled
def pad(program: Record, out: Span, alignment: int) -> int:
    """Align the output with zeros, so that it holds nothing of an earlier message, and return its position."""
    while program.to & (alignment - 1):
        store(out, program.to, np.uint8(0))
        program.to += 1
    to: int = program.to
    return to


@compiled
def append_count(program: Record, out: Span, count: int) -> int:
    """Write the length of a sequence, and return where."""
    to = pad(program, out, 4)
    store(out, to, np.uint32(count))
    program.to += 4
    return to


@compiled
def append_text(program: Record, out: Span, text: Span) -> None:
    """Write a string."""
    append_count(program, out, text.size + 1)
    paste(out, program.to, text)
    store(out, program.to + text.size, np.uint8(0))
    program.to += text.size + 1


@compiled
def position(program: Record, field: Record) -> int:
    """Where the last walk found a field of a run."""
    at: int = program.ops[field.op].at + field.offset
    return at


@compiled
def get(program: Record, data: Span, field: Record) -> float:
    """A number that the last walk passed, or 0 if the family has no such field."""
    at = position(program, field)
    if field.scalar == Scalar.FLOAT64:
        return np.float64(load(data, at, np.float64))
    if field.scalar == Scalar.FLOAT32:
        return np.float64(load(data, at, np.float32))
    if field.scalar == Scalar.UINT8:
        return np.float64(load(data, at, np.uint8))
    if field.scalar == Scalar.UINT32:
        return np.float64(load(data, at, np.uint32))
    if field.scalar == Scalar.INT32:
        return np.float64(load(data, at, np.int32))
    return 0.0


@compiled
def put(program: Record, out: Span, field: Record, value: float) -> None:
    """Change a number that the last walk wrote, if the family has such a field."""
    _store_as(out, program.ops[field.op].to + field.offset, field.scalar, value)


@compiled
def overwrite(program: Record, data: Span, field: Record, value: float) -> None:
    """Change a number that the last walk passed, in the input itself."""
    _store_as(data, position(program, field), field.scalar, value)


@compiled
def _store_as(out: Span, to: int, scalar: int, value: float) -> None:
    if scalar == Scalar.FLOAT64:
        store(out, to, value)
    elif scalar == Scalar.FLOAT32:
        store(out, to, np.float32(value))
    elif scalar == Scalar.UINT8:
        store(out, to, np.uint8(value))
    elif scalar == Scalar.UINT32:
        store(out, to, np.uint32(min(max(value + 0.5, 0.0), 2.0**32 - 1)))
    elif scalar == Scalar.INT32:
        store(out, to, np.int32(value))


@compiled
def text_of(op: Record, data: Span) -> Span:
    """The string that the last walk found at an op, without its terminator."""
    text: Span = part(data, op.body, max(op.count - 1, 0))
    return text


@compiled
def replace(program: Record, field: Record, text: Span) -> None:
    """Have later walks write `text` for a string, if the family has such a field."""
    if field.scalar:
        op = program.ops[field.op]
        op.text_address, op.text_size = text


@compiled
def stamp_of(data: Span) -> int:
    """The nanoseconds of the header that a message begins with."""
    stamp: int = load(data, 0, np.int32) * SECOND + load(data, 4, np.uint32)
    return stamp
