"""Flicker: how a prediction changes in the middle of three frames, where the first and last agree."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from uncertainty_monitor.estimate import answers
from uncertainty_monitor.estimate.answers import Criteria, ObjectComparison, PixelComparison, ScoredBoxes
from uncertainty_monitor.estimate.estimates import Estimates, Pixels
from uncertainty_monitor.estimate.shifting import Comparison

#: Objects move between frames, so boxes of one class need overlap no more than this.
_MOVING_OVERLAP = 0.3
#: Levels of 255. A pixel whose colour changes by more may be showing something else, such as a pole that passes.
_STILL = 16


def between_frames(images: Sequence[Pixels], views: Sequence[Estimates], criteria: Criteria) -> Comparison:
    """Compare the first and middle of three frames of one size. What enters or leaves is not evaluated."""
    return Comparison(_objects(views, images[0].shape, criteria), _pixels(images, views, criteria.border))


def _objects(views: Sequence[Estimates], size: Sequence[int], criteria: Criteria) -> ObjectComparison:
    first, middle, last = map(ScoredBoxes.of, views)
    first, last = first.reported(criteria), last.reported(criteria)
    rows, columns = answers.pair(first, last, criteria.overlap, _MOVING_OVERLAP)
    before, after = first.boxes[rows], last.boxes[columns]
    # Those that the last frame lacks are looked for too, so that none is taken for a neighbour with a new class.
    expected, evaluated = first.boxes.copy(), np.zeros(len(first.boxes), bool)
    expected[rows] = (before + after) / 2
    evaluated[rows] = answers.inside(before, size, criteria.border) & answers.inside(after, size, criteria.border)
    found, _ = answers.match_in(first._replace(boxes=expected), middle, criteria, _MOVING_OVERLAP)
    return answers.stack_views([first, found], evaluated, criteria)


def _pixels(images: Sequence[Pixels], views: Sequence[Estimates], border: int) -> PixelComparison | None:
    if not (maps := [view.maps.classes for view in views if view.maps is not None]):
        return None
    still = np.abs(np.diff(np.array(images, np.int16), axis=0)).max(axis=(0, 3)) <= _STILL
    return PixelComparison(np.stack(maps[:2]), (maps[0] == maps[2]) & still & answers.interior(still.shape, border))
