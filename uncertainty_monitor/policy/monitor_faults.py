"""The causes that come from the monitor itself: its errors, stalls, clock and outputs, and input that it cannot use.

After an error or broken input, the next decision improves neither the risk nor the limit.
"""

from __future__ import annotations

from uncertainty_monitor.belief.source import Source
from uncertainty_monitor.clock import FOREVER, SECOND
from uncertainty_monitor.config.constants import FEW
from uncertainty_monitor.errors import LimitError, MalformedMessageError
from uncertainty_monitor.policy.causes import Cause, Finding
from uncertainty_monitor.policy.policy import Policy

#: An error counts for this long. Errors that keep coming for longer than the second figure stop the vehicle.
_ERROR_STANDS, _ERRORS_LAST = SECOND // 2, 2 * SECOND
#: A clock that goes back twice within this many ticks is two clocks, and not a bag that loops.
_LEAST_RUN = 20


class MonitorFaults:
    """Takes each event as it happens, and outlasts a run. Call `start_run` first. Times are in nanoseconds."""

    def __init__(self) -> None:
        #: Which outputs do not arrive, and why. Empty if all do.
        self.undelivered = ""
        self._malformed_at: dict[str, int] = {}
        self._ticks_since_jump = _LEAST_RUN

    def start_run(self, policy: Policy) -> None:
        """Forget the causes of the last run, but for outputs that do not arrive."""
        self._policy = policy
        #: Each cause that an event gave, with the time until which it stands.
        self._timed: dict[Cause, tuple[Finding, int]] = {}
        self._with_nan: set[Source] = set()
        self._error, self._errors_since, self.error_until = "", 0, 0
        #: False while `find` would give nothing, which saves each decision a call.
        self.pending = False
        self.set_undelivered(self.undelivered)

    def find(self, now: int) -> list[Finding]:
        """The causes that stand."""
        self._timed = {cause: entry for cause, entry in self._timed.items() if now <= entry[1]}
        findings = [finding for finding, _ in self._timed.values()]
        # What is missing from a frame may be on the path, so it counts until a whole frame comes.
        self._with_nan = {source for source in self._with_nan if source.voting and source.delivery.frames_with_nan}
        for source in sorted(self._with_nan, key=lambda source: source.index):
            self._policy.forbid_improvement()
            if source.delivery.frames_with_nan >= FEW:
                findings.append(Cause.OBJECTS_WITH_NAN.found(source.name))
        if now < self.error_until:
            lasting = now - self._errors_since > _ERRORS_LAST
            findings.append((Cause.MONITOR_BROKEN if lasting else Cause.MONITOR_ERROR).found(error=self._error))
        self.pending = bool(findings or self._with_nan)
        return findings

    def raised(self, error: Exception, now: int) -> None:
        """The monitor's own code raised."""
        if now >= self.error_until:
            self._errors_since = now
        self._error, self.error_until = f"{type(error).__name__}: {error}"[:200], now + _ERROR_STANDS
        self.pending = True
        self._policy.forbid_improvement()

    def frame_with_nan(self, source: Source, *, was_voting: bool) -> None:
        """A frame had detections with no usable position."""
        self._with_nan.add(source)
        self.pending = True
        if was_voting:
            self._policy.forbid_improvement()

    def malformed_frame(self, source: Source) -> None:
        """A source's message could not be read."""
        if source.voting:
            self._policy.forbid_improvement()

    def malformed_input(self, topic: str, error: MalformedMessageError, now: int) -> None:
        """Any other message could not be read. A topic that stays broken must not hold the limit down for good."""
        if not 0 <= now - self._malformed_at.get(topic, -FOREVER) < SECOND:
            self._policy.forbid_improvement()
        self._malformed_at[topic] = now
        if isinstance(error, LimitError):
            self._add(Cause.PAST_A_LIMIT.found(topic=topic, why=error), now + SECOND)

    def set_undelivered(self, why: str) -> None:
        """Some outputs do not arrive, or with no reason, all do."""
        self.undelivered = why
        self._timed.pop(Cause.OUTPUT_UNHEARD, None)
        if why:
            self._add(Cause.OUTPUT_UNHEARD.found(why=why), FOREVER)

    def stalled(self, seconds: float, until: int) -> None:
        """The process did not run, and its queued input is awaited until then."""
        self._add(Cause.MONITOR_STALLED.found(seconds=seconds), until)

    def clock_went_back(self, now: int) -> None:
        """A new run has started for that reason."""
        if self._ticks_since_jump < _LEAST_RUN:
            self._add(Cause.TWO_CLOCKS.found(), FOREVER)
        else:
            self._add(Cause.NEW_RUN.found(), now + SECOND)
        self._ticks_since_jump = 0

    def tick(self, now: int) -> None:
        """Count a tick. A time of 0 means that there is no clock yet."""
        self._ticks_since_jump += 1
        if self._ticks_since_jump == _LEAST_RUN:
            self._timed.pop(Cause.TWO_CLOCKS, None)
        if not now:
            self._add(Cause.NO_CLOCK.found(), 0)

    def shut_down(self) -> None:
        """The monitor is about to exit."""
        self._add(Cause.SHUT_DOWN.found(), FOREVER)

    def _add(self, finding: Finding, until: int) -> None:
        self._timed[finding.cause], self.pending = (finding, until), True
