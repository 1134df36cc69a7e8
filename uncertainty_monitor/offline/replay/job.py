"""One bag's replay, as a job that any process or machine can do."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from uncertainty_monitor import monitor
from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.bags.writer import BagWriter
from uncertainty_monitor.belief.model import Model
from uncertainty_monitor.config.params import NODE
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.offline.inject.injection import Injection
from uncertainty_monitor.offline.replay.drive import Progress, drive
from uncertainty_monitor.offline.replay.output import GENERATOR
from uncertainty_monitor.offline.replay.provenance import bag_identity
from uncertainty_monitor.offline.replay.scoring import Score
from uncertainty_monitor.offline.replay.truth import Truth, reader_of
from uncertainty_monitor.offline.report import DriveReport, report_of
from uncertainty_monitor.status import Status
from uncertainty_monitor.wire import Layout, bundled, encode_diagnostics, encode_status, layout_of
from uncertainty_monitor.wire.messages.encode import STATUS

_compile_once = cache(monitor.compile_now)
#: Seconds by which a fault may outlast a drive, whose length users know only roughly.
_OVERHANG = 0.1


class Task(NamedTuple):
    """One bag under one set of parameters. `folder` is for its output bag, if it is to have one."""

    path: Path
    name: str
    config: Config
    model: Model | None
    truth: str
    faults: Sequence[Injection]
    folder: Path | None
    progress: Progress | None = None


class Replayed(NamedTuple):
    """One bag: what the report shows of it, and its entry in summary.json."""

    report: DriveReport
    summary: dict[str, Any]


def replay_one(task: Task) -> Replayed:
    """Drive the monitor through the bag."""
    _compile_once()
    with Bag(task.path) as bag, ExitStack() as writing:
        writer = None
        if task.folder:
            shutil.rmtree(task.folder, ignore_errors=True)  # A worker that was lost may have begun it.
            writer = writing.enter_context(BagWriter(task.folder, GENERATOR))
        score = Score(Truth(bag, task.truth)) if task.truth else None
        outlet = _ReplayOutlet(writer, score)
        timeline = drive(bag, task.config, outlet, task.progress, model=task.model, faults=task.faults)
        origin = {"name": task.name, "path": str(task.path), "partial": bool(bag.damage), "damage": bag.damage}
    for fault in task.faults:
        if timeline.duration + _OVERHANG < fault.start + fault.seconds < float("inf"):
            raise InputError(
                f"{task.path}: --inject {fault} outlasts the drive, which ends at {timeline.duration:.1f} s. "
                "For a fault that lasts to the end, leave out +SECONDS"
            )
    summary = origin | bag_identity(task.path) | timeline.summary() | {"truth": score and score.summary()}
    return Replayed(report_of(timeline, score), summary)


class _ReplayOutlet:
    """Logs what the node would publish, at the time that it would, and scores the objects. Both are optional."""

    def __init__(self, writer: BagWriter | None, score: Score | None) -> None:
        self._writer, self._score = writer, score
        self._objects: dict[str, int] = {}
        if writer:
            # The encoder writes this version's fields, whichever version a sourced workspace has.
            self._status = writer.add_topic(f"/{NODE}/status", layout_of(STATUS, bundled()[STATUS]))
            self._diagnostics = writer.add_topic("/diagnostics", layout_of("diagnostic_msgs/msg/DiagnosticArray"))

    def objects(self, layout: Layout, data: bytes, now: int) -> None:
        if self._writer:
            if layout.name not in self._objects:
                self._objects[layout.name] = self._writer.add_topic(f"/{NODE}/objects", layout)
            self._writer.write(self._objects[layout.name], now, data)
        if self._score:
            self._score.objects(reader_of(layout).read(data))

    def status(self, status: Status) -> None:
        if self._writer:
            self._writer.write(self._status, status.stamp, encode_status(status))
        if self._score:
            self._score.status(status)

    def diagnostics(self, status: Status) -> None:
        if self._writer:
            self._writer.write(self._diagnostics, status.stamp, encode_diagnostics(status, NODE))
