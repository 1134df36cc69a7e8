"""`uncertainty-monitor metaseg`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from uncertainty_monitor.cli.images.settings import model_run
from uncertainty_monitor.cli.terminal.lines import say, warn


def metaseg(
    context: typer.Context,
    images: Annotated[Path, typer.Argument(metavar="IMAGES", help="A folder of images that the model never saw.")],
    labels: Annotated[Path, typer.Argument(metavar="LABELS", help="A folder with a PNG of class numbers for each.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model to write.")],
    *,
    iou: Annotated[bool, typer.Option("--iou", help="Predict the IoU, not the chance that it is above 0.")] = False,
) -> None:
    """Fit a model that predicts the quality of a segmentation's components, to be their score."""
    with model_run(context, "Segmenting") as (settings, progress):
        from uncertainty_monitor.offline.images import metaseg as offline

        held = offline.fit(images, labels, out, "iou" if iou else "real", settings, warn, progress)
    say(f"Components held out: {held.components}, of which {held.false} are false")
    if 0 < held.false < held.components:
        say(f"AUROC: MetaSeg {held.metaseg:.3f}, mean entropy {held.entropy:.3f}, median probability {held.median:.3f}")
    else:
        warn("the last fifth of the images lacks true components or false ones, so the fit could not be checked")
    say(f"Wrote {out}. Give it to the estimator as `metaseg`")
