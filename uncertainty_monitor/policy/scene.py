"""Causes from the whole scene: it has vanished, or every source is unsure of it. Times are in nanoseconds."""

from __future__ import annotations

import math

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.policy.causes import Cause, Finding


class WholeScene:
    """Either kind slows the vehicle at once, and stops it if nothing can be seen for `stop_dwell`."""

    def __init__(self, config: Config) -> None:
        self.settings = config.policy
        #: The causes to slow down, and the uncertainty if that is one.
        self.findings: list[Finding] = []
        self.uncertainty = 0.0
        #: The metres from the bumper beyond which the sources are blind.
        self.blind_beyond = math.inf
        self._since: int | None = None
        #: Whether the vehicle has been let go on, at a creep. That holds until the cause is over.
        self.accepted = False

    def take(self, uncertainty: float, blind_beyond: float) -> None:
        """`uncertainty` is NaN while the sources have nothing to go by, which does not show that fog has lifted."""
        if uncertainty >= 0:
            threshold = self.settings.scene_clear_threshold if self.uncertainty else self.settings.scene_threshold
            self.uncertainty = uncertainty if uncertainty >= threshold else 0.0
        self.blind_beyond, self.findings = blind_beyond, []
        if blind_beyond < math.inf:
            self.findings.append(Cause.SCENE_VANISHED.found())
        if self.uncertainty:
            self.findings.append(Cause.SCENE_UNCERTAIN.found(uncertainty=self.uncertainty))
        elif blind_beyond:
            self._since, self.accepted = None, self.accepted and blind_beyond < math.inf

    def lasting(self, now: int) -> list[Finding]:
        """The cause to stop, once nothing could be seen for the dwell."""
        if self.blind_beyond and not self.uncertainty:
            return []
        if self._since is None:
            self._since = now
        if self.accepted or now - self._since < self.settings.stop_dwell * SECOND:
            return []
        cause = Cause.UNCERTAINTY_LASTS if self.blind_beyond else Cause.BLINDNESS_LASTS
        return [cause.found(seconds=self.settings.stop_dwell)]
