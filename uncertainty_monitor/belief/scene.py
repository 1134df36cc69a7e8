"""The tracks, and each source's pose and measurements of them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.belief.ego.dead_reckoning import DeadReckoning
from uncertainty_monitor.belief.existence.examples import examples
from uncertainty_monitor.belief.existence.learned import TREE
from uncertainty_monitor.belief.existence.life_cycle import expire
from uncertainty_monitor.belief.frames import Matrix, TfBuffer, plain
from uncertainty_monitor.belief.model import Model
from uncertainty_monitor.belief.records import (
    KIND_OF,
    KINDS,
    NEVER,
    PATH_POINT,
    PATH_POINTS,
    SCENE,
    SOURCE,
    SOURCE_TRACK,
    TRACK,
    State,
)
from uncertainty_monitor.belief.source import Source
from uncertainty_monitor.belief.step import Course, fuse, review
from uncertainty_monitor.belief.synchronizer import Frame
from uncertainty_monitor.belief.tracking.tracker import observe
from uncertainty_monitor.belief.visibility.sight import Sight, sight_along
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.compiled import undispatched
from uncertainty_monitor.config.constants import POSITION_NOISE, PRIOR, USUAL_EVIDENCE
from uncertainty_monitor.config.limits import MAX_TRACKS
from uncertainty_monitor.config.schema import Vehicle
from uncertainty_monitor.detections import DETECTION, Detections, Label, Record, Records
from uncertainty_monitor.errors import LimitError

_FIRST_CAPACITY = 256


class Scene:
    """Owns the state of the compiled loops, and converts the monitor's objects and times for them."""

    def __init__(
        self, sources: Sequence[Source], ego: DeadReckoning, frames: TfBuffer, vehicle: Vehicle, model: Model | None
    ) -> None:
        self._sources, self._ego, self._frames = sources, ego, frames
        self.vehicle_frame = plain(vehicle.frame)
        self._epoch = 0
        #: No fewer than there are.
        self.tracks = 0
        self._numbers: dict[Hashable, int] = {}
        self._mounted: list[Hashable] = [None] * len(sources)
        #: The vehicle's frame, and for each tree of frames without it, the frame that stands in for it.
        self._anchors = {self.vehicle_frame: self.vehicle_frame}
        #: By source: the arrival of the oldest moving transform that it depends on.
        self.moving: dict[Source, int] = {}
        self.state = State(
            np.zeros(_FIRST_CAPACITY, TRACK),
            np.zeros((_FIRST_CAPACITY, len(sources)), SOURCE_TRACK),
            _describe_sources(sources, model),
            _describe_scene(vehicle, model),
            np.zeros(PATH_POINTS, PATH_POINT),
            np.zeros(0, complex),
            model.packed_trees() if model else np.zeros(0, TREE),
        )
        pose = 0.0, 0.0, 0.0
        self._observe = undispatched(observe, self.state, 0, np.empty(0, DETECTION), 0.0, 0.0, 0.0, pose)
        self._fuse = undispatched(fuse, self.state, 0.0, 0.0, pose, (0.0, 0.0, False), 0, 0)
        self._review = undispatched(review, self.state, 0, False)  # noqa: FBT003
        self._checks = self.state.sources[["uncertainty", "reliability", "fault", "disputed"]]

    @property
    def target(self) -> Record:
        """The record of the source in whose frame the last objects went out."""
        return self.state.sources[self.state.scene[0]["target"]]

    @property
    def path(self) -> NDArray[np.float64]:
        """The path at the last frame, as rows of x, y and the metres along it, in the vehicle's frame."""
        scene = self.state.scene[0]
        points = self.state.path[: scene["points"]]
        places = (points["x"] - scene["ego_x"] + 1j * (points["y"] - scene["ego_y"])) * np.exp(-1j * scene["ego_yaw"])
        return np.column_stack([places.real, places.imag, points["along"]])

    def mount(self, source: Source, frame: Detections) -> bool:
        """Find where the source is on the vehicle. True if that may change who is compared with whom."""
        key = frame.frame, frame.in_image, source.camera, self._frames.version, len(self._anchors)
        known = key == self._mounted[source.index]
        if known and source not in self.moving:
            return False
        self._mounted[source.index] = key
        record, name = self.state.sources[source.index], plain(frame.frame) or self.vehicle_frame
        source.in_image = record["in_image"] = frame.in_image
        record["frame"] = self._number(("frame", name))
        if not frame.in_image:
            source.frame_group = source.ground = self._anchor(name) or self._anchors.setdefault(name, name)
        else:
            source.frame_group, source.ground = (name, source.settings.camera_info), None
            if camera := source.camera:
                record["image_width"], record["image_height"] = camera.width, camera.height
                record["projection"] = np.reshape(camera.projection, (3, 4))
                name = plain(camera.frame) or name
                source.ground = self._anchor(name)
                if source.ground and not source.settings.field_of_view:
                    record["half_view"] = math.atan(camera.width / 2 / abs(camera.projection[0]))
        record["frame_group"], record["ground"] = self._number(source.frame_group), self._number(source.ground)
        self.moving.pop(source, None)
        if source.ground:
            matrix, arrival = self._frames.lookup(source.ground, name, frame.stamp)
            record["mount"] = matrix[:3]
            if arrival is not None:
                self.moving[source] = arrival
            # A frame that moves against the vehicle's, such as the map, does not tell where the sensor is.
            rigid = arrival is None or frame.in_image
            record["origin_x"], record["origin_y"], record["heading"] = _viewpoint(matrix) if rigid else (0, 0, 0)
        return not known

    def assign(self, suppliers: Sequence[Source]) -> None:
        """Tell the loops each source's role."""
        records = self.state.sources
        records["voting"] = [source.voting for source in self._sources]
        records["watching"] = [source.watching for source in self._sources]
        records["supplies"] = [source in suppliers for source in self._sources]

    def plan(self, points: NDArray[np.complex128]) -> None:
        """Take the planner's path, as x + iy on the ground."""
        self.state = self.state._replace(plan=points[np.diff(points, prepend=np.inf) != 0])

    def expire(self, source: Source, time: int) -> None:
        """Drop the source's old tracks, which is otherwise done as the objects go out."""
        expire(self.state, source.index, (time - self._epoch) / SECOND)
        self.tracks = int(self.state.scene[0]["tracks"])

    def check_track_limit(self, source: Source, now: int) -> None:
        """With too many tracks: LimitError if the source holds more than its share. Those that see one divide it."""
        self.expire(source, now - source.stream.lag)
        if self.tracks > MAX_TRACKS:
            seen = self.state.source_tracks["detected"][: self.tracks] > NEVER
            if (1 / seen[seen[:, source.index]].sum(axis=1)).sum() * len(self._sources) > MAX_TRACKS:
                raise LimitError(f"there are more than {MAX_TRACKS:,} tracks, and it holds more than its share")

    def observe(self, source: Source, frame: Detections, time: int) -> None:
        """Update the tracks with a frame. Call `mount` for it first."""
        self._epoch = self._epoch or time
        if self.tracks + len(frame.rows) > len(self.state.tracks):
            self._grow(self.tracks + len(frame.rows))
        if frame.failure or source.predicted_failure.active:
            self.state.sources[source.index]["predicted_failure"] = source.predicted_failure.take(frame.failure, time)
        stream = source.stream
        self.tracks = self._observe(
            self.state,
            source.index,
            frame.rows,
            (time - self._epoch) / SECOND,
            stream.period / SECOND,
            (stream.lag + (source.delivery.pause or stream.period)) / SECOND,
            self._ego.pose_at(time),
        )

    def fuse(self, frame: Frame, course: Course, target: Source, trusted: Source) -> Records:
        """The objects to publish at the frame's time, in the coordinate frame of `target`."""
        seconds, period = (frame.time - self._epoch) / SECOND, frame.source.stream.period / SECOND
        return self._fuse(
            self.state, seconds, period, self._ego.pose_at(frame.time), course, target.index, trusted.index
        )

    def examples(self, votes: NDArray[np.bool_]) -> tuple[Records, NDArray[np.float32], NDArray[np.float32]]:
        """Between `fuse` and `review`: the tracks to learn from, as belief.existence.examples gives them."""
        return examples(self.state, votes)

    def review(self, selected: Source | None) -> tuple[Records, tuple[float, float, int, float, int], float, bool]:
        """After `fuse`: what belief.step.review gives."""
        return self._review(self.state, selected.index if selected else -1, self._ego.pose_check.confirms)

    def sight(self) -> Sight:
        """Along the path of the last frame, for the sources as they are now."""
        return Sight._make(sight_along(self.state))

    def ego_error(self) -> tuple[float, float]:
        """What the standing objects last added to the vehicle's speed and to its yaw rate."""
        scene = self.state.scene[0]
        return float(scene["speed_error"]), float(scene["yaw_rate_error"])

    def checks(self) -> list[tuple[float, float, int, bool]]:
        """After `review`: each source's uncertainty, reliability and content fault, and whether it is disputed."""
        checks: list[tuple[float, float, int, bool]] = self._checks.tolist()
        return checks

    def _anchor(self, name: str) -> str | None:
        root = self._frames.root(name)
        return next((anchor for anchor in self._anchors if self._frames.root(anchor) == root), None)

    def _number(self, key: Hashable) -> int:
        return -1 if key is None else self._numbers.setdefault(key, len(self._numbers))

    def _grow(self, needed: int) -> None:
        tracks, source_tracks = np.zeros(2 * needed, TRACK), np.zeros((2 * needed, len(self._sources)), SOURCE_TRACK)
        kept = len(self.state.tracks)
        tracks[:kept], source_tracks[:kept] = self.state.tracks, self.state.source_tracks
        self.state = self.state._replace(tracks=tracks, source_tracks=source_tracks)


def _describe_scene(vehicle: Vehicle, model: Model | None) -> Records:
    records = np.zeros(1, SCENE)
    for name in ("front", "rear", "margin", "min_path", "max_speed", "reaction_time", "deceleration"):
        records[name] = getattr(vehicle, name)
    records["half_width"], records["bumper"] = vehicle.width / 2 + vehicle.margin, vehicle.front
    records["time"], records["direction"], records["points"] = NEVER, 1.0, 1
    records["trees_in_image"] = bool(model and model.in_image)
    return records


def _describe_sources(sources: Sequence[Source], model: Model | None) -> Records:
    records = np.zeros(len(sources), SOURCE)
    sensors = [source.settings.sensor or source for source in sources]
    for record, source, sensor in zip(records, sources, sensors, strict=True):
        settings, labels = source.settings, source.settings.labels
        record["range"], record["half_view"] = settings.range, math.radians(settings.field_of_view) / 2
        record["labels"] = sum(1 << label for label in labels) if settings.classes else 0
        # What reports objects of no class reports obstacles of every kind.
        kinds = range(KINDS) if Label.UNKNOWN in labels else {KIND_OF[label] for label in labels}
        record["kinds"], record["max_lag"] = sum(1 << kind for kind in kinds), settings.max_lag
        record["sensor"], record["region"] = sensors.index(sensor), settings.path_region
        record["has_region"] = settings.path_region != type(settings).model_fields["path_region"].default
    records["time"] = records["counted"] = records["informed"] = NEVER / 2
    records["frame_group"] = records["ground"] = -1
    records["mount"], records["least_height"] = np.eye(4)[:3], np.inf
    records["scatter"], records["certainty"], records["uncertainty"] = POSITION_NOISE**2, 1.0, np.nan
    # Until its scale is known, a score is taken as a probability.
    records["reliability"], records["usual_logit"] = 1.0, PRIOR + USUAL_EVIDENCE
    if model:
        records["calibrated"] = True
        for record, source in zip(records, sources, strict=True):
            for name, value in model.sources[source.name]:
                record[name] = value
    return records


def _viewpoint(mount: Matrix) -> tuple[float, float, float]:
    """Where a sensor is, and which way it looks: along x, or along z if that lies flat, as in an optical frame."""
    axis = 2 if abs(mount[2, 2]) < abs(mount[2, 1]) else 0
    return mount[0, 3], mount[1, 3], math.atan2(mount[1, axis], mount[0, axis])
