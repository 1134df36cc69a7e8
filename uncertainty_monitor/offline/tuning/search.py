"""Optuna's search for the policy. It varies only the thresholds for uncertain objects, so no fault response changes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import optuna

from uncertainty_monitor.config.schema import PolicySettings
from uncertainty_monitor.offline.tuning.policy_log import PolicyScore, total

#: Each policy's outcome on each drive.
Trying = Callable[[Sequence[PolicySettings]], list[list[PolicyScore]]]
#: Trials are asked for this many at a time, however many cores there are, so that the result is the same everywhere.
_BATCH = 20
#: The share of the trials that is drawn at random, which is what maps out the curve.
_EXPLORING = 0.3
#: In standard deviations between drives.
_MARGIN = 1.645
_LEAST_FRINGE, _WIDEST_FRINGE = 1.0, 5.0


class Trial(NamedTuple):
    """A policy, and its score on each drive and on all together."""

    policy: PolicySettings
    drives: list[PolicyScore]
    overall: PolicyScore
    #: The availability that 19 of 20 new drives should reach.
    assured: float


def search(given: PolicySettings, trying: Trying, availability: float, count: int) -> list[Trial]:
    """`count` trials. The first is of the given policy, and the second of the least cautious one."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(n_startup_trials=int(_EXPLORING * count), seed=0)
    study = optuna.create_study(sampler=sampler)

    least_cautious = {
        "defensive_threshold": 1.0,
        "nominal_threshold": 0.95,
        "object_threshold": 0.5,
        "fringe": _LEAST_FRINGE,
    }
    first = [given, given.model_copy(update=least_cautious)]
    outcomes = trying(first)

    def judged(policies: Sequence[PolicySettings], tried: list[list[PolicyScore]]) -> list[Trial]:
        return [
            Trial(policy, drives, total(drives), total(drives).availability - _MARGIN * _spread(drives, outcomes[1]))
            for policy, drives in zip(policies, tried, strict=True)
        ]

    trials = judged(first, outcomes)
    while len(trials) < count:
        asked = [study.ask() for _ in range(min(_BATCH, count - len(trials)))]
        policies = [_suggest(each, given) for each in asked]
        batch = judged(policies, trying(policies))
        for each, trial in zip(asked, batch, strict=True):
            study.tell(each, _loss(trial, availability))
        trials += batch
    return trials


def _suggest(trial: optuna.Trial, given: PolicySettings) -> PolicySettings:
    defensive = round(trial.suggest_float("defensive_threshold", 0.05, 1.0), 3)
    changes = {
        "defensive_threshold": defensive,
        "nominal_threshold": round(defensive * trial.suggest_float("hysteresis", 0.5, 0.95), 3),
        "object_threshold": round(trial.suggest_float("object_threshold", 0.05, 0.5), 3),
        "fringe": round(trial.suggest_float("fringe", _LEAST_FRINGE, _WIDEST_FRINGE), 1),
    }
    return PolicySettings.model_validate(given.model_dump() | changes)


def _spread(drives: Sequence[PolicyScore], least_cautious: Sequence[PolicyScore]) -> float:
    """How far a new drive may differ in the share of it that this policy costs, beyond what the least cautious does."""
    moved = [(drive, other) for drive, other in zip(drives, least_cautious, strict=True) if drive.distance]
    if len(moved) <= 1:
        return 0.0
    costs, distances = np.array([(other.availability - drive.availability, drive.distance) for drive, other in moved]).T
    variance = np.average((costs - np.average(costs, weights=distances)) ** 2, weights=distances)
    return math.sqrt(variance * (len(moved) + 1) / (len(moved) - 1))


def _loss(trial: Trial, availability: float) -> float:
    """The cost, mapped below 1. Too little availability is worse than any cost, and has its own slope."""
    shortfall, cost = availability - trial.assured, trial.overall.cost
    return 1 + shortfall if shortfall > 0 else cost / (1 + cost)


def best(trials: Sequence[Trial], availability: float) -> Trial | None:
    """The least cost at that availability. Of equals, the least change, since no evidence asks for more."""
    given = trials[0].policy.model_dump()

    def rank(trial: Trial) -> tuple[int, float]:
        return round(trial.overall.cost), sum(abs(value - given[name]) for name, value in trial.policy)

    return min((trial for trial in trials if trial.assured >= availability), key=rank, default=None)


def switches_off(trial: Trial, trials: Sequence[Trial]) -> bool:
    """Whether it gives up warnings that the given policy gave, and keeps none beyond the least cautious policy's."""
    given, least_cautious = trials[0].overall, trials[1].overall
    return (
        given.unwarned < least_cautious.unwarned <= trial.overall.unwarned
        and trial.overall.nominal >= least_cautious.nominal
    )


def pareto_front(trials: Sequence[Trial]) -> list[Trial]:
    """Those that no other beats on both counts, by rising availability."""
    kept: list[Trial] = []
    for trial in sorted(trials, key=lambda trial: (-trial.overall.availability, trial.overall.unwarned)):
        if not kept or trial.overall.unwarned < kept[-1].overall.unwarned:
            kept.append(trial)
    return kept[::-1]
