"""The diagnostics and log of `estimator_node`."""

from __future__ import annotations

from time import monotonic

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock
from rclpy.node import Node

#: Seconds between reports, and between lines in the log while nothing changes.
_PERIOD, _LOG_PERIOD = 1.0, 30.0


class Report:
    """Counts frames. A period is OK if all of its frames gave detections, WARN if some did, and ERROR if none did."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        #: Values that go out with every report.
        self.facts: dict[str, str] = {}
        self._published = self._failed = 0
        self._since, self._fault = monotonic(), ""
        self._durations: list[float] = []
        self._logged, self._logged_at = "", 0.0

    @property
    def due(self) -> bool:
        """Whether the period is over."""
        return monotonic() - self._since >= _PERIOD

    def published(self, seconds: float) -> None:
        """Count a frame, and the time that the model took for it."""
        self._published += 1
        self._durations.append(seconds)

    def failed(self, reason: str) -> None:
        """Count a frame that gave nothing."""
        self._failed += 1
        self._fault = f"a frame failed: {reason}"

    def busy(self, doing: str) -> None:
        """Announce work during which there will be no report."""
        self._node.get_logger().info(doing)
        self._publish(DiagnosticStatus.WARN, doing, {})

    def send(self, silence: str) -> None:
        """End the period. `silence` is the reason to give if no frame came."""
        now, frames = monotonic(), len(self._durations)
        rate, each = frames / (now - self._since), 1000 * sum(self._durations) / max(frames, 1)
        problem = self._fault or ("" if frames else silence)
        level = DiagnosticStatus.ERROR if not frames else DiagnosticStatus.WARN if problem else DiagnosticStatus.OK
        message = problem or f"{rate:.1f} frames a second, {each:.1f} ms each"
        self._publish(level, message, {"rate": f"{rate:.1f}", "milliseconds": f"{each:.1f}"})
        if problem != self._logged or now - self._logged_at >= _LOG_PERIOD:
            self._logged, self._logged_at = problem, now
            # rclpy ties a severity to each line of source, so these cannot be one call.
            if problem:
                self._node.get_logger().warning(message)
            else:
                self._node.get_logger().info(message)
        self._since, self._fault, self._durations = now, "", []

    def fatal(self, reason: str) -> None:
        """Say why the node ends."""
        self._publish(DiagnosticStatus.ERROR, reason, {})

    def _publish(self, level: bytes, message: str, figures: dict[str, str]) -> None:
        node, array = self._node.get_name(), DiagnosticArray()
        values = self.facts | figures | {"published": str(self._published), "failed": str(self._failed)}
        array.header.stamp = Clock().now().to_msg()  # The system's, since this node does not follow /clock.
        status = DiagnosticStatus(level=level, name=f"{node}: estimator", message=message, hardware_id=node)
        status.values = [KeyValue(key=key, value=value) for key, value in values.items()]
        array.status = [status]
        self._publisher.publish(array)
