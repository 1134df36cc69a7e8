"""Compiles the loops before the first real message needs them."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from uncertainty_monitor.detections import DETECTION
from uncertainty_monitor.errors import MalformedMessageError
from uncertainty_monitor.wire.cdr.program import program_for
from uncertainty_monitor.wire.families import FLAT, Kind
from uncertainty_monitor.wire.layout import layout_of
from uncertainty_monitor.wire.messages.ego import motion_reader, read_camera, read_transforms
from uncertainty_monitor.wire.messages.plan import plan_reader
from uncertainty_monitor.wire.objects.codec import ObjectReader, ObjectWriter
from uncertainty_monitor.wire.objects.depth import write_metres
from uncertainty_monitor.wire.objects.rows import NO_PLACES

_BOXES = "vision_msgs/msg/Detection3DArray"


def compile_now() -> None:
    """Run every compiled loop once. A layout is data to them, so one of each shape serves for all."""
    for layout in map(layout_of, (_BOXES, FLAT)):
        ObjectReader(layout).read(ObjectWriter(layout).write(0, "", in_image=False, objects=np.zeros(1, DETECTION)))
    write_metres(program_for(layout_of(_BOXES), Kind.OBJECTS), bytearray(8), np.zeros(0, DETECTION), NO_PLACES)
    motion, plan = motion_reader(layout_of("nav_msgs/msg/Odometry")), plan_reader(layout_of("nav_msgs/msg/Path"))
    for read in (motion, plan, read_transforms, read_camera):
        with suppress(MalformedMessageError):
            read(b"")
