"""`uncertainty-monitor replay`."""

from __future__ import annotations

import gc
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from uncertainty_monitor.cli.options import Bags, Cluster, Jobs, Node, Params, TruthTopic
from uncertainty_monitor.cli.terminal.lines import BAD_INPUT, SYSTEM_FAILURE, complain, say

if TYPE_CHECKING:
    from uncertainty_monitor.offline.replay.run import ReplayResult

#: The exit status when an expectation is broken.
BROKEN = 1


def replay(  # noqa: PLR0913
    bags: Bags,
    params: Params,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the output bags, summary.json and report.html.")],
    *,
    truth: TruthTopic = "",
    inject: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FAULT",
            help="SOURCE:KIND@START+SECONDS, such as lidar:silent@10+2. Repeatable. The source may be 'all'. "
            "Kinds: silent, late, nan, frozen, blind, short_sighted, offset, ghosts, doubtful.",
        ),
    ] = None,
    expect: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Expectations, for DIR/junit.xml. A broken one exits 1.")
    ] = None,
    compare: Annotated[Path | None, typer.Option(metavar="FILE", help="Other parameters, to show beside.")] = None,
    node: Node = "",
    jobs: Jobs = 0,
    cluster: Cluster = "",
) -> None:
    """Show what the monitor would have done on recorded drives."""
    run(bags, params, out, node, inject or (), compare, truth=truth, expect=expect, jobs=jobs, cluster=cluster)


def run(
    bags: list[Path],
    params: Path,
    out: Path,
    node: str = "",
    inject: Sequence[str] = (),
    compare: Path | None = None,
    **options: Any,
) -> None:
    """Replay with a progress bar, and print each drive's mode changes. `options` go to `offline.replay`."""
    from uncertainty_monitor.config.params import load
    from uncertainty_monitor.offline.inject.injection import parse

    # An error in the parameters is reported before the slow imports.
    config, faults = load(params, node), [parse(text) for text in inject]
    second = (load(compare, node), compare) if compare else None

    from uncertainty_monitor.cli.terminal.display import progress_bar, show_drive, show_figures
    from uncertainty_monitor.offline.replay import run as offline
    from uncertainty_monitor.offline.replay.output import REPORT

    # A replay makes millions of tuples and next to no cycles.
    gc.set_threshold(100_000)
    with progress_bar() as progress:
        comparison = second and offline.ComparedParameters(*second)
        outcome = offline.replay(
            bags, config, out, progress, params=params, faults=faults, comparison=comparison, **options
        )
    for drive in outcome.replayed:
        show_drive(drive)
    for drive in outcome.compared:
        show_figures(drive.summary, f", with {compare}")
    if outcome.replayed:
        if faults:
            say(f"These faults were injected: {' '.join(map(str, faults))}")
        say(f"Report: {out / REPORT}")
    _conclude(outcome)


def _conclude(outcome: ReplayResult) -> None:
    verdicts = [each.verdict for each in outcome.verdicts]
    if verdicts:
        say(f"Expectations: {verdicts.count('held')} of {len(verdicts)} held")
    for problem in (*outcome.failures, *(str(each) for each in outcome.verdicts if each.verdict != "held")):
        complain(problem)
    if outcome.crashed:
        raise typer.Exit(SYSTEM_FAILURE)
    if outcome.failures or "error" in verdicts:
        raise typer.Exit(BAD_INPUT)
    if "broken" in verdicts:
        raise typer.Exit(BROKEN)
