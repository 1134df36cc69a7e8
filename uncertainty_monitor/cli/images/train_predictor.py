"""`uncertainty-monitor train-predictor`."""

from __future__ import annotations

from math import isnan
from pathlib import Path
from typing import Annotated

import typer

from uncertainty_monitor.cli.images.settings import model_run
from uncertainty_monitor.cli.options import ImageTopic
from uncertainty_monitor.cli.terminal.lines import say, warn
from uncertainty_monitor.errors import InputError


def train_predictor(
    context: typer.Context,
    source: Annotated[Path, typer.Argument(metavar="IMAGES_OR_BAG", help="Ordinary frames: a folder or a bag.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The predictor to write.")],
    *,
    topic: ImageTopic = "",
    frames: Annotated[int, typer.Option(metavar="N", help="The most to use. Each costs 7 runs of the model.")] = 300,
) -> None:
    """Train a model that predicts from the image alone that the detector is failing. It needs no labels."""
    with model_run(context, "Degrading") as (settings, progress):
        from uncertainty_monitor.estimate.failure.training import LEAST_FRAMES
        from uncertainty_monitor.offline.images import failure as offline

        if frames < LEAST_FRAMES:
            raise InputError(f"--frames is {frames}. It must be at least {LEAST_FRAMES}")
        held = offline.train_predictor(source, out, topic, frames, settings, warn, progress)
    if held.blind:
        warn(f"frames that look like failures as they are, and so were left out: {held.blind}")
    auroc = "none, since the detector failed on none of them" if isnan(held.auroc) else f"{held.auroc:.2f}"
    say(f"Frames held out: {held.frames}. AUROC over their clean and degraded versions: {auroc}")
    say(
        f"Above {offline.THRESHOLD}: {held.clean_alarms:.0%} of them as they are, and "
        f"{held.covered_alarms:.0%} when covered"
    )
    say(f"Wrote {out}. Give it to the estimator as `failure`")
