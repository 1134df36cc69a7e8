"""KITTI tracking drives, with published detections, as labelled bags and the parameters for them."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

from uncertainty_monitor.bags.writer import BagWriter
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config import params
from uncertainty_monitor.config.schema import Config, parse
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.files.destination import staged
from uncertainty_monitor.offline.kitti import files, messages
from uncertainty_monitor.offline.kitti.files import Box, DetectorResults
from uncertainty_monitor.offline.replay.truth import IGNORE, TRUTH_TOPIC
from uncertainty_monitor.wire import layout_of

PARAMETERS = "params.yaml"
_ODOMETRY, _CAMERA_INFO, _MOUNTS = "/odom", "/camera/camera_info", "/tf_static"
_START, _PERIOD = 1_700_000_000 * SECOND, 0.1
#: Published results have no times, so the detectors are given these delays in turn, in milliseconds.
_DELAYS = 60, 70, 40, 30
#: Labels are complete within this many metres, and this far to the side for each metre ahead.
_LABELLED_RANGE, _LABELLED_SPREAD = 50.0, 0.8


class _KittiDrive(NamedTuple):
    motion: list[tuple[float, float]]
    projection: list[float]
    labels: list[Box]
    detections: dict[DetectorResults, list[Box]]


def import_drives(
    root: Path,
    detectors: Sequence[DetectorResults],
    numbers: Sequence[int],
    out: Path,
    progress: Callable[[float], None],
) -> list[Path]:
    """Write the parameters and a bag for each drive, by default each that has labels. It is all or nothing."""
    numbers = sorted(set(numbers)) or files.drives_in(files.labels_folder(root))
    bags = [out / f"drive_{number:04d}" for number in numbers]
    for path in (out / PARAMETERS, *bags):
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} exists already. Remove it, or choose another --out")
    drives = [_read(root, number, detectors) for number in numbers]
    classes = {detector: _classes(detector, drives) for detector in detectors}
    config = _config(classes)
    in_image = all(detector.in_image for detector in detectors)
    evaluated = {kind for detector in detectors if detector.in_image == in_image for kind in classes[detector]}
    with staged(out) as folder:
        for done, (bag, drive) in enumerate(zip(bags, drives, strict=True)):
            progress(done / len(bags))
            _write(folder / bag.name, _messages(drive, _truth(drive, evaluated, in_image=in_image), in_image=in_image))
        notes = [f"For KITTI drives, whose labels are on {TRUTH_TOPIC}.", assumption(detectors)]
        (folder / PARAMETERS).write_text(params.dump(config, notes), "utf-8")
    return bags


def assumption(detectors: Sequence[DetectorResults]) -> str:
    """What the bags hold that the data does not."""
    delays = ", ".join(f"{detector.name} {delay} ms" for detector, delay in zip(detectors, cycle(_DELAYS)))
    return f"Arrival delays are assumed: {delays}."


def _read(root: Path, number: int, detectors: Sequence[DetectorResults]) -> _KittiDrive:
    motion = files.read_motion(root, number)
    detections = {
        detector: [box for box in detector.read(number, len(motion)) if detector.in_image or _in_labelled_view(box)]
        for detector in detectors
    }
    return _KittiDrive(
        motion, files.read_projection(root, number), files.read_labels(root, number, len(motion)), detections
    )


def _in_labelled_view(box: Box) -> bool:
    return math.hypot(box.x, box.z) < _LABELLED_RANGE and abs(box.x) < _LABELLED_SPREAD * box.z


def _classes(detector: DetectorResults, drives: Sequence[_KittiDrive]) -> list[str]:
    """What it looks for: the classes that it has a folder for, or else reported."""
    reported = {box.kind for drive in drives for box in drive.detections[detector]}
    return sorted(reported.union(detector.class_folders().values()) - {""})


def _topic(detector: DetectorResults) -> str:
    return f"/perception/{detector.name}/{'detections' if detector.in_image else 'objects'}"


def _config(classes: dict[DetectorResults, list[str]]) -> Config:
    flat: dict[str, object] = {"ego.topic": _ODOMETRY}
    for detector, kinds in classes.items():
        source = {"topic": _topic(detector), "classes": kinds, "camera_info": _CAMERA_INFO * detector.in_image}
        flat |= {f"sources.{detector.name}.{name}": value for name, value in source.items()}
    return parse(flat)


def _truth(drive: _KittiDrive, evaluated: set[str], *, in_image: bool) -> list[Box]:
    """The labels, with IGNORE for other classes, beyond the labelled view and in the DontCare regions."""
    truth = [
        box if box.kind in evaluated and (in_image or _in_labelled_view(box)) else box._replace(kind=IGNORE)
        for box in drive.labels
        if in_image or box.kind != files.DONT_CARE
    ]
    # A region has no depth, so only the detections that fall in it can say where in space it is.
    regions = _by_frame([box for box in drive.labels if box.kind == files.DONT_CARE], len(drive.motion))
    boxes_3d = (box for detector, boxes in drive.detections.items() if not detector.in_image for box in boxes)
    unlabelled = (box for box in boxes_3d if any(region.surrounds(box) for region in regions[box.frame]))
    return truth + [box._replace(kind=IGNORE, score=1.0) for box in unlabelled]


def _by_frame(boxes: Sequence[Box], frames: int) -> list[list[Box]]:
    grouped: list[list[Box]] = [[] for _ in range(frames)]
    for box in boxes:
        grouped[box.frame].append(box)
    return grouped


def _messages(drive: _KittiDrive, truth: list[Box], *, in_image: bool) -> Iterator[tuple[str, int, Any]]:
    """Each message's topic, arrival and content, in order."""
    frames = len(drive.motion)
    labels = _by_frame(truth, frames)
    detections = {detector: _by_frame(boxes, frames) for detector, boxes in drive.detections.items()}
    arrivals = sorted(zip(cycle(_DELAYS), detections))
    yield _MOUNTS, _START, messages.camera_mount(_START)
    place, heading = 0j, 0.0
    for frame, (speed, yaw_rate) in enumerate(drive.motion):
        stamp = _START + frame * round(_PERIOD * SECOND)
        yield _ODOMETRY, stamp, messages.odometry(stamp, place, heading, speed, yaw_rate)
        yield _CAMERA_INFO, stamp, messages.camera_info(stamp, drive.projection)
        yield TRUTH_TOPIC, stamp, messages.objects(stamp, labels[frame], in_image=in_image)
        for delay, detector in arrivals:
            seen = messages.objects(stamp, detections[detector][frame], in_image=detector.in_image)
            yield _topic(detector), stamp + delay * 10**6, seen
        place, heading = place + cmath.rect(speed * _PERIOD, heading), heading + yaw_rate * _PERIOD


def _write(folder: Path, content: Iterator[tuple[str, int, Any]]) -> None:
    channels: dict[str, int] = {}
    with BagWriter(folder, "uncertainty-monitor import") as bag:
        for topic, arrival, message in content:
            if topic not in channels:
                channels[topic] = bag.add_topic(topic, layout_of(message.__msgtype__), latched=topic == _MOUNTS)
            bag.write(channels[topic], arrival, messages.serialize(message))
