"""`uncertainty-monitor demo`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from uncertainty_monitor.cli.replay import run
from uncertainty_monitor.cli.terminal.lines import say


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the drive, in DIR/input, and its replay.")],
) -> None:
    """Simulate a drive and replay it. This needs no ROS."""
    from uncertainty_monitor.offline.simulate import NOTICE, write_demo
    from uncertainty_monitor.offline.simulate.demo import check_replay

    check_replay(out)
    say(NOTICE)
    bag, params = write_demo(out / "input")
    run([bag], params, out, note=NOTICE)
