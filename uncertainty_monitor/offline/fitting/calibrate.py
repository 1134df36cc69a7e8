"""Fits a model to all the drives, and cross-validates it on drives that were left out."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from uncertainty_monitor.belief.model import Fold, Model
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.metrics import auroc
from uncertainty_monitor.monitor import compile_now
from uncertainty_monitor.offline.batch.runner import BatchRunner
from uncertainty_monitor.offline.fitting.drives import check_distinct, split_failures
from uncertainty_monitor.offline.fitting.fit import Replay, fit
from uncertainty_monitor.offline.fitting.gather import Gathered, fingerprint, gather
from uncertainty_monitor.offline.fitting.hindsight import hindsight
from uncertainty_monitor.offline.replay.scoring import calibration_error
from uncertainty_monitor.offline.replay.truth import UNKNOWN

_FOLDS = 3
#: Brier scores that differ by less than this are as good as each other.
_NOISE = 0.01
#: An object counts as real from this probability. A fit without labels must keep this share of such objects.
_EVEN_ODDS, _LEAST_KEPT = 0.5, 0.5


class CalibrationMetrics(NamedTuple):
    """How good the probabilities of existing are, over all tracks, published or not."""

    calibration_error: float
    brier: float
    auroc: float


class Calibration(NamedTuple):
    """The model, and the figures without any and with one, on what was left out."""

    model: Model
    before: CalibrationMetrics
    after: CalibrationMetrics
    drives: int
    #: A line for each bag that could not be used.
    failures: list[str]


class _BagPart(NamedTuple):
    """A bag, or its first or second half."""

    bag: Path
    half: Literal[0, 1] | None = None


def calibrate(
    bags: Sequence[Path], config: Config, truth: str, runner: BatchRunner, progress: Callable[[float], None]
) -> Calibration:
    """`truth` is the topic of the labels, or empty. A bad bag is left out, and is among the failures."""
    check_distinct(bags)
    compile_now()
    unfitted = config.model_copy(update={"model": ""})

    def gathering(model: Model | None, subsets: int = 0) -> Callable[[Path], Gathered]:
        return partial(gather, config=unfitted, model=model, truth_topic=truth, subsets=subsets)

    plain, failures = split_failures(bags, runner.map(gathering(None), bags))
    bags = list(plain)

    def replaying(parts: Sequence[_BagPart]) -> Replay:
        def replay(model: Model | None, subsets: int) -> list[Gathered]:
            paths = [part.bag for part in parts]
            drives, lost = split_failures(paths, runner.map(gathering(model, subsets), paths)) if model else (plain, [])
            if lost:
                raise InputError(lost[0])
            return [drives[bag].half(half) for bag, half in parts]

        return replay

    parts = [_BagPart(bag) for bag in bags] if len(bags) > 1 else [_BagPart(bags[0], 0), _BagPart(bags[0], 1)]
    before = replaying(parts)(None, 0)
    splits, folds, left_out = list(_folds(parts)), list[Fold](), list[Gathered]()
    for done, (fitting, checking) in enumerate(splits):
        progress(done / (len(splits) + 1))
        try:
            model = fit(replaying(fitting), config, labelled=bool(truth))
        except InputError as error:
            held_out = ", ".join(str(part.bag) for part in checking) if len(bags) > 1 else f"half of {bags[0]}"
            raise InputError(f"with {held_out} left out to check on, {error}") from None
        left_out += replaying(checking)(model, 0)
        names = [fingerprint(part.bag, config) for part in checking]
        folds.append(Fold(left_out=names, half=checking[0].half, model=model))
    figures = [_figures(drives, labelled=bool(truth)) for drives in (before, left_out)]
    if not truth:
        _check_kept(before, left_out)
    elif figures[1].brier > figures[0].brier + _NOISE:
        raise InputError(
            f"on what was left out, the model is worse than none: its Brier score is {figures[1].brier:.3f}, against "
            f"{figures[0].brier:.3f}. Give more drives, check the labels, or run unfitted"
        )
    progress(len(splits) / (len(splits) + 1))
    model = fit(replaying([_BagPart(bag) for bag in bags]), config, labelled=bool(truth))
    return Calibration(model.model_copy(update={"folds": folds}), figures[0], figures[1], len(bags), failures)


def _folds(parts: Sequence[_BagPart]) -> Iterator[tuple[list[_BagPart], list[_BagPart]]]:
    for first in range(min(_FOLDS, len(parts))):
        checking = list(parts[first::_FOLDS])
        yield [part for part in parts if part not in checking], checking


def _check_kept(before: Sequence[Gathered], after: Sequence[Gathered]) -> None:
    """Pseudo-labels reinforce themselves, so with low scores the fit can end up rejecting every object."""
    accepted, kept = (
        sum(int((drive.examples["existence"] >= _EVEN_ODDS).sum()) for drive in drives) for drives in (before, after)
    )
    if kept < _LEAST_KEPT * accepted:
        raise InputError(
            f"the model would accept only {kept} of the {accepted} objects that are accepted without it. "
            "These scores are too low to learn from without labels. Give --truth, or run unfitted"
        )


def _figures(drives: Sequence[Gathered], *, labelled: bool) -> CalibrationMetrics:
    existence = np.concatenate([drive.examples["existence"] for drive in drives])
    real = np.concatenate([drive.verdicts if labelled else hindsight(drive).round() for drive in drives])
    existence, real = existence[real != UNKNOWN], real[real != UNKNOWN]
    return CalibrationMetrics(
        calibration_error(existence, real), float(np.mean((existence - real) ** 2)), auroc(existence, real > 0)
    )
