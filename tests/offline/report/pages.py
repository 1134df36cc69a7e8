"""Drives and pages for the report's tests."""

import json
import re

from tests.story import Drive
from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.offline.replay.provenance import run_record
from uncertainty_monitor.offline.replay.timeline import Timeline
from uncertainty_monitor.offline.report import Compared, report_of, write_report

HOSTILE = "</script><marquee><a href='x'>&amp;"
CONFIG = parse({"sources.lidar.topic": "/lidar"})


class WatchedDrive(Drive):
    """Keeps a timeline, as replay does."""

    timeline = None

    def status(self, status):
        self.timeline = self.timeline or Timeline(list(self.sensors))
        self.timeline.record(status, self.monitor.speed, self.monitor)
        super().status(status)


def replayed(timelines, config=CONFIG, **entry):
    """One parameter set's results, from timelines by name."""
    plain = {"path": "", "partial": False, "truth": None, "bytes": 0, "fingerprint": ""}
    bags = [plain | {"name": name} | timeline.summary() | entry for name, timeline in timelines.items()]
    return Compared(run_record(config), bags, [report_of(timeline) for timeline in timelines.values()])


def write(folder, first, more=(), **options):
    summary = {"generator": "", "note": "", "failures": [], "run": first.run, "bags": first.bags} | dict(more)
    write_report(folder / "report.html", summary, first.reports, **options)
    return folder / "report.html"


def drives_in(page):
    """For each drive, the script's data under each parameter set."""
    found = re.findall(r'data-draw="drive">\s*<script[^>]*>(.*?)</script>', page.read_text("utf-8"))
    return [json.loads(text) for text in found]


def tuning(text="a bound"):
    before, after = (
        {"availability": 0.97, "unwarned": 30, "stops": 1},
        {"availability": 0.93, "unwarned": 9, "stops": 0},
    )
    return {
        "monitor_version": "0",
        "judged_by": "labels",
        "out_of_fold": True,
        "min_availability": 0.92,
        "errors": 40,
        "trials": [[0.9, 8], [0.93, 9], [0.93, 20], [0.97, 30]],
        "curve": [[0.9, 8], [0.93, 9], [0.97, 30]],
        "before": before,
        "after": after,
        "changes": [{"name": "policy.object_threshold", "before": 0.4, "after": 0.25}],
        "drives": [{"path": text, "before": before, "after": after}],
        "bound": text,
        "policy": {"object_threshold": 0.25},
    }
