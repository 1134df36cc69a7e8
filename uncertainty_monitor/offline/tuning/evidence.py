"""Replays a drive once, and keeps its tapes, marked with the errors that lay in the vehicle's way."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.belief.ego.path import locate
from uncertainty_monitor.belief.geometry import in_region, mounted, out_of, vehicle_pose
from uncertainty_monitor.belief.model import Model
from uncertainty_monitor.belief.records import TRACK, State
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.detections import DETECTION, Detections, Record, Records
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.monitor import Monitor
from uncertainty_monitor.offline.fitting.gather import Gathered, fingerprint, gather
from uncertainty_monitor.offline.fitting.hindsight import hindsight
from uncertainty_monitor.offline.inject.injection import Injection
from uncertainty_monitor.offline.replay.drive import drive
from uncertainty_monitor.offline.replay.truth import GHOST, Labels, Truth, reader_of
from uncertainty_monitor.offline.tuning.tape import Judge, Outcome, Recording, total
from uncertainty_monitor.status import Status
from uncertainty_monitor.wire import Layout

#: The faults that only their content betrays. What catches the others is not tuned.
_FAULTS = ("blind", "ghosts", "offset", "short_sighted")
#: In seconds: when the first fault begins, how long each lasts, and how often one comes.
_FIRST_FAULT, _FAULT_LASTS, _FAULT_PERIOD = 4, 2, 12
_EVEN_ODDS = 0.5
#: Metres beside the path within which an error is in the way. No policy may redefine what it is judged by.
_BESIDE = 2.0


class Evidence(NamedTuple):
    """One drive."""

    path: Path
    fingerprint: str
    judges: list[Judge]

    def outcome(self, config: Config) -> Outcome:
        """What the policy of these parameters makes of it."""
        return total([judge.outcome(config) for judge in self.judges])


def evidence_of(config: Config, model: Model | None, truth: str, path: Path) -> Evidence:
    """`truth` is the topic of the labels. Without it, hindsight stands in for them, and faults are injected too."""
    seen_as = fingerprint(path, config)
    folds: list[tuple[Model | None, int | None]] = [
        (fold.model, fold.half) for fold in (model.folds if model else ()) if seen_as in fold.left_out
    ]
    judges: list[Judge] = []
    for unacquainted, half in folds or [(model, None)]:
        with Bag(path) as bag:
            labels = Truth(bag, truth) if truth else _in_hindsight(gather(path, config, unacquainted, ""), path)
            clean = _Marker(config, labels)
            duration = drive(bag, config, clean, model=unacquainted, meet=clean.meet).duration
            labels.check_used()
            judges += clean.judges(half)
            if not truth and (faults := _schedule(list(config.sources), duration, int(seen_as, 16))):
                faulty = _Marker(config, labels)
                drive(bag, config, faulty, model=unacquainted, meet=faulty.meet, faults=faults)
                judges += faulty.judges(half, faulty=True)
    return Evidence(path, seen_as, judges)


def _in_hindsight(drive: Gathered, path: Path) -> Labels:
    real = hindsight(drive) >= _EVEN_ODDS
    rows = np.zeros(len(real), DETECTION)
    for name in ("x", "y", "length", "width"):
        rows[name] = drive.examples[name]
    starts = np.flatnonzero(np.diff(drive.stamps, prepend=-1))
    frames = [
        Detections(int(stamp), drive.frame, drive.in_image, tracks[kept], 0, 0, b"")
        for stamp, tracks, kept in zip(
            drive.stamps[starts], np.split(rows, starts)[1:], np.split(real, starts)[1:], strict=True
        )
    ]
    if not frames:
        raise InputError(f"{path}: no source detects anything, so there is nothing to tune on")
    return Labels(frames, f"{path}: hindsight")


def _schedule(sources: Sequence[str], duration: float, seed: int) -> list[Injection]:
    """Each fault in each source in turn, from a place that depends on the drive."""
    cases = [(kind, source) for kind in _FAULTS for source in sources]
    shuffled = cycle(cases[place] for place in np.random.default_rng(seed).permutation(len(cases)))
    starts = range(_FIRST_FAULT, int(duration) - _FAULT_LASTS, _FAULT_PERIOD)
    return [
        Injection(kind, source, start, _FAULT_LASTS) for start, (kind, source) in zip(starts, shuffled, strict=False)
    ]


class _Marker:
    """An outlet that holds each frame of objects against the labels, just before the policy hears of it."""

    _monitor: Monitor

    def __init__(self, config: Config, labels: Labels) -> None:
        self._config, self._labels = config, labels
        self._recordings: list[Recording] = []

    def meet(self, monitor: Monitor) -> None:
        self._monitor = monitor
        monitor.decide_with(self._record)

    def _record(self, config: Config) -> Recording:
        self._recordings.append(Recording(config))
        return self._recordings[-1]

    def judges(self, half: int | None, *, faulty: bool = False) -> list[Judge]:
        tapes = [recording.tape for recording in self._recordings if recording.tape.decisions]
        return [Judge(tape, self._config, half=half, faulty=faulty) for tape in tapes]

    def objects(self, layout: Layout, data: bytes, _now: int) -> None:
        published, monitor = reader_of(layout).read(data), self._monitor
        judged, speed = (
            self._labels.judge(published, published.rows, np.nan_to_num(published.rows["score"])),
            monitor.speed,
        )
        # DEFENSIVE would change nothing below the creep speed.
        if judged and not abs(speed) <= self._config.policy.creep_speed:
            state, ghosts = monitor.scene.state, published.rows[judged.objects == GHOST]
            errors = _count(ghosts, state) + _count(judged.missed, state)
            self._recordings[-1].pending = errors, partial(_expect, state.scene)

    def status(self, _status: Status) -> None:
        pass

    def diagnostics(self, _status: Status) -> None:
        pass


@compiled
def _count(boxes: Records, state: State) -> int:
    """How many boxes, in the frame that the objects go out in, are in the way."""
    scene, count, centre = state.scene[0], 0, np.zeros(1, TRACK)[0]
    source = state.sources[scene.target]
    for box in boxes:
        if source.in_image:
            count += in_region(source, box.x, box.y, box.length, box.width)
        else:
            x, y, _ = mounted(source, box.x, box.y, box.z)
            centre.ground_x, centre.ground_y = out_of(vehicle_pose(scene), x, y)
            locate(centre, state.path[: scene.points])
            count += _in_the_way(centre.along - scene.bumper, centre.aside, scene)
    return count


@compiled
def _expect(scene: Records, beliefs: Records) -> float:
    """How many of the beliefs in the way are wrong, going by their own probabilities."""
    expected = 0.0
    for belief in beliefs:
        expected += belief.error_probability * _in_the_way(belief.ahead, belief.aside, scene[0])
    return expected


@compiled
def _in_the_way(ahead: float, aside: float, scene: Record) -> bool:
    """On the path or beside it, to a little beyond the stopping distance."""
    return bool(0 <= ahead < scene.near_length and abs(aside) < scene.half_width + _BESIDE)
