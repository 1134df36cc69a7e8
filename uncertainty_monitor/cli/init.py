"""`uncertainty-monitor init`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from uncertainty_monitor.cli.terminal.lines import say
from uncertainty_monitor.errors import InputError


def init(
    bag: Annotated[Path, typer.Argument(metavar="BAG", help="A rosbag2 folder, or an .mcap or .db3 file.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The parameter file to write. It must be new or empty.")],
) -> None:
    """Find a bag's topics and what each source covers, and write parameters for them."""
    from uncertainty_monitor.bags.bag import Bag
    from uncertainty_monitor.config.params import dump
    from uncertainty_monitor.files.destination import staged
    from uncertainty_monitor.offline.survey.run import survey

    _check_vacant(out)
    with Bag(bag) as recording:
        config, notes = survey(recording)
    advice = "Check each source's range, field_of_view, classes and sensor, and set the vehicle's size and speed."
    text = dump(config, [f"Parameters for {bag}. {advice}", *notes])
    with staged(out.parent) as folder:
        (folder / out.name).write_text(text, "utf-8")
        _check_vacant(out)
    for name, source in config.sources.items():
        say(f"Source {name}: {source.topic}" + (f", with {source.camera_info}" if source.camera_info else ""))
        covered = {
            f"range {source.range:g} m": source.range,
            f"field of view {source.field_of_view:g} degrees": source.field_of_view,
            f"classes {', '.join(source.classes)}": source.classes,
        }
        if shown := [words for words, value in covered.items() if value]:
            say(f"  {'; '.join(shown)}")
    if config.ego.topic:
        say(f"Ego motion: {config.ego.topic}")
    if config.trajectory.topic:
        say(f"Trajectory: {config.trajectory.topic}")
    for note in notes:
        say(note)
    say(f"Wrote {out}")


def _check_vacant(out: Path) -> None:
    if out.is_symlink() or (out.exists() and not (out.is_file() and out.stat().st_size == 0)):
        raise InputError(f"{out} exists already. Remove it, or choose another --out")
