"""Keeps a monitor on real time from stamping its diagnostics in the future of nodes that follow /clock.

Autoware takes an entry to be stale a second after its stamp. On a simulated clock that second might never come, and
the last entry of a dead monitor would stay OK for good.
"""

from __future__ import annotations

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.ros.clocks import read_clock
from uncertainty_monitor.ros.inbox import Inbox

_MISMATCH = (
    "/clock is published but use_sim_time is not set, so the diagnostics are stamped by /clock. "
    "Set use_sim_time if the other nodes do, and otherwise remap /clock"
)


class SimulatedStamps:
    """The latest time on /clock, for as long as that has a publisher."""

    def __init__(self, node: Node, inbox: Inbox) -> None:
        self._node, self._latest = node, b""
        #: What to tell the operator while the two clocks differ.
        self.mismatch = ""
        qos = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        inbox.subscribe(Clock, "/clock", qos, self._take)

    def stamp(self, now: int) -> int:
        """The earlier of the system's time `now` and the simulated one."""
        if self._latest and not self._node.get_publishers_info_by_topic("/clock"):
            self._latest = b""
        simulated = read_clock(self._latest) if self._latest else 0
        mismatched = 0 < simulated < now - SECOND
        if mismatched and not self.mismatch:
            self._node.get_logger().warning(_MISMATCH)
        self.mismatch = _MISMATCH if mismatched else ""
        return min(simulated, now) if simulated > 0 else now

    def _take(self, data: bytes) -> None:
        self._latest = data
