"""One run of the monitor, on a clock that only goes forward."""

from __future__ import annotations

import math
from typing import Protocol

from uncertainty_monitor.belief.belief import Belief
from uncertainty_monitor.belief.source import Source
from uncertainty_monitor.belief.synchronizer import Frame
from uncertainty_monitor.clock import FOREVER, SECOND
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.detections import Detections
from uncertainty_monitor.policy.braking import Compliance
from uncertainty_monitor.policy.causes import Cause, CauseHistory
from uncertainty_monitor.policy.faults import Faults
from uncertainty_monitor.policy.monitor_faults import MonitorFaults
from uncertainty_monitor.policy.policy import Policy
from uncertainty_monitor.status import DEFENSIVE, NOMINAL, SAFE_STOP, CauseDetail, SourceStatus, Status
from uncertainty_monitor.wire import Layout
from uncertainty_monitor.wiring import Wiring

HEARTBEAT = SECOND // 20
#: Autoware takes a diagnostic to be stale after a second.
_DIAGNOSTICS = 9 * SECOND // 20


class Outlet(Protocol):
    """Where the monitor's output goes: onto topics, or into a bag."""

    def objects(self, layout: Layout, data: bytes, now: int) -> None:
        """Take a serialized message. Its layout stays the same, once the lead source or a subscriber has set it."""

    def status(self, status: Status) -> None:
        """Take a status."""

    def diagnostics(self, status: Status) -> None:
        """Take a status that is to go out as diagnostics too."""


class Run:
    """Carries each frame through belief and policy to the outlet."""

    def __init__(
        self,
        config: Config,
        belief: Belief,
        policy: Policy,
        own_faults: MonitorFaults,
        wiring: Wiring,
        outlet: Outlet,
    ) -> None:
        self._wiring, self._outlet = wiring, outlet
        self._shadow = config.shadow
        self._selects = config.arbitration.method == "select"
        self.belief, self.policy = belief, policy
        self.faults, self._own_faults = Faults(config, belief), own_faults
        own_faults.start_run(policy)
        #: Set where the vehicle is sent the limit, and so has to keep to it.
        self.compliance: Compliance | None = None
        self._history = CauseHistory()
        self._heartbeat = self._diagnostics = self._wake = 0
        self._changes = -1
        self._sources: tuple[SourceStatus, ...] = ()
        self._health: list[tuple[bool, bool]] = []
        self._out_of_service: tuple[str, ...] = ()
        self._last: Status | None = None
        self.due = 0

    def take(self, source: Source, detections: Detections, now: int) -> None:
        """Take a source's frame."""
        belief = self.belief
        if source is belief.arbiter.primary and belief.synchronizer.holds(source):
            self.release(now, patient=False)  # The held frame's bytes are about to be replaced.
        was_voting = source.voting
        belief.take(source, detections, now)
        if source.delivery.frames_with_nan:
            self._own_faults.frame_with_nan(source, was_voting=was_voting)
        self.release(now)

    def reject(self, source: Source, why: str, now: int) -> None:
        """Take a message that could not be read."""
        self._own_faults.malformed_frame(source)
        self.belief.reject(source, why, now)
        self.release(now)

    def release(self, now: int, *, patient: bool = True) -> None:
        """Publish the objects of every frame that is ready, and the status if that makes it urgent."""
        belief, synchronizer, released = self.belief, self.belief.synchronizer, False
        while frame := synchronizer.next(belief.arbiter.primary, now if patient else FOREVER):
            self._publish(frame, now)
            released = True
        if belief.changes != self._changes or (
            released and (self.policy.worried or now < self._own_faults.error_until)
        ):
            self.decide(now)
        self.due = self._wake if self._wake < synchronizer.deadline else synchronizer.deadline

    def tick(self, now: int) -> None:
        """Act on the passing of time."""
        beat = now >= self._heartbeat
        if beat:
            self._heartbeat += HEARTBEAT if now < self._heartbeat + HEARTBEAT else now - self._heartbeat + HEARTBEAT
        belief = self.belief
        silent_at = belief.check(now)
        self._wake = self._heartbeat if self._heartbeat < silent_at else silent_at
        if now >= belief.synchronizer.deadline or belief.changes != self._changes:
            while frame := belief.synchronizer.next(belief.arbiter.primary, now):
                self._publish(frame, now)
        self.decide(now, announce=beat)
        self.due = self._wake if self._wake < belief.synchronizer.deadline else belief.synchronizer.deadline

    def decide(self, now: int, *, announce: bool = False, diagnose: bool = False) -> None:
        """Settle the mode. The status goes out if asked for, or if the mode or a source's health has changed."""
        belief, policy, faults = self.belief, self.policy, self.faults
        findings = faults.find(now)
        if faults.deadline < self._wake:
            self._wake = faults.deadline
        if self._own_faults.pending:
            findings += self._own_faults.find(now)
        if self.compliance:
            limit = policy.speed_limit if policy.mode is DEFENSIVE else math.inf
            findings += self.compliance.find(limit, abs(belief.speed(now)), policy.objects.binding_gap, now)
        if self._shadow and policy.latched:  # No operator is there to do it.
            policy.reset()
        policy.decide(findings, belief.sight, belief.speed(now), now, blind=faults.blind)
        last = self._last
        urgent = last is None or policy.mode is not last.mode or policy.braking.emergency != last.emergency
        if belief.changes != self._changes:
            health = [(source.healthy, source.in_service) for source in belief.sources]
            self._out_of_service = tuple([source.name for source in belief.sources if not source.in_service])
            urgent |= health != self._health
            self._changes, self._health, self._sources = belief.changes, health, ()
        if announce or urgent:
            self._announce(now, diagnose=diagnose or urgent)

    def repeat(self, seconds: float) -> None:
        """Send the last status again, with a note that the clock has stood still for this long."""
        if last := self._last:
            note = Cause.CLOCK_STOPPED.found(seconds=seconds)
            detail = CauseDetail(note.cause.code, "", 0, last.stamp)
            status = last._replace(causes=(*last.causes, note.text), details=(*last.details, detail))
            self._outlet.status(status)
            self._outlet.diagnostics(status)

    def _announce(self, now: int, *, diagnose: bool) -> None:
        policy, trusted, last = self.policy, self.belief.arbiter.trusted, self._last
        self._sources = self._sources or tuple([source.status() for source in self.belief.sources])
        explained = policy.findings or (last and last.causes)
        causes, details = self._history.explain(policy.findings, self._sources, now) if explained else ((), ())
        status = self._last = Status(
            now,
            policy.mode,
            self.faults.ready,
            policy.latched,
            policy.risk,
            policy.speed_limit,
            trusted.name if trusted else "",
            causes,
            self._sources,
            policy.braking.emergency,
            policy.driver is not None and policy.mode is not NOMINAL,
            self._shadow,
            policy.clear_distance,
            policy.mode is not NOMINAL and policy.can_reset,
            details,
            last.mode_since if last and last.mode is policy.mode else now,
            policy.refusal() if policy.mode is SAFE_STOP else "",
            self._out_of_service,
        )
        policy.published()
        self._outlet.status(status)
        if diagnose or now >= self._diagnostics:
            self._diagnostics = now + _DIAGNOSTICS
            self._outlet.diagnostics(status)

    def _publish(self, frame: Frame, now: int) -> None:
        belief, source = self.belief, frame.source
        lead, layout = self._lead(source)
        sent = False
        try:
            target = lead if lead.frame_group == source.frame_group else source
            objects = belief.fuse(frame, target, now)
            selected = source if self._selects else None
            data = frame.detections.data if selected else b""
            if not data:
                latest = target.latest or frame.detections
                data = self._wiring.writer(lead.index, layout).write(
                    belief.clocks.stamp(frame.time, (lead if lead.latest else source).stream.offset),
                    latest.frame,
                    latest.in_image,
                    objects[:0] if selected else objects,
                    [each.latest for each in belief.sources],
                )
            sent = True
            self._outlet.objects(layout, data, now)
            beliefs = belief.review(selected, now)
            self._sources = ()
            self.policy.assess(beliefs, belief.scene_uncertainty, belief.blind_beyond, belief.speed(now), frame.time)
        except OSError:
            raise  # The outlet's owner reports its errors, such as a full disk.
        except Exception as error:  # noqa: BLE001 (whatever went wrong, the planner must still get the objects)
            self._own_faults.raised(error, now)
            if not sent:
                self._pass_through(frame, layout, now)

    def _lead(self, fallback: Source) -> tuple[Source, Layout]:
        """The best supplier whose type is known, and the type in which the objects go out."""
        suppliers = self.belief.arbiter.suppliers
        for source in (*suppliers, fallback):
            if layout := self._wiring.layouts[source.index]:
                return source, self._wiring.output_for(layout, leads=source is suppliers[0])
        raise LookupError(f"{fallback.name} has sent a frame, but was never connected")

    def _pass_through(self, frame: Frame, layout: Layout, now: int) -> None:
        trusted = self.belief.arbiter.trusted
        offers = [(trusted, trusted.latest)] if trusted and trusted.time == frame.time else []
        for source, detections in (*offers, (frame.source, frame.detections)):
            if detections and detections.data and self._wiring.layouts[source.index] == layout:
                self._outlet.objects(layout, detections.data, now)
                return
