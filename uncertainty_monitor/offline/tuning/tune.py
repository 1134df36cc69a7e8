"""Logs each drive once, searches for a policy, and then bounds its availability."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from uncertainty_monitor import __version__
from uncertainty_monitor.belief import model
from uncertainty_monitor.config.schema import Config, DriverSettings, PolicySettings
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.monitor import compile_now
from uncertainty_monitor.offline.batch.runner import BatchRunner
from uncertainty_monitor.offline.fitting.drives import check_distinct, split_failures
from uncertainty_monitor.offline.tuning import bound
from uncertainty_monitor.offline.tuning.logged_drive import LoggedDrive, log_drive
from uncertainty_monitor.offline.tuning.policy_log import PolicyScore
from uncertainty_monitor.offline.tuning.search import Trial, best, pareto_front, search, switches_off
from uncertainty_monitor.offline.tuning.store import FORMAT, VERSION


class Goal(NamedTuple):
    """The least availability, the topic of the labels if there are any, and how many policies to try."""

    availability: float
    truth: str = ""
    trials: int = 200


class Tuned(NamedTuple):
    """The new parameters, the record of how they were found, and a line for each bag that could not be used."""

    config: Config
    record: dict[str, Any]
    failures: list[str]


def tune(
    bags: Sequence[Path], config: Config, goal: Goal, runner: BatchRunner, progress: Callable[[float], None]
) -> Tuned:
    """Find the policy. InputError if none reaches the availability."""
    check_distinct(bags)
    fitted = model.load(config)
    compile_now()
    # Whether a driver pays attention does not depend on perception.
    driverless = config.model_copy(update={"driver": DriverSettings()})
    found, failures = split_failures(bags, runner.map(partial(log_drive, driverless, fitted, goal.truth), bags))
    drives, tried = list(found.values()), 0

    def trying(logged: Sequence[LoggedDrive], policies: Sequence[PolicySettings]) -> list[list[PolicyScore]]:
        nonlocal tried
        progress(min((tried := tried + len(policies)) / goal.trials, 1.0))
        configs = [driverless.model_copy(update={"policy": policy}) for policy in policies]
        outcomes, lost = split_failures([each.path for each in logged], runner.map(partial(_outcomes, configs), logged))
        if lost:
            raise InputError(lost[0])
        return [list(each) for each in zip(*outcomes.values(), strict=True)]

    needed = bound.drives_needed(1 - goal.availability)
    # A bag in which nothing is driven loses nothing under any policy, and a copy is no new drive: neither is proof.
    driven = (drive for drive in drives if drive.outcome(driverless).distance >= config.vehicle.min_path)
    distinct = list({drive.fingerprint: drive for drive in driven}.values())
    searched, spared = (distinct[::2], distinct[1::2]) if len(distinct) >= 2 * needed else (drives, [])
    trials = search(config.policy, partial(trying, searched), goal.availability, goal.trials)
    chosen = _choose(trials, goal.availability)
    claim = f"the mean availability of new drives is at least {goal.availability:g}, at 95 % confidence"
    if spared:
        less_cautious = [
            trial for trial in pareto_front(trials) if trial.overall.availability > chosen.overall.availability
        ]
        sequence = [*(trial for trial in reversed(less_cautious) if not switches_off(trial, trials)), chosen]
        tested = trying(spared, [trial.policy for trial in sequence])
        proved = bound.passed([[1 - drive.availability for drive in each] for each in tested], 1 - goal.availability)
        chosen = sequence[proved - 1] if proved else chosen
        verdict = "proves" if proved else "could not prove for any policy"
        statement = f"Learn-then-Test, on {len(spared)} drives kept from the search, {verdict} that {claim}."
    else:
        statement = (
            f"No bound yet. To prove that {claim}, Learn-then-Test needs {2 * needed} drives, half of them kept from "
            f"the search: at least {2 * needed - len(distinct)} more."
        )
    before, after = trying(drives, [config.policy, chosen.policy])
    record = {
        "format": FORMAT,
        "version": VERSION,
        "monitor_version": __version__,
        "judged_by": "labels" if goal.truth else "hindsight and injected faults",
        "out_of_fold": not fitted or bool(fitted.folds),
        "min_availability": goal.availability,
        "errors": trials[0].overall.errors,
        "trials": [_point(trial) for trial in trials],
        "curve": [_point(trial) for trial in pareto_front(trials)],
        "before": _figures(trials[0].overall),
        "after": _figures(chosen.overall),
        "changes": [
            {"name": f"policy.{name}", "before": old, "after": new}
            for (name, old), (_, new) in zip(config.policy, chosen.policy, strict=True)
            if old != new
        ],
        "drives": [
            {"path": str(drive.path), "before": _figures(old), "after": _figures(new)}
            for drive, old, new in zip(drives, before, after, strict=True)
        ],
        "bound": statement,
        "policy": chosen.policy.model_dump(),
    }
    return Tuned(config.model_copy(update={"policy": chosen.policy}), record, failures)


def _outcomes(configs: Sequence[Config], logged: LoggedDrive) -> list[PolicyScore]:
    return [logged.outcome(config) for config in configs]


def _choose(trials: Sequence[Trial], availability: float) -> Trial:
    if not trials[0].overall.distance:
        raise InputError("the vehicle never moves while the monitor is ready, so there is nothing to tune on")
    checking = [trial for trial in trials if not switches_off(trial, trials)]
    if chosen := best(checking, availability):
        return chosen
    most = max(int(1000 * max(trial.assured for trial in checking)) / 1000, 0)
    if best(trials, availability):
        raise InputError(
            f"an availability of {availability:g} was reached only by switching off the check of single objects. "
            f"With it on, the most is {most:g}. Calibrate first, try more --trials, or ask for less"
        )
    raise InputError(
        f"no policy assures an availability of {availability:g} on new drives. The most is {most:g}, "
        "and the rest is lost to causes that are not tuned. Replay shows which: mend those, or ask for less"
    )


def _point(trial: Trial) -> tuple[float, int]:
    return round(trial.overall.availability, 4), trial.overall.unwarned


def _figures(outcome: PolicyScore) -> dict[str, float]:
    return {"availability": round(outcome.availability, 4), "unwarned": outcome.unwarned, "stops": outcome.stops}
