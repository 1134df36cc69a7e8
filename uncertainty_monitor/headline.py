"""A status in a few words, as RViz and the terminal show it."""

from __future__ import annotations

import math
from datetime import timedelta

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.status import Status


def headline(status: Status) -> str:
    """The mode, and what qualifies it."""
    notes = {
        "not ready": not status.ready,
        "latched until reset": status.latched,
        "EMERGENCY": status.emergency,
        "TAKE OVER": status.take_over,
        "shadow: commands nothing": status.shadow,
    }
    return ", ".join([status.mode.name, *(note for note, holds in notes.items() if holds)])


def duration(status: Status) -> str:
    """How long the mode has lasted, or nothing if that is not known."""
    seconds = (status.stamp - status.mode_since) // SECOND
    return f"for {timedelta(seconds=seconds)}" if status.mode_since and seconds >= 0 else ""


def reset_advice(status: Status) -> str:
    """When `reset` will work, if the vehicle waits for it."""
    if status.can_reset:
        return "reset will work now"
    return f"reset is {status.reset_refusal}" if status.latched and status.reset_refusal else ""


def figures(status: Status) -> str:
    """The risk, the speed limit, and the clear distance if anything bounds it."""
    limit = "no limit" if status.speed_limit == math.inf else f"limit {status.speed_limit:.1f} m/s"
    clear = f", clear for {status.clear_distance:.1f} m" if math.isfinite(status.clear_distance) else ""
    return f"risk {status.risk:.2f}, {limit}{clear}"
