"""The modes: prompt to escalate, and slow to recover."""

from __future__ import annotations

from collections.abc import Callable

from transitions import Machine

from uncertainty_monitor.config.constants import RELAPSE_DWELLS
from uncertainty_monitor.status import DEFENSIVE, NOMINAL, SAFE_STOP, Mode

_TRANSITIONS = [
    {"trigger": "stop", "source": [NOMINAL, DEFENSIVE], "dest": SAFE_STOP},
    {"trigger": "slow_down", "source": NOMINAL, "dest": DEFENSIVE},
    {"trigger": "recover", "source": SAFE_STOP, "dest": DEFENSIVE, "unless": "latched"},
    {"trigger": "recover", "source": DEFENSIVE, "dest": NOMINAL},
]


class Modes:
    """Follows the mode that the causes call for. Times are in nanoseconds."""

    state: Mode
    stop: Callable[[], bool]
    slow_down: Callable[[], bool]
    recover: Callable[[], bool]

    def __init__(self, dwell: int) -> None:
        self.dwell = dwell
        self._calm_since: int | None = None
        self._left_nominal: int | None = None
        self._held_until, self._starting = -1, True
        self.latched = False
        Machine(self, states=Mode, transitions=_TRANSITIONS, initial=SAFE_STOP, auto_transitions=False)

    def follow(self, called_for: Mode, now: int) -> None:
        """Escalate at once, or step back once less has been called for throughout the dwell."""
        if called_for is DEFENSIVE and self._starting:  # A cause at start-up counts as leaving NOMINAL.
            self._left_nominal = now + self.dwell
        if called_for >= self.state:
            self._calm_since = None
            if called_for > self.state:
                if self.state is NOMINAL:
                    self._note_relapse(now)
                (self.stop if called_for is SAFE_STOP else self.slow_down)()
        elif self._calm_since is None:
            self._calm_since = now
        elif now - self._calm_since >= self.dwell and not self.latched and not self.holds(now):
            self.release()

    def holds(self, now: int) -> bool:
        """Whether DEFENSIVE is kept because NOMINAL did not last."""
        return self.state is DEFENSIVE and now <= self._held_until

    def _note_relapse(self, now: int) -> None:
        if self._left_nominal is not None:
            self._held_until = self._left_nominal + RELAPSE_DWELLS * self.dwell
        self._left_nominal = now

    def release(self) -> None:
        """Step back now, whatever the latch and the dwell say."""
        self.latched, self._calm_since = False, None
        self.recover()
        self._starting &= self.state is not NOMINAL
