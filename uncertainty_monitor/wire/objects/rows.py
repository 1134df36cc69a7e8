"""What every family's reader notes about a row, and what every writer asks of it."""

from __future__ import annotations

from math import isnan
from typing import TypeAlias

import numpy as np

from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.limits import MAX_FIGURE
from uncertainty_monitor.detections import Defect, Record, Records
from uncertainty_monitor.wire.cdr.interpreter import FRAME_TEXT, PAYLOAD, begin
from uncertainty_monitor.wire.cdr.program import PLACE
from uncertainty_monitor.wire.cdr.spans import NOTHING, Span, load, part, span_of
from uncertainty_monitor.wire.objects.classes import spell

NO_PLACES = np.zeros(0, PLACE)
#: Where a message's boxes are. Some types cannot say while they have none. The last is in space, but with boxes that
#: the message gives in pixels and the rows in metres.
IN_SPACE, IN_IMAGE, UNSAID, FROM_PIXELS = range(4)
#: The fault, stamp, frame's start and end, where the boxes are, defects, digest, count of respellings, rows and places.
Reading: TypeAlias = tuple[int, int, int, int, int, int, int, int, Records, Records]

#: Flags on how to write one source's objects.
TO_IMAGE, SAME_LAYOUT, OTHER_FRAME, LEADS = 1, 2, 4, 8
#: The source of objects that have none, which is written first, and the one after the last.
NO_SOURCE, DONE = -1, 2**31

_MIXER = 0x2545F4914F6CDD1D


@compiled
def start_row(row: Record, place: Record, index: int) -> None:
    """Set the columns that a message need not have."""
    row.z = row.height = row.yaw = 0.0
    row.aleatoric = row.epistemic = row.variance = np.nan
    row.defect, row.id, row.source, row.index, row.moved = Defect.NONE, 0, NO_SOURCE, index, False
    place.start = place.best = place.name_at = place.name_size = place.unit = 0


@compiled
def stated_variance(xx: float, yy: float) -> float:
    """The mean of two variances, or NaN if they state nothing."""
    return (xx + yy) / 2 if min(xx, yy) >= 0 and 0 < xx + yy < np.inf else np.nan


@compiled
def check_row(row: Record, place: Record, scored: bool, sized: bool) -> int:  # noqa: FBT001
    """Name the row's most severe defect, and return its share of the digest.

    `scored` says that it must have a score, and `sized` that it must have a length and a width.
    """
    figures = row.x, row.y, row.z, row.length, row.width, row.height, row.yaw
    finite, digest = not (scored and isnan(row.score)), 0 if isnan(row.score) else np.float64(row.score).view(np.int64)
    for figure in figures:
        finite &= abs(figure) <= MAX_FIGURE
        digest = (digest ^ (digest >> 29) ^ np.float64(figure).view(np.int64)) * _MIXER
    if not finite:
        row.defect = Defect.NOT_FINITE
    elif (sized and min(row.length, row.width) <= 0) or row.height < 0:
        row.defect = Defect.ZERO_SIZE
    elif not row.defect and (_outside(row.score) or _outside(row.aleatoric) or _outside(row.epistemic)):
        row.defect = Defect.OUT_OF_RANGE
    place.score, place.label, place.defect = row.score, row.label, row.defect
    return int(digest ^ (digest >> 29))


@compiled
def _outside(probability: float) -> bool:
    return probability < 0 or probability > 1


@compiled
def start_output(program: Record, buffer: bytearray, message: bytes, source: int, how: int) -> tuple[Span, Span]:
    """The payloads of the output and of one source's message. With the first source, go to the header's end."""
    out, data = part(span_of(buffer), PAYLOAD, len(buffer) - PAYLOAD), begin(program, message)
    program.foreign = how & OTHER_FRAME
    if source == NO_SOURCE:
        program.to, program.written = FRAME_TEXT + load(out, FRAME_TEXT - 4, np.uint32), 0
    return out, data


@compiled
def place_of(program: Record, row: Record, places: Records) -> Record:
    """A row's place in its source's message, or one that leads nowhere."""
    return places[row.index] if 0 <= row.index < len(places) else program.nowhere


@compiled
def next_source(objects: Records, source: int) -> int:
    """The next source that has objects, or DONE."""
    following = DONE
    for row in objects:
        if source < row.source < following:
            following = row.source
    return following


@compiled
def name_for(program: Record, row: Record, place: Record, data: Span, how: int) -> Span:
    """The class name to write: the source's own, unless the label has changed or the name is another's number."""
    name = part(data, place.name_at, place.name_size) if place.label == row.label else NOTHING
    return spell(program, row.label, name, bool(how & LEADS))
