"""Fits a student to lessons, and judges it on others. It is small, so this is done on the host."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.distillation.student import ANSWERS, FLOOR, SUMMARIES, Student
from uncertainty_monitor.estimate.distillation.teacher import Lesson

_UNITS, _BATCH, _EPOCHS, _STEPS = 128, 128, 20, (300, 20_000)
_RATE, _DECAY = 4e-3, 0.1
#: Of each answer in the loss. Epistemic uncertainty is the hardest, and the box has four.
_EMPHASIS = 2.0, 4.0, 0.5, 0.5, 0.5, 0.5
#: The many features are scaled down by this, or they would drown the few summaries.
_DAMPING = 3.0
_FEWEST_TAUGHT, _FEWEST_JUDGED = 100, 20


class Agreement(NamedTuple):
    """Spearman's rank correlation with the teacher. NaN where either is constant."""

    aleatoric: float
    epistemic: float
    box: float


def fit(lesson: Lesson) -> Student:
    """The same lesson always gives the same student."""
    _require(len(lesson.scores), _FEWEST_TAUGHT, "to train on")
    cues, chance = lesson.cues, torch.Generator().manual_seed(0)
    answers = lesson.answers.clamp(max=1)
    wanted = (answers + FLOOR).log()
    # A box that only one pass saw has no variance, which is not the same as a small one.
    stated = (answers > 0) | (torch.arange(ANSWERS) < 2)  # noqa: PLR2004
    student = Student(
        centre=cues.mean(dim=0),
        scale=torch.where(torch.arange(cues.shape[1]) < SUMMARIES, 1, 1 / _DAMPING) / cues.std(dim=0).clamp(min=0.05),
        hidden=torch.randn(_UNITS, cues.shape[1], generator=chance) * 0.6 / math.sqrt(cues.shape[1]),
        hidden_bias=torch.zeros(_UNITS),
        last=torch.randn(ANSWERS, _UNITS, generator=chance) / math.sqrt(_UNITS),
        last_bias=(wanted * stated).sum(dim=0) / stated.sum(dim=0).clamp(min=1),
    )
    learned = [each.requires_grad_() for each in (student.hidden, student.hidden_bias, student.last)]
    steps = min(max(_EPOCHS * len(cues) // _BATCH, _STEPS[0]), _STEPS[1])
    optimiser = torch.optim.AdamW(learned, weight_decay=_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, total_steps=steps)
    with torch.enable_grad():
        for _ in range(steps):
            batch = torch.randint(len(cues), (_BATCH,), generator=chance)
            errors = functional.smooth_l1_loss(student.logarithms(cues[batch]), wanted[batch], reduction="none")
            optimiser.zero_grad()
            (errors * stated[batch] * torch.tensor(_EMPHASIS)).mean().backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            schedule.step()
    student = Student(*(each.detach() for each in student))
    # A fit to logarithms gives their mean, and so too little. This restores the teacher's own mean, for the
    # candidates that matter: those that see nothing have boxes that leap across the image.
    weight = lesson.scores[:, None].square() * stated
    shortfall = (answers * weight).sum(dim=0) / (student.answers(cues) * weight).sum(dim=0)
    return student._replace(last_bias=student.last_bias + shortfall.nan_to_num(1).clamp(min=FLOOR).log())


def reported(lesson: Lesson, threshold: float) -> Lesson:
    """The candidates to judge by, which are those that pass the threshold."""
    passing = lesson.scores >= threshold
    _require(int(passing.sum()), _FEWEST_JUDGED, "in the frames that are held out")
    return Lesson(*(part[passing] for part in lesson))


def agreement(answers: Tensor, teacher: Tensor) -> Agreement:
    """Of two sets of answers (M, ANSWERS). A box counts by the sum of its variances."""
    ours, theirs = ((each[:, 0], each[:, 1], each[:, 2:].sum(dim=1)) for each in (answers, teacher))
    return Agreement(*map(rank_correlation, ours, theirs))


def judge(student: Student, lesson: Lesson) -> dict[str, Agreement]:
    """The student, beside what a low score says by itself."""
    guesses = {"student": student.answers(lesson.cues), "score alone": -lesson.scores[:, None].expand(-1, ANSWERS)}
    return {name: agreement(answers, lesson.answers) for name, answers in guesses.items()}


def rank_correlation(first: Tensor, second: Tensor) -> float:
    """Spearman's, in which equal values share their mean rank."""
    return float(torch.stack([_ranks(first), _ranks(second)]).corrcoef()[0, 1])


def _ranks(values: Tensor) -> Tensor:
    ordered, values = values.sort().values, values.contiguous()
    return (torch.searchsorted(ordered, values) + torch.searchsorted(ordered, values, right=True)).double()


def _require(count: int, fewest: int, where: str) -> None:
    if count < fewest:
        raise InputError(f"there are {count} detections {where}, and {fewest} are needed. Give more images")
