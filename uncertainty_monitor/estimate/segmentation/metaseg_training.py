"""Fitting MetaSeg: each component that the estimator would report is paired with its IoU with the labels."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.estimates import Floats
from uncertainty_monitor.estimate.estimator import Estimator
from uncertainty_monitor.estimate.metrics import auroc
from uncertainty_monitor.estimate.segmentation import metaseg
from uncertainty_monitor.estimate.segmentation.components import Classes
from uncertainty_monitor.estimate.segmentation.metaseg import MetaSeg
from uncertainty_monitor.estimate.segmentation.stages import Segmenter
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.torch import weights
from uncertainty_monitor.estimate.torch.network import Detector

#: A component's IoU, or the probability that it is above 0.
Quality = Literal["iou", "real"]
#: Of true components and of false ones, each.
LEAST_COMPONENTS = 20
_STEPS, _BATCH = 1500, 256


class Examples(NamedTuple):
    """N labelled components."""

    cues: Floats
    ious: Floats
    classes: Classes
    #: What could be gone by without MetaSeg: the mean entropy, and the median probability.
    entropies: Floats
    medians: Floats

    @classmethod
    def joined(cls, frames: Sequence[Examples]) -> Examples:
        """Several frames' as one."""
        return cls._make(np.concatenate(parts) for parts in zip(*frames, strict=True))


class Figures(NamedTuple):
    """How well each score tells false components (IoU 0) from true, as an AUROC. NaN if there is only one kind."""

    components: int
    false: int
    metaseg: float
    entropy: float
    median: float


class Examiner(Estimator):
    """Runs a segmentation model on labelled images of one size."""

    def __init__(self, settings: Settings, detectors: Sequence[Detector] = ()) -> None:
        super().__init__(settings.model_copy(update={"metaseg": "", "failure": ""}), detectors)
        if not self.segments:
            raise InputError("MetaSeg is for the layout segmentation, and the model is a detector")
        self._segmenter: Segmenter | None = None

    def examples(self, image: NDArray[np.uint8], labels: Classes) -> Examples:
        """From an RGB image and its classes (H, W), in which any number past the model's last class is void."""
        size = image.shape[0], image.shape[1]
        with torch.no_grad(), self._on_device():
            if self._segmenter is None:
                self._segmenter = Segmenter(self._networks, self.method, self._settings, size, self.device)
            if not size == labels.shape == self._segmenter.image.shape[:2]:
                first = tuple(self._segmenter.image.shape[:2])
                raise InputError(f"the image is {size} and its labels {labels.shape}, but all must be {first}")
            found, kept = self._segmenter.components(image)
        count, pixels = len(self._segmenter.names), found.prediction
        ious, entropies = found.ious(labels, count), found.mean(pixels.aleatoric + pixels.information)
        kept = kept[np.isfinite(ious[kept])]
        columns = metaseg.cues(found, count), ious, found.classes, entropies, found.medians
        return Examples._make(column[kept] for column in columns)

    def fit(self, examples: Examples, quality: Quality) -> MetaSeg:
        """The same examples always give the same model."""
        true = int((examples.ious > 0).sum())
        if self._segmenter is None or min(true, len(examples.ious) - true) < LEAST_COMPONENTS:
            raise InputError(
                f"there are {true} true components and {len(examples.ious) - true} false ones to learn from, and "
                f"{LEAST_COMPONENTS} of each are needed. Give more images, and check that the labels number the "
                "classes as the model does"
            )
        cues = torch.from_numpy(examples.cues)
        targets = torch.from_numpy(examples.ious if quality == "iou" else examples.ious > 0).float()
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(0)
            model = MetaSeg(len(self._segmenter.names))
            model.standardise(cues)
            optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.3)
            schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=_STEPS)
            for batch in torch.randint(len(cues), (_STEPS, _BATCH)):
                optimizer.zero_grad()
                functional.binary_cross_entropy_with_logits(model(cues[batch]), targets[batch]).backward()  # type: ignore[no-untyped-call]
                optimizer.step()
                schedule.step()
        return model.eval()

    def write(self, path: Path, frames: Sequence[Examples], quality: Quality) -> None:
        """Fit to these frames, and store the model with what it is good for."""
        model = self.fit(Examples.joined(frames), quality)
        assert self._segmenter is not None  # noqa: S101 (`fit` has refused otherwise)
        facts = {"components": self._segmenter.chosen, "quality": quality, "frames": len(frames)}
        weights.save(path, metaseg.KIND, model.state_dict(), self._segmenter.subject() | facts)


def judge(model: MetaSeg, examples: Examples) -> Figures:
    """On components that it was not fitted to."""
    true = examples.ious > 0
    scores = model.quality(examples.cues), -examples.entropies, examples.medians
    return Figures(len(true), int((~true).sum()), *(auroc(each, true) for each in scores))
