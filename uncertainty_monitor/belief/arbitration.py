"""Which sources have a vote, which one is primary and times the objects, and which is trusted."""

from __future__ import annotations

from collections.abc import Sequence

from uncertainty_monitor.belief.health.delivery import DeliveryFault
from uncertainty_monitor.belief.source import Source
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.schema import Arbitration


class Arbiter:
    """Gives each source its role. Call `assign` whenever a source's fault, type or frame group changes."""

    def __init__(self, sources: Sequence[Source], settings: Arbitration) -> None:
        self._sources, self._settings = sources, settings
        self._candidate: Source | None = None
        self._candidate_since = 0
        #: Best first: the lead, then those that look for most and see widest.
        self._ranked = sorted(
            sources, key=lambda source: (source.name == settings.lead, _breadth(source)), reverse=True
        )
        #: The sources that could supply the objects, best first. Boxes in an image cannot stand in for 3D ones.
        self.suppliers = self._ranked
        #: The best supplier that has a vote.
        self.primary: Source | None = None
        self.trusted: Source | None = None

    def assign(self) -> None:
        """Settle the suppliers, the votes and the primary."""
        self.suppliers = self._suppliers()
        for source in self._sources:
            has_failed = source.delivery.has_failed or source.content_fault
            source.voting = source.healthy or (source.delivery.fault is DeliveryFault.PROBATION and not has_failed)
        # With no healthy supplier left, unreliable objects are still better than none.
        silent = DeliveryFault.SILENT
        for fallback in (lambda source: source.delivering, lambda source: source.delivery.fault is not silent):
            if not any(source.voting for source in self.suppliers):
                for source in self.suppliers:
                    source.voting = source.in_service and fallback(source)
        trusted, best = self.trusted, self._most_trusted()
        if not (trusted and best and trusted.healthy and trusted in self.suppliers) or self._sees_less(trusted, best):
            self.trusted = best
        self._choose_primary()

    def update_trusted(self, now: int) -> None:
        """Change the trusted source to one whose trust has been higher by `trust_margin` for `trust_dwell`."""
        trusted, best = self.trusted, self._most_trusted()
        if trusted is None or best is None or best.trust <= trusted.trust + self._settings.trust_margin:
            self._candidate = None
            return
        if self._candidate is None:
            self._candidate_since = now
        self._candidate = best
        if now - self._candidate_since >= self._settings.trust_dwell * SECOND:
            self.trusted, self._candidate = best, None
            self._choose_primary()

    def _most_trusted(self) -> Source | None:
        best, most = None, -1.0
        for source in self.suppliers:
            if source.trust > most and source.healthy and not (best and self._sees_less(source, best)):
                best, most = source, source.trust
        return best

    def _sees_less(self, source: Source, other: Source) -> bool:
        """A selected message is all that goes out, so a narrow source must not win by being sure of little."""
        return self._settings.method == "select" and _breadth(source) < _breadth(other)

    def _choose_primary(self) -> None:
        if self._settings.method == "select" and self.trusted:
            self.primary = self.trusted
            return
        # Only a supplier: a camera's frames would pass those of a 3D source that is about to catch up.
        voters = [source for source in self.suppliers if source.voting]
        home = self.suppliers[0].frame_group
        self.primary = next((source for source in voters if source.frame_group == home), voters[0] if voters else None)

    def _suppliers(self) -> list[Source]:
        # Beside a camera that has CameraInfo, a source that has none and has sent nothing yet is taken to be 3D.
        projected = any(source.settings.camera_info for source in self._sources)
        sources_3d = [
            source
            for source in self._ranked
            if source.in_image is False or (source.in_image is None and projected and not source.settings.camera_info)
        ]
        first = self._ranked[0]
        if sources_3d and not (first.name == self._settings.lead and first.in_image):
            return sources_3d
        return [source for source in self._ranked if source not in sources_3d]


def _breadth(source: Source) -> tuple[int, float]:
    return len(source.settings.labels), source.settings.field_of_view or 360
