"""The three stages for images of one size: frame the image, run the network, and reduce its outputs to a table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.distillation import student
from uncertainty_monitor.estimate.distillation.student import Glance, Subject
from uncertainty_monitor.estimate.estimates import Estimates, Floats
from uncertainty_monitor.estimate.pipeline.capture import Captured
from uncertainty_monitor.estimate.pipeline.feed import SHIFTS, Feed, input_size, normalised
from uncertainty_monitor.estimate.pipeline.layouts import LAYOUTS, Candidates, Framing, Size
from uncertainty_monitor.estimate.pipeline.methods import layout_name, way_of
from uncertainty_monitor.estimate.pipeline.network import Network
from uncertainty_monitor.estimate.postprocess import entropy
from uncertainty_monitor.estimate.postprocess.grouping import group
from uncertainty_monitor.estimate.postprocess.reduce import Rules, reduce
from uncertainty_monitor.estimate.postprocess.table import BROKEN, KEPT, Budget, Columns, unpack
from uncertainty_monitor.estimate.settings import Method, Settings

_MOST_CANDIDATES = 4096
BROKEN_MODEL = "the model gives NaN or infinity. If it runs in float16, set precision to float32"


class Tabulator:
    """The last stage. A frame that needs more than the usual budget is worked again, so nothing is ever cut off."""

    def __init__(self, tabulate: Callable[..., Tensor], *, fuse: bool) -> None:
        self._tabulate, self._budget = tabulate, Budget()
        self._usual = self._roomy = _Fetcher(partial(tabulate, self._budget), fuse=fuse)

    def __call__(self, *outputs: Tensor) -> Columns:
        """The detections, on the host."""
        stage = self._usual
        while (worst := (table := stage(outputs))[:, 0].max()) > KEPT:
            if worst == BROKEN:
                raise InputError(BROKEN_MODEL)
            if stage is self._roomy:
                self._enlarge(int(worst))
            stage = self._roomy
        return unpack(table)

    def _enlarge(self, worst: int) -> None:
        if (budget := self._budget.after(worst)).candidates > _MOST_CANDIDATES:
            raise InputError(f"over {_MOST_CANDIDATES} candidates pass the threshold. Raise it, or check layout")
        # Compiling now would hold up the frames for many seconds.
        self._budget, self._roomy = budget, _Fetcher(partial(self._tabulate, budget), fuse=False)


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
        facts = networks[0].facts
        self._first, self._layout_name, self._way = networks[0], layout_name(settings, facts), way_of(method, facts)
        self._layout = normalised(LAYOUTS[self._layout_name], settings, facts)
        self._method, self._rate = method, settings.rate
        self._rules = Rules(settings.threshold, settings.overlap, spread=method == "spread")
        self._classes, self._members = settings.classes or facts.classes, len(networks)
        self._framing = Framing(self._layout, image, input_size(settings, facts, image), device)
        self._shifts = torch.tensor([(*shift, 0, 0) for shift in SHIFTS], device=device)[:, None]
        self._sides = torch.tensor(self._framing.size[::-1] * 2, device=device)
        self._feed = Feed(self._framing, image, device, shifted=method == "shifts", fuse=settings.compile)
        #: The last image, on the device.
        self.image = self._feed.image
        self._student = student.load(Path(settings.student), self.subject(), device) if method == "student" else None
        self._forwards = [network.forward(self._way) for network in networks]
        self._tabulator = Tabulator(self._tabulate, fuse=settings.compile)
        noise = np.random.default_rng(0).integers(0, 256, (*image, 3), np.uint8)
        if settings.classes:
            self._check_classes(noise)
        self._proven = method not in ("dropout", "ensemble") or self._check_samples(noise)

    def __call__(self, image: NDArray[np.uint8]) -> Estimates:
        """Detect in an image of this pipeline's size."""
        found = self.detect(image)
        zoom, unstated = np.array(self._framing.zoom, np.float32), np.full_like(found.scores, np.nan)
        names, shifted = self._classes, self._method == "shifts"
        return Estimates(
            labels=[names[label] if 0 <= label < len(names) else str(label) for label in found.labels.tolist()],
            scores=found.scores,
            aleatoric=found.aleatoric,
            epistemic=unstated if shifted else found.epistemic,
            sensitivity=found.epistemic if shifted else unstated,
            boxes=(found.boxes - np.array(self._framing.origin, np.float32)) * zoom,
            covariance=found.covariance * zoom[:, None] * zoom,
        )

    def detect(self, image: NDArray[np.uint8]) -> Columns:
        """The detections, in the model's pixels."""
        found = self._tabulator(*self._outputs(image))
        if not self._proven and len(found.scores):
            self._proven = self._check_samples(image)
        return found

    def samples(self, image: NDArray[np.uint8]) -> Candidates:
        """All that the first network gives, until the next call."""
        return self._decode(self._outputs(image))[0]

    def glance(self, image: NDArray[np.uint8]) -> Glance:
        """What a method of one pass has to go by, until the next call."""
        return self._glance(self._outputs(image))

    def subject(self) -> Subject:
        """What a student must have been trained for."""
        (high, wide), features = self._framing.size, "of the last layer" if self._way == "last_layer" else "none"
        return Subject(self._first.fingerprint(), self._layout_name, f"{high}x{wide}", features)

    def _outputs(self, image: NDArray[np.uint8]) -> list[Tensor]:
        images = self._feed(image)
        return [output for forward in self._forwards for output in forward(images)]

    def _decode(self, outputs: Sequence[Tensor]) -> list[Candidates]:
        each = len(outputs) // self._members
        return [self._layout.decode(outputs[at : at + each], self._framing.size) for at in range(0, len(outputs), each)]

    def _glance(self, outputs: Sequence[Tensor]) -> Glance:
        noted = self._way == "last_layer"
        (candidates,) = self._decode(outputs[:-2] if noted else outputs)
        features = outputs[-2][0].float() if noted else candidates.boxes[0, :, :0]
        return Glance(candidates, features, self._layout, self._framing.size)

    def _tabulate(self, budget: Budget, *outputs: Tensor) -> Tensor:
        layout, rules = self._layout, self._rules
        if self._method in ("student", "last_layer"):
            glance = self._glance(outputs)
            if self._student is not None:
                return reduce(glance.candidates, layout, rules, budget, partial(self._student.uncertainty, glance))
            closed_form = partial(self._closed_form, glance, outputs[-1].float())
            return reduce(glance.candidates, layout, rules, budget, closed_form)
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

    def _check_classes(self, image: NDArray[np.uint8]) -> None:
        """A list that is short or long most likely puts names on the wrong classes."""
        found = self.samples(image)
        count = found.probabilities.shape[-1] - self._layout.softmax
        if found.labels is None and count != len(self._classes):
            raise InputError(
                f"the model has {count} classes, but classes names {len(self._classes)}. Give each by itself"
            )

    def _closed_form(self, glance: Glance, weight: Tensor, index: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outcomes, features = glance.candidates.probabilities[0, index], glance.features[index]
        classes, boxes = weight[: outcomes.shape[1]], weight[outcomes.shape[1] :]
        information = entropy.last_layer_information(outcomes, features, classes, self._rate)
        aleatoric = entropy.entropy(outcomes) - information
        if not len(boxes):
            return aleatoric, information, information.new_zeros(len(information), 4, 4)
        centres = glance.candidates.boxes[0, index] / self._sides
        shares = entropy.last_layer_covariance(centres, features, boxes, self._rate)
        return aleatoric, information, shares * self._sides[:, None] * self._sides

    def _check_samples(self, image: NDArray[np.uint8]) -> bool:
        """Whether the image could tell. A model that suppresses for itself gives only zeros where it sees nothing."""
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
