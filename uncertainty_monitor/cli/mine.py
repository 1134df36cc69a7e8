"""`uncertainty-monitor mine`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from uncertainty_monitor.cli.options import Bags, Cluster, Jobs, Node, Params
from uncertainty_monitor.cli.terminal.lines import fail_on, say, warn

_SHOWN = 10


def mine(
    bags: Bags,
    params: Params,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For a bag of each corner case, and index.json.")],
    budget: Annotated[float, typer.Option(metavar="SHARE", help="How much of all the bags' length to keep.")] = 0.2,
    node: Node = "",
    jobs: Jobs = 0,
    cluster: Cluster = "",
) -> None:
    """Cut the corner cases out of recorded drives, the best first, with the recorder's triggers."""
    from uncertainty_monitor.clips.settings import settings_in
    from uncertainty_monitor.config.params import load

    config, settings = load(params, node), settings_in(params, node)

    from uncertainty_monitor.cli.terminal.display import progress_bar
    from uncertainty_monitor.offline.batch.runner import BatchRunner
    from uncertainty_monitor.offline.mine.run import INDEX
    from uncertainty_monitor.offline.mine.run import mine as search

    with progress_bar() as progress, BatchRunner(cluster, jobs) as runner:
        index = search(bags, config, settings, out, budget=budget, runner=runner, progress=progress)
    for clip in index["clips"][:_SHOWN]:
        say(f"{clip['name']}  {clip['seconds']:.1f} s  {clip['cause']}")
    for bag in index["bags"]:
        for damage in bag["damage"]:
            warn(f"{bag['path']}: {damage}")
    if index["bags"]:
        say(
            f"Kept {index['kept_seconds']:.1f} s of {index['recorded_seconds']:.1f} s. Clips: {len(index['clips'])}, "
            f"near-duplicates: {index['near_duplicates']}, over the budget: {index['over_budget']}. See {out / INDEX}"
        )
    fail_on(index["failures"])
