"""Reads the planner's path."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.limits import MAX_FIGURE
from uncertainty_monitor.motion import Plan
from uncertainty_monitor.wire.cdr.errors import decoded, malformed
from uncertainty_monitor.wire.cdr.interpreter import HEADER_FRAME, PAYLOAD, begin, finish, get, scan, stamp_of, text_of
from uncertainty_monitor.wire.cdr.program import Boxed, Fault, program_for
from uncertainty_monitor.wire.families import Kind
from uncertainty_monitor.wire.layout import Layout


def plan_reader(layout: Layout) -> Callable[[bytes], Plan]:
    """A reader for one of the plan types. InputError for any other. A plan may have no points, and may repeat one."""
    program = program_for(layout, Kind.PLAN)

    def read(data: bytes) -> Plan:
        fault, stamp, start, end, points = _unpack_plan(program, data)
        if fault:
            raise malformed(layout.name, fault)
        return Plan(stamp, decoded(data[start:end], layout.name), points)

    return read


@compiled
def _unpack_plan(boxed: Boxed, message: bytes) -> tuple[int, int, int, int, NDArray[np.float64]]:
    """The fault, the stamp, where the frame's name starts and ends, and the points."""
    program = boxed[0]
    data, loop = begin(program, message), program.ops[program.items]
    scan(program, data, 0, program.items + 1)
    points = np.empty((0 if program.fault else loop.count, 2))
    if program.fault:
        return program.fault, 0, 0, 0, points
    frame, finite = text_of(program.ops[HEADER_FRAME], data), True
    for index in range(len(points)):
        scan(program, data, program.items + 1, loop.partner)
        if program.fault:
            break
        x, y = get(program, data, program.x), get(program, data, program.y)
        points[index, 0], points[index, 1] = x, y
        finite &= abs(x) <= MAX_FIGURE and abs(y) <= MAX_FIGURE
        if program.frame.scalar and not frame.size:  # Some planners name the frame only in each pose.
            frame = text_of(program.ops[program.frame.op], data)
    scan(program, data, loop.partner + 1, program.stop)
    finish(program, data)
    if not (program.fault or finite):
        program.fault = Fault.BAD_POINT
    start = PAYLOAD + frame.address - data.address
    return program.fault, stamp_of(data), start, start + frame.size, points
