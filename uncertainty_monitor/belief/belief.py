"""The sources and the scene together: frames go in, and frames that are ready to be published come out."""

from __future__ import annotations

import math

import numpy as np

from uncertainty_monitor.belief.arbitration import Arbiter
from uncertainty_monitor.belief.ego.dead_reckoning import DeadReckoning
from uncertainty_monitor.belief.frames import TfBuffer, plain
from uncertainty_monitor.belief.health.delivery import DeliveryFault
from uncertainty_monitor.belief.model import Model
from uncertainty_monitor.belief.scene import Scene
from uncertainty_monitor.belief.source import Source
from uncertainty_monitor.belief.synchronizer import Frame, Synchronizer
from uncertainty_monitor.belief.timing import Clocks
from uncertainty_monitor.belief.visibility.sight import Sight
from uncertainty_monitor.clock import FOREVER, SECOND
from uncertainty_monitor.config.constants import SILENT_PERIODS, USUAL_PERIOD
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.detections import DETECTION, Detections, Records
from uncertainty_monitor.motion import Plan


class Belief:
    """All that one run has learnt. Times are in nanoseconds on the monitor's clock."""

    def __init__(self, config: Config, frames: TfBuffer, model: Model | None = None) -> None:
        self._config, self._frames = config, frames
        self.clocks = Clocks()
        self.ego = DeadReckoning(self.clocks, config.ego.timeout)
        self.sources = [
            Source(index, *named, self.clocks) for index, named in enumerate(sorted(config.sources.items()))
        ]
        self.scene = Scene(self.sources, self.ego, frames, config.vehicle, model)
        self.arbiter = Arbiter(self.sources, config.arbitration)
        self.synchronizer = Synchronizer(self.sources)
        self._plan_until = 0
        #: Counts the changes in the sources' health and roles, and in which of them cover the path.
        self.changes = 0
        #: The uncertainty about the whole scene: that of the surest source that sees anything, or NaN.
        self.scene_uncertainty = math.nan
        #: The metres from the bumper beyond which every source is taken to have gone blind.
        self.blind_beyond = math.inf
        #: While the standing objects contradict the vehicle's motion: what they add to its speed and its yaw rate.
        self.ego_error: tuple[float, float] | None = None
        #: After a stall, motion and transforms may still be in the queue.
        self.stall_until = 0
        self.sight: Sight
        self.reassign()

    def speed(self, now: int) -> float:
        """The vehicle's signed speed, or NaN if it is unknown."""
        if now >= self.ego.fresh_until:
            return math.nan
        return self.ego.speed + self.ego_error[0] if self.ego_error else self.ego.speed

    def reassign(self) -> None:
        """Update each source's health and role."""
        for source in self.sources:
            source.update_health()
        self.arbiter.assign()
        for source in self.sources:
            # Boxes in an image need no transform to be on the path, since `path_region` places them.
            alone_in_image = source.in_image and source in self.arbiter.suppliers
            placed = alone_in_image or (source.ground == self.scene.vehicle_frame and not source.transform_stale)
            source.watching = bool(placed and source.voting and source.delivering and not source.content_fault)
        self.scene.assign(self.arbiter.suppliers)
        self.sight = self.scene.sight()
        self.changes += 1

    def take(self, source: Source, detections: Detections, now: int) -> None:
        """Check a frame's timing and validity, and update the tracks with it."""
        delivery = source.delivery
        fault, time = delivery.fault, source.stream.place(detections.stamp, now)
        delivery.take(detections, time, now, self.ego)
        self._observe(source, detections, time, reassign=delivery.fault is not fault)

    def take_heartbeat(self, source: Source, now: int) -> None:
        """A heartbeat that comes when the source's frame is overdue counts as an empty frame."""
        stream, latest, delivery, fault = source.stream, source.latest, source.delivery, source.delivery.fault
        overdue = now - delivery.received_at >= stream.period // 2 + (stream.period if latest and latest.data else 0)
        if overdue and not delivery.transport_fault and fault in (DeliveryFault.SILENT, DeliveryFault.PROBATION, None):
            delivery.take_heartbeat(now)
            frame = latest.frame if latest else self._config.vehicle.frame
            empty = Detections(0, frame, bool(source.in_image), np.empty(0, DETECTION), 0, 0, b"")
            self._observe(source, empty, now - stream.lag, reassign=source.delivery.fault is not fault)

    def take_plan(self, plan: Plan, now: int) -> None:
        """Move the plan into the dead-reckoning frame. One that is empty, or has no transform, ends the last."""
        frame, vehicle = plain(plan.frame) or self.scene.vehicle_frame, self.scene.vehicle_frame
        self._plan_until = 0
        if len(plan.points) <= 1 or self._frames.root(frame) != self._frames.root(vehicle):
            return
        offset = self.clocks.find(now - plan.stamp)
        time, stamp = (now, 0) if offset is None else (plan.stamp + offset, plan.stamp)
        matrix, arrival = self._frames.lookup(vehicle, frame, stamp)
        if arrival is None or now - arrival <= self._config.ego.timeout * SECOND:
            x, y, yaw = self.ego.pose_at(time)
            ahead, left = matrix[:2, :2] @ plan.points.T + matrix[:2, 3:]
            self.scene.plan(complex(x, y) + (ahead + 1j * left) * np.exp(1j * yaw))
            self._plan_until = time + round(self._config.trajectory.timeout * SECOND)

    def reject(self, source: Source, why: str, now: int) -> None:
        """Count a message that could not be used against its source."""
        source.delivery.reject(why, now)
        self.reassign()

    def allow_for_stall(self, stall: int, now: int) -> int:
        """The monitor did not run for a while, so input may be queued. Returns until when that is not late."""
        for source in self.sources:
            source.delivery.allow_for_stall(stall, now)
        self.stall_until = now + stall + round(SILENT_PERIODS * USUAL_PERIOD * SECOND)
        return self.stall_until

    def check(self, now: int) -> int:
        """Check for silent sources and stale transforms, and return when the next check is due."""
        soonest = FOREVER
        for source in self.sources:
            delivery = source.delivery
            if now >= delivery.silent_at:
                delivery.fall_silent()
                self.reassign()
            elif delivery.silent_at < soonest:
                soonest = delivery.silent_at
        for source, arrival in self.scene.moving.items():
            stale = now - arrival > self._config.ego.timeout * SECOND + source.stream.period
            if stale != source.transform_stale and now >= self.stall_until:
                source.transform_stale = stale
                self.reassign()
        return soonest

    def fuse(self, frame: Frame, target: Source, now: int) -> Records:
        """The objects to publish at the frame's time, in the coordinate frame of `target`."""
        yaw_rate = self.ego.yaw_rate + self.ego_error[1] if self.ego_error else self.ego.yaw_rate
        course = self.speed(now), yaw_rate if now < self.ego.fresh_until else 0.0, now < self._plan_until
        return self.scene.fuse(frame, course, target, self.arbiter.trusted or frame.source)

    def review(self, selected: Source | None, now: int) -> Records:
        """After the frame has been fused: test the sources, and describe the objects to the policy."""
        beliefs, sight, self.blind_beyond, contradicted = self.scene.review(selected)
        covered, self.sight = self.sight.covering, tuple.__new__(Sight, sight)  # Quicker than its own constructor.
        changed = covered != self.sight.covering or contradicted != bool(self.ego_error)
        self.ego_error = self.scene.ego_error() if contradicted else None
        least, supplied = math.inf, False
        for source, (uncertainty, reliability, fault, disputed) in zip(self.sources, self.scene.checks(), strict=True):
            changed |= source.take_checks(uncertainty, reliability, fault, disputed)
            if source.voting and uncertainty >= 0:
                least = uncertainty if uncertainty < least else least
                supplied = supplied or source in self.arbiter.suppliers
        # A camera can lower the scene's uncertainty, but alone it says nothing of the source whose objects go out.
        self.scene_uncertainty = least if supplied else math.nan
        if changed:
            self.reassign()
        self.arbiter.update_trusted(now)
        return beliefs

    def _observe(self, source: Source, detections: Detections, time: int | None, *, reassign: bool) -> None:
        if self.scene.mount(source, detections) or reassign:
            source.transform_stale &= source in self.scene.moving
            self.reassign()
        if time is not None and (source.voting or source.delivering):
            if time <= source.time:  # A heartbeat has overtaken it.
                time = source.time + 1000
            self.scene.observe(source, detections, time)
            source.latest, source.time = detections, time
            self.synchronizer.add(Frame(time, source, detections))
            if not (self.arbiter.primary and self.arbiter.primary.delivering):
                self.scene.expire(source, time)
