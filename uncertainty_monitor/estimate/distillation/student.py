"""A small network that predicts a sampling teacher's uncertainty from a single pass."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.pipeline.layouts import Candidates, ModelLayout, Size
from uncertainty_monitor.estimate.postprocess import entropy
from uncertainty_monitor.estimate.postprocess.suppression import overlaps
from uncertainty_monitor.estimate.torch import weights

KIND = "student"
#: A student's outputs: aleatoric, epistemic, and the box's four variances as shares of its squared sides.
OUTPUTS = 6
#: Added before a logarithm is taken.
FLOOR = 1e-6
#: This many inputs summarise a candidate. The rest are its class probabilities and features.
SUMMARIES = 24
#: Standard deviations at which the inputs are clipped.
_FURTHEST = 6.0


class TrainedFor(NamedTuple):
    """The model and input that a student was trained for. Its outputs mean nothing for any other."""

    model: str
    layout: str
    size: str
    features: str


class SinglePass(NamedTuple):
    """One pass over one image. `features` (N, D) are those before the last layer, and D is 0 if the model has none."""

    candidates: Candidates
    features: Tensor
    layout: ModelLayout
    size: Size

    def best(self) -> tuple[Tensor, Tensor]:
        """Each candidate's score (N,), and the column that holds it."""
        probabilities = self.candidates.probabilities[0]
        scores, columns = (probabilities[:, :-1] if self.layout.softmax else probabilities).max(dim=1)
        return scores, columns

    def inputs(self, index: Tensor) -> Tensor:
        """The student's inputs (M, K) for the candidates at `index`."""
        probabilities, boxes = self.candidates.probabilities[0, index], self.candidates.boxes[0, index]
        scores = (probabilities[:, :-1] if self.layout.softmax else probabilities).amax(dim=1)
        outcomes = probabilities if self.layout.softmax else entropy.as_outcomes(scores)
        x, y, wide, high = (boxes[:, at] / side for at, side in enumerate(self.size[::-1] * 2))
        nothing, rest = outcomes[:, -1], probabilities.sum(dim=1) - scores
        amounts = [scores, 1 - scores, nothing, rest - nothing * self.layout.softmax, entropy.entropy(outcomes)]
        amounts += [wide, high] if self.layout.suppresses else [wide, high, *self._competition(index)]
        plain = torch.stack(amounts, dim=1).clamp(min=0)
        inputs = [plain, (plain + FLOOR).log(), torch.stack([x, y], dim=1), probabilities.clamp(min=0).sqrt()]
        return torch.cat([*inputs, self.features[index]], dim=1)

    def _competition(self, index: Tensor) -> list[Tensor]:
        """Four sums (M,) of IoU with the other queries, since sampling changes which query takes an object."""
        scores, _ = self.best()
        others = index[:, None] != torch.arange(len(scores), device=index.device)
        overlap = overlaps(self.candidates.boxes[0])[index].clamp(0, 1) * others
        return [(overlap**power * weight).sum(dim=1) + 1e-3 for power in (1, 4) for weight in (1, scores)]


class Student(NamedTuple):
    """A perceptron with one hidden layer, from standardised inputs (M, K) to the outputs' logarithms."""

    centre: Tensor
    scale: Tensor
    hidden: Tensor
    hidden_bias: Tensor
    last: Tensor
    last_bias: Tensor

    def logarithms(self, inputs: Tensor) -> Tensor:
        """(M, OUTPUTS)."""
        standard = ((inputs - self.centre) * self.scale).clamp(-_FURTHEST, _FURTHEST)
        hidden = functional.silu(functional.linear(standard, self.hidden, self.hidden_bias))
        return functional.linear(hidden, self.last, self.last_bias)

    def predict(self, inputs: Tensor) -> Tensor:
        """(M, OUTPUTS), each from 0 to 1."""
        return self.logarithms(inputs).clamp(max=0).exp()

    def uncertainty(self, single: SinglePass, index: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Aleatoric and epistemic uncertainty (M,), and covariance (M, 4, 4), of the candidates at `index`."""
        inputs = single.inputs(index)
        if inputs.shape[1] != len(self.centre):
            raise InputError("the student does not fit this model's outputs. Run `uncertainty-monitor distil` again")
        outputs = self.predict(inputs)
        variances = outputs[:, 2:] * squared_sides(single.candidates.boxes[0, index])
        return outputs[:, 0], outputs[:, 1], variances.diag_embed()

    def save(self, path: Path, trained_for: TrainedFor, notes: dict[str, object]) -> None:
        """Write a safetensors file. `notes` are stored, and never read back."""
        weights.save(path, KIND, self._asdict(), notes | trained_for._asdict())


def squared_sides(boxes: Tensor) -> Tensor:
    """The unit (M, 4) of the variances of boxes (M, 4)."""
    return boxes[:, 2:].clamp(min=1).square().repeat(1, 2)


def load(path: Path, trained_for: TrainedFor, device: torch.device) -> Student:
    """Read a student. InputError if it was trained for something else."""
    tensors, facts = weights.load(path, KIND)
    weights.check_trained_for(path, facts, trained_for._asdict(), "distil")
    inputs, units = (tensors.get(name, torch.empty(0)).numel() for name in ("centre", "hidden_bias"))
    shapes = (inputs,), (inputs,), (units, inputs), (units,), (OUTPUTS, units), (OUTPUTS,)
    if {name: each.shape for name, each in tensors.items()} != dict(zip(Student._fields, shapes, strict=True)):
        raise InputError(f"{path}: is damaged. Train it again")
    return Student(**{name: each.to(device, torch.float32) for name, each in tensors.items()})
