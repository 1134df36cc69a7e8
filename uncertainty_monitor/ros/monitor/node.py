"""`monitor_node`: feeds the monitor from DDS, keeps its time, and publishes what it decides."""

from __future__ import annotations

import gc
from time import monotonic_ns
from typing import Any

from rclpy.node import Node
from std_srvs.srv import Trigger

from uncertainty_monitor.belief import model
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.monitor import Monitor
from uncertainty_monitor.ros.clocks import BEAT, SimulatedTime, SteadyTime
from uncertainty_monitor.ros.inbox import Inbox
from uncertainty_monitor.ros.monitor.inputs import Inputs
from uncertainty_monitor.ros.monitor.outputs import Markers, Outputs
from uncertainty_monitor.ros.parameters import allow_retuning, configure
from uncertainty_monitor.ros.session import message_class, on_signal, run_node
from uncertainty_monitor.ros.warm_up import warm_up

#: The node wakes at least once a beat, so a gap this long means that the process did not run.
_STALL = 4 * BEAT
#: DDS's threads stall with the process, and need this long afterwards to deliver what was queued.
_CATCH_UP = BEAT
#: Queued input goes before a tick, but a flood of it may hold one back no longer than this.
_PATIENCE = 2 * BEAT
#: How often the graph is asked who publishes and who subscribes.
_POLL_PERIOD = 5 * BEAT


class MonitorNode:
    """One monitor, connected to one node."""

    def __init__(self, node: Node, config: Config) -> None:
        simulated = node.get_parameter("use_sim_time").value
        self._logger = node.get_logger()
        node.create_service(Trigger, "~/reset", self._reset)
        node.create_service(
            message_class("uncertainty_monitor/srv/SetInService"), "~/set_in_service", self._set_in_service
        )
        self._inbox = Inbox(node)
        self._outputs = Outputs(node, config, self._inbox, simulated=simulated)
        commanding = bool(config.outputs) and not config.shadow
        self._monitor = Monitor(config, self._outputs, model.load(config), commanding=commanding)
        self._clock = SimulatedTime(self._monitor, self._inbox) if simulated else SteadyTime(self._monitor)
        self._inputs = Inputs(node, self._inbox, self._monitor, self._clock)
        self._markers = Markers(node, self._monitor, config.vehicle)
        allow_retuning(node, self._monitor.retune)
        self._stopping, self._next_poll = False, 0

    def run(self) -> None:
        """Monitor until `stop`. However it ends, the last status is SAFE_STOP."""
        self._poll_graph(monotonic_ns())
        gc.collect()
        gc.freeze()  # A full collection of all that has been imported would stall the node.
        try:
            self._spin()
        finally:
            self._monitor.shut_down()
            self._outputs.flush()

    def stop(self) -> None:
        """Have `run` return. Safe in a signal handler."""
        self._stopping = True

    def _spin(self) -> None:
        clock, inbox = self._clock, self._inbox
        woke = kept_up = monotonic_ns()
        held_until = 0
        while not self._stopping:
            now = monotonic_ns()
            message = inbox.take(max(clock.time_to_spare(now), held_until - now))
            before, woke = woke, monotonic_ns()
            clock.wake(woke)
            if woke - before > _STALL:
                self._logger.warning(f"the node did not run for {(woke - before) / SECOND:.2f} s")
                clock.stalled(woke - before)
                held_until = held_until or woke + _CATCH_UP
            if message:
                callback, data = message
                callback(data)
            if woke >= (max(held_until, kept_up) + _PATIENCE if message else held_until):
                kept_up, held_until = woke, 0
                self._poll_graph(woke)
                clock.keep_up()
                if not message:
                    self._markers.draw(self._outputs.latest, woke)

    def _poll_graph(self, steady: int) -> None:
        if steady >= self._next_poll:
            self._next_poll = steady + _POLL_PERIOD
            self._inputs.poll_graph()
            self._outputs.poll_graph(self._monitor)

    def _set_in_service(self, request: Any, response: Any) -> Any:
        answer = self._monitor.set_in_service(request.source, self._clock.now, in_service=request.in_service)
        response.success, response.message = answer
        self._logger.warning(f"set_in_service: {response.message}")
        return response

    def _reset(self, _request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success, response.message = self._monitor.reset(self._clock.now)
        self._logger.info(f"reset: {response.message}")
        return response


def _run(node: Node) -> None:
    config = configure(node)
    warm_up(node.get_logger().info)
    monitor_node = MonitorNode(node, config)
    on_signal(monitor_node.stop)
    monitor_node.run()


def main() -> int:
    """Run the node, and return its exit status."""
    return run_node("monitor_node", "uncertainty_monitor", _run)
