"""Many trips, each with the monitor and with a topic watchdog alone, and what they add up to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from uncertainty_monitor.belief.model import Model, settings_of
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.offline.simulate.catalogue import FAULT_FREE, KINDS, SENSORS, Trip, trip
from uncertainty_monitor.offline.simulate.loop import TripOutcome, drive_trip, oscillates
from uncertainty_monitor.offline.simulate.scenario import Scenario
from uncertainty_monitor.offline.simulate.supervisors import Monitored, Watchdog

MONITOR = "monitor"
#: Whether each baseline's planner gets every source's objects, or those of the best source that is alive.
WATCHDOGS = {"watchdog_best": False, "watchdog_every": True}
SUPERVISORS = (MONITOR, *WATCHDOGS)
#: What fits the street and the length of a trip.
_LIMITS = {"max_speed": 50, "reaction_time": 5, "width": 4}


class Result(NamedTuple):
    """A trip's outcome under each of SUPERVISORS."""

    trip: Trip
    outcomes: dict[str, TripOutcome]

    @property
    def collided_only_with_monitor(self) -> bool:
        """Whether the monitored vehicle collided, and neither watchdog's did."""
        return [supervisor for supervisor, outcome in self.outcomes.items() if outcome.impact_speed] == [MONITOR]


def for_simulator(users: Config | None) -> Config:
    """The user's policy and vehicle on the simulator's sources. Nothing is commanded, whatever `outputs` says.

    A model suits only the detectors that it was fitted to, so it stays only if the sources are the simulator's.
    """
    ours = Scenario(0, SENSORS, publishes_plan=True).config()
    if not users:
        return ours
    for name, most in _LIMITS.items():
        if getattr(users.vehicle, name) > most:
            raise InputError(
                f"vehicle.{name} is {getattr(users.vehicle, name):g}, and the simulator takes up to {most}"
            )
    taken: dict[str, object] = {
        "policy": users.policy,
        "vehicle": users.vehicle.model_copy(update={"frame": ours.vehicle.frame}),
        "arbitration": users.arbitration.model_copy(update={"lead": ""}),
    }
    return ours.model_copy(update=taken | ({"model": users.model} if _detectors(users) == _detectors(ours) else {}))


def _detectors(config: Config) -> dict[str, object]:
    """The settings that a model depends on, and the topics, which tell our sources from real ones of the same name."""
    return {name: (config.sources[name].topic, settings) for name, settings in settings_of(config).items()}


def for_trip(config: Config, this: Trip) -> Config:
    """The parameters with a plan's topic only if the trip publishes one, since `replay` refuses a silent topic."""
    trajectory = config.trajectory.model_copy(update={"topic": this.scenario.plan_topic})
    return config.model_copy(update={"trajectory": trajectory})


def run_trip(config: Config, model: Model | None, seed: int, number: int) -> Result:
    """One scenario under every supervisor."""
    this = trip(seed, number, config.vehicle)
    supervisor = Monitored(for_trip(config, this), model, this.scenario.types())
    return beside_watchdogs(this, config, drive_trip(this, config.vehicle, supervisor))


def beside_watchdogs(this: Trip, config: Config, monitored: TripOutcome) -> Result:
    """Add the baselines to the monitor's outcome."""
    topics = [sensor.topic for sensor in this.scenario.sensors]
    others = {
        name: drive_trip(this, config.vehicle, Watchdog(topics, every=every)) for name, every in WATCHDOGS.items()
    }
    return Result(this, {MONITOR: monitored} | others)


def summarise(results: Sequence[Result]) -> dict[str, Any]:
    """The figures for each kind of scenario, for the fault-free ones and for all, and then every trip."""
    groups = {kind: (kind,) for kind in KINDS} | {"fault_free": FAULT_FREE, "all": KINDS}
    members = {name: [result for result in results if result.trip.kind in kinds] for name, kinds in groups.items()}
    return {
        "figures": {name: _figures(group) for name, group in members.items() if group},
        "scenarios": [_described(result) for result in results],
    }


def _figures(results: Sequence[Result]) -> dict[str, Any]:
    """Times are compared where no supervisor had a collision. A trip that ran out of time counts with all of it."""
    unharmed = [result for result in results if not any(each.impact_speed for each in result.outcomes.values())]
    seconds = {
        supervisor: sum(result.outcomes[supervisor].seconds for result in unharmed) for supervisor in SUPERVISORS
    }
    monitored = [result.outcomes[MONITOR] for result in results]
    intervened = sum(bool(outcome.changes) for outcome in monitored)
    return {
        "scenarios": len(results),
        "collisions": {
            supervisor: sum(bool(each.outcomes[supervisor].impact_speed) for each in results)
            for supervisor in SUPERVISORS
        },
        "collisions_only_with_monitor": sum(result.collided_only_with_monitor for result in results),
        "longer_than_quicker_watchdog": seconds[MONITOR] / min(map(seconds.__getitem__, WATCHDOGS)) - 1
        if unharmed
        else None,
        "intervened": intervened,
        "intervened_share": intervened / len(results),
        "oscillated": sum(oscillates(outcome.changes) for outcome in monitored),
        "out_of_time": sum(not (outcome.arrived or outcome.impact_speed) for outcome in monitored),
    }


def _described(result: Result) -> dict[str, Any]:
    scenario, changes = result.trip.scenario, result.outcomes[MONITOR].changes
    return {
        "number": result.trip.number,
        "kind": result.trip.kind,
        "speed": scenario.speed,
        "hazard": scenario.lead.label.name.lower() if scenario.lead else None,
        "faults": [fault._asdict() for fault in scenario.faults],
        "bends": [bend._asdict() for bend in scenario.bends],
        "publishes_plan": scenario.publishes_plan,
        "collided_only_with_monitor": result.collided_only_with_monitor,
        "oscillated": oscillates(changes),
        "changes": [change._asdict() | {"mode": change.mode.name} for change in changes],
    } | {
        supervisor: {"seconds": outcome.seconds, "arrived": outcome.arrived, "impact_speed": outcome.impact_speed}
        for supervisor, outcome in result.outcomes.items()
    }
