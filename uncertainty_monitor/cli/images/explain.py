"""`uncertainty-monitor explain`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, cast

import typer

from uncertainty_monitor.cli.terminal.lines import say
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.extras import needing


def explain(
    context: typer.Context,
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="One image file.")],
    out: Annotated[Path, typer.Option(metavar="PAGE", help="The HTML file to write.")],
    rotation: Annotated[str, typer.Option(metavar="NAME", help="varimax, quartimax or equamax.")] = "varimax",
) -> None:
    """Draw the uncertainty factors of a stochastic segmentation network (ONNX) for one image."""
    from uncertainty_monitor.config.schema import validate
    from uncertainty_monitor.estimate.settings import Settings

    settings = validate(Settings, context.obj)
    with needing("estimate"):
        from uncertainty_monitor.estimate.images import read_file
        from uncertainty_monitor.estimate.stochastic.rotation import Criterion
        from uncertainty_monitor.offline import explain as offline

    try:
        pixels = read_file(image.read_bytes())
    except InputError as error:
        raise InputError(f"{image}: {error}") from None
    found = offline.explain(pixels, out, settings, rotation=cast("Criterion", rotation), title=image.name)
    say(f"Wrote {out}. Factors: {len(found.flows)}. Classes: {len(found.classes)}")
