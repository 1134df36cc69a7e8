"""What the pipeline needs of a detector, whichever back end runs it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol

from torch import Tensor

from uncertainty_monitor.estimate.pipeline.layouts import Size

#: Takes float32 images (B, 3, H, W) of one shape, on the device. The next call overwrites its results.
Forward = Callable[[Tensor], tuple[Tensor, ...]]
#: `plain` gives the model's outputs for each image. `dropout` takes one, and gives them for each sample.
#: `last_layer` gives them, and then the features (1, N, D) before the last linear layer and that layer's weight: a row
#: for each class, and then four for the box if it has those. A segmentation's features are (1, D, h, w).
Variant = Literal["plain", "dropout", "last_layer"]


class Normalisation(NamedTuple):
    """Pixels from 0 to 1 are put in the model's order, lose the mean, and are divided by the standard deviation."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    bgr: bool = False


class ModelInfo(NamedTuple):
    """A model's metadata. A field is empty or None if the model does not state it."""

    layout: str
    classes: tuple[str, ...]
    #: The only size that it takes.
    size: Size | None
    variants: frozenset[Variant]
    normalisation: Normalisation | None = None


class Network(Protocol):
    """A loaded detector."""

    info: ModelInfo

    def forward(self, variant: Variant) -> Forward:
        """A new function that runs one variant, on torch's current stream."""

    def fingerprint(self) -> str:
        """A digest of the weights. An export has the digest of its torch model."""
