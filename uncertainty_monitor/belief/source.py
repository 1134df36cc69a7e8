"""One perception source, and all that is known of it outside the compiled loops."""

from __future__ import annotations

from collections.abc import Hashable

from uncertainty_monitor.belief.health.admission import Admission
from uncertainty_monitor.belief.health.delivery import Delivery, DeliveryFault
from uncertainty_monitor.belief.health.predicted_failure import PredictedFailure
from uncertainty_monitor.belief.records import ContentFault
from uncertainty_monitor.belief.timing import Clocks, Stream
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.schema import SourceSettings
from uncertainty_monitor.detections import Detections
from uncertainty_monitor.motion import Camera
from uncertainty_monitor.status import SourceStatus

_REASONS = {
    ContentFault.NONE: "",
    ContentFault.BLIND: "blind: it reports nothing where other sources see objects",
    ContentFault.SHORT_SIGHTED: "short-sighted: it misses the farther objects that other sources see",
    ContentFault.MISSING: "missing most of the objects that other sources see",
    ContentFault.OFFSET: "offset: its objects are not where other sources see them. Check its calibration",
    ContentFault.GHOSTING: "ghosting: it is sure of objects that other sources do not see",
    ContentFault.FLICKERING: "flickering: objects that other sources hold steadily come and go",
    ContentFault.DRIFTING: "drifting: its scores have left their usual level, while another source's have not",
    ContentFault.IMPAIRED: "impaired: it is predicted to be missing objects. Check for fog, glare or a covered lens",
}


class Source:
    """A source's identity, timing and health."""

    def __init__(self, index: int, name: str, settings: SourceSettings, clocks: Clocks) -> None:
        self.index, self.name, self.settings = index, name, settings
        self.admission, self.stream = Admission(), Stream(clocks)
        self.delivery = Delivery(settings, self.stream)
        self.predicted_failure = PredictedFailure(settings.failure_threshold)
        #: Its last frame that updated the tracks, and that frame's time.
        self.latest: Detections | None = None
        self.time = 0
        #: None until its type or its first message tells.
        self.in_image: bool | None = None
        #: Sources are compared only if this is the same.
        self.frame_group: Hashable = None
        #: The frame group of the 3D tracks that it gives evidence on. Boxes in an image need `camera` for that.
        self.ground: str | None = None
        self.camera: Camera | None = None
        #: Whether a moving transform that it needs has stopped.
        self.transform_stale = False
        #: Whether its evidence counts, and whether it is also sound and placed, so that its view counts as sight.
        self.voting = self.watching = False
        self.content_fault = ContentFault.NONE
        #: Whether it disagrees with the only other sensor, and nothing tells which of them is wrong.
        self.disputed = False
        self._uncertainty, self._reliability = 0.0, 1.0
        #: Whether it has no fault, and how far it is trusted, 0 to 1. `update_health` keeps them current.
        self.healthy, self.trust = False, 0.0
        self.has_been_healthy = False

    @property
    def delivering(self) -> bool:
        """Whether its last message was sound and is recent."""
        return self.delivery.fault is None or self.delivery.fault is DeliveryFault.PROBATION

    @property
    def in_service(self) -> bool:
        """Whether no operator has taken it out."""
        return self.delivery.fault is not DeliveryFault.OUT_OF_SERVICE

    @property
    def reason(self) -> str:
        """Why it is not healthy."""
        return self.delivery.reason or _REASONS[self.content_fault]

    def take_checks(self, uncertainty: float, reliability: float, fault: int, disputed: bool) -> bool:
        """Take what its latest frame showed. If a fault began or ended, say so, and call `update_health` next."""
        self._reliability = reliability
        if uncertainty >= 0:
            self._uncertainty = uncertainty
        if self.predicted_failure.impaired:
            fault = ContentFault.IMPAIRED
        changed = fault != self.content_fault or disputed != self.disputed
        if changed:
            self.content_fault, self.disputed = ContentFault(fault), disputed
        elif self.healthy:
            self.trust = (1 - self._uncertainty) * reliability
        return changed

    def update_health(self) -> None:
        """Settle `healthy` and `trust`."""
        healthy = self.healthy = self.delivery.fault is None and not self.content_fault
        self.has_been_healthy |= healthy
        self.trust = (1 - self._uncertainty) * self._reliability if healthy else 0.0

    def status(self) -> SourceStatus:
        """Its entry in the status."""
        stream, reason = self.stream, "" if self.healthy else self.reason
        lag = (stream.lag + stream.offset) / SECOND
        return SourceStatus(self.name, self.healthy, self.trust, reason, lag, self.delivery.invalid)
