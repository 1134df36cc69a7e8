"""The 8-connected components of a segmentation, and their statistics. This module does not import torch."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from uncertainty_monitor.estimate.estimates import Floats

Classes = NDArray[np.uint8]
_EIGHT = np.ones((3, 3), bool)


class Prediction(NamedTuple):
    """A segmentation's per-pixel results, each (H, W)."""

    classes: Classes
    runner_up: Classes
    #: Of the winning class, and its lead over the runner-up.
    probability: Floats
    margin: Floats
    aleatoric: Floats
    #: The samples' mutual information, or 0 where a method has none.
    information: Floats


def numbered(classes: Classes, chosen: Iterable[int]) -> NDArray[np.int32]:
    """Each pixel's component, from 0, or -1 where its class is not chosen."""
    numbers, count = np.full(classes.shape, -1, np.int32), 0
    for each in chosen:
        if (mask := classes == each).any():
            own, found = ndimage.label(mask, _EIGHT)
            np.add(own, count - 1, out=numbers, where=mask)
            count += found
    return numbers


class Components:
    """The N components of the chosen classes. Their P pixels are kept in a row, one component after another."""

    def __init__(self, prediction: Prediction, chosen: Iterable[int]) -> None:
        self.prediction, numbers = prediction, numbered(prediction.classes, chosen).ravel()
        pixels, probability = np.flatnonzero(numbers >= 0), prediction.probability.ravel()
        # One sort both groups the pixels and ranks each group's probabilities.
        self._pixels = pixels[np.argsort(2.0 * numbers[pixels] + probability[pixels])]
        #: (P,): each pixel's component.
        self.owners = numbers[self._pixels]
        self.sizes = np.bincount(self.owners)
        self._starts = np.cumsum(self.sizes) - self.sizes
        self.classes = self.at(prediction.classes)[self._starts]
        lower, upper = (self._pixels[self._starts + middle // 2] for middle in (self.sizes - 1, self.sizes))
        #: Of the class's probability.
        self.medians: Floats = (probability[lower] + probability[upper]) / 2

    def at(self, plane: NDArray[Any]) -> NDArray[Any]:
        """A plane's values (P,) at the components' pixels."""
        return plane.ravel()[self._pixels]

    def total(self, values: NDArray[Any]) -> NDArray[Any]:
        """Each component's sum (N,) of values (P,)."""
        return np.bincount(self.owners, values, len(self.sizes))

    def mean(self, plane: Floats) -> Floats:
        """Each component's mean of a plane."""
        means: Floats = (self.total(self.at(plane)) / self.sizes).astype(np.float32)
        return means

    def boxes(self) -> Floats:
        """(N, 4): the centre and size of the least box that covers each."""
        places = np.stack(np.divmod(self._pixels, self.prediction.classes.shape[1])[::-1])
        near, far = np.minimum.reduceat(places, self._starts, 1), np.maximum.reduceat(places, self._starts, 1) + 1
        boxes: Floats = np.concatenate([(near + far) / 2, far - near]).T.astype(np.float32)
        return boxes

    def ious(self, truth: Classes, class_count: int) -> Floats:
        """Each one's IoU with the true components that it meets, less what others cover of them, as in MetaSeg.

        A label of `class_count` or more is void. A component that lies wholly in the void has NaN.
        """
        true_numbers, labels = numbered(truth, np.unique(self.classes)), self.at(truth)
        right = labels == self.classes[self.owners]
        met, true_sizes = self.at(true_numbers)[right], np.bincount(true_numbers[true_numbers >= 0], minlength=1)
        missed = true_sizes - np.bincount(met, minlength=len(true_sizes))
        owners, partners = np.divmod(np.unique(self.owners[right].astype(np.int64) * len(missed) + met), len(missed))
        unions = self.total(labels < class_count) + np.bincount(owners, missed[partners], len(self.sizes))
        ious: Floats = np.where(unions > 0, self.total(right) / np.maximum(unions, 1), np.nan).astype(np.float32)
        return ious
