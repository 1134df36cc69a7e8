"""Fills in the templates. Tables are written here, and the page's script draws the charts and the moments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from uncertainty_monitor.detections import Label
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.offline.pages import write_page
from uncertainty_monitor.offline.replay.moment import FATES
from uncertainty_monitor.offline.replay.timeline import NOT_READY, STATES
from uncertainty_monitor.offline.report.curves import curves_of
from uncertainty_monitor.offline.report.drive_report import MAX_POINTS, DriveReport, chart_of, scene_of
from uncertainty_monitor.offline.report.figures import by_cause, differences, totals

#: The generator that a tuning's own report names, which is how a later one knows it.
TUNING_GENERATOR = "uncertainty-monitor tune"
#: A page's drives share this many pictures of moments, and points of each curve, though each keeps a minimum.
MOST_MOMENTS, _MOST_POINTS, _LEAST_POINTS = 2000, 50_000, 250


class Compared(NamedTuple):
    """The same bags under a second parameter set: its run_record, its entries as in summary.json, and its reports."""

    run: Mapping[str, Any]
    bags: Sequence[Mapping[str, Any]]
    reports: Sequence[DriveReport]


def write_report(
    path: Path,
    summary: Mapping[str, Any],
    reports: Sequence[DriveReport],
    *,
    tuning: Mapping[str, Any] | None = None,
    compared: Compared | None = None,
) -> None:
    """Write the page for summary.json's content, and the report of each bag in it."""
    sets = [Compared(summary["run"], summary["bags"], reports), *filter(None, [compared])]
    drives = [{bag["name"]: (bag, report) for bag, report in zip(s.bags, s.reports, strict=True)} for s in sets]
    # Totals are side by side, so they must be of the same drives.
    shared = [name for name in drives[0] if name in drives[-1]]
    every = [report for each in sets for report in each.reports]
    points = min(max(_MOST_POINTS // len(every), _LEAST_POINTS), MAX_POINTS)
    moments = _fair_share([len(report.interventions) for report in every], MOST_MOMENTS)
    _write(
        path,
        "report.html.j2",
        {"broken_expectations": (), "expectations": None, **summary},
        sets=[
            _overview(each.run, [own[name][0] for name in shared], [own[name][1] for name in shared])
            for each, own in zip(sets, drives, strict=True)
        ],
        drives=[[_drive(*own[name], points, moments) for own in drives if name in own] for name in drives[0]],
        unpaired=[name for name in drives[0] if name not in drives[-1]],
        differences=differences(sets[0].run, sets[-1].run),
        tuning=tuning,
    )


def write_tuning_report(path: Path, tuning: Mapping[str, Any]) -> None:
    """Write the page of one tuning: the trade-off curve, what changed, and each drive before and after."""
    _write(path, "tune.html.j2", {"generator": TUNING_GENERATOR}, tuning=tuning)


def _overview(run: Mapping[str, Any], bags: list[Mapping[str, Any]], reports: list[DriveReport]) -> dict[str, Any]:
    return {
        "run": run,
        "totals": totals(bags, reports),
        "causes": by_cause(reports),
        "curves": curves_of([report.histogram for report in reports if report.histogram]),
    }


def _fair_share(wants: Sequence[int], total: int) -> int:
    """The most that any one may have, so that together they have no more than the total."""
    for place, want in enumerate(sorted(wants)):
        if want > (share := total // (len(wants) - place)):
            return max(share, 1)
        total -= want
    return max(wants)


def _drive(bag: Mapping[str, Any], report: DriveReport, points: int, moments: int) -> dict[str, Any]:
    interventions = report.interventions
    by_severity = sorted(range(len(interventions)), key=lambda n: (-interventions[n].mode, -interventions[n].seconds))
    data = chart_of(report, points) | {
        "duration": bag["duration"],
        "changes": [
            [change["time"], change["mode"] if change["ready"] else NOT_READY, change["causes"]]
            for change in bag["mode_changes"]
        ],
        "interventions": [[each.time, each.mode.name, each.causes] for each in interventions],
        "moments": {n: scene_of(moment) for n in by_severity[:moments] if (moment := interventions[n].moment)},
    }
    return {"bag": bag, "interventions": interventions, "data": data}


def _write(path: Path, template: str, context: Mapping[str, Any], **more: Any) -> None:
    names = {"labels": [label.name.lower() for label in Label], "fates": FATES}
    write_page(path, template, context, states=STATES, names=names, plotly=_plotly_js(), **more)


def _plotly_js() -> str:
    """Found without importing plotly, whose figure classes take longer to load than most replays take."""
    package = find_spec("plotly")
    if package is None or package.origin is None:
        raise InputError("the report needs plotly. Install it with: pip install plotly")
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_text("utf-8")
