"""Serialized messages to columns and back, with no Python object for a detection."""

from uncertainty_monitor.wire.families import Kind, kind_of
from uncertainty_monitor.wire.layout import Layout, bundled, layout_of
from uncertainty_monitor.wire.messages.ego import motion_reader, read_camera, read_driver, read_transforms
from uncertainty_monitor.wire.messages.encode import encode_diagnostics, encode_status
from uncertainty_monitor.wire.messages.plan import plan_reader
from uncertainty_monitor.wire.objects.codec import ObjectReader, ObjectWriter
from uncertainty_monitor.wire.warm import compile_now

__all__ = [
    "Kind",
    "Layout",
    "ObjectReader",
    "ObjectWriter",
    "bundled",
    "compile_now",
    "encode_diagnostics",
    "encode_status",
    "kind_of",
    "layout_of",
    "motion_reader",
    "plan_reader",
    "read_camera",
    "read_driver",
    "read_transforms",
]
