"""From the objects, the sight and the faults to the clear distance, the mode, its causes and the speed limit.

Never go faster than can stop within the clear distance, and never slow down without such a reason.
"""

from __future__ import annotations

import math
from operator import attrgetter

from uncertainty_monitor.belief.visibility.sight import Sight
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.constants import REST
from uncertainty_monitor.config.schema import Config, PolicySettings
from uncertainty_monitor.detections import Records
from uncertainty_monitor.policy.braking import Braking
from uncertainty_monitor.policy.causes import Cause, Effect, Finding
from uncertainty_monitor.policy.clear_distance import Objects
from uncertainty_monitor.policy.driver import Driver
from uncertainty_monitor.policy.limit import Limit
from uncertainty_monitor.policy.machine import Modes
from uncertainty_monitor.policy.scene import WholeScene
from uncertainty_monitor.status import DEFENSIVE, NOMINAL, SAFE_STOP
from uncertainty_monitor.stopping import stoppable_speed, stopping_distance

_SEVERITY = attrgetter("cause.place")
#: Stops that cannot end while the vehicle stands, if there is nothing to see. So at rest they may be released.
_ACCEPTABLE = Cause.BLINDNESS_LASTS, Cause.UNCERTAINTY_LASTS


class Policy:
    """Call `assess` for each frame, and `decide` whenever a decision is wanted. Times are in nanoseconds."""

    def __init__(self, config: Config) -> None:
        self._settings, self._vehicle, self._sources = config.policy, config.vehicle, sorted(config.sources)
        self._brakes = config.vehicle.reaction_time, config.vehicle.deceleration
        self._take_over_time = config.driver.take_over_time
        self._modes = Modes(round(config.policy.recovery_dwell * SECOND))
        self._limit, self._scene, self.braking = Limit(config), WholeScene(config), Braking(config.vehicle)
        self.objects = Objects(config)
        self.driver = Driver(config.driver) if config.driver.topic else None

        #: The unsigned speed as last known. With no topic for it, that is the top speed.
        self._speed = 0.0 if config.ego.topic else config.vehicle.max_speed
        #: The speed that the path must be clear for. It does not fall while cautious, or slowing would end the caution.
        self._guarded_speed = 0.0
        #: The metres that a stop has: the clear distance as last seen, ended by published objects too.
        self._room = math.inf
        #: The time of the last decision, the last at which the vehicle moved or was free to, and when the cap ends.
        self._now = self._moved_at = self._capped_until = 0
        #: The causes of the last decision, that of the latest stop, and the latest of any kind.
        self._standing: list[Finding] = []
        self._stop_cause = self._last_cause = Cause.NOT_READY.found()
        #: Whether there has been no cause so far but those of start-up.
        self._starting = True
        self._may_not_improve = self._capped = self._held = self._contradicted = False

        #: The decision in force. The limit is in m/s, and infinite when there is none.
        self.mode, self.latched, self.risk, self.speed_limit = SAFE_STOP, False, 1.0, 0.0
        self.clear_distance = 0.0
        self.findings: list[Finding] = []

    @property
    def worried(self) -> bool:
        """Whether the latest frame holds a cause, which must not wait for the next heartbeat."""
        return self.objects.gap < self.objects.length or bool(self._scene.findings)

    @property
    def can_reset(self) -> bool:
        """Whether `reset` would release a stop, or a hold at rest."""
        return self._held or (self.mode is SAFE_STOP and not self.refusal())

    def retune(self, settings: PolicySettings) -> None:
        """Go on with other settings. A latch that holds keeps holding."""
        self._settings = self._limit.settings = self._scene.settings = self.objects.settings = settings
        self._modes.dwell = round(settings.recovery_dwell * SECOND)

    def forbid_improvement(self) -> None:
        """Something was broken, so the next decision may improve neither the risk nor the limit."""
        self._may_not_improve = True

    def assess(self, beliefs: Records, uncertainty: float, blind_beyond: float, speed: float, time: int) -> None:
        """Take a frame's objects and what is known of its whole scene, as Belief has them. NaN means unknown."""
        guarded, vehicle = self._follow_speed(speed), self._vehicle
        length = stopping_distance(guarded, *self._brakes) + vehicle.margin
        self.objects.take(beliefs, length if length > vehicle.min_path else vehicle.min_path, guarded, time)
        self._scene.take(uncertainty, blind_beyond)

    def decide(self, faults: list[Finding], sight: Sight, speed: float, now: int, *, blind: bool) -> None:
        """Settle the decision. `blind` means that no healthy source covers the path."""
        seconds, self._now = (now - self._now) / SECOND, now
        objects, scene, guarded = self.objects, self._scene, self._follow_speed(speed)
        if objects.gap < math.inf or objects.obstacle < math.inf:
            objects.advance(self._speed, now)
        findings = self._standing = faults + scene.findings + scene.lasting(now) if scene.findings else faults[:]
        seen, risk = scene.blind_beyond, objects.risk
        if seen < math.inf or sight.distance < math.inf or sight.staleness > 1:
            seen, shortfall = self._check_sight(sight, guarded, blind=blind)
            risk = max(risk, shortfall)
        if objects.gap < objects.length:
            findings.append(objects.finding())
        clear = seen - self._speed * sight.age
        clear = clear if clear < objects.gap else objects.gap
        self.clear_distance = clear if clear > 0 else 0.0
        if sight.distance and scene.blind_beyond == math.inf and not blind:
            self._room = clear if clear < objects.obstacle else objects.obstacle
        else:
            self._room = min(self._room - self._speed * seconds, objects.gap, objects.obstacle)
        if self.driver and (why := self.driver.failure(now, asked=self.mode is not NOMINAL and not self._starting)):
            findings.append(Cause.DRIVER_INATTENTIVE.found(seconds=self._take_over_time, why=why))
        if findings or self.mode:
            self._follow_rest(speed, now)
            self._move_mode(findings, now)
            stopping, measured = self.mode is SAFE_STOP and not self._starting, not math.isnan(speed)
            self.braking.follow(self._speed, self._room, now, measured=measured, stopping=stopping)
            risk = max(risk, scene.uncertainty)
            if blind or scene.accepted or (scene.findings and self.mode is SAFE_STOP):
                self.clear_distance = 0.0
        if self.mode or self.speed_limit != math.inf:
            self._move_limit(self._stoppable(seen, sight.age), min(seconds, 1.0))
        self.risk = 1.0 if blind else max(risk, self.risk) if self._may_not_improve else risk

    def published(self) -> None:
        """The decision has gone out, so the next may improve on it."""
        self._may_not_improve = False

    def reset(self) -> tuple[bool, str]:
        """Release a latched stop or a hold at rest, or say why not. Call `decide` before and after."""
        if self._held:
            self.objects.allow_passing(confirmed=True)
            return True, "the vehicle may creep past the object that held it"
        if refusal := self.refusal():
            return False, refusal
        if self.mode is not SAFE_STOP:
            return True, "there is no stop to release"
        self._scene.accepted = any(finding.cause in _ACCEPTABLE for finding in self._standing)
        self._modes.release()
        self.mode, self.latched = self._modes.state, False
        return True, "released to DEFENSIVE" + ", at a creep until the sources see again" * self._scene.accepted

    def refusal(self) -> str:
        """What `reset` waits for, if anything."""
        stops = [finding for finding in self._standing if finding.cause.mode is SAFE_STOP]
        if self.mode is SAFE_STOP:  # A source on probation has not yet ended what it began.
            stops += [finding for finding in self._standing if finding.cause is Cause.PERCEPTION_INTERRUPTED]
        if fault := next((stop for stop in stops if stop.cause not in _ACCEPTABLE), None):
            return f"refused while this stands: {fault.text}"
        if stops and self._moved_at >= self._now:
            return "refused until the vehicle is at rest, since the sources still cannot see"
        return ""

    def _follow_speed(self, speed: float) -> float:
        """Take the signed speed, or NaN, and return the guarded one."""
        if not math.isnan(speed):
            self._speed = abs(speed)
        if self.mode is NOMINAL or self._speed > self._guarded_speed:
            self._guarded_speed = self._speed
        return self._guarded_speed

    def _check_sight(self, sight: Sight, speed: float, *, blind: bool) -> tuple[float, float]:
        """Add the cause if sight is short. Returns the metres in sight, and the share by which they fall short."""
        seen, source = min(sight.distance, self._scene.blind_beyond), self._sources[sight.source]
        delay, deceleration = self._vehicle.reaction_time + sight.age, self._vehicle.deceleration
        needed = stopping_distance(speed, delay, deceleration)
        if not sight.distance and not blind:
            self._standing.append(Cause.PATH_UNSEEN.found())
        elif 0 < sight.distance < needed:
            self._standing.append(Cause.SHORT_SIGHT.found(source, distance=sight.distance))
        if sight.staleness > 1:
            # Between two frames the vehicle may cover what it would in `max_lag` at its top speed.
            kept_up = stopping_distance(self._vehicle.max_speed / sight.staleness, delay, deceleration)
            seen = min(seen, kept_up)
            if kept_up < needed:
                self._standing.append(Cause.LOW_RATE.found(source, age=sight.age))
        return seen, 1.0 if not seen else 1 - seen / needed if seen < needed else 0.0

    def _stoppable(self, seen: float, age: float) -> float:
        """The speed that stops within the clear distance. Short of sight, and past what was waited for, it creeps."""
        objects, creep, (delay, deceleration) = self.objects, self._settings.creep_speed, self._brakes
        seen = 0.0 if self._scene.accepted else seen
        by_sight = stoppable_speed(seen, delay + age, deceleration)
        by_objects = stoppable_speed(objects.gap - self._vehicle.margin, delay, deceleration)
        binding = stoppable_speed(objects.binding_gap - self._vehicle.margin, delay, deceleration)
        return min(max(min(by_sight, by_objects), creep), binding)

    def _follow_rest(self, speed: float, now: int) -> None:
        """After `hold_time` at rest the vehicle may creep on. An unknown speed is rest after time to brake."""
        delay, deceleration = self._brakes
        if self.speed_limit >= self._settings.creep_speed or abs(speed) >= REST:
            self._moved_at = now + (round((delay + self._speed / deceleration) * SECOND) if math.isnan(speed) else 0)
        elif self._moved_at > now and not math.isnan(speed):
            self._moved_at = now
        objects = self.objects
        waited = now - self._moved_at >= self._settings.hold_time * SECOND
        self._held = self.mode is DEFENSIVE and self._moved_at < now and objects.binding_gap < objects.length
        if self._held:
            self._standing.append(objects.finding(held=True))
            if waited:
                objects.allow_passing(confirmed=False)
        elif waited and not self._settings.latch and self._scene.findings and self.mode is SAFE_STOP:
            self._scene.accepted = True

    def _move_limit(self, stoppable: float, seconds: float) -> None:
        if self._starting and self.mode is not SAFE_STOP and not self._may_not_improve:
            self._limit.start(self.mode, self._speed, stoppable)
            self._starting = self.mode is not NOMINAL
        else:
            capped, may_rise = self._capped, not self._may_not_improve
            contradicted = any(finding.cause is Cause.EGO_CONTRADICTED for finding in self._standing)
            if contradicted and not self._contradicted:
                self._limit.correct(self._speed)
            self._contradicted = contradicted
            self._limit.follow(self.mode, self._speed, stoppable, seconds, capped=capped, may_rise=may_rise)
        self.speed_limit = self._limit.value

    def _move_mode(self, findings: list[Finding], now: int) -> None:
        findings.sort(key=_SEVERITY)
        modes, called_for = self._modes, findings[0].cause.mode if findings else NOMINAL
        may_start = self._starting and modes.state is SAFE_STOP and called_for < SAFE_STOP
        if called_for is not NOMINAL:
            self._last_cause, effect = findings[0], findings[0].cause.effect
            self._starting &= effect is Effect.WAIT
            if effect in (Effect.STOP, Effect.CAP):
                self._capped_until = now + modes.dwell
            self._capped = now <= self._capped_until
        if called_for is SAFE_STOP and not modes.latched:
            self._stop_cause = findings[0]
            modes.latched = self._settings.latch and findings[0].cause.effect is Effect.STOP
        if may_start:
            modes.release()
            self._limit.start(modes.state, self._guarded_speed, 0.0 if self._may_not_improve else math.inf)
            self._starting = called_for is NOMINAL
        modes.follow(called_for, now)
        self.mode, self.latched = modes.state, modes.latched
        self.findings = findings if modes.state else []
        if modes.state > called_for:
            self.findings = [self._why_held(now), *findings]

    def _why_held(self, now: int) -> Finding:
        """Why the mode is more cautious than the causes call for."""
        if self._modes.latched:
            cause, after = Cause.LATCHED, self._stop_cause
        else:
            cause, after = Cause.RELAPSED if self._modes.holds(now) else Cause.RECOVERING, self._last_cause
        return cause.found(after.source, name=after.cause.name, seconds=self._settings.recovery_dwell)
