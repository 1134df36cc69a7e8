"""A `monitor_node` in the simulator's loop, over DDS. Simulated time waits for the node. Times are in nanoseconds."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from builtin_interfaces.msg import Time
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger

from uncertainty_monitor.clock import SECOND, nanoseconds
from uncertainty_monitor.config.params import NODE
from uncertainty_monitor.detections import Detections
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.ros.isolation import private_domain
from uncertainty_monitor.ros.session import message_class, ros_node
from uncertainty_monitor.run import HEARTBEAT
from uncertainty_monitor.status import Mode
from uncertainty_monitor.wire import ObjectReader, layout_of

_DEPTH = 100
#: Real seconds to wait for the node. At its first start it has its loops to compile.
_PATIENCE = 180.0
#: A workspace does not put the node on the PATH, and `ros2 run` does not pass SIGTERM on.
_NODE_COMMAND = sys.executable, "-c", "from uncertainty_monitor.ros.monitor.node import main; raise SystemExit(main())"


class LiveMonitor:
    """A guard that publishes the simulator's `types`, by topic, and obeys the node, whose objects have type `objects`.

    It publishes nothing where another program publishes one of its topics, since that may be a vehicle.
    """

    def __init__(self, node: Node, types: Mapping[str, str], objects: str, died: Callable[[], bool] = bool) -> None:
        self.frames: list[Detections] = []
        self._node, self._died, self._now = node, died, 0
        self._status: Any = None
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        reader, status = ObjectReader(layout_of(objects)), message_class("uncertainty_monitor/msg/MonitorStatus")
        node.create_subscription(status, f"/{NODE}/status", self._receive, _DEPTH)
        node.create_subscription(
            message_class(objects),
            f"/{NODE}/objects",
            lambda data: self.frames.append(reader.read(data)),
            _DEPTH,
            raw=True,
        )
        self._reset = node.create_client(Trigger, f"/{NODE}/reset")
        self._until(lambda: self._status, "is not there. Start it with use_sim_time:=true")
        self._refuse_other_publishers([*types, "/clock"], ours=0)
        self._check_set_up([topic for topic, name in types.items() if name == objects])
        self._clock = node.create_publisher(Clock, "/clock", _DEPTH)
        self._topics = {
            topic: node.create_publisher(message_class(name), topic, _DEPTH) for topic, name in types.items()
        }
        every = (self._clock, *self._topics.values())
        self._until(lambda: all(each.get_subscription_count() for each in every), f"does not read {', '.join(types)}")
        self._refuse_other_publishers([*types, "/clock"], ours=1)

    def take(self, topic: str, now: int, data: bytes) -> None:
        """Publish a serialized message, once the node's clock has come within a heartbeat of its time."""
        self._now = now
        self._publish_clock()
        self._until(lambda: 0 <= now - self._stamp() <= HEARTBEAT, "has stopped following /clock")
        self._topics[topic].publish(data)

    def verdict(self, _now: int) -> tuple[Mode, float, Sequence[str]]:
        """Those of the latest status. A latched stop is reset as soon as that is allowed."""
        status = self._status
        if status.ready and not self._node.count_publishers(f"/{NODE}/objects"):
            self._until(lambda: self._node.count_publishers(f"/{NODE}/objects"), "publishes no objects")
        if status.latched:
            self._until(self._reset.service_is_ready, "has no reset service")
            self._until(self._reset.call_async(Trigger.Request()).done, "does not answer reset")
        return Mode(status.mode), status.speed_limit, status.causes

    def _receive(self, status: Any) -> None:
        self._status = status

    def _stamp(self) -> int:
        return nanoseconds(self._status.header.stamp)

    def _check_set_up(self, topics: Sequence[str]) -> None:
        """A node on real time, or with other sources, may be a vehicle's."""
        theirs = {f"/{source.name}/objects" for source in self._status.sources}
        if theirs != set(topics) or abs(self._stamp() - time.time_ns()) < _PATIENCE * SECOND:
            raise InputError("the node is not set up for the simulator. Give it simulation.yaml and use_sim_time:=true")

    def _publish_clock(self) -> None:
        self._clock.publish(Clock(clock=Time(sec=self._now // SECOND, nanosec=self._now % SECOND)))

    def _refuse_other_publishers(self, topics: Sequence[str], ours: int) -> None:
        if taken := [topic for topic in topics if self._node.count_publishers(topic) > ours]:
            raise InputError(f"another program publishes {taken[0]}, and may be a vehicle. Use a domain with none")

    def _until(self, condition: Callable[[], object], failure: str) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            if self._died():
                raise InputError("monitor_node has ended, for the reason above")
            if (before := time.monotonic()) > deadline:
                raise InputError(f"/{NODE} in ROS domain {os.environ.get('ROS_DOMAIN_ID', '0')} {failure}")
            self._executor.spin_once(0.02)
            if self._now and time.monotonic() - before >= 0.02:  # noqa: PLR2004
                self._publish_clock()  # /clock is best effort, so it may have been lost.


@contextmanager
def live_monitor(types: Mapping[str, str], objects: str, params: Path, domain: int | None) -> Iterator[LiveMonitor]:
    """The node that runs in `domain`, or else a new one with `params` in a spare domain. All stays on loopback."""
    with private_domain(), ExitStack() as stack:
        process = None
        if domain is not None:
            os.environ["ROS_DOMAIN_ID"] = str(domain)
        else:
            settings = ["--params-file", str(params), "-p", "use_sim_time:=true", "--log-level", "fatal"]
            process = stack.enter_context(subprocess.Popen([*_NODE_COMMAND, "--ros-args", *settings]))  # noqa: S603
            stack.callback(process.terminate)
        node = stack.enter_context(ros_node("uncertainty_monitor_simulator", []))
        yield LiveMonitor(node, types, objects, lambda: bool(process and process.poll() is not None))
