"""Whether a source's messages come on time and can be used."""

from __future__ import annotations

from collections import deque
from enum import Enum

from uncertainty_monitor.belief.ego.dead_reckoning import DeadReckoning
from uncertainty_monitor.belief.timing import Stream
from uncertainty_monitor.clock import FOREVER, SECOND
from uncertainty_monitor.config.constants import (
    BEYOND,
    FEW,
    OLDEST_STAMP,
    POSITION_NOISE,
    PROBATION,
    SILENT_PERIODS,
    USUAL_PERIOD,
)
from uncertainty_monitor.config.schema import SourceSettings
from uncertainty_monitor.detections import Defect, Detections

_PROBATION, _LEAST_TIMEOUT = round(PROBATION * SECOND), round(SILENT_PERIODS * USUAL_PERIOD * SECOND)
_DEFECTS = {
    Defect.NOT_FINITE: "NaN or infinity",
    Defect.ZERO_SIZE: "a size of zero",
    Defect.ZERO_QUATERNION: "a zero quaternion",
    Defect.NO_CLASS: "no class or score",
    Defect.OUT_OF_RANGE: "a score or an uncertainty outside 0 to 1",
    Defect.IN_PIXELS: "a 3D box in pixels, and no pose in metres",
}


class DeliveryFault(Enum):
    """Each way for a source to be unhealthy, and how the status words it."""

    SILENT = "silent: {topic} {why}"
    LATE = "late: its data is {seconds:.1f} s old. Check its load and its clock"
    INVALID = "invalid: {why}"
    FROZEN = "frozen: {why}"
    OUT_OF_SERVICE = "out of service: an operator has taken it out"
    PROBATION = "on probation: sound for less than {seconds:.1f} s"


class Delivery:
    """One source's timing and validity. A fault shows at once, and ends after a probation."""

    def __init__(self, config: SourceSettings, stream: Stream) -> None:
        self._config, self._stream = config, stream
        self._timeout, self._max_lag = round(config.timeout * SECOND), round(config.max_lag * SECOND)
        self._silence = "has sent nothing"
        self._sound_since: int | None = None
        self._stall_until = self._stall_delay = self._stalled_at = self._queued_until = 0
        #: When its latest pauses ended, and their lengths.
        self._pauses: deque[tuple[int, int]] = deque(maxlen=FEW)
        #: The pause between bursts that is usual for it, or 0.
        self.pause = 0
        self._least_timeout = self._usual_timeout = _LEAST_TIMEOUT
        self._digest = self._changes = self._changed_at = 0
        self._changed_distance = 0.0
        #: The arrival of the last message, and of the last sound one.
        self.received_at = self.last_sound = 0
        #: When it becomes unhealthy, if nothing more arrives.
        self.silent_at = FOREVER
        #: Malformed messages and defective detections so far, and the latest frames in a row that held NaN.
        self.invalid = self.frames_with_nan = 0
        self.has_failed = False
        #: Why the transport distrusts its messages, even if they are valid. Empty if it does not.
        self.transport_fault = ""
        self.fault: DeliveryFault | None = DeliveryFault.SILENT
        self.reason = DeliveryFault.SILENT.value.format(topic=config.topic, why=self._silence)

    @property
    def stop_at(self) -> int:
        """When its `stop_timeout` runs out, if nothing valid arrives."""
        return max(self.last_sound + self.stop_timeout, self._queued_until)

    @property
    def stop_timeout(self) -> int:
        """How long it may send nothing sound."""
        return round(self._config.stop_timeout * SECOND) or 2 * self._usual_timeout

    def fall_silent(self) -> None:
        """Nothing arrived in time."""
        self.silent_at = FOREVER
        self._fail(DeliveryFault.SILENT, topic=self._config.topic, why=self._silence)

    def explain_silence(self, why: str) -> None:
        """Take what the transport knows about a silent topic."""
        self._silence = why
        if self.fault is DeliveryFault.SILENT:
            self.reason = DeliveryFault.SILENT.value.format(topic=self._config.topic, why=why)

    def set_in_service(self, *, in_service: bool) -> None:
        """Take it out, or put it back to wait for its next message and a probation."""
        if not in_service:
            self.silent_at = FOREVER
            self._fail(DeliveryFault.OUT_OF_SERVICE)
        elif self.fault is DeliveryFault.OUT_OF_SERVICE:
            self.fall_silent()

    def allow_for_stall(self, stall: int, now: int) -> None:
        """The monitor itself did not run for a while, so its messages may be in the queue, and are not late.

        A source that has sent nothing sound since the last stall is not waited for again.
        """
        if self.last_sound > self._stalled_at and now < self.stop_at and self.fault is not DeliveryFault.OUT_OF_SERVICE:
            self._queued_until = now + stall + _LEAST_TIMEOUT
            self.silent_at = max(self.silent_at, self._queued_until)
        self._stalled_at = now
        self._stall_delay, self._stall_until = stall, now + stall + SECOND // 2

    def reject(self, why: str, now: int) -> None:
        """Count a message that could not be read."""
        self._note_arrival(now)
        self.invalid += 1
        self._fail(DeliveryFault.INVALID, why=why)

    def take(self, frame: Detections, time: int | None, now: int, ego: DeadReckoning) -> None:
        """Check a frame that the stream placed at `time`."""
        self._note_arrival(now)
        stream = self._stream
        age = stream.age - (self._stall_delay if now < self._stall_until else 0)
        if stream.offset and ego.fresh_until:  # On a clock of their own, the vehicle's stamps say what time it is.
            behind = stream.offset - ego.stream.offset - ego.stream.lag
            age += behind if 0 < behind < OLDEST_STAMP * SECOND else 0
        defect = self._defect(frame) if frame.defects or self.frames_with_nan else None
        if self.transport_fault:
            self._fail(DeliveryFault.INVALID, why=f"{self._config.topic} {self.transport_fault}")
        elif time is None and age < self._max_lag:
            self._fail(DeliveryFault.FROZEN, why="its stamp does not advance")
        elif time is None or age > self._max_lag:
            self._fail(DeliveryFault.LATE, seconds=age / SECOND)
        elif defect:
            why = f"{frame.defects} of {len(frame.rows)} detections have {_DEFECTS[defect]}"
            self._fail(DeliveryFault.INVALID, why=why)
        elif self._repeats(frame, time, ego.distance if now < ego.fresh_until else None):
            self._fail(DeliveryFault.FROZEN, why="its detections repeat exactly, under new stamps")
        else:
            self.last_sound = now
            if self.fault:
                self._recover(now)

    def take_heartbeat(self, now: int) -> None:
        """Count a heartbeat as a valid, empty frame."""
        self._note_arrival(now)
        self.last_sound, self.frames_with_nan = now, 0
        if self.fault:
            self._recover(now)

    def _note_arrival(self, now: int) -> None:
        if self._pauses or now - self.received_at > _LEAST_TIMEOUT:
            self._learn_pauses(now)
        usual = int(SILENT_PERIODS * self._stream.period)
        usual = self._usual_timeout = usual if usual > self._least_timeout else self._least_timeout
        self.received_at, self.silent_at, self._silence = now, now + (self._timeout or usual), "has stopped"

    def _learn_pauses(self, now: int) -> None:
        """Pauses within `max_lag` that keep coming are normal for it. They count towards the age of its data."""
        pauses, pause = self._pauses, now - self.received_at
        if max(SILENT_PERIODS * self._stream.period, _LEAST_TIMEOUT) < pause <= self._max_lag:
            pauses.append((now, pause))
        while pauses and now - pauses[0][0] > FEW * 2 * self._max_lag:
            pauses.popleft()
        self.pause = max(length for _, length in pauses) if len(pauses) == FEW else 0
        self._least_timeout = max(int(BEYOND * self.pause), _LEAST_TIMEOUT)

    def _defect(self, frame: Detections) -> Defect:
        """The defect that makes the frame unusable, if every detection has one. One or two repairable ones do not."""
        if not frame.defects:
            self.frames_with_nan = 0
            return Defect.NONE
        self.invalid += frame.defects
        defects = frame.rows["defect"]
        worst = Defect(defects[defects != Defect.NONE].min())
        placeless = worst is Defect.NOT_FINITE or Defect.IN_PIXELS in defects
        self.frames_with_nan = self.frames_with_nan + 1 if placeless else 0
        unusable = frame.defects == len(defects) and (placeless or frame.defects >= FEW)
        return worst if unusable else Defect.NONE

    def _repeats(self, frame: Detections, time: int, driven: float | None) -> bool:
        """At rest a noiseless source may rightly repeat itself. Not so on the move, nor if it has always been noisy."""
        if frame.digest != self._digest or not len(frame.rows):
            self._changes = self._changes + 1 if time - self._changed_at < 2 * self._stream.period else 0
            self._digest, self._changed_at, self._changed_distance = frame.digest, time, driven or 0.0
            return False
        moved = self._changes > FEW if driven is None else driven - self._changed_distance > 2 * POSITION_NOISE
        return moved and time - self._changed_at >= self._config.frozen_after * SECOND

    def _fail(self, fault: DeliveryFault, **details: object) -> None:
        self.fault, self.reason = fault, fault.value.format(**details)
        self._sound_since, self.has_failed = None, True

    def _recover(self, now: int) -> None:
        if self._sound_since is None:
            self._sound_since = now
            self.fault, self.reason = DeliveryFault.PROBATION, DeliveryFault.PROBATION.value.format(seconds=PROBATION)
        elif now - self._sound_since >= _PROBATION:
            self.fault, self.reason = None, ""
