"""Training the failure predictor on recorded images."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uncertainty_monitor.estimate.failure import training
from uncertainty_monitor.estimate.failure.predictor import KIND
from uncertainty_monitor.estimate.images import FrameError
from uncertainty_monitor.estimate.pipeline.runner import Runner
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.torch import weights
from uncertainty_monitor.offline.images.inputs import footage


class Job(NamedTuple):
    """What to read and where to write. At most `frames` are used, and an alarm is a prediction above `threshold`."""

    source: Path
    out: Path
    topic: str
    frames: int
    threshold: float


def train_predictor(
    job: Job, settings: Settings, warn: Callable[[str], None], progress: Callable[[float], None]
) -> training.Figures:
    """Write a predictor, from frames spread evenly over the source. Only their measures are kept in memory."""
    weights.check(job.out, KIND)
    frames = []
    with footage(job.source, job.topic, fps=1) as source:
        runner = Runner(settings.model_copy(update={"failure": ""}))
        chosen = set(np.linspace(0, source.images - 1, min(job.frames, source.images)).round().tolist())
        for number, shot in enumerate(source.shots()):
            if number in chosen:
                progress(number / source.images)
                try:
                    frames.append(training.examples(shot.decode().pixels, runner, number))
                except FrameError as error:
                    warn(f"left out {shot.name}: {error}")
        source.warn_of_damage(warn)
    predictor, figures = training.train(frames, job.threshold)
    weights.save(job.out, KIND, predictor.state_dict(), {"model": settings.model, "frames": len(frames)})
    return figures
