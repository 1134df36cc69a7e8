"""A first set of parameters for a bag, from the names, the types and the first messages of its topics."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from itertools import islice
from posixpath import commonpath
from typing import NamedTuple

from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.config.limits import MAX_SOURCES
from uncertainty_monitor.config.params import NODE
from uncertainty_monitor.config.schema import Config, Vehicle, parse
from uncertainty_monitor.detections import Detections
from uncertainty_monitor.errors import InputError, MalformedMessageError
from uncertainty_monitor.offline.replay.drive import sample
from uncertainty_monitor.offline.survey.coverage import coverage
from uncertainty_monitor.offline.survey.frame import vehicle_frame
from uncertainty_monitor.offline.survey.plan import planners_topic
from uncertainty_monitor.offline.survey.tracks import sample_sources
from uncertainty_monitor.wire import Kind, kind_of, read_camera

_LABELS = {"gt", "truth", "groundtruth", "label", "labels", "annotation", "annotations"}
_COMBINED = {"fused", "fusion", "merged", "merger", "filtered", "validation", "validated", "debug"}
_TRACKED = {"track", "tracks", "tracked", "tracker", "tracking", "predicted", "prediction"}
_COMMANDS = {"cmd", "command", "target", "goal", "reference", "desired", "setpoint", "teleop"}
_ESTIMATES = {"kinematic", "filtered", "ekf"}
#: Words that do not tell one source from another.
_GENERIC = {
    "perception",
    "recognition",
    "sensing",
    "output",
    "object",
    "objects",
    "detected",
    "detection",
    "detections",
}
#: Where Autoware's merger publishes.
_AUTOWARE_MERGED = "/perception/object_recognition/detection/objects"
#: The better kinds of ego topic first.
_EGO_TYPES = ("Odometry", "VelocityReport", "TwistWithCovarianceStamped", "TwistStamped")


class Survey(NamedTuple):
    """The parameters, and what their reader should know of how they were chosen."""

    config: Config
    notes: list[str]


def survey(bag: Bag) -> Survey:
    """Choose the sources, with their cameras and coverage, the ego topic, the planner's, and the vehicle's frame."""
    frames, left_out = _sources(bag)
    notes = [f"Left out {topic}: {reason}." for topic, reason in left_out.items()]
    if not frames:
        raise InputError(
            " ".join([f"{bag.path}: no perception topic found.", *notes, f"Its topics are: {bag.listing()}"])
        )
    parameters: dict[str, object] = {}
    names = dict(zip(frames, _source_names(list(frames)), strict=True))
    for topic, name in names.items():
        parameters[f"sources.{name}.topic"] = topic
        if in_image := [frame for frame in frames[topic] if frame.in_image]:
            parameters[f"sources.{name}.camera_info"] = camera = _camera(bag, topic, in_image[0].frame)
            if not camera:
                notes.append(f"No CameraInfo fits {topic}. Set sources.{name}.camera_info to relate its boxes to 3D.")
    parameters["ego.topic"] = _ego(bag)
    if not parameters["ego.topic"]:
        notes.append("No ego motion was found, so the vehicle is assumed to drive at vehicle.max_speed.")
    paths = {topic: words for topic in _topics(bag, Kind.PLAN) if not (words := _words(topic)) & _LABELS}
    parameters["trajectory.topic"], turned_down = planners_topic(bag, paths)
    spatial = {topic: first[-1].frame for topic, first in frames.items() if first and not _in_image(first)}
    parameters["vehicle.frame"], on_frame = vehicle_frame(bag, spatial, Vehicle().frame)
    vehicle = Vehicle.model_validate({"frame": parameters["vehicle.frame"]})
    samples = sample_sources(bag, names, vehicle.frame)
    covered, caveats = coverage({names[topic]: each for topic, each in samples.items()}, vehicle)
    return Survey(parse(parameters | covered), [*notes, *on_frame, *turned_down, *caveats])


def _sources(bag: Bag) -> tuple[dict[str, list[Detections]], dict[str, str]]:
    """The first frames of each topic that is a source, and why the others are not."""
    frames, left_out = {}, {}
    for topic in _topics(bag, Kind.OBJECTS):
        if _words(topic) & _LABELS:
            left_out[topic] = "by its name it holds labels"
            continue
        try:
            frames[topic] = sample(bag, topic)
        except InputError as error:
            left_out[topic] = str(error)
    stages = {topic: _stage(bag, topic) for topic in frames}
    # Boxes in an image cannot stand in for a later stage that places objects in space.
    spatial = [topic for topic in frames if not _in_image(frames[topic])]
    for topic, stage in stages.items():
        if stage > min(stages[other] for other in (spatial if topic in spatial else stages)):
            left_out[topic] = "it is evidently made from other sources, and would only confirm them"
    for topic in [topic for topic in frames if topic not in left_out][MAX_SOURCES:]:
        left_out[topic] = f"the monitor takes {MAX_SOURCES} sources at most"
    return {topic: first for topic, first in frames.items() if topic not in left_out}, left_out


def _in_image(frames: Sequence[Detections]) -> bool:
    return any(frame.in_image for frame in frames)


def _stage(bag: Bag, topic: str) -> int:
    """How far down a perception pipeline the topic is: detected, combined, tracked or predicted."""
    words, type_name = _words(topic), bag.topics[topic].type_name
    stages = (
        True,
        topic == _AUTOWARE_MERGED or words & _COMBINED,
        type_name.endswith("/TrackedObjects") or words & _TRACKED,
        type_name.endswith("/PredictedObjects") or "by_tracker" in topic,
    )
    return max(stage for stage, reached in enumerate(stages) if reached)


def _source_names(topics: Sequence[str]) -> list[str]:
    """The telling words of each topic, such as `centerpoint` or `front_camera`."""
    names: list[str] = []
    for topic in topics:
        words = re.findall(r"[a-z0-9]+", topic.lower())
        wish = "_".join(dict.fromkeys(word for word in words if word not in _GENERIC)) or "detector"
        names.append(
            next(name for name in (wish, *(f"{wish}_{n + 2}" for n in range(len(topics)))) if name not in names)
        )
    return names


def _camera(bag: Bag, topic: str, frame: str) -> str:
    """The CameraInfo in the detections' frame. Failing that the only one, or the only one nearest by name."""
    cameras = _topics(bag, Kind.CAMERA)
    in_frame = [camera for camera in cameras if _camera_frame(bag, camera) == frame]
    kinship = {camera: len(commonpath([f"/{camera}", f"/{topic}"])) for camera in in_frame or cameras}
    nearest = [camera for camera in kinship if kinship[camera] == max(kinship.values())]
    return nearest[0] if in_frame or len(nearest) == 1 else ""


def _camera_frame(bag: Bag, topic: str) -> str | None:
    try:
        return next((read_camera(data).frame for _, _, data in islice(bag.messages([topic]), 1)), None)
    except MalformedMessageError:
        return None


def _ego(bag: Bag) -> str:
    """Measured motion, never a command: fused odometry if there is any."""

    def rank(topic: str) -> tuple[bool, int, bool, int]:
        words, kind = _words(topic), bag.topics[topic].type_name.rpartition("/")[2]
        place = _EGO_TYPES.index(kind) if kind in _EGO_TYPES else len(_EGO_TYPES)
        return bool(words & _LABELS), place, not words & _ESTIMATES, len(topic)

    return min((topic for topic in _topics(bag, Kind.MOTION) if not _words(topic) & _COMMANDS), key=rank, default="")


def _topics(bag: Bag, kind: Kind) -> Collection[str]:
    """Those of one kind that have messages, apart from the monitor's own."""
    return [
        topic.name
        for topic in bag.topics.values()
        if topic.count and kind_of(topic.type_name) is kind and NODE not in topic.name.split("/")
    ]


def _words(topic: str) -> set[str]:
    return set(re.findall(r"[a-z]+", topic.lower()))
