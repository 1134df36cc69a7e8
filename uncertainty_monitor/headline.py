"""A status in a few words, as RViz and the terminal show it."""

from __future__ import annotations

import math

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


def figures(status: Status) -> str:
    """The risk, the speed limit, and the clear distance if anything bounds it."""
    limit = "no limit" if status.speed_limit == math.inf else f"limit {status.speed_limit:.1f} m/s"
    clear = f", clear for {status.clear_distance:.1f} m" if math.isfinite(status.clear_distance) else ""
    return f"risk {status.risk:.2f}, {limit}{clear}"
