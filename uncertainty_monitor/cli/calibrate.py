"""`uncertainty-monitor calibrate`."""

from __future__ import annotations

import gc
from pathlib import Path
from typing import Annotated

import typer

from uncertainty_monitor.cli.options import Bags, Cluster, Jobs, Node, Params, TruthTopic
from uncertainty_monitor.cli.terminal.lines import fail_on, say
from uncertainty_monitor.extras import need


def calibrate(
    bags: Bags,
    params: Params,
    out: Annotated[Path, typer.Option(metavar="FILE", help="For the new parameters. The model goes beside them.")],
    truth: TruthTopic = "",
    node: Node = "",
    jobs: Jobs = 0,
    cluster: Cluster = "",
) -> None:
    """Fit each source's scores to the probability that a detection is real, with labels or without."""
    from uncertainty_monitor.config.params import load, node_in

    config = load(params, node)
    need("fit", "lightgbm", "sklearn")

    from uncertainty_monitor.cli.terminal.display import progress_of, show_calibration
    from uncertainty_monitor.offline.batch.runner import BatchRunner
    from uncertainty_monitor.offline.fitting import store
    from uncertainty_monitor.offline.fitting.calibrate import calibrate as fit

    store.check(out, params, "calibrate")
    gc.freeze()
    with progress_of("Fitting") as progress, BatchRunner(cluster, jobs) as runner:
        result = fit(bags, config, truth, runner, progress)
    store.write(out, config, result.model, node or node_in(params))
    show_calibration(result, "drives" if result.drives > 1 else "halves of the drive")
    say(f"Wrote {out} and {store.model_path(out)}")
    fail_on(result.failures)
