"""Fitting MetaSeg to a folder of images and a folder of their labels."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.images import FrameError
from uncertainty_monitor.estimate.pipeline.runner import blamed
from uncertainty_monitor.estimate.segmentation.components import Classes
from uncertainty_monitor.estimate.segmentation.metaseg import KIND
from uncertainty_monitor.estimate.segmentation.metaseg_training import Examiner, Examples, Figures, Quality, judge
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.torch import weights
from uncertainty_monitor.offline.images.inputs import footage

#: The last of so many parts is held out. Neighbouring frames are alike, so a random choice would flatter.
_PARTS = 5


class Job(NamedTuple):
    """What to read and where to write."""

    images: Path
    labels: Path
    out: Path
    quality: Quality = "real"


def fit(job: Job, settings: Settings, warn: Callable[[str], None], progress: Callable[[float], None]) -> Figures:
    """Write a model that is fitted to all the frames. The figures are of one that did not see the last fifth."""
    weights.check(job.out, KIND)
    frames = []
    with footage(job.images, "", fps=1) as source:
        if source.bag:
            raise InputError(f"{job.images} is a bag. Give a folder of images, whose names their labels share")
        shots = list(source.shots())
        paths = [job.labels / Path(shot.name).with_suffix(".png") for shot in shots]
        if missing := next((path for path in paths if not path.is_file()), None):
            raise InputError(f"{missing}: there is no such file. Each image needs a PNG of labels with its name")
        with blamed(f"{', '.join(settings.model)} cannot be loaded"):
            examiner = Examiner(settings)
        for number, (shot, path) in enumerate(zip(shots, paths, strict=True)):
            progress(number / len(shots))
            try:
                pixels, labels = shot.decode().pixels, _read_labels(path)
            except FrameError as error:
                warn(f"left out {shot.name}: {error}")
                continue
            with blamed(shot.name, always=True):
                frames.append(examiner.examples(pixels, labels))
    if not (held := len(frames) // _PARTS):
        raise InputError(f"{job.images}: has {len(frames)} images that can be used, and at least {_PARTS} are needed")
    figures = judge(examiner.fit(Examples.joined(frames[:-held]), job.quality), Examples.joined(frames[-held:]))
    examiner.write(job.out, frames, job.quality)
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
