"""`uncertainty-monitor tune`."""

from __future__ import annotations

import gc
from pathlib import Path
from typing import Annotated, Any

import typer

from uncertainty_monitor.cli.options import Bags, Cluster, Jobs, Node, Params, TruthTopic
from uncertainty_monitor.cli.terminal.lines import fail_on, say
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.extras import need

_CURVE_ROWS = 12


def tune(  # noqa: PLR0913, PLR0917 (one for each option)
    bags: Bags,
    params: Params,
    out: Annotated[Path, typer.Option(metavar="FILE", help="For the new parameters. A report goes beside them.")],
    min_availability: Annotated[
        float, typer.Option(metavar="X", help="The least share of the distance to be driven in NOMINAL.")
    ] = 0.92,
    truth: TruthTopic = "",
    trials: Annotated[int, typer.Option(metavar="N", min=2, max=100_000, help="How many policies to try.")] = 200,
    node: Node = "",
    jobs: Jobs = 0,
    cluster: Cluster = "",
) -> None:
    """Find the policy that warns of the most errors, and still lets the vehicle drive."""
    from uncertainty_monitor.config.params import load, node_in

    if not 0 < min_availability < 1:
        raise InputError(f"--min-availability is a share above 0 and below 1, such as 0.92, not {min_availability:g}")
    config = load(params, node)
    need("fit", "optuna", "scipy")

    from uncertainty_monitor.cli.terminal.display import progress_of
    from uncertainty_monitor.offline.batch.runner import BatchRunner
    from uncertainty_monitor.offline.tuning import store
    from uncertainty_monitor.offline.tuning import tune as tuning

    store.check(out, params)
    gc.freeze()
    goal = tuning.Goal(min_availability, truth, trials)
    with progress_of("Tuning") as progress, BatchRunner(cluster, jobs) as runner:
        tuned = tuning.tune(bags, config, goal, runner, progress)
    store.write(out, tuned.config, tuned.record, node or node_in(params))
    _show(tuned.record)
    say(f"Wrote {out}. Report: {store.report_path(out)}")
    fail_on(tuned.failures)


def _show(record: dict[str, Any]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    say(f"Errors in the way, by {record['judged_by']}: {record['errors']}")
    curve = record["curve"]
    rows = [("", *point, "") for point in curve[:: -(-len(curve) // _CURVE_ROWS)]]
    named = [(name.title(), *record[name].values()) for name in ("before", "after")]
    rows = [row for row in rows if row[1:3] not in [each[1:3] for each in named]] + named
    columns = (Column(name, justify="right") for name in ("Availability", "Unwarned errors", "Safe stops"))
    table = Table("", *columns, box=box.SIMPLE_HEAD)
    for name, availability, unwarned, stops in sorted(rows, key=lambda row: row[1]):
        table.add_row(name, f"{availability:.3f}", str(unwarned), str(stops), style="bold" if name else "")
    Console().print(table)
    for change in record["changes"]:
        say(f"{change['name']}: {change['before']:g} -> {change['after']:g}")
    if not record["changes"]:
        say("No policy did better than the given one, so it is unchanged.")
    if not record["out_of_fold"]:
        say("The model holds no folds, so figures are optimistic on drives that it was fitted to. Calibrate again.")
    say(record["bound"])
