"""A simulated drive: a world, the sensors that look at it, and a scenario with their faults and weather."""

from uncertainty_monitor.offline.simulate.demo import DEMO, NOTICE, write_demo
from uncertainty_monitor.offline.simulate.scenario import Scenario, record
from uncertainty_monitor.offline.simulate.sensor import LIDAR, RADAR, Sensor
from uncertainty_monitor.offline.simulate.world.street import World

__all__ = ["DEMO", "LIDAR", "NOTICE", "RADAR", "Scenario", "Sensor", "World", "record", "write_demo"]
