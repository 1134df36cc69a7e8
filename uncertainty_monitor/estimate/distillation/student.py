"""A small head that gives a sampling teacher's uncertainty from what one pass already has."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.pipeline.layouts import Candidates, Layout, Size
from uncertainty_monitor.estimate.postprocess import entropy
from uncertainty_monitor.estimate.postprocess.suppression import overlaps
from uncertainty_monitor.estimate.torch import weights

KIND = "student"
#: A student's answers: aleatoric, epistemic, and the box's four variances as shares of its squared sides.
ANSWERS = 6
#: Logarithms stop here.
FLOOR = 1e-6
#: The first cues sum a candidate up. The rest are its classes and features.
SUMMARIES = 24
#: Standard deviations. A cue beyond all that was taught counts as this far out, and no further.
_FURTHEST = 6.0


class Subject(NamedTuple):
    """What a student was trained for. On anything else its answers would look plausible, and mean nothing."""

    model: str
    layout: str
    size: str
    features: str


class Glance(NamedTuple):
    """One pass over one image. `features` (N, D) are those before the last layer, and D is 0 if the model has none."""

    candidates: Candidates
    features: Tensor
    layout: Layout
    size: Size

    def best(self) -> tuple[Tensor, Tensor]:
        """Each candidate's score (N,), and the column that holds it."""
        probabilities = self.candidates.probabilities[0]
        scores, columns = (probabilities[:, :-1] if self.layout.softmax else probabilities).max(dim=1)
        return scores, columns

    def cues(self, index: Tensor) -> Tensor:
        """What a student is told (M, cues) of the candidates at `index`."""
        probabilities, boxes = self.candidates.probabilities[0, index], self.candidates.boxes[0, index]
        scores = (probabilities[:, :-1] if self.layout.softmax else probabilities).amax(dim=1)
        outcomes = probabilities if self.layout.softmax else entropy.as_outcomes(scores)
        x, y, wide, high = (boxes[:, at] / side for at, side in enumerate(self.size[::-1] * 2))
        nothing, rest = outcomes[:, -1], probabilities.sum(dim=1) - scores
        amounts = [scores, 1 - scores, nothing, rest - nothing * self.layout.softmax, entropy.entropy(outcomes)]
        amounts += [wide, high] if self.layout.suppresses else [wide, high, *self._rivalry(index)]
        plain = torch.stack(amounts, dim=1).clamp(min=0)
        cues = [plain, (plain + FLOOR).log(), torch.stack([x, y], dim=1), probabilities.clamp(min=0).sqrt()]
        return torch.cat([*cues, self.features[index]], dim=1)

    def _rivalry(self, index: Tensor) -> list[Tensor]:
        """Queries that are not suppressed compete for an object, and sampling changes which of them wins."""
        scores, _ = self.best()
        others = index[:, None] != torch.arange(len(scores), device=index.device)
        overlap = overlaps(self.candidates.boxes[0])[index].clamp(0, 1) * others
        return [(overlap**power * weight).sum(dim=1) + 1e-3 for power in (1, 4) for weight in (1, scores)]


class Student(NamedTuple):
    """A perceptron with one hidden layer, from standardised cues to the answers' logarithms."""

    centre: Tensor
    scale: Tensor
    hidden: Tensor
    hidden_bias: Tensor
    last: Tensor
    last_bias: Tensor

    def logarithms(self, cues: Tensor) -> Tensor:
        """(M, ANSWERS)."""
        standard = ((cues - self.centre) * self.scale).clamp(-_FURTHEST, _FURTHEST)
        hidden = functional.silu(functional.linear(standard, self.hidden, self.hidden_bias))
        return functional.linear(hidden, self.last, self.last_bias)

    def answers(self, cues: Tensor) -> Tensor:
        """(M, ANSWERS), each from 0 to 1."""
        return self.logarithms(cues).clamp(max=0).exp()

    def uncertainty(self, glance: Glance, index: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Aleatoric and epistemic uncertainty (M,), and covariance (M, 4, 4), of the candidates at `index`."""
        cues = glance.cues(index)
        if cues.shape[1] != len(self.centre):
            raise InputError("the student does not fit this model's outputs. Run `uncertainty-monitor distil` again")
        answers = self.answers(cues)
        variances = answers[:, 2:] * squared_sides(glance.candidates.boxes[0, index])
        return answers[:, 0], answers[:, 1], variances.diag_embed()

    def save(self, path: Path, subject: Subject, notes: Mapping[str, object]) -> None:
        """`notes` are kept for whoever reads the file."""
        weights.save(path, KIND, self._asdict(), {**notes, **subject._asdict()})


def squared_sides(boxes: Tensor) -> Tensor:
    """The unit (M, 4) of the variances of boxes (M, 4)."""
    return boxes[:, 2:].clamp(min=1).square().repeat(1, 2)


def load(path: Path, subject: Subject, device: torch.device) -> Student:
    """The student in a file, if it was trained for this subject."""
    tensors, facts = weights.load(path, KIND)
    for name, ours in subject._asdict().items():
        if (theirs := facts.get(name)) != ours:
            raise InputError(
                f"{path}: was trained for {name} {theirs}, not {ours}. Run `uncertainty-monitor distil` for this one"
            )
    cues, units = (tensors.get(name, torch.empty(0)).numel() for name in ("centre", "hidden_bias"))
    shapes = (cues,), (cues,), (units, cues), (units,), (ANSWERS, units), (ANSWERS,)
    if {name: each.shape for name, each in tensors.items()} != dict(zip(Student._fields, shapes, strict=True)):
        raise InputError(f"{path}: is damaged. Train it again")
    return Student(**{name: each.to(device, torch.float32) for name, each in tensors.items()})
