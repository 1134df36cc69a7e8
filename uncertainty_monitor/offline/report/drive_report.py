"""What the report shows of one drive. It is made where the drive is replayed, and is small however long that is."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.offline.replay.moment import Boxes, Moment
from uncertainty_monitor.offline.replay.scoring import Score
from uncertainty_monitor.offline.replay.timeline import Escalation, Timeline
from uncertainty_monitor.offline.report.curves import ScoreHistogram, histogram_of
from uncertainty_monitor.policy.view import View
from uncertainty_monitor.status import Mode

#: A curve has this many points, which is about what a screen can show, and one more at each change of mode.
MAX_POINTS = 2000


class Intervention(NamedTuple):
    """From a step to a more cautious mode, until the mode is less cautious than that. Times are in seconds."""

    time: float
    seconds: float
    mode: Mode
    causes: tuple[str, ...]
    codes: tuple[int, ...]
    moment: Moment | None


class DriveReport(NamedTuple):
    """One drive. Each point of a curve is the worst of the statuses from its time until the next point's."""

    seconds: NDArray[np.float64]
    #: `risk`, `speed`, `limit` and `clear` by those names, and trust by source.
    curves: dict[str, NDArray[np.float32]]
    trust: dict[str, NDArray[np.float32]]
    interventions: list[Intervention]
    histogram: ScoreHistogram | None


def report_of(timeline: Timeline, score: Score | None = None) -> DriveReport:
    """Thin a drive's timeline, and list its interventions."""
    steps = timeline.steps
    changes = np.searchsorted(steps["seconds"], [change.time for change in timeline.changes])
    starts = np.union1d(np.arange(0, len(steps), -(-len(steps) // MAX_POINTS)), changes)
    curves = {"risk": steps["risk"], "speed": np.abs(steps["speed"]), "limit": steps["limit"], "clear": steps["clear"]}
    trust = {name: source["trust"] for name, source in timeline.sources.items()}
    return DriveReport(
        steps["seconds"][starts],
        {name: _worst(name, values, starts).astype(np.float32) for name, values in curves.items()},
        {name: _worst("trust", values, starts).astype(np.float32) for name, values in trust.items()},
        [_intervention(timeline, start) for start in timeline.escalations],
        histogram_of(*score.outcomes(), score.counts["real"]) if score else None,
    )


def _intervention(timeline: Timeline, start: Escalation) -> Intervention:
    changes, mode = timeline.changes, timeline.changes[start.place].mode
    later = (changes[index] for index in range(start.place + 1, len(changes)))
    end = next((change.time for change in later if change.mode < mode or not change.ready), timeline.duration)
    return Intervention(start.time, end - start.time, mode, start.causes, start.codes, start.moment)


def _worst(curve: str, values: NDArray[Any], starts: NDArray[Any]) -> NDArray[Any]:
    return (np.fmax if curve in ("risk", "speed") else np.fmin).reduceat(values, starts)


def chart_of(report: DriveReport, points: int) -> dict[str, Any]:
    """The curves for the page's script, thinned again if they have over twice this many points."""
    starts = np.arange(0, len(report.seconds), max(len(report.seconds) // points, 1))
    return {
        "seconds": _numbers(report.seconds[starts]),
        **{name: _numbers(_worst(name, values, starts)) for name, values in report.curves.items()},
        "trust": [[name, _numbers(_worst("trust", values, starts))] for name, values in report.trust.items()],
    }


def scene_of(moment: Moment) -> dict[str, Any]:
    """A moment, for the page's script."""
    status = moment.status
    return {
        "stamp": f"{status.stamp // SECOND}.{status.stamp % SECOND // 10**6:03}",
        "figures": _numbers(np.array([moment.speed, status.risk, status.speed_limit, status.clear_distance])),
        "trusted": status.trusted_source,
        "path": moment.view and _path(moment.view),
        "beliefs": _boxes(moment.beliefs),
        "sources": [
            {
                "name": source.name,
                "trust": round(source.trust, 2),
                "reason": source.reason,
                "boxes": _boxes(boxes),
                "picture": picture and picture._asdict() | {"tracks": _boxes(picture.tracks)},
            }
            for source, (boxes, picture) in zip(status.sources, moment.frames, strict=True)
        ],
    }


def _path(view: View) -> dict[str, Any]:
    return {"outline": view.path.round(2).tolist()} | view.vehicle.model_dump(include={"front", "rear", "width"})


def _boxes(boxes: Boxes) -> dict[str, Any]:
    return {"rows": boxes.rows.astype(float).round(2).tolist(), "total": boxes.total}


def _numbers(values: NDArray[Any]) -> list[float | None]:
    """An unknown speed, and a limit or clear distance that is infinite, become gaps in their curves."""
    numbers: list[float | None] = np.where(np.isfinite(values), values.astype(float).round(3), np.array(None)).tolist()
    return numbers
