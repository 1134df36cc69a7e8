"""Progress and results on the terminal."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column, Table
from rich.text import Text

from uncertainty_monitor.cli.terminal.lines import MODE_STYLES, printable, say
from uncertainty_monitor.offline.replay.timeline import NOT_READY, ModeChange
from uncertainty_monitor.status import Mode

if TYPE_CHECKING:
    from uncertainty_monitor.offline.fitting.calibrate import Calibration
    from uncertainty_monitor.offline.replay.job import Replayed

_COLOURS = MODE_STYLES | {NOT_READY: "dim"}
_MAX_ROWS = 20


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None] | None]:
    """A callback for a bag's name and the share of it that is done, or None if there is no terminal to draw on."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield None
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("Starting", total=1.0)
        yield lambda name, share: bar.update(task, description=printable(name), completed=share)


@contextmanager
def progress_of(task: str) -> Iterator[Callable[[float], None]]:
    """A callback for the share of one task that is done."""
    with progress_bar() as progress:
        yield partial(progress, task) if progress else lambda _: None


def show_figures(summary: dict[str, Any], lead_in: str = "") -> None:
    """A drive's entry in summary.json, in a few lines."""
    stops = summary["safe_stops"]
    shares = ", ".join(f"{state} {share:.1%}" for state, share in summary["time_share"].items() if share)
    say(f"{summary['name']}{lead_in}: {summary['duration']:.1f} s, {stops} safe stop{'s' * (stops != 1)}. {shares}")
    if score := summary["truth"]:
        say(
            f"Against {score['real']} labels in {score['frames']} frames: {score['misses']} misses and "
            f"{score['ghosts']} ghosts, {score['unwarned']} of them in NOMINAL. "
            f"Calibration error {'unknown' if score['calibration_error'] is None else score['calibration_error']}"
        )
        if score["unanswered_frames"]:
            say(f"Frames of labels that had no frame of objects, and are not counted: {score['unanswered_frames']}")
    if summary["partial"]:
        say(f"The bag is partial: {'; '.join(summary['damage'])}")
    if not summary["became_ready"]:
        say("The monitor never became ready, so it would not have let the vehicle drive.")
    for name, source in summary["sources"].items():
        if source["fault_at_end"]:
            say(f"At the end, {name} is {source['fault_at_end']}")


def show_drive(drive: Replayed) -> None:
    """The figures, and the table of mode changes."""
    show_figures(drive.summary)
    changes = [ModeChange(**change | {"mode": Mode[change["mode"]]}) for change in drive.summary["mode_changes"]]
    table = Table(
        Column("Time", justify="right", no_wrap=True), Column("Mode", no_wrap=True), "Causes", box=box.SIMPLE_HEAD
    )
    for change in _most_important(changes):
        causes = "\n".join(map(printable, change.causes))
        table.add_row(f"{change.time:.2f} s", Text(change.state, _COLOURS[change.state]), Text(causes))
    Console().print(table)
    if len(changes) > _MAX_ROWS:
        say(f"{len(changes) - _MAX_ROWS} more mode changes are in the report.")


def show_calibration(result: Calibration, where: str) -> None:
    """The figures before and after."""
    against = "the labels" if result.model.fitted_with == "labels" else "hindsight, which shares the sources' errors"
    say(f"Probability of existing, on {where} left out of the fit, against {against}:")
    table = Table(
        "",
        *(Column(name, justify="right") for name in ("Calibration error", "Brier score", "AUROC")),
        box=box.SIMPLE_HEAD,
    )
    for name, figures in (("Before", result.before), ("After", result.after)):
        table.add_row(name, *(f"{figure:.3f}" for figure in figures))
    Console().print(table)
    if result.after.brier > result.before.brier:
        say("The Brier score is worse with this model than with none. Compare both with replay before you use it.")


def _most_important(changes: list[ModeChange]) -> list[ModeChange]:
    """The safe stops, and as many of the earliest others as fit, in their order."""
    ranked = sorted(range(len(changes)), key=lambda place: changes[place].state != Mode.SAFE_STOP.name)
    return [changes[place] for place in sorted(ranked[:_MAX_ROWS])]
