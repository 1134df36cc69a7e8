"""Trains and evaluates a student, on the CPU."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from scipy.stats import rankdata
from torch import Tensor
from torch.nn import functional

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.distillation.student import FLOOR, OUTPUTS, SUMMARIES, Student
from uncertainty_monitor.estimate.distillation.teacher import StudentExamples
from uncertainty_monitor.estimate.torch.training import minimise

_UNITS, _BATCH, _EPOCHS, _STEPS = 128, 128, 20, (300, 20_000)
_RATE, _DECAY = 4e-3, 0.1
#: Of each output. Epistemic uncertainty is the hardest, and the box has four.
_LOSS_WEIGHTS = 2.0, 4.0, 0.5, 0.5, 0.5, 0.5
#: The many features are scaled down by this, or they would outweigh the few summaries.
_DAMPING = 3.0
_FEWEST_TRAINING, _FEWEST_HELD_OUT = 100, 20


class Agreement(NamedTuple):
    """Spearman's rank correlation with the teacher. NaN where either is constant."""

    aleatoric: float
    epistemic: float
    box: float


def fit(examples: StudentExamples) -> Student:
    """Train a student. The result is deterministic."""
    _require(len(examples.scores), _FEWEST_TRAINING, "to train on")
    inputs, generator = examples.inputs, torch.Generator().manual_seed(0)
    targets = examples.targets.clamp(max=1)
    wanted = (targets + FLOOR).log()
    # A box that only one pass saw has no variance, which is not the same as a small one.
    stated = (targets > 0) | (torch.arange(OUTPUTS) < 2)  # noqa: PLR2004
    student = Student(
        centre=inputs.mean(dim=0),
        scale=torch.where(torch.arange(inputs.shape[1]) < SUMMARIES, 1, 1 / _DAMPING)
        / inputs.std(dim=0).clamp(min=0.05),
        hidden=torch.randn(_UNITS, inputs.shape[1], generator=generator) * 0.6 / math.sqrt(inputs.shape[1]),
        hidden_bias=torch.zeros(_UNITS),
        last=torch.randn(OUTPUTS, _UNITS, generator=generator) / math.sqrt(_UNITS),
        last_bias=(wanted * stated).sum(dim=0) / stated.sum(dim=0).clamp(min=1),
    )
    learned = [each.requires_grad_() for each in (student.hidden, student.hidden_bias, student.last)]
    steps = min(max(_EPOCHS * len(inputs) // _BATCH, _STEPS[0]), _STEPS[1])

    def loss(batch: Tensor) -> Tensor:
        errors = functional.smooth_l1_loss(student.logarithms(inputs[batch]), wanted[batch], reduction="none")
        return (errors * stated[batch] * torch.tensor(_LOSS_WEIGHTS)).mean()

    minimise(loss, learned, torch.randint(len(inputs), (steps, _BATCH), generator=generator), _RATE, _DECAY)
    student = Student(*(each.detach() for each in student))
    # A fit to logarithms gives their mean, and so too little. This restores the teacher's own mean, for the
    # candidates that matter: the boxes of empty queries vary across the whole image.
    weight = examples.scores[:, None].square() * stated
    shortfall = (targets * weight).sum(dim=0) / (student.predict(inputs) * weight).sum(dim=0)
    return student._replace(last_bias=student.last_bias + shortfall.nan_to_num(1).clamp(min=FLOOR).log())


def reported(examples: StudentExamples, threshold: float) -> StudentExamples:
    """The examples whose scores reach the threshold."""
    passing = examples.scores >= threshold
    _require(int(passing.sum()), _FEWEST_HELD_OUT, "in the frames that are held out")
    return StudentExamples(*(part[passing] for part in examples))


def agreement(targets: Tensor, teacher: Tensor) -> Agreement:
    """Of two sets of targets (M, OUTPUTS). A box counts by the sum of its variances."""
    ours, theirs = ((each[:, 0], each[:, 1], each[:, 2:].sum(dim=1)) for each in (targets, teacher))
    return Agreement(*map(rank_correlation, ours, theirs))


def evaluate(student: Student, examples: StudentExamples) -> dict[str, Agreement]:
    """The agreement with the teacher, of the student and of a baseline that uses the score alone."""
    predictions = {
        "student": student.predict(examples.inputs),
        "score alone": -examples.scores[:, None].expand(-1, OUTPUTS),
    }
    return {name: agreement(targets, examples.targets) for name, targets in predictions.items()}


def rank_correlation(first: Tensor, second: Tensor) -> float:
    """Spearman's, in which equal values share their mean rank."""
    return float(torch.from_numpy(rankdata([first.numpy(), second.numpy()], axis=1)).corrcoef()[0, 1])


def _require(count: int, fewest: int, where: str) -> None:
    if count < fewest:
        raise InputError(f"there are {count} detections {where}, and {fewest} are needed. Give more images")
