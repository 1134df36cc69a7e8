"""The monitor's one time, which is /clock when time is simulated, and steady time otherwise. All in nanoseconds."""

from __future__ import annotations

import time

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rosgraph_msgs.msg import Clock

from uncertainty_monitor.clock import SECOND, nanoseconds
from uncertainty_monitor.monitor import Monitor
from uncertainty_monitor.ros.inbox import Inbox

#: The longest that the node sleeps.
BEAT = SECOND // 20
#: Simulators publish /clock as slowly as 10 Hz, so a shorter gap is no pause.
_PAUSE = SECOND // 4
#: A longer step of simulated time is a seek, and is not ticked through.
_LEAP = SECOND
#: A smaller change of the system clock is within the jitter of any source's lag.
LEAST_STEP = SECOND // 100
_MISMATCH = (
    "/clock is published but use_sim_time is not set, so the diagnostics are stamped by /clock. "
    "Set use_sim_time if the other nodes do, and otherwise remap /clock"
)


def read_clock(data: bytes) -> int:
    """The time in a Clock message, or 0 if it is malformed."""
    try:
        return nanoseconds(deserialize_message(data, Clock).clock)
    except RuntimeError:
        return 0


class SteadyTime:
    """Starts equal to the system clock, so that stamps compare with it, and ignores that clock's later steps."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self.now = time.time_ns()
        self._offset = self._system_offset = self.now - time.monotonic_ns()

    def wake(self, steady: int) -> None:
        """Note the steady time at which the node woke, and any step of the system clock, which stamps will follow."""
        self.now = steady + self._offset
        step = time.time_ns() - steady - self._system_offset
        # Being descheduled between reading the two clocks would look the same as a step.
        if abs(step) > LEAST_STEP and time.monotonic_ns() - steady < LEAST_STEP // 10:
            self._system_offset += step
            self._monitor.clock_stepped(step / SECOND)

    def stalled(self, gap: int) -> None:
        """Note that the process did not run for this long."""
        self._monitor.stalled(gap / SECOND)

    def time_to_spare(self, steady: int) -> int:
        """How long the node may sleep."""
        return min(self._monitor.due - self._offset - steady, BEAT)

    def keep_up(self) -> None:
        """Tick the monitor if that is due."""
        if self.now >= self._monitor.due:
            self._monitor.tick(self.now)


class SimulatedTime:
    """Follows /clock, and ticks the monitor at the very times that a replay would. It reads 0 until /clock comes."""

    def __init__(self, monitor: Monitor, inbox: Inbox) -> None:
        self._monitor = monitor
        self.now = 0
        self._steady = self._moved = self._next_beat = self._stall_until = time.monotonic_ns()
        # rclpy's own clock keeps only the latest value, which would put queued messages at the wrong time.
        qos = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
        inbox.subscribe(Clock, "/clock", qos, self._on_clock)

    def wake(self, steady: int) -> None:
        """Note the steady time at which the node woke."""
        self._steady = steady

    def stalled(self, _gap: int) -> None:
        """Note that the process did not run. That changes no decision, unless its queues overflowed meanwhile."""
        self._stall_until = self._steady + SECOND

    def time_to_spare(self, steady: int) -> int:
        """How long the node may sleep."""
        return self._next_beat - steady

    def keep_up(self) -> None:
        """Keep the status coming while simulated time stands still."""
        if self._steady >= self._next_beat:
            self._next_beat = self._steady + BEAT
            if (still := self._steady - self._moved) > _PAUSE:
                self._monitor.clock_stopped(still / SECOND)

    def _on_clock(self, data: bytes) -> None:
        before, now = self.now, read_clock(data)
        if now == before or now <= 0:  # If no sound one follows, this shows as a clock that has stopped.
            return
        self.now, self._moved = now, self._steady
        if before and now - before > _PAUSE and self._steady < self._stall_until:
            self._monitor.stalled((now - before) / SECOND)
            self._monitor.tick(now)
        elif before and 0 < now - before <= _LEAP:
            while self._monitor.due < now:
                self._monitor.tick(self._monitor.due)
        else:
            self._monitor.tick(now)


class SimulatedStamps:
    """Keeps a monitor on real time from stamping its diagnostics in the future of nodes that follow /clock.

    Autoware takes an entry to be stale a second after its stamp. On a simulated clock that second might never come, and
    the last entry of a dead monitor would stay OK for good.
    """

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
