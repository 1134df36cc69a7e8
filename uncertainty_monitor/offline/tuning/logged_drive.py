"""Replays a drive once, and keeps its logs, marked with the errors that lay in the vehicle's way."""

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
from uncertainty_monitor.offline.tuning.policy_log import LoggingPolicy, PolicyScore, PolicyScorer, total
from uncertainty_monitor.status import Status
from uncertainty_monitor.wire import Layout

#: The faults that show only in the objects. The checks for the other faults are not tuned.
_FAULTS = ("blind", "ghosts", "offset", "short_sighted")
#: In seconds: when the first fault begins, how long each lasts, and how often one comes.
_FIRST_FAULT, _FAULT_LASTS, _FAULT_PERIOD = 4, 2, 12
_EVEN_ODDS = 0.5
#: Metres beside the path within which an error is in the way. It is fixed, so that tuning cannot change its own metric.
_BESIDE = 2.0


class LoggedDrive(NamedTuple):
    """One drive."""

    path: Path
    fingerprint: str
    scorers: list[PolicyScorer]

    def outcome(self, config: Config) -> PolicyScore:
        """Its score under the policy of these parameters."""
        return total([scorer.outcome(config) for scorer in self.scorers])


def log_drive(config: Config, model: Model | None, truth: str, path: Path) -> LoggedDrive:
    """`truth` is the topic of the labels. Without it, hindsight stands in for them, and faults are injected too."""
    seen_as = fingerprint(path, config)
    folds: list[tuple[Model | None, int | None]] = [
        (fold.model, fold.half) for fold in (model.folds if model else ()) if seen_as in fold.left_out
    ]
    scorers: list[PolicyScorer] = []
    for held_out_model, half in folds or [(model, None)]:
        with Bag(path) as bag:
            labels = Truth(bag, truth) if truth else _in_hindsight(gather(path, config, held_out_model, ""), path)
            clean = _ErrorCounter(config, labels)
            duration = drive(bag, config, clean, model=held_out_model, attach=clean.attach).duration
            labels.check_used()
            scorers += clean.scorers(half)
            if not truth and (faults := _schedule(list(config.sources), duration, int(seen_as, 16))):
                faulty = _ErrorCounter(config, labels)
                drive(bag, config, faulty, model=held_out_model, attach=faulty.attach, faults=faults)
                scorers += faulty.scorers(half, faulty=True)
    return LoggedDrive(path, seen_as, scorers)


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


class _ErrorCounter:
    """An outlet that counts each frame's errors against the labels, just before the policy gets the frame."""

    _monitor: Monitor

    def __init__(self, config: Config, labels: Labels) -> None:
        self._config, self._labels = config, labels
        self._policies: list[LoggingPolicy] = []

    def attach(self, monitor: Monitor) -> None:
        self._monitor = monitor
        monitor.decide_with(self._record)

    def _record(self, config: Config) -> LoggingPolicy:
        self._policies.append(LoggingPolicy(config))
        return self._policies[-1]

    def scorers(self, half: int | None, *, faulty: bool = False) -> list[PolicyScorer]:
        logs = [policy.log for policy in self._policies if policy.log.decisions]
        return [PolicyScorer(log, self._config, half=half, faulty=faulty) for log in logs]

    def objects(self, layout: Layout, data: bytes, _now: int) -> None:
        published, monitor = reader_of(layout).read(data), self._monitor
        matches, speed = (
            self._labels.match(published, published.rows, np.nan_to_num(published.rows["score"])),
            monitor.speed,
        )
        # DEFENSIVE would change nothing below the creep speed.
        if matches and not abs(speed) <= self._config.policy.creep_speed:
            state, ghosts = monitor.scene.state, published.rows[matches.objects == GHOST]
            errors = _count(ghosts, state) + _count(matches.missed, state)
            self._policies[-1].pending = errors, partial(_expect, state.scene)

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
