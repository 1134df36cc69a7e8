"""`uncertainty-monitor import`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated

import typer

from uncertainty_monitor.cli.terminal.lines import say
from uncertainty_monitor.errors import InputError

app = typer.Typer(help="Turn a public data set into labelled bags.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def kitti(
    root: Annotated[Path, typer.Argument(metavar="FOLDER", help="KITTI tracking: holds label_02, oxts and calib.")],
    detector: Annotated[list[str], typer.Option(metavar="NAME=FOLDER", help="A detector's results. Repeatable.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For a bag of each drive, and params.yaml.")],
    *,
    logits: Annotated[list[str] | None, typer.Option(metavar="NAME", help="This detector's scores are logits.")] = None,
    image: Annotated[list[str] | None, typer.Option(metavar="NAME", help="This detector's boxes are 2D.")] = None,
    drive: Annotated[list[int] | None, typer.Option(metavar="N", min=0, help="Only this drive. Repeatable.")] = None,
) -> None:
    """Make bags of KITTI tracking drives and of detections published for them."""
    folders, logits, image = _folders(detector), logits or [], image or []
    if unknown := [name for name in (*logits, *image) if name not in folders]:
        raise InputError(f"no --detector is named {unknown[0]}. They are: {', '.join(folders)}")

    from uncertainty_monitor.cli.terminal.display import progress_of
    from uncertainty_monitor.offline.kitti.files import DetectorResults
    from uncertainty_monitor.offline.kitti.run import PARAMETERS, assumption, import_drives
    from uncertainty_monitor.offline.replay.truth import TRUTH_TOPIC

    detectors = [DetectorResults(name, folder, name in logits, name in image) for name, folder in folders.items()]
    with progress_of("Importing") as progress:
        bags = import_drives(root, detectors, drive or [], out, progress)
    say(assumption(detectors))
    say(f"Wrote {out / PARAMETERS} and {len(bags)} bag{'s' * (len(bags) > 1)} beside it, with labels on {TRUTH_TOPIC}")


def _folders(options: list[str]) -> dict[str, Path]:
    folders: dict[str, Path] = {}
    for option in options:
        name, _, folder = option.partition("=")
        if not folder or not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
            raise InputError(
                f"--detector {option}: give NAME=FOLDER, where NAME is a letter, then letters, digits or _"
            )
        if name in folders:
            raise InputError(f"two detectors are named {name}. Give each its own name")
        folders[name] = Path(folder).expanduser()
    return folders
