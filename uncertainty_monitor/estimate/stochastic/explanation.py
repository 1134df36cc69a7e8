"""From a model and an image to rotated factors and their flows, as arrays small enough for a page."""

from __future__ import annotations

from math import ceil, sqrt
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.estimates import Floats, Pixels
from uncertainty_monitor.estimate.pipeline.layouts import SEGMENTATION, SEGMENTS
from uncertainty_monitor.estimate.pipeline.methods import class_names
from uncertainty_monitor.estimate.pipeline.network import Network
from uncertainty_monitor.estimate.pipeline.preprocess import Preprocessor
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.stochastic.distribution import Factors, one_image
from uncertainty_monitor.estimate.stochastic.flows import flow_probabilities
from uncertainty_monitor.estimate.stochastic.rotation import Criterion, rotate
from uncertainty_monitor.estimate.torch.network import Detector, TorchNetwork

#: Of the mean and the loadings together. As text they take 16 MB.
_MOST_VALUES = 3_000_000
_MOST_FACTORS, _MOST_CLASSES = 64, 255
_CPU = torch.device("cpu")


class FactorExplanation(NamedTuple):
    """One image's factors, that with the most flow first."""

    classes: tuple[str, ...]
    #: (C, h, w).
    mean: Floats
    #: Both (R, C, h, w).
    loadings: Floats
    flows: Floats


def load(settings: Settings, detector: Detector | None = None) -> Network:
    """The detector, or else the settings' model. One image needs only the CPU."""
    if detector is not None:
        return TorchNetwork(detector, settings, _CPU)
    if len(settings.model) != 1:
        raise InputError("model must be set once, to an ONNX file that gives a mean, loadings and a diagonal")
    from uncertainty_monitor.estimate.onnx.network import OnnxNetwork  # noqa: PLC0415 (an extra of its own)

    return OnnxNetwork(Path(settings.model[0]).expanduser(), settings, _CPU)


def predict(network: Network, image: Pixels, settings: Settings) -> Factors:
    """One RGB image's factors, without the batch. The image reaches the model as it does in the estimator."""
    if image.shape[2:] != (3,) or image.dtype != np.uint8 or not image.size:
        raise InputError(f"an image must be (height, width, 3) of uint8, not {image.shape} of {image.dtype}")
    info = network.info._replace(layout=SEGMENTATION)
    preprocess = Preprocessor(SEGMENTS, info, settings, image.shape[:2], _CPU, "factors")
    with torch.no_grad():
        return one_image(network.forward("plain")(preprocess(image)))


def explanation(factors: Factors, classes: tuple[str, ...], criterion: Criterion) -> FactorExplanation:
    """Logits that are too many for a page are thinned to every n-th row and column."""
    rank, count, height, width = factors.loadings.shape
    if rank > _MOST_FACTORS or count > _MOST_CLASSES:
        most = f"{_MOST_FACTORS} and {_MOST_CLASSES}"
        raise InputError(f"the model has {rank} factors and {count} classes. A page holds at most {most}")
    names = class_names(classes, count)
    step = ceil(sqrt((rank + 1) * count * height * width / _MOST_VALUES))
    rows, columns = (slice((side - 1) % step // 2, None, step) for side in (height, width))
    mean = factors.mean[..., rows, columns]
    loadings = rotate(mean, factors.loadings[..., rows, columns], criterion).loadings
    return FactorExplanation(names, mean.numpy(), loadings.numpy(), flow_probabilities(mean, loadings).numpy())
