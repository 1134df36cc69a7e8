"""The causes that come from the inputs themselves, and not from the objects in them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from uncertainty_monitor.belief.belief import Belief
from uncertainty_monitor.belief.source import Source
from uncertainty_monitor.clock import FOREVER
from uncertainty_monitor.config.constants import FEW
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.policy.causes import Cause, Finding


class Faults:
    """Finds them in one run's belief."""

    def __init__(self, config: Config, belief: Belief) -> None:
        self._config, self._belief = config, belief
        self._changes = -1
        self._standing: list[Finding] = []
        #: The suppliers that have been both healthy and placed, and those that the path is waiting for.
        self._have_watched: set[Source] = set()
        self._awaited: list[Source] = []
        #: When the path lost its last source, and which that was.
        self._blind_since, self._last_lost = 0, ""
        self.ego_silence = "has sent nothing"
        #: Whether a source that can supply objects has been healthy yet, and whether the path has lost its last.
        self.ready, self.blind = False, True
        #: When the vehicle must stop, if perception does not return.
        self.deadline = FOREVER

    def find(self, now: int) -> list[Finding]:
        """The causes that stand."""
        belief, config = self._belief, self._config
        if belief.changes != self._changes:
            self._changes = belief.changes
            self._update(now)
        self.deadline = FOREVER
        if not self.ready:
            return [Cause.NOT_READY.found()]
        findings = [self._blindness(now), *self._standing] if self.blind else self._standing.copy()
        if config.ego.topic and now >= belief.ego.fresh_until and now >= belief.stall_until:
            findings.append(Cause.EGO_STALE.found(topic=config.ego.topic, why=self.ego_silence))
        return findings

    def _update(self, now: int) -> None:
        belief, suppliers = self._belief, self._belief.arbiter.suppliers
        self._have_watched.update(source for source in suppliers if source.healthy and source.watching)
        covering = [source for source in belief.sources if belief.sight.covering >> source.index & 1]
        watching = [source for source in covering if source.healthy and source.watching]
        # Where no source has ever covered the path the vehicle creeps, and nothing has been lost.
        self._awaited = [source for source in covering if source in self._have_watched]
        if not any(source.healthy for source in suppliers):
            self._awaited = self._awaited or list(suppliers)
        blind = bool(self._awaited) and not any(source in suppliers for source in watching)
        if blind and not (self.blind and self.ready):
            self._blind_since = now
            self._last_lost = max(self._awaited, key=lambda source: source.delivery.stop_at).name
        self.ready, self.blind = any(source.has_been_healthy for source in suppliers), blind
        self._standing = [*self._redundancy(watching), *self._transforms()]
        if belief.ego_error:
            self._standing.append(Cause.EGO_CONTRADICTED.found(topic=self._config.ego.topic))

    def _blindness(self, now: int) -> Finding:
        """A source that still sends sound messages holds the stop off, but cannot do so for good."""
        last = max(source.delivery.stop_at for source in self._awaited)
        longest = max(source.delivery.stop_timeout for source in self._awaited)
        deadline = min(last, self._blind_since + FEW * longest)
        if now >= deadline:
            return Cause.PERCEPTION_LOST.found(self._last_lost)
        self.deadline = deadline
        return Cause.PERCEPTION_INTERRUPTED.found(self._last_lost)

    def _redundancy(self, watching: list[Source]) -> Iterator[Finding]:
        """A source that an operator has taken out is no longer part of the rig, so its loss is no fault."""
        sources = [source for source in self._belief.sources if source.in_service]
        left = [source for source in sources if source in watching or (source.voting and not source.has_been_healthy)]
        failed = next((source for source in sources if not source.voting), None)
        if failed and not self.blind and (len(left) <= 1 or _sensors(left) == 1 < _sensors(sources)):
            yield Cause.NO_SECOND_OPINION.found(failed.name)
        for source in sources:
            if source.disputed and source.healthy:
                yield Cause.SOURCES_DISAGREE.found(source.name)

    def _transforms(self) -> Iterator[Finding]:
        vehicle = self._belief.scene.vehicle_frame
        for source in self._belief.sources:
            # A stale transform may already have cost the source its vote, by displacing its objects.
            if source.transform_stale and source.latest and (source.voting or source.delivering):
                yield Cause.TRANSFORM_STALE.found(source.name, frame=source.latest.frame, vehicle=vehicle)
            elif not source.voting or source.ground == vehicle:
                continue
            elif source.in_image is False:
                yield Cause.NO_TRANSFORM.found(source.name, frame=source.frame_group, vehicle=vehicle)
            elif source in self._belief.arbiter.suppliers or not source.settings.camera_info:
                continue
            elif source.camera:
                yield Cause.NO_TRANSFORM.found(source.name, frame=source.camera.frame, vehicle=vehicle)
            else:
                yield Cause.NO_CAMERA_INFO.found(source.name, topic=source.settings.camera_info)


def _sensors(sources: Iterable[Source]) -> int:
    return len({source.settings.sensor or source for source in sources})
