"""A segmentation model's stages for images of one size: its samples become maps, and the maps become detections."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.estimates import BOX_2D, Estimates, Maps, Pixels
from uncertainty_monitor.estimate.pipeline.capture import Captured
from uncertainty_monitor.estimate.pipeline.layouts import SEGMENTS, Size
from uncertainty_monitor.estimate.pipeline.methods import EPISTEMIC, class_names, variant_of
from uncertainty_monitor.estimate.pipeline.network import Network
from uncertainty_monitor.estimate.pipeline.preprocess import SHIFTS, Preprocessor, moved
from uncertainty_monitor.estimate.pipeline.stages import BROKEN_MODEL, check_samples
from uncertainty_monitor.estimate.postprocess import entropy
from uncertainty_monitor.estimate.segmentation import metaseg
from uncertainty_monitor.estimate.segmentation.components import Components, Prediction
from uncertainty_monitor.estimate.settings import Method, Settings
from uncertainty_monitor.estimate.stochastic.distribution import one_image, sample

#: A class is a byte, and label images keep 255 for the void.
_MOST_CLASSES = 255


class Segmenter:
    """Refuses to start if its samples do not differ, or if its outputs are not what the settings say."""

    def __init__(
        self, networks: Sequence[Network], method: Method, settings: Settings, image: Size, device: torch.device
    ) -> None:
        info = networks[0].info
        self._networks, self._method, self._settings, self._size = networks, method, settings, image
        self.preprocess = Preprocessor(SEGMENTS, info, settings, image, device, method)
        self._layout, self._transform = self.preprocess.layout, self.preprocess.transform
        self._forwards = [network.forward(variant_of(method, info)) for network in networks]
        self._reduce = Captured(self._reduced, fuse=settings.compile)
        count, self._has_softmax = self._probe(self.preprocess.noise())
        self.names = class_names(settings.classes or info.classes, count)
        #: The classes whose components are detections.
        self.chosen = _chosen(settings.components, self.names)
        path = settings.metaseg
        self._metaseg = metaseg.load(Path(path), self.trained_for(), self.chosen, count) if path else None

    def __call__(self, image: Pixels) -> Estimates:
        """The maps of an image of this size, and its components as detections."""
        found, kept = self.components(image)
        scores = self._metaseg.quality(metaseg.features(found, len(self.names))) if self._metaseg else found.medians
        kept = kept[np.argsort(-scores[kept], kind="stable")]
        pixels, is_epistemic = found.prediction, self._method in EPISTEMIC
        information, unstated = found.mean(pixels.information)[kept], np.full(len(kept), np.nan, np.float32)
        epistemic = pixels.information if is_epistemic else np.full(self._size, np.nan, np.float32)
        return Estimates(
            labels=[self.names[each] for each in found.classes[kept].tolist()],
            scores=scores[kept],
            aleatoric=found.mean(pixels.aleatoric)[kept],
            epistemic=information if is_epistemic else unstated,
            sensitivity=information if self._method == "shifts" else unstated,
            boxes=found.boxes()[kept],
            covariance=np.zeros((len(kept), BOX_2D, BOX_2D), np.float32),
            maps=Maps(pixels.classes, pixels.aleatoric, epistemic),
        )

    def components(self, image: Pixels) -> tuple[Components, NDArray[np.intp]]:
        """The chosen classes' components, and the indices of those reported. MetaSeg changes only scores."""
        classes, figures, finite = self._reduce(*self._outputs(image))
        if not finite:
            raise InputError(BROKEN_MODEL)
        found = Components(Prediction(*classes.cpu().numpy(), *figures.cpu().numpy()), self.chosen)
        reported = (found.medians >= self._settings.threshold) & (found.sizes >= self._settings.least_area)
        return found, np.flatnonzero(reported)

    def trained_for(self) -> dict[str, str]:
        """What MetaSeg must have been fitted for."""
        layout, dropped = self._layout, self._method in ("dropout", "last_layer")
        return {
            "weights": "+".join(sorted(network.fingerprint() for network in self._networks)),
            "method": f"{self._method} at rate {self._settings.rate}" if dropped else self._method,
            "images": "{}x{}".format(*self._size),
            "input": "{}x{}".format(*self._transform.size),
            "pixels": " ".join(f"{each:.2f}" for each in (*layout.mean, *layout.scale))
            + (" BGR" if layout.bgr else ""),
        }

    def _outputs(self, image: Pixels) -> tuple[Tensor, ...]:
        """Logits (S, C, h, w), and for last_layer that layer's features and weight."""
        images = self.preprocess(image)
        members = [forward(images) for forward in self._forwards]
        shapes = sorted({tuple(member[0].shape) for member in members})
        if len(shapes) > 1 or len(shapes[0]) != images.ndim or not 1 < shapes[0][1] <= _MOST_CLASSES:
            raise InputError(
                f"the model gives shape {' and '.join(map(str, shapes))}, but its layout is "
                f"(batch, 2 to {_MOST_CLASSES} classes, height, width). Check layout"
            )
        if self._method == "factors":
            return (sample(*one_image(members[0]), self._settings.samples),)
        if self._method == "last_layer":
            return members[0][0], *members[0][-2:]
        return (torch.cat([member[0] for member in members]) if len(members) > 1 else members[0][0],)

    def _probe(self, noise: Pixels) -> tuple[int, bool]:
        """The count of classes, and whether the model ends in a softmax of its own."""
        logits, *last_layer = self._outputs(noise)
        logits = logits.float().clone()
        if not logits.isfinite().all():
            raise InputError(BROKEN_MODEL)
        if self._method in ("dropout", "ensemble"):
            check_samples(self._method, logits.flatten(1), self._outputs(noise)[0].float().flatten(1))
        if last_layer:
            features, weight = last_layer
            if features.ndim != logits.ndim or weight.shape != (logits.shape[1], features.shape[1]):
                raise InputError("method last_layer needs that layer to be the 1x1 convolution that gives the logits")
        summed = ((logits >= 0).all(dim=1) & ((logits.sum(dim=1) - 1).abs() < 0.01)).flatten(1).all(dim=1)  # noqa: PLR2004
        if summed.any() != summed.all():
            raise InputError("an ensemble's models must all give logits, or all give probabilities")
        return logits.shape[1], bool(summed.all())

    def _reduced(self, logits: Tensor, *last_layer: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A Prediction's byte planes (2, H, W) and float planes (4, H, W), and whether all are finite.

        Samples are reduced at the logits' size, so only their mean is enlarged.
        """
        samples = logits.float()
        if self._method == "shifts":  # A pixel's shift can be undone only at the input's size.
            passes = zip(_resized(samples, self._transform.size), SHIFTS, strict=True)
            samples = torch.cat([moved(each[None], -right, -down) for each, (right, down) in passes])
        samples = samples if self._has_softmax else samples.softmax(dim=1)
        mean = samples.mean(dim=0, keepdim=True)
        # A stochastic network's samples differ by the noise in the labels, which is aleatoric.
        aleatoric, information = entropy.split((mean if self._method == "factors" else samples).movedim(1, -1))
        if last_layer:
            information = self._closed_form(mean, *last_layer).minimum(aleatoric)
            aleatoric = aleatoric - information
        uncertainty = torch.stack([aleatoric, information])
        probabilities = _resized(mean, self._size)[0]
        best, winner = probabilities.max(dim=0, keepdim=True)
        second, runner_up = probabilities.scatter(0, winner, 0).max(dim=0, keepdim=True)
        figures = torch.cat([best, best - second, _resized(uncertainty[None], self._size)[0]]).clamp(0, 1)
        return torch.cat([winner, runner_up]).byte(), figures, logits.isfinite().all() & uncertainty.isfinite().all()

    def _closed_form(self, probabilities: Tensor, features: Tensor, weight: Tensor) -> Tensor:
        """The mutual information (h, w). A model may enlarge its logits after the last layer."""
        outcomes = _resized(probabilities, features.shape[2:]).movedim(1, -1)
        cells = entropy.last_layer_information(
            outcomes, features.float().movedim(1, -1), weight.float(), self._settings.rate
        )
        return _resized(cells[None], probabilities.shape[2:])[0, 0]


def _resized(planes: Tensor, size: Sequence[int]) -> Tensor:
    return planes if tuple(planes.shape[2:]) == tuple(size) else functional.interpolate(planes, size, mode="bilinear")


def _chosen(components: Sequence[str], names: Sequence[str]) -> list[int]:
    if unknown := [name for name in components if name not in names]:
        raise InputError(f"components names {unknown[0]!r}, but the model's classes are {', '.join(names)}")
    return [index for index, name in enumerate(names) if not components or name in components]
