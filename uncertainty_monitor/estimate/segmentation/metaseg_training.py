"""Fitting MetaSeg: each component that the estimator would report is paired with its IoU with the labels."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.estimates import Floats, Pixels
from uncertainty_monitor.estimate.estimator import Estimator
from uncertainty_monitor.estimate.metrics import auroc
from uncertainty_monitor.estimate.segmentation import metaseg
from uncertainty_monitor.estimate.segmentation.components import Classes
from uncertainty_monitor.estimate.segmentation.metaseg import MetaSeg
from uncertainty_monitor.estimate.segmentation.stages import Segmenter
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.torch import weights
from uncertainty_monitor.estimate.torch.network import Detector
from uncertainty_monitor.estimate.torch.training import minimise

#: A component's IoU, or the probability that it is above 0.
Quality = Literal["iou", "real"]
#: Of true components and of false ones, each.
LEAST_COMPONENTS = 20
_STEPS, _BATCH = 1500, 256


class ComponentExamples(NamedTuple):
    """N labelled components."""

    features: Floats
    ious: Floats
    classes: Classes
    #: The baselines: the mean entropy, and the median probability.
    entropies: Floats
    medians: Floats

    @classmethod
    def joined(cls, frames: Sequence[ComponentExamples]) -> ComponentExamples:
        """Concatenate several frames' examples."""
        return cls._make(np.concatenate(parts) for parts in zip(*frames, strict=True))


class MetaSegFigures(NamedTuple):
    """How well each score tells false components (IoU 0) from true, as an AUROC. NaN if there is only one kind."""

    components: int
    false: int
    metaseg: float
    entropy: float
    median: float


class MetaSegTrainer(Estimator):
    """Runs a segmentation model on labelled images of one size."""

    def __init__(self, settings: Settings, detectors: Sequence[Detector] = ()) -> None:
        super().__init__(settings.model_copy(update={"metaseg": "", "failure": ""}), detectors)
        if not self.segments:
            raise InputError("MetaSeg is for the layout segmentation, and the model is a detector")
        self._segmenter: Segmenter | None = None

    def examples(self, image: Pixels, labels: Classes) -> ComponentExamples:
        """From an RGB image and its classes (H, W), in which any number past the model's last class is void."""
        size = image.shape[:2]
        with torch.no_grad(), self._on_device():
            if self._segmenter is None:
                self._segmenter = Segmenter(self._networks, self.method, self._settings, size, self.device)
            if not size == labels.shape == self._segmenter.preprocess.image.shape[:2]:
                first = tuple(self._segmenter.preprocess.image.shape[:2])
                raise InputError(f"the image is {size} and its labels {labels.shape}, but all must be {first}")
            found, kept = self._segmenter.components(image)
        count, pixels = len(self._segmenter.names), found.prediction
        ious, entropies = found.ious(labels, count), found.mean(pixels.aleatoric + pixels.information)
        kept = kept[np.isfinite(ious[kept])]
        columns = metaseg.features(found, count), ious, found.classes, entropies, found.medians
        return ComponentExamples._make(column[kept] for column in columns)

    def fit(self, examples: ComponentExamples, quality: Quality) -> MetaSeg:
        """Train a model. The result is deterministic."""
        true = int((examples.ious > 0).sum())
        if self._segmenter is None or min(true, len(examples.ious) - true) < LEAST_COMPONENTS:
            raise InputError(
                f"there are {true} true components and {len(examples.ious) - true} false ones to learn from, and "
                f"{LEAST_COMPONENTS} of each are needed. Give more images, and check that the labels number the "
                "classes as the model does"
            )
        features = torch.from_numpy(examples.features)
        targets = torch.from_numpy(examples.ious if quality == "iou" else examples.ious > 0).float()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            model = MetaSeg(len(self._segmenter.names))
            model.standardise(features)
            minimise(
                lambda batch: functional.binary_cross_entropy_with_logits(model(features[batch]), targets[batch]),
                model.parameters(),
                torch.randint(len(features), (_STEPS, _BATCH)),
                rate=1e-2,
                decay=0.3,
            )
        return model.eval()

    def write(self, path: Path, frames: Sequence[ComponentExamples], quality: Quality) -> None:
        """Fit to these frames, and save the model with what it was trained for."""
        model = self.fit(ComponentExamples.joined(frames), quality)
        assert self._segmenter is not None  # noqa: S101 (`fit` has refused otherwise)
        facts = {"components": self._segmenter.chosen, "quality": quality, "frames": len(frames)}
        weights.save(path, metaseg.KIND, model.state_dict(), self._segmenter.trained_for() | facts)


def evaluate(model: MetaSeg, examples: ComponentExamples) -> MetaSegFigures:
    """The AUROCs on held-out components."""
    true = examples.ious > 0
    scores = model.quality(examples.features), -examples.entropies, examples.medians
    return MetaSegFigures(len(true), int((~true).sum()), *(auroc(each, true) for each in scores))
