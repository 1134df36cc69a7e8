"""The figures that the report gives over all drives."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from uncertainty_monitor.offline.report.drive_report import DriveReport
from uncertainty_monitor.policy.causes import Cause


def totals(bags: Sequence[Mapping[str, Any]], reports: Sequence[DriveReport]) -> dict[str, Any]:
    """The figures of these drives together, from their entries in summary.json. One that is unknown is None."""
    duration = sum(bag["duration"] for bag in bags)
    nominal = sum(bag["duration"] * (bag["time_share"]["NOMINAL"] or 0) for bag in bags)
    distances = [bag["distance"] for bag in bags if bag["distance"] is not None]
    labelled = [bag["truth"] for bag in bags if bag["truth"]]
    return {
        "duration": duration,
        "distance": sum(distances) if distances else None,
        "nominal": nominal / duration if duration else None,
        "interventions": sum(len(report.interventions) for report in reports),
        "stops": sum(bag["safe_stops"] for bag in bags),
        "errors": sum(truth["misses"] + truth["ghosts"] for truth in labelled) if labelled else None,
        "unwarned": sum(truth["unwarned"] for truth in labelled) if labelled else None,
    }


def by_cause(reports: Sequence[DriveReport]) -> list[tuple[str, int]]:
    """How many interventions each kind of cause began, the commonest first."""
    every = (each for report in reports for each in report.interventions)
    causes = (Cause.of(each.codes[0]) if each.codes else None for each in every)
    return Counter(cause.name.lower().replace("_", " ") if cause else "other" for cause in causes).most_common()


def differences(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The parameters in which two runs differ. A model goes by its content, and not by its path."""
    before, after = (run["parameters"] | {"model": run["model_sha256"][:16]} for run in (first, second))
    return [
        {"name": name, "before": before.get(name), "after": after.get(name)}
        for name in before | after
        if before.get(name) != after.get(name)
    ]
