"""Replay: the status, objects and diagnostics that the node would have published, a summary, and a report."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from uncertainty_monitor import __version__
from uncertainty_monitor.belief import model
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.files import destination
from uncertainty_monitor.files.checksum import dump_json
from uncertainty_monitor.offline.batch.runner import BatchRunner, JobError
from uncertainty_monitor.offline.inject import injection
from uncertainty_monitor.offline.inject.injection import Injection
from uncertainty_monitor.offline.replay import output
from uncertainty_monitor.offline.replay.expect import load as load_expectations
from uncertainty_monitor.offline.replay.job import Replayed, Task, replay_one
from uncertainty_monitor.offline.replay.output import JUNIT, REPORT, SUMMARY
from uncertainty_monitor.offline.replay.provenance import run_record
from uncertainty_monitor.offline.replay.verdicts import Verdict, evaluate, write_junit
from uncertainty_monitor.offline.report import Compared, DriveReport, write_report
from uncertainty_monitor.offline.tuning.store import tuning_beside

#: Of summary.json. It rises when a key is removed or changes its meaning.
FORMAT_VERSION = 1


class ComparedParameters(NamedTuple):
    """A second set of parameters to show beside the first, and the file that it came from."""

    config: Config
    params: Path


class ReplayResult(NamedTuple):
    """The bags that were replayed under each set of parameters, and a line for each that failed."""

    replayed: list[Replayed]
    compared: list[Replayed]
    failures: list[str]
    #: Whether a failure was the system's and not the input's.
    crashed: bool
    verdicts: list[Verdict]


def replay(  # noqa: PLR0913 (one for each of the command's options)
    bags: Sequence[Path],
    config: Config,
    out: Path,
    progress: Callable[[str, float], None] | None = None,
    note: str = "",
    truth: str = "",
    *,
    params: Path | None = None,
    faults: Sequence[Injection] = (),
    expect: Path | None = None,
    comparison: ComparedParameters | None = None,
    cluster: str = "",
    jobs: int = 0,
) -> ReplayResult:
    """Replay each bag into `out`. A bad bag costs only its own output, and if all are bad `out` keeps its replay.

    `progress` takes what is being done and the share of it that is. `note` is shown at the top of the report.
    `truth` is the topic of the labels to score the objects against, and `params` the file that `config` came from.
    """
    names, configs = output.output_names(bags), [config, *([comparison.config] if comparison else [])]
    for each in configs:
        injection.check(faults, each)
    models = [model.load(each) for each in configs]
    expected = load_expectations(expect, names, config.sources, labelled=bool(truth)) if expect else []
    tuning = tuning_beside(params, config) if params else None
    run, second_run = run_record(config, params, faults), comparison and run_record(*comparison, faults)
    output.check(out, [*names, JUNIT] if expect else names, bags)
    with destination.staged(out) as folder, BatchRunner(cluster, jobs) as runner:
        runner.check_shared([*bags, folder])
        tasks = [
            Task(path, name, each, fitted, truth, faults, None if second else folder / name)
            for second, (each, fitted) in enumerate(zip(configs, models, strict=True))
            for path, name in zip(bags, names, strict=True)
        ]
        results = _run(tasks, runner, progress)
        own, others = results[: len(bags)], results[len(bags) :]
        verdicts = [
            verdict
            for name, result in zip(names, own, strict=True)
            for verdict in evaluate(expected, name, result if isinstance(result, InputError) else result.summary)
        ]
        outcome = _split_failures(own, others, comparison, verdicts)
        injected = [str(fault) for fault in faults]
        if expect:
            write_junit(folder / JUNIT, verdicts, injected)
        if outcome.replayed:
            summary = _summary(outcome, note, injected, run, second_run)
            dump_json(folder / SUMMARY, summary, allow_nan=False)
            compared = Compared(second_run, *_split(outcome.compared)) if second_run else None
            write_report(folder / REPORT, summary, _split(outcome.replayed)[1], tuning=tuning, compared=compared)
    if outcome.replayed and not expect:
        output.remove_stale(out / JUNIT)
    return outcome


def _run(
    tasks: list[Task], runner: BatchRunner, progress: Callable[[str, float], None] | None
) -> list[Replayed | InputError]:
    """Each task's result. One that failed names its bag, and leaves no output."""
    if progress and runner.works_here(len(tasks)):
        results = runner.map(replay_one, [task._replace(progress=partial(progress, task.name)) for task in tasks])
    else:
        results = runner.map(replay_one, tasks, progress and partial(progress, "Replaying"))
    for place, (task, result) in enumerate(zip(tasks, results, strict=True)):
        if isinstance(result, JobError):
            results[place] = JobError(f"{task.path}: {result}")
        if isinstance(result, InputError) and task.folder:
            shutil.rmtree(task.folder, ignore_errors=True)
    return results


def _split_failures(
    own: list[Replayed | InputError],
    others: list[Replayed | InputError],
    comparison: ComparedParameters | None,
    verdicts: list[Verdict],
) -> ReplayResult:
    """A bag that fails under the first parameters is reported once, and is not compared."""
    others = [theirs for ours, theirs in zip(own, others, strict=False) if isinstance(ours, Replayed)]
    failures = [str(result) for result in own if isinstance(result, InputError)]
    failures += [
        f"with {comparison.params}: {result}" for result in others if comparison and isinstance(result, InputError)
    ]
    replayed, compared = ([result for result in each if isinstance(result, Replayed)] for each in (own, others))
    return ReplayResult(
        replayed, compared, failures, any(isinstance(each, JobError) for each in own + others), verdicts
    )


def _split(drives: list[Replayed]) -> tuple[list[dict[str, Any]], list[DriveReport]]:
    return [drive.summary for drive in drives], [drive.report for drive in drives]


def _summary(
    outcome: ReplayResult, note: str, injected: list[str], run: dict[str, Any], second_run: dict[str, Any] | None
) -> dict[str, Any]:
    return {
        "generator": output.GENERATOR,
        "format_version": FORMAT_VERSION,
        "monitor_version": __version__,
        "note": note,
        "injected": injected,
        "bags": [bag.summary for bag in outcome.replayed],
        "failures": outcome.failures,
        "expectations": [verdict._asdict() for verdict in outcome.verdicts],
        "broken_expectations": [str(verdict) for verdict in outcome.verdicts if verdict.verdict != "held"],
        "run": run,
        "compared": second_run and {"run": second_run, "bags": [bag.summary for bag in outcome.compared]},
    }
