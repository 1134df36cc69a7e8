"""Compares a model's predictions in several views of a scene with those in the first view.

An object's prediction is its class if its score reaches the threshold, and otherwise nothing. A pixel's is its class.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from uncertainty_monitor.estimate.boxes import Reals, corners, intersection_and_union
from uncertainty_monitor.estimate.estimates import Estimates

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
#: Pixels along each edge that are not evaluated, since a shift brings things into view there and takes others out.
BORDER = 8


class Criteria(NamedTuple):
    """The thresholds that match two detections, and that decide whether a prediction has changed."""

    threshold: float = 0.25
    overlap: float = 0.5
    #: A score that crosses the threshold, and moves by no more than this, has only grazed it.
    graze: float = 0.1
    border: int = BORDER

    @property
    def floor(self) -> float:
        """The model must report scores down to this, or a graze looks like a loss."""
        return self.threshold - self.graze


@dataclass(frozen=True)
class ChangeTally:
    """Counts, which add up over images. A trial compares one object or pixel in one view with the first view."""

    subjects: int = 0
    #: Subjects with at least one change, and with at least one that is no graze.
    unsteady: int = 0
    firmly_unsteady: int = 0
    trials: int = 0
    #: Trials that changed, each in just one of these ways.
    lost: int = 0
    gained: int = 0
    reclassified: int = 0
    grazed: int = 0

    def __add__(self, other: ChangeTally) -> ChangeTally:
        return ChangeTally(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    @property
    def probability(self) -> float:
        """The share of trials that changed. Every share is NaN if nothing was evaluated."""
        return _share(self.lost + self.gained + self.reclassified + self.grazed, self.trials)

    @property
    def firm_probability(self) -> float:
        """The same, without the grazes."""
        return _share(self.lost + self.gained + self.reclassified, self.trials)

    @property
    def at_least_once(self) -> float:
        """The share of objects or pixels that changed in at least one trial."""
        return _share(self.unsteady, self.subjects)

    @property
    def firmly_at_least_once(self) -> float:
        """The same, without the grazes."""
        return _share(self.firmly_unsteady, self.subjects)


def _share(part: int, whole: int) -> float:
    return part / whole if whole else float("nan")


class PixelComparison(NamedTuple):
    """The classes (V, H, W) in V views that line up, and the pixels (H, W) that are evaluated."""

    classes: NDArray[Any]
    evaluated: Mask

    def changed(self) -> Mask:
        """(V - 1, H, W): where each later view differs from the first."""
        return np.asarray((self.classes[1:] != self.classes[0]) & self.evaluated)

    def tally(self) -> ChangeTally:
        """The counts. A pixel has no threshold, so every change is a reclassification."""
        changed, subjects = self.changed(), int(self.evaluated.sum())
        unsteady = int(changed.any(axis=0).sum())
        return ChangeTally(subjects, unsteady, unsteady, subjects * len(changed), reclassified=int(changed.sum()))


class ObjectComparison(NamedTuple):
    """N objects in V views. Where a view has no match, the label is empty and the score NaN."""

    #: (V, N), whether or not the score reaches the threshold.
    labels: NDArray[np.object_]
    scores: Reals
    #: (V, N, 4): centre and size. With no match, it is where the object was looked for.
    boxes: Reals
    criteria: Criteria

    def reported(self) -> Mask:
        """(V, N): where the score reaches the threshold."""
        return self.scores >= self.criteria.threshold

    def changes(self) -> dict[str, Mask]:
        """A mask (V - 1, N) for each kind of change from the first view."""
        before, after = self.reported()[0], self.reported()[1:]
        slight = np.abs(self.scores[1:] - self.scores[0]) <= self.criteria.graze
        return {
            "lost": before & ~after & ~slight,
            "gained": ~before & after & ~slight,
            "reclassified": before & after & (self.labels[1:] != self.labels[0]),
            "grazed": (before != after) & slight,
        }

    def firm(self) -> Mask:
        """(V - 1, N): the changes that are no graze."""
        kinds = self.changes()
        return kinds["lost"] | kinds["gained"] | kinds["reclassified"]

    def tally(self) -> ChangeTally:
        """The counts."""
        kinds, firm = self.changes(), self.firm()
        unsteady, firmly = (int(changed.any(axis=0).sum()) for changed in (firm | kinds["grazed"], firm))
        return ChangeTally(
            firm.shape[1], unsteady, firmly, firm.size, **{kind: int(at.sum()) for kind, at in kinds.items()}
        )


class ScoredBoxes(NamedTuple):
    """One view's labels (N,), scores (N,) and boxes (N, 4), as centre and size in pixels."""

    labels: NDArray[np.object_]
    scores: Reals
    boxes: Reals

    @classmethod
    def of(cls, estimates: Estimates, shift: tuple[int, int] = (0, 0)) -> ScoredBoxes:
        """Undo the image's shift (pixels right and down), and drop boxes with no area."""
        found = cls(np.array(estimates.labels, object), estimates.scores, estimates.boxes - np.array([*shift, 0, 0]))
        return found.take(found.boxes[:, 2:].min(axis=1) > 0)

    def take(self, chosen: Mask | Indices) -> ScoredBoxes:
        """The chosen rows."""
        return ScoredBoxes(self.labels[chosen], self.scores[chosen], self.boxes[chosen])

    def without(self, chosen: Indices) -> ScoredBoxes:
        """All but the chosen rows."""
        return self.take(np.setdiff1d(np.arange(len(self.scores)), chosen))

    def then(self, other: ScoredBoxes) -> ScoredBoxes:
        """These rows, followed by the other's."""
        return ScoredBoxes._make(map(np.concatenate, zip(self, other, strict=True)))

    def reported(self, criteria: Criteria) -> ScoredBoxes:
        """Those that reach the threshold."""
        return self.take(self.scores >= criteria.threshold)


def pair(first: ScoredBoxes, second: ScoredBoxes, overlap: float, alike: float = 1.0) -> tuple[Indices, Indices]:
    """The indices of one-to-one matches. Boxes of one class go first, and need only an IoU of `alike`."""
    ratio, same = _overlaps(first, second)
    affinity = np.where((ratio >= overlap) | (same & (ratio >= alike)), ratio + 2 * same, 0)
    rows, columns = linear_sum_assignment(affinity, maximize=True)
    kept = affinity[rows, columns] > 0
    return rows[kept], columns[kept]


def _overlaps(first: ScoredBoxes, second: ScoredBoxes) -> tuple[Reals, Mask]:
    """(N, M): the intersection over union, and whether the classes agree."""
    common, union = intersection_and_union(first.boxes, second.boxes)
    return common / union, first.labels[:, None] == second.labels


def inside(boxes: Reals, size: Sequence[int], border: int) -> Mask:
    """Which boxes keep clear of the border of an image of this height and width."""
    low, high = corners(boxes)
    return np.asarray(((low >= border) & (high <= np.array([size[1], size[0]]) - border)).all(axis=-1))


def interior(size: Sequence[int], border: int) -> Mask:
    """(H, W): the pixels that lie inside the border."""
    mask = np.zeros(size[:2], bool)
    mask[border : size[0] - border, border : size[1] - border] = True
    return mask


def match_in(
    objects: ScoredBoxes, view: ScoredBoxes, criteria: Criteria, alike: float = 1.0
) -> tuple[ScoredBoxes, ScoredBoxes]:
    """Each object's match in `view`, preferring boxes above the threshold, and the view's unmatched boxes."""
    count, rest = len(objects.scores), []
    found = ScoredBoxes(np.full(count, "", object), np.full(count, np.nan, np.float32), objects.boxes.copy())

    def note(rows: Indices, matches: ScoredBoxes) -> None:
        for ours, theirs in zip(found, matches, strict=True):
            ours[rows] = theirs

    # Boxes of one class that overlap are one object, so a second box on it is neither a gain nor, later, a loss.
    reported = view.reported(criteria)
    ratio, same = _overlaps(objects, reported)
    if (covers := same & (ratio >= criteria.overlap)).any():
        rows = np.flatnonzero(covers.any(axis=1))
        note(rows, reported.take((ratio * covers)[rows].argmax(axis=1)))
    for candidates in reported.without(covers.nonzero()[1]), view.take(view.scores < criteria.threshold):
        missing = np.flatnonzero(np.isnan(found.scores))
        rows, columns = pair(objects.take(missing), candidates, criteria.overlap, alike)
        note(missing[rows], candidates.take(columns))
        rest.append(candidates.without(columns))
    return found, ScoredBoxes.then(*rest)


def stack_views(views: Sequence[ScoredBoxes], evaluated: Mask, criteria: Criteria) -> ObjectComparison:
    """Stack views that list the same objects in the same order."""
    labels, scores, boxes = (np.stack(column)[:, evaluated] for column in zip(*views, strict=True))
    return ObjectComparison(labels, scores, boxes, criteria)
