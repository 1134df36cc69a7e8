"""`uncertainty-monitor foresee`."""

from __future__ import annotations

from math import isnan
from pathlib import Path
from typing import Annotated

import typer

from uncertainty_monitor.cli.images.settings import settings_of
from uncertainty_monitor.cli.options import ImageTopic
from uncertainty_monitor.cli.terminal.lines import say, warn
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.extras import needing


def foresee(
    context: typer.Context,
    source: Annotated[Path, typer.Argument(metavar="IMAGES_OR_BAG", help="Ordinary frames: a folder or a bag.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The predictor to write.")],
    *,
    topic: ImageTopic = "",
    frames: Annotated[int, typer.Option(metavar="N", help="The most to use. Each costs 7 runs of the model.")] = 300,
) -> None:
    """Train a model that predicts from the image alone that the detector is failing. It needs no labels."""
    from uncertainty_monitor.cli.terminal.display import progress_of
    from uncertainty_monitor.config.schema import SourceSettings

    settings, threshold = settings_of(context), SourceSettings.model_fields["failure_threshold"].default
    with needing("estimate"), progress_of("Degrading") as progress:
        from uncertainty_monitor.estimate.failure.training import LEAST_FRAMES
        from uncertainty_monitor.offline.images import failure as offline

        if frames < LEAST_FRAMES:
            raise InputError(f"--frames is {frames}. It must be at least {LEAST_FRAMES}")
        job = offline.Job(source, out, topic, frames, threshold)
        held = offline.foresee(job, settings, warn, progress)
    if held.blind:
        warn(f"frames that look like failures as they are, and so were left out: {held.blind}")
    auroc = "none, since the detector failed on none of them" if isnan(held.auroc) else f"{held.auroc:.2f}"
    say(f"Frames held out: {held.frames}. AUROC over their clean and degraded versions: {auroc}")
    say(f"Above {threshold}: {held.clean_alarms:.0%} of them as they are, and {held.covered_alarms:.0%} when covered")
    say(f"Wrote {out}. Give it to the estimator as `failure`")
