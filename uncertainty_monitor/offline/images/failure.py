"""Training the failure predictor on recorded images."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from uncertainty_monitor.config.schema import SourceSettings
from uncertainty_monitor.estimate.failure import training
from uncertainty_monitor.estimate.failure.predictor import KIND
from uncertainty_monitor.estimate.pipeline.runner import Runner
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.torch import weights
from uncertainty_monitor.offline.images.inputs import Progress, Warn, open_images

#: The monitor's default alarm threshold.
THRESHOLD: float = SourceSettings.model_fields["failure_threshold"].default


def train_predictor(
    path: Path, out: Path, topic: str, most: int, settings: Settings, warn: Warn, progress: Progress
) -> training.PredictorFigures:
    """Write a predictor, trained on at most `most` images spread evenly over the folder or bag."""
    weights.check(out, KIND)
    frames = []
    with open_images(path, topic) as source:
        runner = Runner(settings.model_copy(update={"failure": ""}))
        chosen = set(np.linspace(0, source.image_count - 1, min(most, source.image_count)).round().tolist())
        for number, image in enumerate(source.images()):
            if number in chosen:
                progress(number / source.image_count)
                with image.skipped_on_error(warn):
                    frames.append(training.examples(image.decode().pixels, runner, number))
        source.warn_of_damage(warn)
    predictor, figures = training.train(frames, THRESHOLD)
    weights.save(out, KIND, predictor.state_dict(), {"model": settings.model, "frames": len(frames)})
    return figures
