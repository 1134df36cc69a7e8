"""The seeded scenarios of `simulate`. They depend on the vehicle, and never on the policy."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from uncertainty_monitor.config.schema import Vehicle
from uncertainty_monitor.detections import Label
from uncertainty_monitor.offline.inject import injection
from uncertainty_monitor.offline.simulate.scenario import Scenario
from uncertainty_monitor.offline.simulate.sensor import Sensor
from uncertainty_monitor.offline.simulate.world.road import Bend
from uncertainty_monitor.offline.simulate.world.street import SIZES, Lead

#: These err as PV-RCNN and PointRCNN do on nine KITTI drives, by benchmarks/drives/detector_noise.py.
#: Their views and heights are assumed: an all-round lidar on the roof, and a stereo camera behind the windscreen.
LIDAR = Sensor(
    "lidar",
    period=0.1,
    phase=0.0,
    latency=0.06,
    range=60.0,
    field_of_view=360.0,
    noise=0.12,
    score=1.0,
    far_score_loss=0.0,
    misses_in_lane=0.024,
    misses_aside=0.047,
    far_misses=0.0,
    misses_last=0.68,
    misses_shared=0.75,
    weak=0.17,
    ghosts=1.16,
    ghost_score=0.36,
    ghost_score_spread=0.25,
    ghosts_in_lane=0.055,
    ghosts_last=0.33,
    ghosts_shared=0.21,
    ghosts_in_view=True,
    height=1.8,
)
STEREO = replace(
    LIDAR,
    name="stereo",
    latency=0.04,
    range=40.0,
    field_of_view=60.0,
    height=1.3,
    misses_in_lane=0.034,
    misses_aside=0.116,
    misses_shared=0.32,
    weak=0.076,  # What the measured 0.14 at 60 m comes to at this range.
    ghosts=1.76,
    ghost_score=0.59,
    ghost_score_spread=0.21,
)
#: The better one comes first.
SENSORS = (LIDAR, STEREO)
_HAZARDS = ("pedestrian", "stopped_car")
FAULT_FREE = ("clear", *_HAZARDS)
KINDS = (*FAULT_FREE, "fog", "glare", *injection.KINDS, "lost")
#: The fault-free kinds come up twice, which makes them one in three.
_CYCLE = (*KINDS, *FAULT_FREE)
#: Seconds: a trip at cruising speed, and the most that it may take.
_TRIP, _TIME_LIMIT = 15.0, 60.0
_KERB = 5.5
#: The shares of trips that have bends, and that publish their route.
_WITH_BENDS, _WITH_PLAN = 0.5, 0.5
#: Metres. In a tighter bend, the cars that are parked on its inside would overlap.
_LEAST_RADIUS = 20.0


class Trip(NamedTuple):
    """A scenario, which ends when the vehicle has gone `length` metres."""

    number: int
    kind: str
    scenario: Scenario
    length: float


def trip(seed: int, number: int, vehicle: Vehicle) -> Trip:
    """The scenario of this number, which is the same however many are run."""
    random, kind = np.random.default_rng([seed, number]), _CYCLE[number % len(_CYCLE)]
    speed, start = vehicle.max_speed * random.uniform(0.45, 0.8), random.uniform(3.0, 5.0)
    end, meeting = start + random.uniform(5.0, 8.0), start + random.uniform(3.5, 6.0)
    hazards = _HAZARDS if kind == "lost" else FAULT_FREE
    hazard = kind if kind in FAULT_FREE else hazards[random.integers(len(hazards))]
    lead = _lead(hazard, random, speed, speed * meeting, vehicle)
    scenario = Scenario(_TIME_LIMIT, SENSORS, speed, int(random.integers(2**62)), follows=False, lead=lead)
    if kind == "fog":
        scenario = replace(scenario, fog_from=start - 1, fog_until=end + 1, fog_density=random.uniform(0.5, 1.0))
    elif kind == "lost":
        scenario = replace(scenario, lead_lost_after=random.uniform(0.8, 1.5))
    elif kind not in FAULT_FREE:
        source = STEREO.name if kind == "glare" else (LIDAR.name, STEREO.name, injection.ALL)[random.integers(3)]
        scenario = replace(scenario, faults=(injection.Injection(kind, source, start, end - start),))
    publishes_plan = random.random() < _WITH_PLAN
    bends = _bends(random, speed) if random.random() < _WITH_BENDS else ()
    return Trip(number, kind, replace(scenario, bends=bends, publishes_plan=publishes_plan), speed * _TRIP)


def _bends(random: np.random.Generator, speed: float) -> tuple[Bend, ...]:
    """Left and right in turn, through 30° to 90°, with a lateral acceleration of 1 to 2.5 m/s² at this speed."""
    bends: list[Bend] = []
    side, start, heading = random.choice((-1, 1)), speed * random.uniform(2.5, 7.0), 0.0
    while start < speed * _TRIP:
        turn = math.radians(random.uniform(0, 30) if len(bends) % 2 else random.uniform(60, 90)) - heading
        radius = max(speed**2 / random.uniform(1.0, 2.5), _LEAST_RADIUS)
        bends.append(Bend(start, abs(turn) * radius, math.copysign(1 / radius, side * turn)))
        start, heading = start + bends[-1].length + speed * random.uniform(1.0, 3.0), heading + turn
    return tuple(bends)


def _lead(hazard: str, random: np.random.Generator, speed: float, meeting: float, vehicle: Vehicle) -> Lead | None:
    """What a vehicle that never braked would hit, `meeting` metres on."""
    if hazard == "pedestrian":
        pace, side = random.uniform(1.0, 1.5), random.choice((-1, 1))
        cue = meeting - speed * (_KERB / pace + random.uniform(-0.4, 0.4))
        return Lead(Label.PEDESTRIAN, meeting + vehicle.front, side * _KERB, 0.0, -side * pace, cue)
    if hazard == "stopped_car":
        x = meeting + vehicle.front + SIZES[Label.CAR][0] / 2
        return Lead(Label.CAR, x, random.uniform(-0.4, 0.4), 1.2 * speed, cue=meeting - 3 * speed, wait=6.0, ramp=4.0)
    return None
