"""A vehicle with braking lag, and a planner that brakes for the objects it is given. Times are in seconds."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass

from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.schema import Vehicle
from uncertainty_monitor.detections import Label, Records
from uncertainty_monitor.offline.simulate.world.road import to_road

#: In m/s², and the brakes' most as a multiple of the deceleration that stopping distances count on.
_ACCELERATION, _FULL_BRAKING = 1.5, 2.0
#: The planner brakes for objects of this score, and pedestrians this many metres beside the vehicle, who may step out.
_LEAST_SCORE, _KERBSIDE = 0.4, 3.5
#: An obstacle counts once it has been reported for this long, and is remembered for this long.
_CONFIRMED_AFTER, _MEMORY = 0.15, 0.6
#: Metres within which two reports are one obstacle, and that the planner keeps to it.
_SAME_PLACE, _STANDOFF = 2.0, 2.0


class Chassis:
    """Its speed follows the speed aimed at. Half of the reaction time is dead time, and half is a first-order lag."""

    def __init__(self, vehicle: Vehicle, speed: float, step: float) -> None:
        self._vehicle, self._step = vehicle, step
        self._pending = deque([speed] * round(vehicle.reaction_time / 2 / step))
        self._lag = max(vehicle.reaction_time - len(self._pending) * step, 0.0)
        self._aim = self.speed = speed

    @property
    def committed(self) -> float:
        """The metres that it will still cover if it aims at rest from now on."""
        return sum(self._pending) * self._step + self.speed * self._lag

    def follow(self, wanted: float, limit: float) -> None:
        """Move on a step. The planner's speed may take full braking, and the limit takes the usual deceleration."""
        aim, braking = self._aim, self._vehicle.deceleration * self._step
        self._aim = min(aim + _ACCELERATION * self._step, max(wanted, aim - _FULL_BRAKING * braking))
        self._aim = min(self._aim, max(limit, aim - braking))
        self._pending.append(self._aim)
        self.speed += (self._pending.popleft() - self.speed) * self._step / (self._lag + self._step)


@dataclass
class _Obstacle:
    place: float
    first: float
    last: float


class Planner:
    """Keeps to the speed from which it can stop short of every obstacle on the road. It takes each to be standing."""

    def __init__(self, vehicle: Vehicle, cruise: float, road: Records) -> None:
        self._vehicle, self._cruise, self._road = vehicle, cruise, road
        self._obstacles: list[_Obstacle] = []

    def see(self, objects: Records, time: float, position: float) -> None:
        """Take DETECTION rows, with the time of their frame and where the vehicle was then."""
        vehicle = self._vehicle
        for ahead in _in_the_way(objects, self._road, position, vehicle.width / 2, vehicle.margin):
            place = position + ahead
            known = next((each for each in self._obstacles if abs(each.place - place) < _SAME_PLACE), None)
            if not known:
                self._obstacles.append(_Obstacle(place, time, time))
            elif time > known.last:
                known.place, known.last = place, time

    def speed(self, time: float, position: float, chassis: Chassis) -> float:
        """The speed that it wants."""
        if not self._obstacles:
            return self._cruise
        self._obstacles = [each for each in self._obstacles if time - each.last < _MEMORY]
        places = (each.place for each in self._obstacles if each.last - each.first > _CONFIRMED_AFTER)
        room = min(places, default=math.inf) - position - self._vehicle.front - _STANDOFF - chassis.committed
        return min(math.sqrt(2 * self._vehicle.deceleration * max(room, 0.0)), self._cruise)


@compiled
def _in_the_way(objects: Records, road: Records, position: float, half_width: float, margin: float) -> list[float]:
    """The metres along the road to the near end of each object that the planner brakes for."""
    ends = []
    for box in objects:
        ahead, left = to_road(road, position, box.x, box.y)
        beside = _KERBSIDE if box.label == Label.PEDESTRIAN.value else margin
        if ahead > 0 and box.score >= _LEAST_SCORE and abs(left) - box.width / 2 < half_width + beside:
            ends.append(ahead - box.length / 2)
    return ends
