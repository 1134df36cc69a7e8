"""A snapshot of the monitor's inputs and tracks at one decision, small enough to keep for every intervention."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.belief.records import LOST, MISSING, PUBLISHED, WITHHELD, State
from uncertainty_monitor.detections import Record, Records
from uncertainty_monitor.policy.view import View
from uncertainty_monitor.status import Status

if TYPE_CHECKING:
    from uncertainty_monitor.monitor import Monitor

#: Of each source, and of the monitor. The nearest are kept, and in an image the lowest.
MOST_OBJECTS = 60
#: The name of each `fate` of a belief.
FATES = ("published", "withheld", "lost", "camera_only")


class Boxes(NamedTuple):
    """Rows of x, y, length, width, yaw, probability, Label and fate, and how many there were before the cut.

    They are in metres in the vehicle's frame, or in pixels. A source's probability is its own score.
    """

    rows: NDArray[np.float32]
    total: int


class Picture(NamedTuple):
    """A camera's image: its size in pixels, the path's region in shares of that, and the monitor's tracks in it."""

    width: float
    height: float
    region: list[float]
    tracks: Boxes


class SourceFrame(NamedTuple):
    """One source's latest frame. `picture` is None for a 3D source."""

    boxes: Boxes
    picture: Picture | None


class Moment(NamedTuple):
    """A decision, and what it rested on. `frames` are in the order of the status's sources."""

    status: Status
    speed: float
    #: Its beliefs are left out, since the nearest are kept as boxes.
    view: View | None
    beliefs: Boxes
    frames: list[SourceFrame]


def capture(monitor: Monitor, status: Status) -> Moment:
    """The monitor's view as it gives this status."""
    state = monitor.scene.state
    frames = [_source_frame(state, index, state.scene[0]) for index in range(len(state.sources))]
    if view := monitor.view:
        return Moment(
            status, monitor.speed, view._replace(beliefs=view.beliefs[:0].copy()), _beliefs(view.beliefs), frames
        )
    return Moment(status, monitor.speed, None, Boxes(np.empty((0, 8), np.float32), 0), frames)


def _beliefs(beliefs: Records) -> Boxes:
    placed = beliefs[~beliefs["in_image"] | (beliefs["fate"] >= MISSING)]
    sizes = 2 * placed["half_length"], 2 * placed["half_width"]
    return _boxes(placed["x"], placed["y"], *sizes, 0, placed["existence"], placed["label"], placed["fate"])


def _source_frame(state: State, index: int, pose: Record) -> SourceFrame:
    source, tracks = state.sources[index], state.tracks[: state.scene[0]["tracks"]]
    source_tracks, own = state.source_tracks[: len(tracks), index], tracks["frame_group"] == source["frame_group"]
    seen = source_tracks[own & (source_tracks["detected"] == source["time"])]
    sizes, verdict = (seen["length"], seen["width"]), (seen["score"], seen["label"], PUBLISHED)
    if source["in_image"]:
        return SourceFrame(
            _boxes(seen["x"], seen["y"], *sizes, 0, *verdict, in_image=True), _picture(source, tracks[own])
        )
    place = (seen["x"] - pose["ego_x"] + 1j * (seen["y"] - pose["ego_y"])) * np.exp(-1j * pose["ego_yaw"])
    return SourceFrame(_boxes(place.real, place.imag, *sizes, seen["yaw"] - pose["ego_yaw"], *verdict), None)


def _picture(camera: Record, tracks: Records) -> Picture:
    held = tracks[~tracks["duplicate"] & (tracks["present"] | tracks["published"] | (tracks["phase"] == LOST))]
    fates = np.select([held["phase"] == LOST, held["published"]], [MISSING, PUBLISHED], WITHHELD)
    shapes = held["x"], held["y"], held["length"], held["width"], 0
    return Picture(
        float(camera["image_width"] or camera["seen_width"]),
        float(camera["image_height"] or camera["seen_height"]),
        # Without a known size, the whole image counts as the path.
        camera["region"].tolist() if camera["image_width"] else [0, 0, 1, 1],
        _boxes(*shapes, held["existence"], held["label"], fates, in_image=True),
    )


def _boxes(*columns: Any, in_image: bool = False) -> Boxes:
    rows = np.column_stack(np.broadcast_arrays(*columns))
    x, y, _, width = rows.T[:4]
    nearest = np.argsort(-(y + width / 2) if in_image else np.hypot(x, y))[:MOST_OBJECTS]
    return Boxes(np.nan_to_num(rows[nearest]).clip(-1e6, 1e6).astype(np.float32), len(rows))
