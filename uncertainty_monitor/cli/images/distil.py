"""`uncertainty-monitor distil`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from uncertainty_monitor.cli.images.settings import model_run
from uncertainty_monitor.cli.options import ImageTopic
from uncertainty_monitor.cli.terminal.lines import say, warn


def distil(
    context: typer.Context,
    sources: Annotated[list[Path], typer.Argument(metavar="IMAGES_OR_BAG...", help="Folders of images, or bags.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The student's file to write.")],
    *,
    topic: ImageTopic = "",
    frames: Annotated[int, typer.Option(metavar="N", min=5, max=5000, help="The most images to use.")] = 2000,
) -> None:
    """Train a student that gives a sampling method's uncertainty in one pass. It needs no labels."""
    with model_run(context, "Sampling") as (settings, progress):
        from uncertainty_monitor.offline.images import distil as offline

        done = offline.distil(sources, out, topic, frames, settings, warn, progress)
    say(f"Trained on {done.trained} frames, with {done.teacher} as the teacher")
    say(f"Rank correlation with the teacher, on {done.detections} detections in the last {done.held_out} frames:")
    for name, each in done.agreement.items():
        say(f"  {name + ':':13}epistemic {each.epistemic:.2f}, aleatoric {each.aleatoric:.2f}, box {each.box:.2f}")
    first = " and the ensemble's first model" if done.teacher == "ensemble" else ""
    say(f"Wrote {out}. Run the estimator with it as --student{first}")
