"""A picture of the monitor's view, as a MarkerArray in CDR. All objects of one kind are one list of lines."""

from __future__ import annotations

import textwrap
from struct import pack
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.belief.records import MISSING, PUBLISHED, WITHHELD
from uncertainty_monitor.detections import Records
from uncertainty_monitor.headline import figures, headline
from uncertainty_monitor.policy.view import View
from uncertainty_monitor.status import Mode, Status
from uncertainty_monitor.wire.cdr.interpreter import CDR

#: Only the nearest are drawn, which bounds the message's size.
MOST_OBJECTS = 250
_LINE_STRIP, _LINE_LIST, _TEXT = 4, 5, 9
_ADD, _DELETE = 0, 2
#: Seconds, so that a dead monitor's picture does not pass for a live one.
_LIFETIME = 1
_RED, _YELLOW, _GREEN = (0.95, 0.2, 0.2, 1.0), (1.0, 0.8, 0.1, 1.0), (0.2, 0.85, 0.4, 1.0)
_COLOURS = {Mode.NOMINAL: _GREEN, Mode.DEFENSIVE: _YELLOW, Mode.SAFE_STOP: _RED}
_CORNERS = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
_BOX, _CROSS = _CORNERS[[0, 1, 1, 2, 2, 3, 3, 0]], _CORNERS[[0, 2, 1, 3]]
#: Metres. An object of no size must still show.
_LEAST_HALF = 0.15

_Array = NDArray[np.float64]
_NONE: _Array = np.empty((0, 2))


class _Marker(NamedTuple):
    name: str
    shape: int
    #: Points on the ground, as x and y, and optionally a colour for each.
    points: _Array = _NONE
    colours: _Array = _NONE
    text: str = ""


def encode_markers(status: Status, view: View | None, frame: str, width: float) -> bytes:
    """The mode, the path and the objects, in the frame of a vehicle of this width, which sets the scale."""
    lines = [headline(status), figures(status), *textwrap.wrap("".join(status.causes[:1]), 50)]
    objects = [_Marker(name, _LINE_LIST) for name in ("published", "withheld", "missing")]
    # With no healthy source, the view is of the past.
    if view and status.trusted_source:
        beliefs = view.beliefs
        distance = np.hypot(beliefs["x"], beliefs["y"])
        placed = np.flatnonzero(np.isfinite(distance) & (~beliefs["in_image"] | (beliefs["fate"] >= MISSING)))
        if len(placed) > MOST_OBJECTS:
            lines.append(f"showing the nearest {MOST_OBJECTS} of {len(placed)} objects")
            placed = placed[np.argpartition(distance[placed], MOST_OBJECTS)[:MOST_OBJECTS]]
        objects = _objects(beliefs[placed])
    path = _Marker("path", _LINE_STRIP, view.path if view else _NONE)
    markers = [_Marker("mode", _TEXT, text="\n".join(lines)), path, *objects]
    body = bytearray(pack("<I", len(markers)))
    for marker in markers:
        _write(body, marker, frame, _COLOURS[status.mode], width)
    return CDR + body


def _objects(beliefs: Records) -> list[_Marker]:
    published, withheld = beliefs["fate"] == PUBLISHED, beliefs["fate"] == WITHHELD
    return [
        _figures("published", beliefs[published], _BOX),
        _figures("withheld", beliefs[withheld], np.vstack([_BOX, _CROSS])),
        _figures("missing", beliefs[~published & ~withheld], _CROSS),
    ]


def _figures(name: str, beliefs: Records, figure: NDArray[np.int_]) -> _Marker:
    centres = np.column_stack([beliefs["x"], beliefs["y"]])
    halves = np.fmax(np.column_stack([beliefs["half_length"], beliefs["half_width"]]), _LEAST_HALF)
    existence = np.nan_to_num(beliefs["existence"], nan=0.5)
    colours = np.column_stack([np.interp(existence, (0, 0.5, 1), part) for part in np.array([_RED, _YELLOW, _GREEN]).T])
    points = centres[:, None] + halves[:, None] * figure
    return _Marker(name, _LINE_LIST, points.reshape(-1, 2), colours.repeat(len(figure), axis=0))


def _write(body: bytearray, marker: _Marker, frame: str, colour: tuple[float, ...], width: float) -> None:
    """Append a Marker, as it is from Humble on. With no stamp, and locked to its frame, it follows the vehicle."""

    def put(alignment: int, fields: bytes) -> None:
        body.extend(bytes(-len(body) % alignment))
        body.extend(fields)

    def put_text(*texts: str) -> None:
        for text in texts:
            encoded = text.replace("\0", " ").encode(errors="replace") + b"\0"
            put(4, pack("<I", len(encoded)) + encoded)

    count = len(marker.points)
    height, scale = (2 * width, (0, 0, width / 2)) if marker.text else (0, (width / 16, 0, 0))
    put(4, bytes(8))
    put_text(frame, marker.name)
    put(4, pack("<3i", 0, marker.shape, _ADD if count or marker.text else _DELETE))
    put(8, pack("<10d4fiI?3xI", 0, 0, height, 0, 0, 0, 1, *scale, *colour, _LIFETIME, 0, 1, count))
    if count:
        put(8, np.column_stack([marker.points, np.zeros(count)]).astype("<f8").tobytes())
    put(4, pack("<I", len(marker.colours)) + marker.colours.astype("<f4").tobytes())
    put_text("")  # texture_resource
    put(4, bytes(8))  # The texture's stamp, and then its frame and format.
    put_text("", "")
    put(4, bytes(8))  # Its data, and uv_coordinates.
    put_text(marker.text, "", "")  # Then mesh_resource, and the mesh file's name.
    put(4, bytes(5))  # That file's data, and mesh_use_embedded_materials.
