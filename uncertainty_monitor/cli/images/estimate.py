"""`uncertainty-monitor estimate`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from uncertainty_monitor.cli.images.settings import model_run
from uncertainty_monitor.cli.options import Images, ImageTopic
from uncertainty_monitor.cli.terminal.lines import say, warn
from uncertainty_monitor.errors import InputError

_FPS = 0.001, 10_000


def estimate(
    context: typer.Context,
    source: Images,
    out: Annotated[Path, typer.Option(metavar="BAG", help="The bag to write.")],
    *,
    topic: ImageTopic = "",
    fps: Annotated[float, typer.Option(metavar="X", help="Frames a second, for a folder.")] = 10.0,
    draw: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write each frame with its boxes.")] = None,
) -> None:
    """Run a detector or a segmentation model on images, and write its detections with their uncertainty."""
    if not _FPS[0] <= fps <= _FPS[1]:
        raise InputError(f"--fps is {fps}. It must lie between {_FPS[0]} and {_FPS[1]}")
    with model_run(context, "Estimating") as (settings, progress):
        from uncertainty_monitor.offline.images import estimate as offline

        job = offline.EstimateJob(source, out, topic, fps, draw)
        done = offline.estimate(job, settings, warn, progress)
    left_out = f", and {done.left_out} left out" if done.left_out else ""
    say(f"Method {done.method} on {done.device}. Detections: {done.detections}. Frames: {done.frames}{left_out}")
    maps = f", the maps under {offline.MAPS}" if done.maps else ""
    drawings = f", and the drawings in {draw}" if draw else ""
    say(f"Wrote {out}, with the detections on {offline.TOPIC}{maps}{drawings}")
