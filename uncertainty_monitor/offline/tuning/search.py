"""Optuna's search for the policy. It moves only what decides about doubtful objects, so no failure is met later."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import optuna

from uncertainty_monitor.config.schema import PolicySettings
from uncertainty_monitor.offline.tuning.tape import Outcome, total

#: Each policy's outcome on each drive.
Trying = Callable[[Sequence[PolicySettings]], list[list[Outcome]]]
#: Trials are asked for this many at a time, however many cores there are, so that the result is the same everywhere.
_BATCH = 20
#: The share of the trials that is drawn at random, which is what maps out the curve.
_EXPLORING = 0.3
#: In standard deviations between drives.
_MARGIN = 1.645
_LEAST_FRINGE, _WIDEST_FRINGE = 1.0, 5.0


class Trial(NamedTuple):
    """A policy, and what it made of each drive and of all together."""

    policy: PolicySettings
    drives: list[Outcome]
    overall: Outcome
    #: The availability that 19 of 20 new drives should reach.
    assured: float


def search(given: PolicySettings, trying: Trying, availability: float, count: int) -> list[Trial]:
    """`count` trials. The first is of the given policy, and the second of the least cautious one."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(n_startup_trials=int(_EXPLORING * count), seed=0)
    study = optuna.create_study(sampler=sampler)

    boldest = {"defensive_threshold": 1.0, "nominal_threshold": 0.95, "object_threshold": 0.5, "fringe": _LEAST_FRINGE}
    first = [given, given.model_copy(update=boldest)]
    outcomes = trying(first)

    def judged(policies: Sequence[PolicySettings], tried: list[list[Outcome]]) -> list[Trial]:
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


def _spread(drives: Sequence[Outcome], boldest: Sequence[Outcome]) -> float:
    """How far a new drive may differ in the share of it that this policy costs, beyond what the boldest does."""
    moved = [(drive, bold) for drive, bold in zip(drives, boldest, strict=True) if drive.distance]
    if len(moved) <= 1:
        return 0.0
    costs, distances = np.array([(bold.availability - drive.availability, drive.distance) for drive, bold in moved]).T
    variance = np.average((costs - np.average(costs, weights=distances)) ** 2, weights=distances)
    return math.sqrt(variance * (len(moved) + 1) / (len(moved) - 1))


def _loss(trial: Trial, availability: float) -> float:
    """The harm, squeezed below 1. Too little availability is worse than any harm, and has its own slope."""
    shortfall, harm = availability - trial.assured, trial.overall.harm
    return 1 + shortfall if shortfall > 0 else harm / (1 + harm)


def best(trials: Sequence[Trial], availability: float) -> Trial | None:
    """The least harm at that availability. Of equals, the least change, since no evidence asks for more."""
    given = trials[0].policy.model_dump()

    def rank(trial: Trial) -> tuple[int, float]:
        return round(trial.overall.harm), sum(abs(value - given[name]) for name, value in trial.policy)

    return min((trial for trial in trials if trial.assured >= availability), key=rank, default=None)


def switches_off(trial: Trial, trials: Sequence[Trial]) -> bool:
    """Whether it gives up warnings that the given policy gave, and keeps none beyond the least cautious policy's."""
    given, boldest = trials[0].overall, trials[1].overall
    return given.unwarned < boldest.unwarned <= trial.overall.unwarned and trial.overall.nominal >= boldest.nominal


def front(trials: Sequence[Trial]) -> list[Trial]:
    """Those that no other beats on both counts, by rising availability."""
    kept: list[Trial] = []
    for trial in sorted(trials, key=lambda trial: (-trial.overall.availability, trial.overall.unwarned)):
        if not kept or trial.overall.unwarned < kept[-1].overall.unwarned:
            kept.append(trial)
    return kept[::-1]
