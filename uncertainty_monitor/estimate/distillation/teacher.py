"""Training data for a student: a single pass's candidates, with the uncertainty that sampling gives them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.distillation.student import SinglePass, TrainedFor, squared_sides
from uncertainty_monitor.estimate.estimates import Pixels
from uncertainty_monitor.estimate.estimator import Estimator
from uncertainty_monitor.estimate.pipeline.layouts import Size
from uncertainty_monitor.estimate.pipeline.methods import choose_method, variant_of
from uncertainty_monitor.estimate.pipeline.stages import BROKEN_MODEL, Pipeline
from uncertainty_monitor.estimate.postprocess import entropy
from uncertainty_monitor.estimate.postprocess.reduce import sampled_split
from uncertainty_monitor.estimate.postprocess.suppression import overlaps
from uncertainty_monitor.estimate.settings import Method, Settings
from uncertainty_monitor.estimate.torch.network import Detector

#: Candidates from one frame, which bounds the memory.
_MOST = 100


class StudentExamples(NamedTuple):
    """For M candidates, on the host: scores (M,), the student's inputs (M, K) and its targets (M, OUTPUTS)."""

    scores: Tensor
    inputs: Tensor
    targets: Tensor

    @classmethod
    def joined(cls, frames: Sequence[StudentExamples]) -> StudentExamples:
        """Concatenate several frames' examples."""
        return cls(*(torch.cat(parts) for parts in zip(*frames, strict=True)))


class Teacher(Estimator):
    """Samples by dropout or an ensemble. An ensemble's student runs with its first model."""

    trained_for: TrainedFor

    def __init__(self, settings: Settings, detectors: Sequence[Detector] = ()) -> None:
        if settings.method not in ("auto", "dropout", "ensemble"):
            raise InputError(f"method {settings.method} cannot be a teacher. Use dropout or ensemble")
        # Train on scores below the threshold too, so that it can be lowered later.
        changes = {"student": "", "failure": "", "threshold": settings.threshold / 2}
        super().__init__(settings.model_copy(update=changes), detectors)
        if self.segments:
            raise InputError("a student is for detectors. For one pass of a segmentation, use method last_layer")
        if self.method != "ensemble":
            self.method = choose_method(settings.model_copy(update={"method": "dropout"}), [self._networks[0].info])
        self._student_pipeline = lru_cache(1)(self._one_pass)
        self._sampling_pipeline = lru_cache(1)(
            lambda size: Pipeline(self._networks, self.method, self._settings, size, self.device)
        )

    def examples(self, image: Pixels) -> StudentExamples:
        """One image's examples."""
        with torch.no_grad(), self._on_device():
            single = self._student_pipeline(image.shape[:2]).single_pass(image)
            scores, columns = single.best()
            best = scores.topk(min(_MOST, len(scores))).indices
            index = best[~(scores[best] < self._settings.threshold)]
            if self.method == "dropout" and single.candidates.labels is None:
                # Queries are few, so those that detect nothing are used too.
                index = index if single.layout.suppresses else best
                figures = self._of_samples(image, single, index, columns[index])
            else:
                index, *figures = self._of_detections(image, single, index)
            aleatoric, epistemic, covariance = figures
            variances = covariance.diagonal(dim1=1, dim2=2) / squared_sides(single.candidates.boxes[0, index])
            targets = torch.cat([aleatoric[:, None], epistemic[:, None], variances], dim=1)
            examples = StudentExamples(scores[index].cpu(), single.inputs(index).cpu(), targets.cpu())
        if not all(part.isfinite().all() for part in examples):
            raise InputError(BROKEN_MODEL)
        return examples

    def _one_pass(self, size: Size) -> Pipeline:
        method: Method = "last_layer" if variant_of("student", self._networks[0].info) == "last_layer" else "softmax"
        pipeline = Pipeline(self._networks[:1], method, self._settings, size, self.device)
        trained_for = pipeline.trained_for()
        if (first := getattr(self, "trained_for", trained_for)) != trained_for:
            raise InputError(f"the images are run at {first.size} and at {trained_for.size}. Set height and width")
        self.trained_for = trained_for
        return pipeline

    def _of_samples(self, image: Pixels, single: SinglePass, index: Tensor, columns: Tensor) -> list[Tensor]:
        """Dropout samples share their anchors, so each candidate has its own targets."""
        samples = self._sampling_pipeline(image.shape[:2]).samples(image)
        boxes = samples.boxes[:, index]
        covariance = entropy.covariance(boxes, torch.ones_like(boxes[..., 0]))
        return [*sampled_split(samples, single.layout, index, columns), covariance]

    def _of_detections(self, image: Pixels, single: SinglePass, index: Tensor) -> list[Tensor]:
        """The candidates that overlap one of the teacher's detections, then the best match's uncertainties."""
        found = self._sampling_pipeline(image.shape[:2]).detect(image)
        boxes, *figures = (
            torch.from_numpy(each).to(self.device)
            for each in (found.boxes, found.aleatoric, found.epistemic, found.covariance)
        )
        overlap = overlaps(torch.cat([single.candidates.boxes[0, index], boxes]))[: len(index), len(index) :]
        most, partners = functional.pad(overlap, (0, 1)).max(dim=1)
        matched = most > self._settings.overlap
        return [index[matched], *(each[partners[matched]] for each in figures)]
