"""Writes rows as a sequence of objects. Each is copied from its source, or begun blank, and then amended."""

from __future__ import annotations

from math import cos, isnan, sin

import numpy as np

from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.detections import Defect, Label, Record, Records
from uncertainty_monitor.wire.cdr.interpreter import (
    FRAME_TEXT,
    HEADER_FRAME,
    PAYLOAD,
    append_count,
    get,
    put,
    replace,
    scan,
    text_of,
    walk,
)
from uncertainty_monitor.wire.cdr.program import Boxed
from uncertainty_monitor.wire.cdr.spans import NOTHING, Span, load, part, span_of, store
from uncertainty_monitor.wire.objects.classes import LABELS, key_of, label_of, spell
from uncertainty_monitor.wire.objects.rows import (
    DONE,
    LEADS,
    NO_SOURCE,
    SAME_LAYOUT,
    TO_IMAGE,
    name_for,
    next_source,
    place_of,
    start_output,
)
from uncertainty_monitor.wire.objects.unpack import BOX, YY

_DIGIT_ZERO = ord("0")


@compiled
def pack_objects(  # noqa: PLR0913, PLR0917
    boxed: Boxed,
    buffer: bytearray,
    objects: Records,
    source: int,
    message: bytes,
    places: Records,
    classes: Records,
    how: int,
) -> tuple[int, int]:
    """Append one source's objects to `buffer`, which begins with the header. Return the size and the next source."""
    program = boxed[0]
    out, data = start_output(program, buffer, message, source, how)
    if source == NO_SOURCE:
        frame = part(out, FRAME_TEXT, program.to - FRAME_TEXT - 1)
        replace(program, program.frame, frame)
        replace(program, program.box_frame, NOTHING if how & TO_IMAGE else frame)
        walk(program, NOTHING, out, HEADER_FRAME + 1, program.items)
        append_count(program, out, len(objects))
    for row in objects:
        if max(row.source, NO_SOURCE) == source:
            place = place_of(program, row, places)
            # What is not finite may be a part that the columns do not replace, such as a polygon.
            copied = how & SAME_LAYOUT and place.start and place.defect != Defect.NOT_FINITE
            name = name_for(program, row, place, data, how)
            _write_object(program, classes, data if copied else NOTHING, out, row, place, name, how)
    following = next_source(objects, source)
    if following == DONE:
        walk(program, NOTHING, out, program.ops[program.items].partner + 1, program.stop)
    return PAYLOAD + program.to, following


@compiled
def _write_object(  # noqa: PLR0913, PLR0917
    program: Record, classes: Records, data: Span, out: Span, row: Record, place: Record, name: Span, how: int
) -> None:
    program.at = place.start
    first, stop = program.items + 1, program.ops[program.items].partner
    score = 0.0 if isnan(row.score) else row.score
    replace(program, program.id, _decimal(program, row.id))
    if program.hypotheses < 0:
        replace(program, program.name, name)
        walk(program, data, out, first, stop)
        put(program, out, program.rank, score)
    else:
        loop = program.ops[program.hypotheses]
        walk(program, data, out, first, program.hypotheses + 1)
        store(out, loop.to, np.uint32(max(loop.count, 1)))
        for hypothesis in range(max(loop.count, 1)):
            if hypothesis == place.best or not loop.count:
                _write_best(program, data if loop.count else NOTHING, out, row, name, score)
            else:
                _write_other_hypothesis(program, classes, data, out, place.score, score, how)
        walk(program, data, out, loop.partner + 1, stop)
    put(program, out, program.existence, score)
    if program.sec.scalar:
        store(out, _written_at(program, program.sec), load(out, 0, np.uint64))  # The whole stamp.
    if program.uuid.scalar:
        store(out, _written_at(program, program.uuid), row.id)
        store(out, _written_at(program, program.uuid) + 8, np.uint64(0))
    if row.moved or not data.address:
        if how & TO_IMAGE:
            _put_image_box(program, out, row)
        else:
            _put_pose(program, out, row)
            if not data.address or place.defect == Defect.ZERO_SIZE:
                _put_size(program, out, row)
    if program.covariance.scalar and not data.address and row.variance > 0:
        store(out, _written_at(program, program.covariance), row.variance)
        store(out, _written_at(program, program.covariance) + YY, row.variance)


@compiled
def _write_best(program: Record, data: Span, out: Span, row: Record, name: Span, score: float) -> None:
    replace(program, program.name, name)
    walk(program, data, out, program.hypotheses + 1, program.ops[program.hypotheses].partner)
    if not program.existence.scalar:
        put(program, out, program.rank, score)
    elif not data.address:
        put(program, out, program.rank, 1.0)
    _put_number(program, data, out, row.label)


@compiled
def _write_other_hypothesis(
    program: Record, classes: Records, data: Span, out: Span, old_score: float, score: float, how: int
) -> None:
    """Copy a hypothesis other than the best. Where they are scores, it keeps its proportion to the best."""
    start, first, stop = program.at, program.hypotheses + 1, program.ops[program.hypotheses].partner
    if program.name.scalar:
        scan(program, data, first, stop)
        name = text_of(program.ops[program.name.op], data)
        replace(program, program.name, spell(program, label_of(classes, key_of(name)), name, bool(how & LEADS)))
        program.at = start
    walk(program, data, out, first, stop)
    if program.existence.scalar:
        _put_number(program, data, out, label_of(classes, int(get(program, data, program.number)) + 1))
    else:
        share = get(program, data, program.rank) / old_score
        put(program, out, program.rank, score * share if 0 < share <= 1 else 0.0)


@compiled
def _put_number(program: Record, data: Span, out: Span, label: int) -> None:
    """Write a label as Autoware's number. A number that is newer than the monitor stays."""
    if label != Label.UNKNOWN or (data.address and get(program, data, program.number) < LABELS):
        put(program, out, program.number, float(label))


@compiled
def _put_image_box(program: Record, out: Span, row: Record) -> None:
    left, top = row.x - row.length / 2, row.y - row.width / 2
    put(program, out, program.u, row.x)
    put(program, out, program.v, row.y)
    put(program, out, program.theta, row.yaw)
    put(program, out, program.left, left)
    put(program, out, program.top, top)
    # A corner cannot be negative, so such a box is cut at the image's edge.
    put(program, out, program.size_u, row.length + (min(left, 0.0) if program.left.scalar else 0.0))
    put(program, out, program.size_v, row.width + (min(top, 0.0) if program.top.scalar else 0.0))


@compiled
def _put_pose(program: Record, out: Span, row: Record) -> None:
    put(program, out, program.x, row.x)
    put(program, out, program.y, row.y)
    put(program, out, program.z, row.z)
    put(program, out, program.qx, 0.0)
    put(program, out, program.qy, 0.0)
    put(program, out, program.qz, sin(row.yaw / 2))
    put(program, out, program.qw, cos(row.yaw / 2))


@compiled
def _put_size(program: Record, out: Span, row: Record) -> None:
    put(program, out, program.shape, float(BOX))
    put(program, out, program.length, row.length)
    put(program, out, program.width, row.width)
    put(program, out, program.height, row.height)


@compiled
def _written_at(program: Record, field: Record) -> int:
    to: int = program.ops[field.op].to + field.offset
    return to


@compiled
def _decimal(program: Record, number: int) -> Span:
    """An id as text. That of 0, which is no id, is empty."""
    digits = span_of(program.digits)
    at = digits.size
    while number > 0:
        at -= 1
        store(digits, at, np.uint8(_DIGIT_ZERO + number % 10))
        number //= 10
    text: Span = part(digits, at, digits.size - at)
    return text
