"""A sensor with its detector: what it makes of the true boxes, in clear air, in fog and in glare."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from zlib import crc32

import numpy as np

from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.detections import DETECTION, Label, Record, Records
from uncertainty_monitor.offline.simulate.keyed_random import branch, normal, persistent_key, uniform
from uncertainty_monitor.offline.simulate.world.occlusion import occluded
from uncertainty_monitor.offline.simulate.world.road import to_road, to_vehicle
from uncertainty_monitor.offline.simulate.world.street import LEAD, SIZES, World

#: In the thickest fog a score is a coin toss, this share of detections is lost, and noise is this much greater.
_FOG_SCORE, _FOG_MISSES, _FOG_NOISE = 0.48, 0.3, 2.0
#: Full glare is the thickest fog, and hides all within this many radians of straight ahead.
_GLARE_CONE = 0.35
_SCORE_NOISE, _SIZE_NOISE, _YAW_NOISE = 0.03, 0.03, 0.02
#: Half the lane's width, the spread of ghosts beside it, and their distance ahead with its spread.
_LANE, _GHOSTS_ASIDE, _GHOSTS_AHEAD, _GHOSTS_SPREAD = 1.5, 10.5, 32.0, 10.0
_CAR, _PEDESTRIAN = SIZES[Label.CAR], SIZES[Label.PEDESTRIAN]
#: How often a ghost's place is drawn, at most, to find one in view.
_GHOST_DRAWS = 20
#: Branches of a key.
_MISSES, _WEAKNESS, _JITTER = range(3)


@dataclass(frozen=True)
class Sensor:
    """It sits at the vehicle's origin and looks ahead. Times are in seconds, lengths in metres, angles in degrees."""

    name: str
    period: float
    #: When its first frame is taken, and how long a frame takes to arrive.
    phase: float
    latency: float
    range: float
    field_of_view: float
    #: The standard deviation of a position, the usual score of an object nearby, and its loss at full range.
    noise: float
    score: float
    far_score_loss: float = 0.12
    #: The share of objects that it misses in the lane and beside it, and the share that full range adds.
    misses_in_lane: float = 0.0
    misses_aside: float = 0.0
    far_misses: float = 0.05
    #: The chance that a miss lasts a frame more, and the share of its misses that other sensors are prone to.
    misses_last: float = 0.0
    misses_shared: float = 0.0
    #: The share of objects at full range that score like ghosts.
    weak: float = 0.0
    #: How many ghosts a frame has on average, and the mean and standard deviation of their scores.
    ghosts: float = 0.0
    ghost_score: float = 0.5
    ghost_score_spread: float = _SCORE_NOISE
    #: The share of its ghosts that are in the lane, and the chance that one lasts a frame more.
    ghosts_in_lane: float = 0.0
    ghosts_last: float = 0.0
    #: How many of a frame's ghosts other sensors are prone to, at most 1.
    ghosts_shared: float = 0.0
    #: Whether its ghosts keep within its range and field of view. There are as many either way.
    ghosts_in_view: bool = False
    #: Its height above the road. From the default, nothing is occluded.
    height: float = math.inf

    @property
    def topic(self) -> str:
        """Where it publishes."""
        return f"/{self.name}/objects"

    @cached_property
    def _figures(self) -> Records:
        figures = {name: getattr(self, name) for name in _FIGURES.names or () if name != "key"}
        return np.array([(*figures.values(), crc32(self.name.encode()))], _FIGURES)

    def detect(
        self, world: World, seed: int, fog: float = 0.0, glare: float = 0.0, *, loses_lead: bool = False
    ) -> Records:
        """The frame at the world's time, as DETECTION rows. `fog` and `glare` run from 0, none, to 1.

        `index` is that of the road user, and -1 for a ghost.
        """
        frame = round((world.time - self.phase) / self.period)
        moment = frame, float(world.position), float(world.speed), float(fog), float(glare)
        boxes = _detect(world.around(self.range), world.road, self._figures, seed, moment)
        return boxes[boxes["index"] != LEAD] if loses_lead else boxes


_FIGURES = np.dtype([(name, "f8") for name in Sensor.__annotations__ if name != "name"] + [("key", "i8")])


@compiled
def _detect(
    truth: Records, road: Records, figures: Records, seed: int, moment: tuple[int, float, float, float, float]
) -> Records:
    frame, position, speed, fog, glare = moment
    sensor, common = figures[0], branch(seed, 0)
    is_occluded = occluded(truth, sensor.height)
    own, slots = branch(seed, sensor.key), math.ceil(4 * sensor.ghosts)
    boxes, count = np.zeros(len(truth) + slots + 1, DETECTION), 0
    for number in range(len(truth)):
        box = truth[number]
        key, bearing = branch(own, box["index"]), abs(math.atan2(box.y, box.x))
        hidden = bearing < _GLARE_CONE and uniform(branch(key, _JITTER), -frame - 2) <= glare
        if hidden or is_occluded[number] or not _is_in_view(sensor, box.x, box.y):
            continue
        in_lane = abs(to_road(road, position, box.x, box.y)[1]) < _LANE
        usual = sensor.misses_in_lane if in_lane else sensor.misses_aside
        if not _is_missed(box, sensor, usual, key, branch(common, box["index"]), frame, max(fog, glare)):
            _add_noise(box, sensor, key, frame, max(fog, glare))
            boxes[count] = box
            count += 1
    for slot in range(slots + 1):
        chance = sensor.ghosts_shared if slot == slots else (sensor.ghosts - sensor.ghosts_shared) / slots
        key, age = persistent_key(
            branch(common, -2) if slot == slots else branch(own, -2 - slot), frame, sensor.ghosts_last
        )
        if uniform(key, 0) <= chance:
            box, travelled = boxes[count], age * sensor.period * speed
            ahead, left = _ghost_place(sensor, key, road, position - travelled)
            box.x, box.y, box.yaw = to_vehicle(road, position, ahead - travelled, left)
            if not sensor.ghosts_in_view or _is_in_view(sensor, box.x, box.y):
                _fill_ghost(box, sensor, key, branch(branch(own, key), frame))
                count += 1
    return boxes[:count]


@compiled
def _is_in_view(sensor: Record, x: float, y: float) -> bool:
    return bool(math.hypot(x, y) <= sensor.range and math.degrees(abs(math.atan2(y, x))) <= sensor.field_of_view / 2)


@compiled
def _is_missed(box: Record, sensor: Record, usual: float, key: int, common: int, frame: int, fog: float) -> bool:
    shared, far = usual * sensor.misses_shared, sensor.far_misses * (math.hypot(box.x, box.y) / sensor.range) ** 3
    own_draw = uniform(persistent_key(branch(key, _MISSES), frame, sensor.misses_last)[0], 0)
    common_draw = uniform(persistent_key(common, frame, sensor.misses_last)[0], 0)
    return bool(own_draw <= usual - shared + far + _FOG_MISSES * fog or common_draw <= shared)


@compiled
def _add_noise(box: Record, sensor: Record, key: int, frame: int, fog: float) -> None:
    farness, draws = math.hypot(box.x, box.y) / sensor.range, branch(branch(key, _JITTER), frame)
    score, spread = sensor.score - sensor.far_score_loss * farness**2, _SCORE_NOISE
    if uniform(persistent_key(branch(key, _WEAKNESS), frame, sensor.misses_last)[0], 0) <= sensor.weak * farness**1.5:
        score, spread = sensor.ghost_score, sensor.ghost_score_spread
    box.score = _bounded(score + fog * (_FOG_SCORE - score) + spread * normal(draws, 0))
    box.x += sensor.noise * (1 + _FOG_NOISE * fog) * normal(draws, 1)
    box.y += sensor.noise * (1 + _FOG_NOISE * fog) * normal(draws, 2)
    box.length *= 1 + _SIZE_NOISE * normal(draws, 3)
    box.width *= 1 + _SIZE_NOISE * normal(draws, 4)
    box.height *= 1 + _SIZE_NOISE * normal(draws, 5)
    box.yaw += _YAW_NOISE * normal(draws, 6)


@compiled
def _ghost_place(sensor: Record, key: int, road: Records, position: float) -> tuple[float, float]:
    """Where a ghost stands: ahead along the road of the `position` from which it was first seen, and to its left."""
    in_lane = uniform(key, 4) <= sensor.ghosts_in_lane
    for _ in range(_GHOST_DRAWS):
        side = 2 * uniform(key, 1) - 1
        left = side * _LANE if in_lane else math.copysign(_LANE + _GHOSTS_ASIDE * abs(normal(key, 3)), side)
        ahead = max(_GHOSTS_AHEAD + _GHOSTS_SPREAD * normal(key, 5), abs(left))
        x, y, _yaw = to_vehicle(road, position, ahead, left)
        if not sensor.ghosts_in_view or _is_in_view(sensor, x, y):
            break
        key = branch(key, 6)
    return ahead, left


@compiled
def _fill_ghost(box: Record, sensor: Record, key: int, draws: int) -> None:
    """Fill in a ghost at the box's place. `key` is the same while it lasts, and `draws` is new in each frame."""
    is_car = uniform(key, 2) < 0.5  # noqa: PLR2004
    box.x += sensor.noise * normal(draws, 0)
    box.y += sensor.noise * normal(draws, 1)
    box.length, box.width, box.height = _CAR if is_car else _PEDESTRIAN
    box.label, box.z = Label.CAR.value if is_car else Label.PEDESTRIAN.value, box.height / 2
    box.source = box["index"] = -1
    box.score = _bounded(sensor.ghost_score + sensor.ghost_score_spread * normal(draws, 2))
    box.aleatoric = box.epistemic = box.variance = np.nan


@compiled
def _bounded(score: float) -> float:
    return min(max(score, 0.05), 0.99)


LIDAR = Sensor("lidar", period=0.1, phase=0.0, latency=0.06, range=60.0, field_of_view=360.0, noise=0.05, score=0.95)
RADAR = Sensor(
    "radar", period=1 / 13, phase=0.213, latency=0.03, range=70.0, field_of_view=120.0, noise=0.15, score=0.88
)
