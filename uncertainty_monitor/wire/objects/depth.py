"""A depth camera's Detection3DArray, as depthai-ros sends it: pixels in `bbox`, and metres in each result's pose.

Nothing in the message says so. Such a box is flat, at z = 0 and unrotated, which a radar's may be too, so it must also
have a size or a pose that a box in metres would not.
"""

from __future__ import annotations

from math import hypot, sqrt

import numpy as np

from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.detections import Defect, Label, Record, Records
from uncertainty_monitor.wire.cdr.interpreter import PAYLOAD, get, overwrite, scan
from uncertainty_monitor.wire.cdr.program import Boxed
from uncertainty_monitor.wire.cdr.spans import Span, part, span_of

#: What a box turns out to be in: metres, pixels with a pose that gives its place, or pixels alone.
METRES, PIXELS_AND_POSE, PIXELS = range(3)
#: The height that depthai-ros gives every box.
FLAT_HEIGHT = 0.01
#: As metres, a shorter side from the first figure is wider than a road vehicle, and from the second than any object.
_WIDE, _HUGE = 3.0, 10.0
#: The distances that a depth camera measures, in metres. It gives 0 for no depth.
_NEAREST, _FARTHEST = 0.1, 300.0
#: In metres, a result's pose may be an offset of up to the first figure, or lie within the second of the box's centre.
_OFFSET, _SAME_PLACE = 2.0, 10.0
#: A huge box that is centred nearer than this to its frame's origin may be a wall that a scanner sees.
_WALLS = 50.0
#: Each Label's usual width and height in metres. The heading is unknown, so the footprint is a square.
_USUAL = {
    Label.CAR: (1.8, 1.5),
    Label.TRUCK: (2.5, 3.0),
    Label.BUS: (2.5, 3.2),
    Label.TRAILER: (2.5, 3.0),
    Label.MOTORCYCLE: (1.0, 1.5),
    Label.BICYCLE: (1.0, 1.7),
    Label.PEDESTRIAN: (0.6, 1.7),
}
_SIZES = np.array([_USUAL.get(label, (0.6, 0.6)) for label in Label])


@compiled
def read_flat_box(program: Record, data: Span, row: Record, classified: bool) -> int:  # noqa: FBT001
    """Say what a flat, unrotated box is in. If it is in pixels with a pose, give its row metres."""
    x = y = z = 0.0
    if classified:
        x, y = get(program, data, program.result_x), get(program, data, program.result_y)
        z = get(program, data, program.result_z)
    distance, side = sqrt(x * x + y * y + z * z), min(row.length, row.width)
    if distance >= _NEAREST and hypot(x - row.x, y - row.y) < _SAME_PLACE:
        return METRES
    marked = row.height == FLAT_HEIGHT
    huge = (marked and side >= _WIDE) or (side >= _HUGE and hypot(row.x, row.y) >= _WALLS)
    if not _NEAREST <= distance <= _FARTHEST:
        return PIXELS if huge and min(row.x, row.y) > 0 else METRES
    if not (huge or (marked and z >= _NEAREST) or (side >= _WIDE and distance >= _OFFSET)):
        return METRES
    row.x, row.y, row.z, row.defect = x, y, z, Defect.NONE
    row.length = row.width = _SIZES[row.label, 0]
    row.height = _SIZES[row.label, 1]
    return PIXELS_AND_POSE


@compiled
def write_metres(boxed: Boxed, message: bytearray, rows: Records, places: Records) -> None:
    """In the message that was just read, replace each box in pixels with its row's."""
    program = boxed[0]
    data = part(span_of(message), PAYLOAD, len(message) - PAYLOAD)
    for index, row in enumerate(rows):
        if places[index].unit == PIXELS_AND_POSE:
            program.at = places[index].start
            scan(program, data, program.items + 1, program.ops[program.items].partner)
            fields = program.x, program.y, program.z, program.length, program.width, program.height, program.qw
            values = row.x, row.y, row.z, row.length, row.width, row.height, 1.0
            for number, field in enumerate(fields):
                overwrite(program, data, field, values[number])
