"""What the pipeline needs of a detector, whichever back end runs it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol

from torch import Tensor

from uncertainty_monitor.estimate.pipeline.layouts import Size

#: Takes float32 images (B, 3, H, W) on the device, always of one shape. Its results last until the next call.
Forward = Callable[[Tensor], tuple[Tensor, ...]]
#: `plain` gives the model's outputs for each image. `dropout` takes one, and gives them for each sample.
#: `last_layer` gives them, and then the features (1, N, D) before the last linear layer and that layer's weight: a row
#: for each class, and then four for the box if it has those. A segmentation's features are (1, D, h, w).
Way = Literal["plain", "dropout", "last_layer"]


class Normalisation(NamedTuple):
    """Pixels from 0 to 1 are put in the model's order, lose the mean, and are divided by the standard deviation."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    bgr: bool = False


class Facts(NamedTuple):
    """What a model says of itself. Each is empty or None where it does not say."""

    layout: str
    classes: tuple[str, ...]
    #: The only size that it takes.
    size: Size | None
    ways: frozenset[Way]
    normalisation: Normalisation | None = None


class Network(Protocol):
    """A loaded detector."""

    facts: Facts

    def forward(self, way: Way) -> Forward:
        """A new function that runs it in one of its ways, on torch's current stream."""

    def fingerprint(self) -> str:
        """What tells its weights from any others. An export of a torch model has that model's."""
