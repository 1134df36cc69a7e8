"""Each measure's counts and worst cases, gathered frame by frame in bounded memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from heapq import nlargest
from math import isnan
from typing import Any

from uncertainty_monitor.estimate.answers import ChangeTally, Criteria
from uncertainty_monitor.estimate.estimates import Estimates, Pixels
from uncertainty_monitor.estimate.flicker import between_frames
from uncertainty_monitor.estimate.pipeline.preprocess import SHIFTS
from uncertainty_monitor.estimate.shifting import Comparison, compare, shifted
from uncertainty_monitor.offline.audit.cases import Case, NamedImage, object_case, pixel_case

TITLES = {"shift": "Under a shift of one pixel", "flicker": "Between frames", "repeat": "On the same image again"}
_CASES_KEPT, _WINDOW = 6, 3
_DIRECTIONS = [f"{('up', '', 'down')[y + 1]} {('left', '', 'right')[x + 1]}".strip() or "unshifted" for x, y in SHIFTS]


@dataclass
class Measure:
    """One of TITLES, for objects or for pixels."""

    test: str
    subject: str
    tally: ChangeTally = field(default_factory=ChangeTally)
    worst: list[Case] = field(default_factory=list)

    @property
    def title(self) -> str:
        """The measure's heading."""
        return f"{TITLES[self.test]}: {self.subject}"

    def add(self, tally: ChangeTally, case: Case | None) -> None:
        """Count one frame."""
        self.tally += tally
        self.worst = nlargest(_CASES_KEPT, [*self.worst, *filter(None, [case])], key=lambda each: each.severity)

    def record(self) -> dict[str, Any]:
        """For JSON, which has no NaN."""
        names = "probability", "firm_probability", "at_least_once", "firmly_at_least_once"
        shares = {name: None if isnan(share := getattr(self.tally, name)) else share for name in names}
        worst = [{"frame": case.frame, "finding": case.finding, "box": case.box} for case in self.worst]
        return {**shares, **asdict(self.tally), "worst": worst}


class Findings:
    """Give `repeat` for a model that draws samples, to measure how much it changes with no shift at all."""

    def __init__(
        self, model: Callable[[Pixels], Estimates], criteria: Criteria, *, consecutive: bool, repeat: bool
    ) -> None:
        self._model, self._criteria, self._consecutive, self._repeat = model, criteria, consecutive, repeat
        self._recent: deque[tuple[NamedImage, Estimates]] = deque(maxlen=_WINDOW)
        self._measures: dict[tuple[str, str], Measure] = {}
        self._last = -1

    @property
    def measures(self) -> list[Measure]:
        """In the order of TITLES."""
        return sorted(self._measures.values(), key=lambda measure: list(TITLES).index(measure.test))

    def add(self, number: int, name: str, image: Pixels) -> None:
        """Count frame `number`, at the model's scale. If the model raises, nothing is counted."""
        results = [self._model(shifted(image, shift)) for shift in SHIFTS]
        if self._repeat:
            again = compare([results[0], self._model(image)], [(0, 0)] * 2, image.shape, self._criteria)
            self._count("repeat", name, again, [NamedImage("first run", image), NamedImage("second run", image)])
        # The predictions have been shifted back, so they are all drawn on the image as it is.
        views = [NamedImage(direction, image) for direction in _DIRECTIONS]
        self._count("shift", name, compare(results, SHIFTS, image.shape, self._criteria), views)
        follows = self._consecutive and number == self._last + 1
        if not follows or (self._recent and self._recent[-1][0].pixels.shape != image.shape):
            self._recent.clear()
        self._last = number
        self._recent.append((NamedImage(name, image), results[0]))
        if len(self._recent) == _WINDOW:
            frames, estimates = zip(*self._recent, strict=True)
            comparison = between_frames([frame.pixels for frame in frames], estimates, self._criteria)
            self._count("flicker", frames[1].name, comparison, frames, shown=1)

    def _count(
        self, test: str, frame: str, comparison: Comparison, views: Sequence[NamedImage], shown: int = 0
    ) -> None:
        self._measure(test, "objects").add(comparison.objects.tally(), object_case(frame, comparison.objects, views))
        if comparison.pixels is not None:
            self._measure(test, "pixels").add(
                comparison.pixels.tally(), pixel_case(frame, comparison.pixels, views[shown])
            )

    def _measure(self, test: str, subject: str) -> Measure:
        return self._measures.setdefault((test, subject), Measure(test, subject))
