"""`uncertainty-monitor metaseg`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from uncertainty_monitor.cli.images.settings import settings_of
from uncertainty_monitor.cli.terminal.lines import say, warn
from uncertainty_monitor.extras import needing


def metaseg(
    context: typer.Context,
    images: Annotated[Path, typer.Argument(metavar="IMAGES", help="A folder of images that the model never saw.")],
    labels: Annotated[Path, typer.Argument(metavar="LABELS", help="A folder with a PNG of class numbers for each.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model to write.")],
    *,
    iou: Annotated[bool, typer.Option("--iou", help="Predict the IoU, not the chance that it is above 0.")] = False,
) -> None:
    """Fit a model that predicts the quality of a segmentation's components, to be their score."""
    from uncertainty_monitor.cli.terminal.display import progress_of

    settings = settings_of(context)
    with needing("estimate"), progress_of("Segmenting") as progress:
        from uncertainty_monitor.offline.images import metaseg as offline

        job = offline.Job(images, labels, out, "iou" if iou else "real")
        held = offline.fit(job, settings, warn, progress)
    say(f"Components held out: {held.components}, of which {held.false} are false")
    if 0 < held.false < held.components:
        say(f"AUROC: MetaSeg {held.metaseg:.3f}, mean entropy {held.entropy:.3f}, median probability {held.median:.3f}")
    else:
        warn("the last fifth of the images lacks true components or false ones, so the fit could not be checked")
    say(f"Wrote {out}. Give it to the estimator as `metaseg`")
