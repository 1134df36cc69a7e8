"""Runs one pass and a sampling teacher on the same image, and pairs what the pass has with what the teacher says."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.distillation.student import Glance, Subject, squared_sides
from uncertainty_monitor.estimate.estimator import Estimator
from uncertainty_monitor.estimate.pipeline.layouts import Size
from uncertainty_monitor.estimate.pipeline.methods import choose_method, way_of
from uncertainty_monitor.estimate.pipeline.stages import BROKEN_MODEL, Pipeline
from uncertainty_monitor.estimate.postprocess import entropy
from uncertainty_monitor.estimate.postprocess.reduce import sampled_split
from uncertainty_monitor.estimate.postprocess.suppression import overlaps
from uncertainty_monitor.estimate.settings import Method, Settings
from uncertainty_monitor.estimate.torch.network import Detector

#: Candidates from one frame, which bounds the memory.
_MOST = 100


class Lesson(NamedTuple):
    """For M candidates, on the host: the pass's scores (M,), the student's cues, and the teacher's answers."""

    scores: Tensor
    cues: Tensor
    answers: Tensor

    @classmethod
    def joined(cls, lessons: Sequence[Lesson]) -> Lesson:
        """Several as one."""
        return cls(*(torch.cat(parts) for parts in zip(*lessons, strict=True)))


class Tutor(Estimator):
    """The teacher, by the settings' method. An ensemble's student goes with its first model."""

    subject: Subject

    def __init__(self, settings: Settings, detectors: Sequence[Detector] = ()) -> None:
        if settings.method not in ("auto", "dropout", "ensemble"):
            raise InputError(f"method {settings.method} cannot teach. Use dropout or ensemble")
        # Scores just under the threshold teach where it lies near, and let it be lowered later.
        changes = {"student": "", "failure": "", "threshold": settings.threshold / 2}
        super().__init__(settings.model_copy(update=changes), detectors)
        if self.segments:
            raise InputError("a student is for detectors. For one pass of a segmentation, use method last_layer")
        if self.method != "ensemble":
            self.method = choose_method(settings.model_copy(update={"method": "dropout"}), [self._networks[0].facts])
        self._pupil = lru_cache(1)(self._one_pass)
        self._teacher = lru_cache(1)(
            lambda size: Pipeline(self._networks, self.method, self._settings, size, self.device)
        )

    def lesson(self, image: NDArray[np.uint8]) -> Lesson:
        """From an RGB image of shape (height, width, 3)."""
        with torch.no_grad(), self._on_device():
            glance = self._pupil(image.shape[:2]).glance(image)
            scores, columns = glance.best()
            best = scores.topk(min(_MOST, len(scores))).indices
            index = best[~(scores[best] < self._settings.threshold)]
            if self.method == "dropout" and glance.candidates.labels is None:
                # Queries are few, and even those that see nothing have something to teach.
                index = index if glance.layout.suppresses else best
                figures = self._of_samples(image, glance, index, columns[index])
            else:
                index, *figures = self._of_detections(image, glance, index)
            aleatoric, epistemic, covariance = figures
            variances = covariance.diagonal(dim1=1, dim2=2) / squared_sides(glance.candidates.boxes[0, index])
            answers = torch.cat([aleatoric[:, None], epistemic[:, None], variances], dim=1)
            lesson = Lesson(scores[index].cpu(), glance.cues(index).cpu(), answers.cpu())
        if not all(part.isfinite().all() for part in lesson):
            raise InputError(BROKEN_MODEL)
        return lesson

    def _one_pass(self, size: Size) -> Pipeline:
        method: Method = "last_layer" if way_of("student", self._networks[0].facts) == "last_layer" else "softmax"
        pipeline = Pipeline(self._networks[:1], method, self._settings, size, self.device)
        subject = pipeline.subject()
        if (first := getattr(self, "subject", subject)) != subject:
            raise InputError(f"the images are run at {first.size} and at {subject.size}. Set height and width")
        self.subject = subject
        return pipeline

    def _of_samples(self, image: NDArray[np.uint8], glance: Glance, index: Tensor, columns: Tensor) -> list[Tensor]:
        """Samples of one network share its anchors, so each candidate has its own answer."""
        samples = self._teacher(image.shape[:2]).samples(image)
        boxes = samples.boxes[:, index]
        covariance = entropy.covariance(boxes, torch.ones_like(boxes[..., 0]))
        return [*sampled_split(samples, glance.layout, index, columns), covariance]

    def _of_detections(self, image: NDArray[np.uint8], glance: Glance, index: Tensor) -> list[Tensor]:
        """Otherwise a candidate learns from the detection that overlaps it most. Those with one come first."""
        found = self._teacher(image.shape[:2]).detect(image)
        boxes, *figures = (
            torch.from_numpy(each).to(self.device)
            for each in (found.boxes, found.aleatoric, found.epistemic, found.covariance)
        )
        overlap = overlaps(torch.cat([glance.candidates.boxes[0, index], boxes]))[: len(index), len(index) :]
        most, partners = functional.pad(overlap, (0, 1)).max(dim=1)
        matched = most > self._settings.overlap
        return [index[matched], *(each[partners[matched]] for each in figures)]
