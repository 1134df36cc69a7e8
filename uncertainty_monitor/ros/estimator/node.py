"""`estimator_node`: the camera's newest image in, detections with their uncertainty out."""

from __future__ import annotations

import gc
from time import monotonic

from rclpy.node import Node

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.node_settings import NODE, NodeSettings
from uncertainty_monitor.extras import needing
from uncertainty_monitor.ros.estimator.report import Report
from uncertainty_monitor.ros.parameters import configure_estimator
from uncertainty_monitor.ros.session import message_class, run_node

#: The time without an image after which the graph is asked why.
_WAIT = SECOND // 4
_DEPTH = 10


def _estimate(node: Node, settings: NodeSettings, report: Report) -> None:
    """A failed frame publishes nothing, since the monitor would read an empty list as a clear road."""
    from uncertainty_monitor.estimate.images import RAW, FrameError  # noqa: PLC0415 (these need the extra)
    from uncertainty_monitor.estimate.pipeline.runner import for_the_monitor  # noqa: PLC0415
    from uncertainty_monitor.ros.estimator.camera import ImageSubscriber  # noqa: PLC0415

    camera = ImageSubscriber(node, settings.topic)
    detections = node.create_publisher(
        message_class("uncertainty_monitor/msg/UncertainDetections"), "detections", _DEPTH
    )
    report.busy(f"loading {', '.join(settings.model)}")
    runner = for_the_monitor(settings)
    report.facts = {"method": runner.method, "device": runner.device}
    maps = {name: node.create_publisher(message_class(RAW), f"maps/{name}", 1) for name in runner.maps}
    gc.collect()
    gc.freeze()  # A full collection of all that torch has made would cost several frames.
    while True:
        try:
            if frame := camera.newest(_WAIT):
                if not runner.has_run:
                    report.busy(f"preparing method {runner.method} on {runner.device} for the first image")
                began = monotonic()
                estimates = runner(frame.pixels)
                detections.publish(estimates.serialize(frame.stamp, frame.frame_id))
                for name, publisher in maps.items():
                    if estimates.maps and publisher.get_subscription_count():
                        publisher.publish(estimates.maps.serialize(name, frame.stamp, frame.frame_id))
                report.published(monotonic() - began)
            else:
                camera.connect()
        except FrameError as error:
            report.failed(str(error))
        if report.due:
            report.send(f"{camera.topic} {camera.connect()}")


def _run(node: Node) -> None:
    settings, report = configure_estimator(node), Report(node)
    try:
        with needing("estimate"):
            _estimate(node, settings, report)
    except InputError as error:
        report.fatal(str(error))
        raise


def main() -> int:
    """Run the node, and return its exit status."""
    return run_node("estimator_node", NODE, _run)
