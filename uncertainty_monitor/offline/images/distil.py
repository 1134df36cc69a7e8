"""Train a student on recorded images, which need no labels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from uncertainty_monitor.estimate.distillation import student, training
from uncertainty_monitor.estimate.distillation.teacher import StudentExamples, Teacher
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.torch import weights
from uncertainty_monitor.offline.images.inputs import EncodedImage, ImageSource, Progress, Warn, hold_out, open_images


class DistilOutcome(NamedTuple):
    """Counts of frames, and the agreement with the teacher on the held-out detections."""

    teacher: str
    trained: int
    held_out: int
    detections: int
    agreement: dict[str, training.Agreement]


def distil(
    paths: Sequence[Path], out: Path, topic: str, most: int, settings: Settings, warn: Warn, progress: Progress
) -> DistilOutcome:
    """Write a student, trained on at most `most` images spread evenly over the folders or bags."""
    weights.check(out, student.KIND)
    with ExitStack() as stack:
        sources = [stack.enter_context(open_images(path, topic)) for path in paths]
        teacher, frames = Teacher(settings), []
        for share, image in _spread(sources, most):
            progress(share)
            with image.skipped_on_error(warn):
                frames.append(teacher.examples(image.decode().pixels))
        for source in sources:
            source.warn_of_damage(warn)
    used, held = hold_out(frames)
    test = training.reported(StudentExamples.joined(held), settings.threshold)
    trained = training.fit(StudentExamples.joined(used))
    trained.save(
        out, teacher.trained_for, {"teacher": teacher.method, "samples": settings.samples, "rate": settings.rate}
    )
    return DistilOutcome(teacher.method, len(used), len(held), len(test.scores), training.evaluate(trained, test))


def _spread(sources: Sequence[ImageSource], most: int) -> Iterator[tuple[float, EncodedImage]]:
    """Evenly spaced images, each with the progress from 0 to 1."""
    total = sum(source.image_count for source in sources)
    images = (image for source in sources for image in source.images())
    return ((number / total, image) for number, image in enumerate(images) if number * most % total < most)
