"""Fitting MetaSeg to a folder of images and a folder of their labels."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.images import FrameError
from uncertainty_monitor.estimate.pipeline.runner import as_input_error
from uncertainty_monitor.estimate.segmentation.components import Classes
from uncertainty_monitor.estimate.segmentation.metaseg import KIND
from uncertainty_monitor.estimate.segmentation.metaseg_training import (
    ComponentExamples,
    MetaSegFigures,
    MetaSegTrainer,
    Quality,
    evaluate,
)
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.torch import weights
from uncertainty_monitor.offline.images.inputs import Progress, Warn, hold_out, open_images


def fit(
    folder: Path, label_folder: Path, out: Path, quality: Quality, settings: Settings, warn: Warn, progress: Progress
) -> MetaSegFigures:
    """Write a model that is fitted to all the frames. The figures are of one that did not see the last fifth."""
    weights.check(out, KIND)
    frames = []
    with open_images(folder) as source:
        if source.bag:
            raise InputError(f"{folder} is a bag. Give a folder of images, whose names their labels share")
        images = list(source.images())
        paths = [label_folder / Path(image.name).with_suffix(".png") for image in images]
        if missing := next((path for path in paths if not path.is_file()), None):
            raise InputError(f"{missing}: there is no such file. Each image needs a PNG of labels with its name")
        with as_input_error(f"{', '.join(settings.model)} cannot be loaded"):
            trainer = MetaSegTrainer(settings)
        for number, (image, path) in enumerate(zip(images, paths, strict=True)):
            progress(number / len(images))
            with image.skipped_on_error(warn):
                pixels, labels = image.decode().pixels, _read_labels(path)
                with as_input_error(image.name, always=True):
                    frames.append(trainer.examples(pixels, labels))
    used, held = map(ComponentExamples.joined, hold_out(frames))
    figures = evaluate(trainer.fit(used, quality), held)
    trainer.write(out, frames, quality)
    return figures


def _read_labels(path: Path) -> Classes:
    """A palette's indices are the classes, whatever its colours."""
    try:
        with Image.open(path, formats=["PNG"]) as image:
            labels = np.asarray(image)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise FrameError(f"{path} cannot be read as a PNG: {error}") from None
    if labels.shape[2:]:
        raise InputError(f"{path}: is in colour. Labels must be one channel of class numbers")
    return np.asarray(np.minimum(labels, np.uint8(255)), np.uint8)
