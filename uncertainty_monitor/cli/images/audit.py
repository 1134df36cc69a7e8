"""`uncertainty-monitor audit`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uncertainty_monitor.cli.images.settings import model_run
from uncertainty_monitor.cli.options import Images, ImageTopic
from uncertainty_monitor.cli.terminal.lines import say, warn
from uncertainty_monitor.errors import InputError

if TYPE_CHECKING:
    from uncertainty_monitor.offline.audit.findings import Measure

_WIDEST_BORDER = 4096


def audit(  # noqa: PLR0913 (one for each option)
    context: typer.Context,
    source: Images,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write audit.html and audit.json.")],
    *,
    topic: ImageTopic = "",
    frames: Annotated[int, typer.Option(metavar="N", help="Only the first N. Each costs 9 runs. 0 is all.")] = 0,
    consecutive: Annotated[bool, typer.Option(help="The images follow one another, so measure flicker.")] = True,
    graze: Annotated[float, typer.Option(metavar="X", help="The largest score change that is a graze.")] = 0.1,
    border: Annotated[int, typer.Option(metavar="N", help="The model's pixels along each edge to leave out.")] = 8,
) -> None:
    """Measure how often a model's predictions change under shifts of one pixel and between frames."""
    if frames < 0:
        raise InputError(f"--frames is {frames}. It must be 0 or more")
    for name, value, most in (("graze", graze, 1), ("border", border, _WIDEST_BORDER)):
        if not 0 <= value <= most:
            raise InputError(f"--{name} is {value}. It must lie between 0 and {most}")
    with model_run(context, "Auditing") as (settings, progress):
        from uncertainty_monitor.offline.audit import run as offline

        job = offline.AuditJob(source, out, topic, frames, consecutive, graze, border)
        run, measures = offline.audit(job, settings, warn, progress)
    left_out = f", and {run['left_out']} left out" if run["left_out"] else ""
    say(f"Method {run['method']} on {run['device']}. Frames: {run['frames']}{left_out}")
    for measure in measures:
        _print_measure(measure)
    say(f"Wrote {out / offline.PAGE} and {out / offline.FIGURES}")


def _print_measure(measure: Measure) -> None:
    tally, objects = measure.tally, measure.subject == "objects"
    say(f"{measure.title}. Evaluated: {tally.subjects:,}")
    if not tally.subjects:
        return
    firmly = f" ({tally.firm_probability:.2%} without grazes)" if objects else ""
    say(f"  A prediction changes: {tally.probability:.2%}{firmly}")
    if measure.test == "shift":
        firmly = f" ({tally.firmly_at_least_once:.2%} without grazes)" if objects else ""
        say(f"  At least one of the eight does: {tally.at_least_once:.2%}{firmly}")
    if objects:
        say(f"  Lost {tally.lost}, gained {tally.gained}, reclassified {tally.reclassified}, grazed {tally.grazed}")
