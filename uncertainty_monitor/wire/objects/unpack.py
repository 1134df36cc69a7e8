"""Reads a sequence of objects into rows."""

from __future__ import annotations

from math import atan2, isfinite, isnan

import numpy as np

from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.detections import DETECTION, Defect, Label, Record, Records
from uncertainty_monitor.wire.cdr.interpreter import HEADER_FRAME, begin, finish, get, position, scan, stamp_of, text_of
from uncertainty_monitor.wire.cdr.program import PLACE, Boxed, Fault
from uncertainty_monitor.wire.cdr.spans import Span, load
from uncertainty_monitor.wire.objects.classes import key_of, label_of, recognise
from uncertainty_monitor.wire.objects.depth import FLAT_HEIGHT, PIXELS, PIXELS_AND_POSE, read_flat_box
from uncertainty_monitor.wire.objects.rows import (
    FROM_PIXELS,
    IN_IMAGE,
    IN_SPACE,
    UNSAID,
    Reading,
    check_row,
    start_row,
    stated_variance,
)

#: Autoware's shapes.
BOX, CYLINDER, POLYGON = range(3)
#: Where the variance of y lies in a 6x6 covariance, in bytes.
YY = 7 * 8
_LEAST_SQUARED_NORM = 1e-12


@compiled
def unpack_objects(boxed: Boxed, classes: Records, message: bytes) -> Reading:
    """Read a message whose objects are the elements of one sequence."""
    program = boxed[0]
    data = begin(program, message)
    scan(program, data, 0, program.items + 1)
    count = 0 if program.fault else program.ops[program.items].count
    rows, places = np.empty(count, DETECTION), np.empty(count, PLACE)
    if program.fault:
        return program.fault, 0, 0, 0, 0, 0, 0, 0, rows, places
    frame = text_of(program.ops[HEADER_FRAME], data)
    where = IN_SPACE if program.x.scalar else IN_IMAGE
    if program.box_frame.scalar:
        where, frame = _find_boxes(program, data, frame)
    defects = digest = 0
    for index in range(count):
        row, place = rows[index], places[index]
        start_row(row, place, index)
        classified = _scan_object(program, data, place)
        if program.fault:
            break
        scored = _read_class(program, classes, data, row, place) if classified else _read_no_class(program, row)
        if program.existence.scalar:
            row.score = get(program, data, program.existence)
            row.score, scored = (row.score, True) if row.score else (np.nan, False)
        sized = _read_image_box(program, data, row) if where == IN_IMAGE else _read_box(program, data, row)
        if program.covariance.scalar and (classified or program.existence.scalar):
            at = position(program, program.covariance)
            row.variance = stated_variance(load(data, at, np.float64), load(data, at + YY, np.float64))
        if program.result_x.scalar and row.z == 0 and 0 <= row.height <= FLAT_HEIGHT and row.yaw == 0:
            place.unit = read_flat_box(program, data, row, classified)
            where = FROM_PIXELS if place.unit == PIXELS_AND_POSE else where
        digest += check_row(row, place, scored, sized)
        if place.unit == PIXELS:
            row.x = row.y = row.z = row.length = row.width = np.nan
            row.defect = place.defect = Defect.IN_PIXELS
        defects += row.defect != Defect.NONE
    scan(program, data, program.ops[program.items].partner + 1, program.stop)
    finish(program, data)
    start = frame.address - data.address
    stamp = stamp_of(data)
    return program.fault, stamp, start, start + frame.size, where, defects, digest, program.respelt, rows, places


@compiled
def _find_boxes(program: Record, data: Span, header_frame: Span) -> tuple[int, Span]:
    """Where the boxes are, in a type that has room for both kinds: in space if any 3D box is filled in."""
    loop, start = program.ops[program.items], program.at
    where, frame = IN_IMAGE if loop.count else UNSAID, header_frame
    for _ in range(loop.count):
        scan(program, data, program.items + 1, loop.partner)
        if program.fault:
            break
        own = text_of(program.ops[program.box_frame.op], data)
        if own.size or get(program, data, program.length) or get(program, data, program.width):
            own = own if own.size else header_frame
            if where == IN_SPACE and key_of(own) != key_of(frame):
                program.fault = Fault.MIXED_FRAMES
            where, frame = IN_SPACE, own
    program.at = start
    return where, frame


@compiled
def _scan_object(program: Record, data: Span, place: Record) -> bool:
    """Walk one object, and leave the ops on its best hypothesis. False if it has none."""
    place.start = program.at
    first, stop = program.items + 1, program.ops[program.items].partner
    if program.hypotheses < 0:
        scan(program, data, first, stop)
        return True
    scan(program, data, first, program.hypotheses + 1)
    loop = program.ops[program.hypotheses]
    best_rank, best_at = np.nan, program.at
    for hypothesis in range(loop.count):
        at = program.at
        scan(program, data, program.hypotheses + 1, loop.partner)
        if program.fault:
            return False
        rank = get(program, data, program.rank)
        if rank > best_rank or isnan(best_rank):
            best_rank, best_at, place.best = rank, at, hypothesis
    if place.best < loop.count - 1:
        end, program.at = program.at, best_at
        scan(program, data, program.hypotheses + 1, loop.partner)
        program.at = end
    scan(program, data, loop.partner + 1, stop)
    return bool(loop.count)


@compiled
def _read_class(program: Record, classes: Records, data: Span, row: Record, place: Record) -> bool:
    row.score = get(program, data, program.rank)
    if program.name.scalar:
        op = program.ops[program.name.op]
        name = text_of(op, data)
        row.label, place.name_at, place.name_size = recognise(program, classes, name), op.body, name.size
    else:
        row.label = label_of(classes, int(get(program, data, program.number)) + 1)
    return True


@compiled
def _read_no_class(program: Record, row: Record) -> bool:
    """Autoware takes an object without a class as unknown. In other types it has no score either."""
    row.label, row.score = Label.UNKNOWN, np.nan
    if not program.existence.scalar:
        row.defect = Defect.NO_CLASS
    return False


@compiled
def _read_image_box(program: Record, data: Span, row: Record) -> bool:
    row.length, row.width = get(program, data, program.size_u), get(program, data, program.size_v)
    if program.left.scalar:
        row.x = get(program, data, program.left) + row.length / 2
        row.y = get(program, data, program.top) + row.width / 2
    else:
        row.x, row.y = get(program, data, program.u), get(program, data, program.v)
        row.yaw = get(program, data, program.theta)
    return True


@compiled
def _read_box(program: Record, data: Span, row: Record) -> bool:
    """Read a pose and a shape. False for a polygon, which may be as thin as a line."""
    row.x, row.y, row.z = get(program, data, program.x), get(program, data, program.y), get(program, data, program.z)
    row.yaw, zero = yaw_of(program, data)
    if zero:
        row.yaw, row.defect = 0.0, Defect.ZERO_QUATERNION
    row.length, row.width = get(program, data, program.length), get(program, data, program.width)
    row.height = get(program, data, program.height)
    shape, footprint = get(program, data, program.shape), program.ops[program.footprint.op]
    if shape == CYLINDER:
        row.width = row.length
    elif shape == POLYGON and footprint.count:
        row.length = _extent(data, footprint, footprint.body)
        row.width = _extent(data, footprint, footprint.body + 4)
        return False
    return True


@compiled
def yaw_of(program: Record, data: Span) -> tuple[float, bool]:
    """The yaw of the quaternion that the last walk passed, or else NaN, and whether it is zero or absent."""
    x, y = get(program, data, program.qx), get(program, data, program.qy)
    z, w = get(program, data, program.qz), get(program, data, program.qw)
    squared_norm = x * x + y * y + z * z + w * w
    if not isfinite(squared_norm) or squared_norm < _LEAST_SQUARED_NORM:
        return np.nan, squared_norm < _LEAST_SQUARED_NORM
    return atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z), False


@compiled
def _extent(data: Span, points: Record, first: int) -> float:
    """The range of one coordinate over a polygon's points."""
    least, most = np.inf, -np.inf
    for point in range(points.count):
        value = load(data, first + point * points.size, np.float32)
        if isnan(value):
            return np.nan
        least, most = min(least, value), max(most, value)
    return most - least
