"""`uncertainty-monitor simulate`."""

from __future__ import annotations

from contextlib import contextmanager, nullcontext
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING, Annotated, Any

import typer

from uncertainty_monitor.cli.options import Cluster, Jobs, Node
from uncertainty_monitor.cli.terminal.lines import say, warn
from uncertainty_monitor.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from uncertainty_monitor.bags.bag import Message
    from uncertainty_monitor.belief.model import Model
    from uncertainty_monitor.config.schema import Config
    from uncertainty_monitor.offline.simulate.campaign import Result
    from uncertainty_monitor.offline.simulate.supervisors import Supervisor

_MOST_SCENARIOS = 100_000


def simulate(  # noqa: PLR0913
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the figures and the parameters.")],
    params: Annotated[Path | None, typer.Option(metavar="FILE", help="Take the policy and vehicle from here.")] = None,
    node: Node = "",
    scenarios: Annotated[int, typer.Option(metavar="N", min=1, max=_MOST_SCENARIOS, help="How many to run.")] = 180,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same scenarios.")] = 0,
    only: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Run just this one, into files of its own.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Drive monitor_node over DDS, on loopback in a spare domain. Needs --only.")
    ] = False,
    domain: Annotated[
        int | None, typer.Option(metavar="ID", min=0, max=232, help="With --live: drive the node running in this one.")
    ] = None,
    cluster: Cluster = "",
    jobs: Jobs = 0,
) -> None:
    """Drive simulated scenarios in closed loop, with the monitor and with a topic watchdog alone."""
    if domain is not None and not live:
        raise InputError("--domain says where the live node is. Add --live")
    if live and only is None:
        raise InputError("--live drives one scenario. Choose it with --only N")
    if live and find_spec("rclpy") is None:
        raise InputError("--live needs ROS 2. Source it first, or leave --live out")
    from uncertainty_monitor.belief.model import load as load_model
    from uncertainty_monitor.config.params import load
    from uncertainty_monitor.offline.simulate import campaign, catalogue, files, loop, supervisors

    users = load(params, node) if params else None
    config = campaign.for_simulator(users)
    files.check(out, only, params)
    if users and users.model and not config.model:
        warn(
            "the model is left out, since it was fitted to other detectors. Thresholds tuned with it may not suit these"
        )
    model = load_model(config)
    drive: tuple[catalogue.Trip, list[Message]] | None = None
    if only is None:
        results = _run_many(config, model, seed, scenarios, cluster, jobs)
    else:
        trip = catalogue.trip(seed, only, config.vehicle)
        config, drive = campaign.for_trip(config, trip), (trip, [])
        types = trip.scenario.types()
        with (
            _node(config, types, domain)
            if live
            else nullcontext(supervisors.Monitored(config, model, types)) as supervisor
        ):
            outcome = loop.drive_trip(trip, config.vehicle, supervisor, drive[1])
        results = [campaign.beside_watchdogs(trip, config, outcome)]
        for change in outcome.changes:
            say(f"{change.time:6.2f} s  {change.mode.name:9}  {change.cause}".rstrip())
    summary = {"seed": seed, "live": live} | campaign.summarise(results)
    written = files.write(out, config, summary, drive)
    _show(summary)
    say(f"wrote {', '.join(map(str, written))}")


def _run_many(config: Config, model: Model | None, seed: int, count: int, cluster: str, jobs: int) -> list[Result]:
    """One failure fails the run, since leaving a scenario out would bias the figures."""
    from uncertainty_monitor.cli.terminal.display import progress_bar
    from uncertainty_monitor.offline.batch.runner import BatchRunner
    from uncertainty_monitor.offline.simulate.campaign import run_trip

    with BatchRunner(cluster, jobs) as runner, progress_bar() as bar:
        found = runner.map(
            partial(run_trip, config, model, seed), range(count), partial(bar, "Driving") if bar else None
        )
    for number, result in enumerate(found):
        if isinstance(result, InputError):
            raise InputError(f"scenario {number}: {result}")
    return [result for result in found if not isinstance(result, InputError)]


@contextmanager
def _node(config: Config, types: Mapping[str, str], domain: int | None) -> Iterator[Supervisor]:
    from uncertainty_monitor.files.temporary import temporary_folder
    from uncertainty_monitor.offline.simulate.files import write_parameters
    from uncertainty_monitor.offline.simulate.scenario import OBJECTS
    from uncertainty_monitor.ros.tools.live import live_monitor

    say("waiting for monitor_node")
    with (
        temporary_folder() as scratch,
        live_monitor(types, OBJECTS, write_parameters(scratch, config), domain) as supervisor,
    ):
        yield supervisor


def _show(summary: Mapping[str, Any]) -> None:
    say("Simulated figures. The watchdog's planner gets the best live source's objects, or every source's.")
    say(f"{'':24}{'collisions with':^30}".rstrip())
    say(
        f"{'':14}{'scenarios':>10}{'monitor':>10}{'best':>10}{'every':>10}{'longer':>10}{'intervened':>12}{'oscillated':>12}"
    )
    for name, figures in summary["figures"].items():
        longer = figures["longer_than_quicker_watchdog"]
        cells = [figures["scenarios"], *figures["collisions"].values(), "-" if longer is None else f"{longer:+.1%}"]
        row = "".join(f"{cell:>10}" for cell in cells)
        say(f"{name:14}{row}{figures['intervened']:>12}{figures['oscillated']:>12}")
    alone = summary["figures"]["all"]["collisions_only_with_monitor"]
    say(f"Collisions with the monitor and with neither watchdog: {alone}")
    if fault_free := summary["figures"].get("fault_free"):
        say(f"Fault-free trips that left NOMINAL: {fault_free['intervened_share']:.1%}")
    trips = summary["scenarios"]
    for what, numbers in {
        "collided": [each["number"] for each in trips if each["monitor"]["impact_speed"]],
        "collided where neither watchdog did": [each["number"] for each in trips if each["collided_only_with_monitor"]],
        "oscillated": [each["number"] for each in trips if each["oscillated"]],
        "ran out of time": [
            each["number"] for each in trips if not (each["monitor"]["arrived"] or each["monitor"]["impact_speed"])
        ],
    }.items():
        if numbers:
            say(f"With the monitor, these {what}: {shorten(' '.join(map(str, numbers)), 70, placeholder=' ...')}")
