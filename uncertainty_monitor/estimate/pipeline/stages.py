"""A detector's three stages for images of one size: preprocess, run the network, postprocess."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.distillation import student
from uncertainty_monitor.estimate.distillation.student import SinglePass, TrainedFor
from uncertainty_monitor.estimate.estimates import Estimates, Floats, Pixels
from uncertainty_monitor.estimate.pipeline.capture import Captured
from uncertainty_monitor.estimate.pipeline.layouts import LAYOUTS, Candidates, Size
from uncertainty_monitor.estimate.pipeline.methods import class_names, layout_name, variant_of
from uncertainty_monitor.estimate.pipeline.network import Network
from uncertainty_monitor.estimate.pipeline.preprocess import SHIFTS, Preprocessor
from uncertainty_monitor.estimate.postprocess import entropy
from uncertainty_monitor.estimate.postprocess.grouping import group
from uncertainty_monitor.estimate.postprocess.reduce import Rules, reduce
from uncertainty_monitor.estimate.postprocess.table import BROKEN, KEPT, Budget, Columns, unpack
from uncertainty_monitor.estimate.settings import Method, Settings

_MOST_CANDIDATES = 4096
BROKEN_MODEL = "the model gives NaN or infinity. If it runs in float16, set precision to float32"


class Postprocessor:
    """The last stage. A frame that exceeds the budget is run again with a larger one, and never truncated."""

    def __init__(self, tabulate: Callable[..., Tensor], *, fuse: bool) -> None:
        self._tabulate, self._budget = tabulate, Budget()
        self._usual = self._enlarged = _Fetcher(partial(tabulate, self._budget), fuse=fuse)

    def __call__(self, *outputs: Tensor) -> Columns:
        """The detections, on the host."""
        stage = self._usual
        while (worst := (table := stage(outputs))[:, 0].max()) > KEPT:
            if worst == BROKEN:
                raise InputError(BROKEN_MODEL)
            if stage is self._enlarged:
                self._enlarge(int(worst))
            stage = self._enlarged
        return unpack(table)

    def _enlarge(self, worst: int) -> None:
        if (budget := self._budget.after(worst)).candidates > _MOST_CANDIDATES:
            raise InputError(f"over {_MOST_CANDIDATES} candidates pass the threshold. Raise it, or check layout")
        # Compiling now would hold up the frames for many seconds.
        self._budget, self._enlarged = budget, _Fetcher(partial(self._tabulate, budget), fuse=False)


class _Fetcher:
    """Makes a table, and copies it to the host."""

    def __init__(self, tabulate: Callable[..., Tensor], *, fuse: bool) -> None:
        self._stage, self._host = Captured(tabulate, fuse=fuse), torch.empty(0)
        self._view: Floats = self._host.numpy()

    def __call__(self, outputs: Sequence[Tensor]) -> Floats:
        table = self._stage(*outputs)
        if not self._view.size:
            self._host = torch.empty(table.shape, pin_memory=table.is_cuda)
            self._view = self._host.numpy()
        self._host.copy_(table)
        return self._view


class Pipeline:
    """Refuses to start if its samples do not differ, since their uncertainty would read zero."""

    def __init__(
        self, networks: Sequence[Network], method: Method, settings: Settings, image: Size, device: torch.device
    ) -> None:
        info = networks[0].info
        self._first, self._layout_name = networks[0], layout_name(settings, info)
        self._variant = variant_of(method, info)
        self.preprocess = Preprocessor(LAYOUTS[self._layout_name], info, settings, image, device, method)
        self._layout, self._transform = self.preprocess.layout, self.preprocess.transform
        self._method, self._rate = method, settings.rate
        self._rules = Rules(settings.threshold, settings.overlap, spread=method == "spread")
        self._classes, self._members = settings.classes or info.classes, len(networks)
        self._shifts = torch.tensor([(*shift, 0, 0) for shift in SHIFTS], device=device)[:, None]
        self._sides = torch.tensor(self._transform.size[::-1] * 2, device=device)
        path = Path(settings.student)
        self._student = student.load(path, self.trained_for(), device) if method == "student" else None
        self._forwards = [network.forward(self._variant) for network in networks]
        self._postprocess = Postprocessor(self._tabulate, fuse=settings.compile)
        noise = self.preprocess.noise()
        if settings.classes and (found := self.samples(noise)).labels is None:
            class_names(settings.classes, found.probabilities.shape[-1] - self._layout.softmax)
        self._samples_checked = method not in ("dropout", "ensemble") or self._check_samples(noise)

    def __call__(self, image: Pixels) -> Estimates:
        """Detect in an image of this pipeline's size."""
        found, zoom = self.detect(image).estimates(self._classes), np.array(self._transform.zoom, np.float32)
        if self._method == "shifts":
            found = found._replace(epistemic=found.sensitivity, sensitivity=found.epistemic)
        boxes = (found.boxes - np.array(self._transform.origin, np.float32)) * zoom
        return found._replace(boxes=boxes, covariance=found.covariance * zoom[:, None] * zoom)

    def detect(self, image: Pixels) -> Columns:
        """The detections, in the model's pixels."""
        found = self._postprocess(*self._outputs(image))
        if not self._samples_checked and len(found.scores):
            self._samples_checked = self._check_samples(image)
        return found

    def samples(self, image: Pixels) -> Candidates:
        """The first network's candidates, which the next call overwrites."""
        return self._decode(self._outputs(image))[0]

    def single_pass(self, image: Pixels) -> SinglePass:
        """One pass's candidates and features, which the next call overwrites."""
        return self._single_pass(self._outputs(image))

    def trained_for(self) -> TrainedFor:
        """What a student must have been trained for."""
        high, wide = self._transform.size
        features = "of the last layer" if self._variant == "last_layer" else "none"
        return TrainedFor(self._first.fingerprint(), self._layout_name, f"{high}x{wide}", features)

    def _outputs(self, image: Pixels) -> list[Tensor]:
        images = self.preprocess(image)
        return [output for forward in self._forwards for output in forward(images)]

    def _decode(self, outputs: Sequence[Tensor]) -> list[Candidates]:
        each = len(outputs) // self._members
        return [
            self._layout.decode(outputs[at : at + each], self._transform.size) for at in range(0, len(outputs), each)
        ]

    def _single_pass(self, outputs: Sequence[Tensor]) -> SinglePass:
        has_features = self._variant == "last_layer"
        (candidates,) = self._decode(outputs[:-2] if has_features else outputs)
        features = outputs[-2][0].float() if has_features else candidates.boxes[0, :, :0]
        return SinglePass(candidates, features, self._layout, self._transform.size)

    def _tabulate(self, budget: Budget, *outputs: Tensor) -> Tensor:
        layout, rules = self._layout, self._rules
        if self._method in ("student", "last_layer"):
            single = self._single_pass(outputs)
            if self._student is not None:
                return reduce(single.candidates, layout, rules, budget, partial(self._student.uncertainty, single))
            closed_form = partial(self._closed_form, single, outputs[-1].float())
            return reduce(single.candidates, layout, rules, budget, closed_form)
        members = self._decode(outputs)
        lined_up = self._method not in ("shifts", "ensemble") and members[0].labels is None
        if lined_up or len(members[0].boxes) == len(members) == 1:
            return reduce(members[0], layout, rules, budget)
        # An object that is just below the threshold in one pass is not absent from it.
        rules = rules._replace(threshold=rules.threshold / 2)
        passes = [
            reduce(member.one(at), layout, rules, budget) for member in members for at in range(len(member.boxes))
        ]
        return group(torch.stack(passes), self._shifts if self._method == "shifts" else None, self._rules, budget)

    def _closed_form(self, single: SinglePass, weight: Tensor, index: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outcomes, features = single.candidates.probabilities[0, index], single.features[index]
        classes, boxes = weight[: outcomes.shape[1]], weight[outcomes.shape[1] :]
        information = entropy.last_layer_information(outcomes, features, classes, self._rate)
        aleatoric = entropy.entropy(outcomes) - information
        if not len(boxes):
            return aleatoric, information, information.new_zeros(len(information), 4, 4)
        centres = single.candidates.boxes[0, index] / self._sides
        shares = entropy.last_layer_covariance(centres, features, boxes, self._rate)
        return aleatoric, information, shares * self._sides[:, None] * self._sides

    def _check_samples(self, image: Pixels) -> bool:
        """Check that samples differ. False if all are zero, as from an end-to-end model that detects nothing."""
        first, second = (
            torch.cat([member.probabilities.flatten(1) for member in self._decode(self._outputs(image))])
            for _ in range(2)
        )
        if not first.any():
            return False
        check_samples(self._method, first, second)
        return True


def check_samples(method: Method, first: Tensor, second: Tensor) -> None:
    """Refuse samples (S, K) that do not differ, or that are the same when the image is run again."""
    if len(first) < 2 or ((first[1:] == first[:-1]).all(dim=1) & first[1:].any(dim=1)).any():  # noqa: PLR2004
        raise InputError(
            f"the samples of method {method} do not differ, so uncertainty would read zero. Check the model"
        )
    if method == "dropout" and torch.equal(first, second):
        raise InputError(
            "dropout draws the same masks for every frame. Make the model with `uncertainty-monitor prepare`"
        )
