"""Train a student on recorded images, which need no labels."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.distillation import student, training
from uncertainty_monitor.estimate.distillation.teacher import Lesson, Tutor
from uncertainty_monitor.estimate.images import FrameError
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.torch import weights
from uncertainty_monitor.offline.images.inputs import Footage, Shot, footage

#: One frame in this many is held out. They are the last, since neighbouring frames are nearly the same.
_HELD_OUT = 5


class Job(NamedTuple):
    """At most `frames` images are used, spread evenly over the sources."""

    sources: Sequence[Path]
    out: Path
    topic: str
    frames: int


class Outcome(NamedTuple):
    """The frames that were trained on and held out, and the agreement with the teacher on the latter's detections."""

    teacher: str
    taught: int
    held_out: int
    detections: int
    agreement: dict[str, training.Agreement]


def distil(job: Job, settings: Settings, warn: Callable[[str], None], progress: Callable[[float], None]) -> Outcome:
    """Write the student's file."""
    weights.check(job.out, student.KIND)
    with ExitStack() as stack:
        sources = [stack.enter_context(footage(path, job.topic, fps=1)) for path in job.sources]
        tutor, lessons = Tutor(settings), []
        for share, shot in _spread(sources, job.frames):
            progress(share)
            try:
                pixels = shot.decode().pixels
            except FrameError as error:
                warn(f"left out {shot.name}: {error}")
            else:
                lessons.append(tutor.lesson(pixels))
        for source in sources:
            source.warn_of_damage(warn)
    if not (held_out := len(lessons) // _HELD_OUT):
        raise InputError(f"{len(lessons)} images can be used, and at least {_HELD_OUT} are needed")
    exam = training.reported(Lesson.joined(lessons[-held_out:]), settings.threshold)
    trained = training.fit(Lesson.joined(lessons[:-held_out]))
    trained.save(job.out, tutor.subject, {"teacher": tutor.method, "samples": settings.samples, "rate": settings.rate})
    return Outcome(tutor.method, len(lessons) - held_out, held_out, len(exam.scores), training.judge(trained, exam))


def _spread(sources: Sequence[Footage], most: int) -> Iterator[tuple[float, Shot]]:
    """Evenly spaced images, each with the share of all that lies before it."""
    total = sum(source.images for source in sources)
    shots = (shot for source in sources for shot in source.shots())
    return ((number / total, shot) for number, shot in enumerate(shots) if number * most % total < most)
