"""A source's own prediction that it is failing. That is the only sign of a covered lens on a road that looks empty."""

from __future__ import annotations

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.constants import IMPAIRED_AFTER, PROBATION

#: The uncertainty that a failure at its threshold stands for.
AT_THRESHOLD = 0.5
_PROBATION, _LASTING = round(PROBATION * SECOND), round(IMPAIRED_AFTER * SECOND)


class PredictedFailure:
    """Times are in nanoseconds."""

    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._since = self._until = 0
        self._failure = 0.0
        #: Whether an earlier frame's figure still counts, and whether the failure has lasted.
        self.active = self.impaired = False

    def take(self, failure: float, time: int) -> float:
        """Take a frame's figure, and return the uncertainty that it stands for. One that is no probability is 1."""
        failure = failure if 0 <= failure <= 1 else 1.0
        steady, threshold = min(failure, self._failure), self._threshold
        if failure >= threshold:
            # The frames of a slow source are further apart than a probation, and still make one spell.
            goes_on = time < self._until or steady >= threshold
            self._since, self._until = self._since if goes_on else time, time + _PROBATION
        self.impaired = time < self._until and (self.impaired or self._until - _PROBATION - self._since >= _LASTING)
        self._failure, self.active = failure, bool(failure) or time < self._until
        return max(AT_THRESHOLD * (1 + (steady - threshold) / (1 - threshold)), 0.0)
