"""The demo's drive."""

from __future__ import annotations

from pathlib import Path

from uncertainty_monitor.bags.writer import holds_our_bag
from uncertainty_monitor.config.params import dump
from uncertainty_monitor.files.destination import (
    check_replaceable,
    check_unedited,
    staged,
    starts_with_mark,
    write_with_checksum,
)
from uncertainty_monitor.offline.inject.injection import Injection
from uncertainty_monitor.offline.replay.output import SUMMARY
from uncertainty_monitor.offline.simulate.scenario import GENERATOR, Scenario, record
from uncertainty_monitor.offline.simulate.sensor import LIDAR, RADAR

_SILENCE = Injection("silent", LIDAR.name, 6.0, 4.0)
DEMO = Scenario(seconds=25.0, sensors=(LIDAR, RADAR), faults=(_SILENCE,), fog_from=16.0)
NOTICE = (
    f"This drive is simulated: a clear street, the lidar silent from {_SILENCE.start:.0f} s "
    f"to {_SILENCE.start + _SILENCE.seconds:.0f} s, and fog from {DEMO.fog_from:.0f} s."
)
_MARK = "Written by `uncertainty-monitor demo`."


def check_replay(out: Path) -> None:
    """Refuse to put the demo's replay in the place of one of other drives."""
    check_replaceable(out / SUMMARY, "the demo's", ours=starts_with_mark(out / SUMMARY, NOTICE.partition(":")[0]))


def write_demo(folder: Path) -> tuple[Path, Path]:
    """Write the demo's bag and parameter file into `folder`. Only an earlier demo's are replaced."""
    bag, parameters = folder / "simulated_drive", folder / "simulated_drive.yaml"
    check_replaceable(bag, "the demo's", ours=holds_our_bag(bag, GENERATOR))
    check_replaceable(parameters, "the demo's", ours=starts_with_mark(parameters, _MARK))
    check_unedited(parameters)
    with staged(folder) as new:
        record(DEMO, new / bag.name)
        write_with_checksum(new / parameters.name, dump(DEMO.config(), [_MARK, NOTICE]))
    return bag, parameters
