"""Reads and writes UncertainDetections, whose objects lie across flat arrays."""

from __future__ import annotations

from math import isnan

import numpy as np

from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.detections import DETECTION, Defect, Record, Records
from uncertainty_monitor.wire.cdr.interpreter import (
    FRAME_TEXT,
    HEADER_FRAME,
    PAYLOAD,
    append_count,
    append_text,
    get,
    pad,
    scan,
    scan_whole,
    stamp_of,
    text_of,
)
from uncertainty_monitor.wire.cdr.program import PLACE, Boxed, Fault
from uncertainty_monitor.wire.cdr.spans import Span, clear, load, part, paste, store
from uncertainty_monitor.wire.objects.classes import recognise
from uncertainty_monitor.wire.objects.rows import (
    DONE,
    IN_IMAGE,
    IN_SPACE,
    NO_SOURCE,
    OTHER_FRAME,
    SAME_LAYOUT,
    TO_IMAGE,
    UNSAID,
    Reading,
    check_row,
    name_for,
    next_source,
    place_of,
    start_output,
    start_row,
    stated_variance,
)

#: The values of `box_type`, which are also the counts of numbers in a box.
BOX_2D, BOX_3D = 4, 7


@compiled
def unpack_flat(boxed: Boxed, classes: Records, message: bytes) -> Reading:
    """Read an UncertainDetections."""
    program = boxed[0]
    data = scan_whole(program, message)
    numbers = 0 if program.fault else int(get(program, data, program.box_type))
    if not program.fault:
        _check_lengths(program, numbers)
    names = program.ops[program.names.op]
    count = 0 if program.fault else names.count
    rows, places = np.empty(count, DETECTION), np.empty(count, PLACE)
    if program.fault:
        return program.fault, 0, 0, 0, 0, 0, 0, 0, rows, places
    program.failure_read = get(program, data, program.failure)
    program.at = names.body
    defects = digest = 0
    for index in range(count):
        row, place, op = rows[index], places[index], program.ops[program.names.op + 1]
        start_row(row, place, index)
        scan(program, data, program.names.op + 1, names.partner)
        name = text_of(op, data)
        row.label, place.name_at, place.name_size = recognise(program, classes, name), op.body, name.size
        _read_figures(program, data, row, place, numbers)
        digest += check_row(row, place, scored=True, sized=True)
        defects += row.defect != Defect.NONE
    where = IN_IMAGE if numbers == BOX_2D else IN_SPACE if numbers == BOX_3D else UNSAID
    frame_end = FRAME_TEXT + text_of(program.ops[HEADER_FRAME], data).size
    return program.fault, stamp_of(data), FRAME_TEXT, frame_end, where, defects, digest, program.respelt, rows, places


@compiled
def _check_lengths(program: Record, numbers: int) -> None:
    ops = program.ops
    count = ops[program.scores.op].count
    matched = ops[program.names.op].count == count and ops[program.boxes.op].count == count * numbers
    matched &= ops[program.covariances.op].count in (0, count * numbers**2)
    for optional in (program.aleatoric.op, program.epistemic.op, program.ids.op):
        matched &= ops[optional].count in (0, count)
    if count and numbers not in (BOX_2D, BOX_3D):
        program.fault = Fault.BOX_TYPE
    elif not matched:
        program.fault = Fault.LENGTHS


@compiled
def _element(program: Record, data: Span, field: Record, index: int) -> float:
    """One number of an array, or NaN if the array is empty."""
    op = program.ops[field.op]
    return np.float64(load(data, op.body + 4 * index, np.float32)) if op.count else np.nan


@compiled
def _read_figures(program: Record, data: Span, row: Record, place: Record, numbers: int) -> None:
    index = row.index
    row.score = _element(program, data, program.scores, index)
    row.aleatoric = _element(program, data, program.aleatoric, index)
    row.epistemic = _element(program, data, program.epistemic, index)
    boxes, box = program.boxes, index * numbers
    size = box + (2 if numbers == BOX_2D else 3)
    row.x, row.y = _element(program, data, boxes, box), _element(program, data, boxes, box + 1)
    row.length, row.width = _element(program, data, boxes, size), _element(program, data, boxes, size + 1)
    if numbers == BOX_3D:
        row.z = _element(program, data, boxes, box + 2)
        row.height, row.yaw = _element(program, data, boxes, size + 2), _element(program, data, boxes, size + 3)
    covariances, xx = program.covariances, box * numbers
    row.variance = stated_variance(
        _element(program, data, covariances, xx), _element(program, data, covariances, xx + numbers + 1)
    )
    if program.ops[covariances.op].count:
        place.start = program.ops[covariances.op].body + 4 * xx


@compiled
def pack_flat(
    boxed: Boxed,
    buffer: bytearray,
    objects: Records,
    source: int,
    message: bytes,
    places: Records,
    _classes: Records,
    how: int,
) -> tuple[int, int]:
    """As `pack_objects`. The names come first and vary in size, so the other arrays wait at the buffer's end."""
    program = boxed[0]
    out, data = start_output(program, buffer, message, source, how)
    count, numbers = len(objects), BOX_2D if how & TO_IMAGE else BOX_3D
    if source == NO_SOURCE:
        store(out, program.to, np.uint8(numbers))
        program.to += 1
        append_count(program, out, count)
    floats_size, ids_size = 4 * (5 + count * (3 + numbers + numbers**2)), 8 * count
    floats = out.size - floats_size - ids_size
    _reserve(program, out, floats, count, numbers)
    for row in objects:
        if max(row.source, NO_SOURCE) == source:
            place = place_of(program, row, places)
            append_text(program, out, name_for(program, row, place, data, how))
            _write_figures(program, out, row, numbers)
            _write_covariance(program, data, out, row, place, numbers, how)
            store(out, out.size - ids_size + 8 * program.written, row.id)
            program.written += 1
    following = next_source(objects, source)
    if following == DONE:
        most = program.to + floats_size + ids_size + 16  # With the count of ids, the failure, and all padding.
        if most > out.size:
            return PAYLOAD + most, following
        paste(out, pad(program, out, 4), part(out, floats, floats_size))
        program.to += floats_size
        append_count(program, out, count)
        paste(out, pad(program, out, 8 if count else 1), part(out, out.size - ids_size, ids_size))
        program.to += ids_size
        append_count(program, out, 0)  # As a float, no predicted failure.
    return PAYLOAD + program.to, following


@compiled
def _reserve(program: Record, out: Span, to: int, count: int, numbers: int) -> None:
    """Lay out the arrays of floats, which are neighbours from `score` to `box_covariance`."""
    for step in range(program.scores.op, program.covariances.op + 1):
        each = numbers if step == program.boxes.op else numbers**2 if step == program.covariances.op else 1
        store(out, to, np.uint32(count * each))
        program.ops[step].to = to + 4
        to += 4 + 4 * count * each


@compiled
def _write_figures(program: Record, out: Span, row: Record, numbers: int) -> None:
    ops, offset = program.ops, 4 * program.written
    store(out, ops[program.scores.op].to + offset, np.float32(0.0 if isnan(row.score) else row.score))
    store(out, ops[program.aleatoric.op].to + offset, np.float32(row.aleatoric))
    store(out, ops[program.epistemic.op].to + offset, np.float32(row.epistemic))
    in_image = row.x, row.y, row.length, row.width
    in_space = row.x, row.y, row.z, row.length, row.width, row.height, row.yaw
    for index in range(numbers):
        figure = in_image[index] if numbers == BOX_2D else in_space[index]
        store(out, ops[program.boxes.op].to + offset * numbers + 4 * index, np.float32(figure))


@compiled
def _write_covariance(
    program: Record, data: Span, out: Span, row: Record, place: Record, numbers: int, how: int
) -> None:
    size = 4 * numbers**2
    to = program.ops[program.covariances.op].to + size * program.written
    clear(out, to, size)
    if how & SAME_LAYOUT and place.start:
        if not how & OTHER_FRAME:
            paste(out, to, part(data, place.start, size))
    elif row.variance > 0:
        store(out, to, np.float32(row.variance))
        store(out, to + 4 * (numbers + 1), np.float32(row.variance))
