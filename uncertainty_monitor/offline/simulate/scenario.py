"""A drive's sensors, faults and weather, and its recording as a bag."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from uncertainty_monitor.bags.bag import Message
from uncertainty_monitor.bags.writer import BagWriter
from uncertainty_monitor.belief.frames import TfBuffer
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.schema import Config, parse
from uncertainty_monitor.detections import Label
from uncertainty_monitor.offline.inject.faults import FaultInjector
from uncertainty_monitor.offline.inject.injection import Injection
from uncertainty_monitor.offline.replay.truth import TRUTH_TOPIC
from uncertainty_monitor.offline.simulate import ego_messages
from uncertainty_monitor.offline.simulate.sensor import Sensor
from uncertainty_monitor.offline.simulate.world.road import Bend, road_with
from uncertainty_monitor.offline.simulate.world.street import LEAD, Lead, World
from uncertainty_monitor.wire import ObjectWriter, layout_of
from uncertainty_monitor.wiring import TF

GENERATOR = "uncertainty-monitor simulator"
ODOMETRY_TOPIC, ODOMETRY_PERIOD, _SPEED_NOISE = "/odom", 0.05, 0.02
OBJECTS, _ODOMETRY = "vision_msgs/msg/Detection3DArray", "nav_msgs/msg/Odometry"
PLAN_TOPIC = "/plan"
_PLAN_TYPES = {PLAN_TOPIC: "nav_msgs/msg/Path", TF: "tf2_msgs/msg/TFMessage"}
#: A plan goes out with one in this many odometry messages. It covers these seconds, or these metres if that is more.
_PLAN_EVERY, _PLAN_SECONDS, _PLAN_METRES = 5, 10.0, 100.0
EPOCH_NS = 1_700_000_000 * SECOND
_FOG_RAMP, _HEADWAY = 2.0, 24.0


@dataclass(frozen=True)
class Scenario:
    """A drive that starts at `speed` m/s. Times are seconds from its start. The same seed gives the same drive."""

    seconds: float
    sensors: tuple[Sensor, ...]
    speed: float = 8.0
    seed: int = 0
    #: These may also be of the kind "glare".
    faults: tuple[Injection, ...] = ()
    fog_from: float = np.inf
    fog_until: float = np.inf
    fog_density: float = 1.0
    #: Whether each frame of the first sensor comes with labels, for all that is within its range.
    labelled: bool = False
    #: Whether there is a car to follow, if there is no other lead.
    follows: bool = True
    lead: Lead | None = None
    #: Every sensor loses the lead for good, once the first has detected it for this long since its cue.
    lead_lost_after: float = np.inf
    #: The road's headings may span a right angle at most.
    bends: tuple[Bend, ...] = ()
    #: Whether the route is published, with the transform that places it.
    publishes_plan: bool = False

    @property
    def plan_topic(self) -> str:
        """Where the route is published, or nothing."""
        return PLAN_TOPIC if self.publishes_plan else ""

    def fog(self, time: float) -> float:
        """How thick the fog is, from 0 to 1."""
        return self.fog_density * min(max(min(time - self.fog_from, self.fog_until - time) / _FOG_RAMP, 0.0), 1.0)

    def types(self) -> dict[str, str]:
        """Each topic's message type."""
        types = {ODOMETRY_TOPIC: _ODOMETRY} | {sensor.topic: OBJECTS for sensor in self.sensors}
        return types | ({TRUTH_TOPIC: OBJECTS} if self.labelled else {}) | (_PLAN_TYPES if self.publishes_plan else {})

    def config(self) -> Config:
        """The monitor's parameters for these sensors."""
        sources = {
            f"sources.{sensor.name}.{name}": getattr(sensor, name)
            for sensor in self.sensors
            for name in ("topic", "range", "field_of_view")
        }
        return parse({"ego.topic": ODOMETRY_TOPIC, "trajectory.topic": self.plan_topic} | sources)

    def world(self) -> World:
        """The street as the drive starts."""
        lead = self.lead or (Lead(Label.CAR, _HEADWAY, 0.0, self.speed) if self.follows else None)
        return World.street(np.random.default_rng(self.seed), road_with(self.bends), self.speed, self.seconds, lead)

    def messages(self, world: World) -> Iterator[Message]:
        """Every message in order of arrival. The world moves on as they are taken, so a caller may change its speed."""
        random, writer = np.random.default_rng([self.seed, 1]), ObjectWriter(layout_of(OBJECTS))
        in_flight: list[tuple[int, str, bytes]] = []
        config = self.config()
        injectors = {name: FaultInjector(name, config, layout_of(OBJECTS), TfBuffer()) for name in config.sources}
        arrivals = {sensor.name: 0 for sensor in self.sensors}
        tracked = 0.0
        schedules = [
            self._schedule(0.0, ODOMETRY_PERIOD, None),
            *(self._schedule(s.phase, s.period, s) for s in self.sensors),
        ]
        for time, sensor in heapq.merge(*schedules, key=lambda event: event[0]):
            stamp = EPOCH_NS + round(time * SECOND)
            while in_flight and in_flight[0][0] <= stamp:
                arrival, topic, data = heapq.heappop(in_flight)
                yield topic, arrival, data
            world.advance(time)
            if sensor and self.labelled and sensor is self.sensors[0]:
                labels = world.around(sensor.range)
                yield TRUTH_TOPIC, stamp, writer.write(stamp, "base_link", in_image=False, objects=labels)
            if sensor is None:
                yield from self._ego(stamp, world, random.normal(world.speed, _SPEED_NOISE))
                continue
            faults = [fault for fault in self.faults if fault.affects(sensor.name, time)]
            glare, lost = any(fault.kind == "glare" for fault in faults), tracked >= self.lead_lost_after
            boxes = sensor.detect(world, self.seed, self.fog(time), glare=glare, loses_lead=lost)
            latency = sensor.latency + sensor.latency * (0.2 * random.random() - 0.1)
            # A topic keeps its order, whatever the jitter.
            arrival = arrivals[sensor.name] = max(stamp + round(latency * SECOND), arrivals[sensor.name] + 1)
            data = writer.write(stamp, "base_link", in_image=False, objects=boxes)
            if delivered := injectors[sensor.name].apply(data, arrival, [f for f in faults if f.kind != "glare"]):
                heapq.heappush(in_flight, (arrival, sensor.topic, delivered))
                if self.lead_lost_after < np.inf and sensor is self.sensors[0] and not world.waiting:
                    tracked += sensor.period * (LEAD in boxes["index"])

    def _ego(self, stamp: int, world: World, measured_speed: float) -> Iterator[Message]:
        """The odometry comes last, since a closed loop changes the speed on it."""
        if self.publishes_plan:
            yield TF, stamp, ego_messages.transform(stamp, world)
            if round(world.time / ODOMETRY_PERIOD) % _PLAN_EVERY == 0:
                yield PLAN_TOPIC, stamp, ego_messages.plan(stamp, world, max(self.speed * _PLAN_SECONDS, _PLAN_METRES))
        yield ODOMETRY_TOPIC, stamp, ego_messages.odometry(stamp, world, measured_speed)

    def _schedule(self, phase: float, period: float, sensor: Sensor | None) -> Iterator[tuple[float, Sensor | None]]:
        return takewhile(lambda event: event[0] <= self.seconds, ((phase + n * period, sensor) for n in count()))


def record(scenario: Scenario, folder: Path, messages: Iterable[Message] | None = None) -> None:
    """Write a drive's messages as a new bag. By default they are those of a vehicle that keeps its speed."""
    with BagWriter(folder, GENERATOR) as bag:
        channels = {topic: bag.add_topic(topic, layout_of(name)) for topic, name in scenario.types().items()}
        for topic, arrival, data in scenario.messages(scenario.world()) if messages is None else messages:
            bag.write(channels[topic], arrival, data)
