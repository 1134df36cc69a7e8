"""The closed loop: detectors, a supervisor, the planner and the vehicle, whose speed decides what is detected next."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from uncertainty_monitor.bags.bag import Message
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.constants import REST
from uncertainty_monitor.config.schema import Vehicle
from uncertainty_monitor.offline.simulate.catalogue import Trip
from uncertainty_monitor.offline.simulate.scenario import EPOCH_NS, ODOMETRY_PERIOD, ODOMETRY_TOPIC
from uncertainty_monitor.offline.simulate.supervisors import Supervisor
from uncertainty_monitor.offline.simulate.world.vehicle import Chassis, Planner
from uncertainty_monitor.status import NOMINAL, Mode

#: Seconds for which the vehicle keeps its speed, since no supervisor is ready at once.
RUN_UP = 2.0
#: The mode oscillates if it turns this many times within this many seconds, by either rule.
_OSCILLATIONS = ((4, 3.0), (5, 10.0))


class ModeStep(NamedTuple):
    """The mode from `time` seconds on, and its most severe cause."""

    time: float
    mode: Mode
    cause: str


class TripOutcome(NamedTuple):
    """How a trip went. It ends on arrival, in a collision, or when time is up."""

    seconds: float
    arrived: bool
    #: In m/s, or 0 if there was no collision. Being walked into while at rest is none.
    impact_speed: float
    changes: tuple[ModeStep, ...]


def drive_trip(trip: Trip, vehicle: Vehicle, supervisor: Supervisor, log: list[Message] | None = None) -> TripOutcome:
    """Drive it once. `log` is given every message."""
    scenario, world = trip.scenario, trip.scenario.world()
    chassis, planner = Chassis(vehicle, scenario.speed, ODOMETRY_PERIOD), Planner(vehicle, scenario.speed, world.road)
    positions: list[float] = []
    changes: list[ModeStep] = []
    for topic, now, data in scenario.messages(world):
        supervisor.take(topic, now, data)
        if log is not None:
            log.append((topic, now, data))
        if topic != ODOMETRY_TOPIC:
            continue
        positions.append(world.position)
        mode, limit, causes = supervisor.verdict(now)
        for frame in supervisor.frames:
            time = (frame.stamp - EPOCH_NS) / SECOND
            planner.see(frame.rows, time, _position_at(positions, time))
        supervisor.frames.clear()
        if world.time < RUN_UP:
            continue
        if mode is not (changes[-1].mode if changes else NOMINAL):
            changes.append(ModeStep(round(world.time, 2), mode, causes[0] if causes else ""))
        if world.speed >= REST and world.touches(vehicle.front, vehicle.width):
            return TripOutcome(world.time, arrived=False, impact_speed=world.speed, changes=tuple(changes))
        if world.position >= trip.length:
            seconds = world.time - (world.position - trip.length) / world.speed
            return TripOutcome(seconds, arrived=True, impact_speed=0.0, changes=tuple(changes))
        chassis.follow(planner.speed(world.time, world.position, chassis), limit)
        world.speed = chassis.speed
    return TripOutcome(world.time, arrived=False, impact_speed=0.0, changes=tuple(changes))


def _position_at(positions: Sequence[float], time: float) -> float:
    """From one position for each odometry message. In a bend, a wrong one would turn an old frame off the road."""
    step, share = divmod(min(max(time / ODOMETRY_PERIOD, 0.0), len(positions) - 1), 1)
    before = positions[int(step)]
    return before + share * (positions[int(step) + 1] - before) if share else before


def oscillates(changes: Sequence[ModeStep]) -> bool:
    """Whether the mode goes back and forth: it turns four times within 3 s, or five times within 10 s.

    A turn is a change that goes the other way from the one before, or the first change. Causes are ignored.
    """
    rises = [after > before for before, after in pairwise([NOMINAL, *(change.mode for change in changes)])]
    turns = [change.time for n, change in enumerate(changes) if n == 0 or rises[n] != rises[n - 1]]
    return any(
        last - first <= seconds
        for count, seconds in _OSCILLATIONS
        for first, last in zip(turns, turns[count - 1 :], strict=False)
    )
