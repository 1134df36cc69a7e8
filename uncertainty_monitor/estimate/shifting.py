"""Compares a model's predictions on an image and on its eight shifts by one pixel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from uncertainty_monitor.estimate import answers
from uncertainty_monitor.estimate.answers import BORDER, Criteria, ObjectComparison, PixelComparison, ScoredBoxes
from uncertainty_monitor.estimate.estimates import Estimates, Pixels
from uncertainty_monitor.estimate.pipeline.preprocess import SHIFTS

#: Pixels right and down.
Shift = tuple[int, int]


class Comparison(NamedTuple):
    """A detector has no `pixels`. A segmentation's objects are its components."""

    objects: ObjectComparison
    pixels: PixelComparison | None


def scaled(image: Pixels, size: tuple[int, int]) -> Pixels:
    """The image at this height and width. Shifted before scaling, it would move by a fraction of the model's pixel."""
    return np.asarray(Image.fromarray(np.ascontiguousarray(image)).resize(size[::-1], Image.Resampling.BILINEAR))


def shifted(image: NDArray[Any], shift: Shift) -> NDArray[Any]:
    """An image (H, W, ...) moved right and down. The row or column that this uncovers repeats the edge."""
    (x, y), (high, wide) = shift, image.shape[:2]
    return image.take(np.arange(high) - y, axis=0, mode="clip").take(np.arange(wide) - x, axis=1, mode="clip")


def pixels_under_shifts(
    segment: Callable[[NDArray[Any]], NDArray[Any]], image: NDArray[Any], border: int = BORDER
) -> PixelComparison:
    """`segment` gives the classes (H, W) of an image (H, W, ...), and is called nine times."""
    return _pixels([segment(shifted(image, shift)) for shift in SHIFTS], SHIFTS, border)


def under_shifts(model: Callable[[Pixels], Estimates], image: Pixels, criteria: Criteria) -> Comparison:
    """The model should take the image without resizing it, and report scores down to `criteria.floor`."""
    return compare([model(shifted(image, shift)) for shift in SHIFTS], SHIFTS, image.shape, criteria)


def compare(views: Sequence[Estimates], shifts: Sequence[Shift], size: Sequence[int], criteria: Criteria) -> Comparison:
    """Line up what the model gave under each shift. The objects are those that any view reports."""
    detected = [ScoredBoxes.of(view, shift) for view, shift in zip(views, shifts, strict=True)]
    objects = detected[0].reported(criteria)
    # The first view's objects choose first, or one could lose its match to a neighbour that only a later view has.
    matches, rests = zip(*(answers.match_in(objects, view, criteria) for view in detected), strict=True)
    gained = rests[0].reported(criteria)
    for rest in rests[1:]:
        gained = gained.then(answers.match_in(gained, rest, criteria)[1].reported(criteria))
    found = [own.then(answers.match_in(gained, rest, criteria)[0]) for own, rest in zip(matches, rests, strict=True)]
    maps = [view.maps.classes for view in views if view.maps is not None]
    return Comparison(
        answers.stack_views(found, answers.inside(objects.then(gained).boxes, size, criteria.border), criteria),
        _pixels(maps, shifts, criteria.border) if maps else None,
    )


def _pixels(maps: Sequence[NDArray[Any]], shifts: Sequence[Shift], border: int) -> PixelComparison:
    classes = np.stack([shifted(each, (-x, -y)) for each, (x, y) in zip(maps, shifts, strict=True)])
    # The outermost pixels are missing from some views.
    return PixelComparison(classes, answers.interior(classes.shape[1:], max(border, 1)))
