import signal
import sys
import time
from pathlib import Path

import pytest

from tests.ros.rig import GIVE_UP, Drive, Node, said
from uncertainty_monitor.status import Mode

pytest.importorskip("nav2_msgs")

from geometry_msgs.msg import Twist, TwistStamped
from nav2_msgs.msg import SpeedLimit
from rclpy.qos import qos_profile_system_default
from ruamel.yaml import YAML
from std_msgs.msg import Bool

PARAMS = Path(__file__).parents[3] / "params"
FRAGMENT = YAML(typ="safe").load(PARAMS / "nav2/twist_mux.yaml")
(SECTION,) = FRAGMENT.values()
(STOP,), (LOCK,) = (SECTION["ros__parameters"][group].values() for group in ("topics", "locks"))


class Mux:
    """twist_mux's rules for the shipped fragment: silence locks, and an input below the lock is dropped."""

    def __init__(self, rig, kind):
        self.zeros = rig.listen(kind, STOP["topic"], qos_profile_system_default)
        self.heard, self.value = -1e9, None
        rig.node.create_subscription(Bool, LOCK["topic"], self._on_lock, qos_profile_system_default)

    def _on_lock(self, message):
        self.heard, self.value = time.monotonic(), message.data

    def locked(self):
        return self.value or 0 < LOCK["timeout"] < time.monotonic() - self.heard

    def stops(self):
        return self.value and self.zeros and STOP["priority"] >= LOCK["priority"]


def test_the_limit_and_the_lock_follow_every_mode_and_back_and_end_on_a_stop(rig):
    limits, mux = rig.listen(SpeedLimit, "speed_limit"), Mux(rig, Twist)
    drive = Drive(rig, "outputs:=[nav2]", "vehicle.max_speed:=4", "policy.stop_dwell:=3")
    rig.until(lambda: limits and mux.stops())
    assert {limit.speed_limit for limit in limits} == {0.1}

    drive.until_mode(Mode.NOMINAL)
    rig.until(lambda: limits[-1].speed_limit == 0 and not mux.locked())
    drive.run(0.5)
    mux.zeros.clear()
    drive.epistemic = dict.fromkeys(drive.epistemic, 0.8)
    slow = drive.until(lambda status: status.mode == Mode.DEFENSIVE and status.speed_limit < 3.01)
    late = rig.listen(SpeedLimit, "speed_limit", 10)
    rig.until(lambda: len(late) > 1)
    assert late[-1].speed_limit == pytest.approx(100 * slow.speed_limit / 4)
    assert not mux.value
    assert not mux.zeros

    drive.until_mode(Mode.SAFE_STOP)
    late_mux = Mux(rig, Twist)
    rig.until(lambda: mux.stops() and late_mux.stops() and limits[-1].speed_limit == 0.1)

    drive.epistemic = dict.fromkeys(drive.epistemic, 0.05)
    drive.speed = 0.0
    drive.run(4)
    assert rig.reset().success
    drive.until_mode(Mode.NOMINAL)
    drive.feed_until(lambda: limits[-1].speed_limit == 0)
    drive.run(0.5)
    rig.until(lambda: not mux.locked())
    mux.zeros.clear()

    rig.monitor.send_signal(signal.SIGINT)
    assert rig.monitor.wait(GIVE_UP) == 0
    rig.until(lambda: mux.stops() and limits[-1].speed_limit == 0.1)
    assert mux.zeros[-1] == Twist()
    percents = [limit.speed_limit for limit in limits]
    assert all(limit.percentage for limit in limits)
    assert (percents.count(0), max(percents)) == (2, 100)  # The vehicle was faster than its stated maximum.


@pytest.mark.parametrize("namespace", ["/", "/robot1", "/hall/robot1"])
@pytest.mark.parametrize("path", sorted(set(PARAMS.glob("*.yaml")) | set(PARAMS.glob("nav2/*"))), ids=lambda p: p.name)
def test_every_shipped_file_reaches_its_nodes_in_any_namespace(ros, path, namespace):  # noqa: ARG001
    for key in YAML(typ="safe").load(path):
        node = Node(
            key.rpartition("/")[2],
            namespace=namespace,
            cli_args=["--ros-args", "--params-file", str(path)],
            automatically_declare_parameters_from_overrides=True,
            start_parameter_services=False,
        )
        assert any(node.get_parameters_by_prefix(group) for group in ("locks", "sources")) or node.has_parameter(
            "model"
        )
        node.destroy_node()


def test_a_lock_that_nothing_reads_is_a_cause_until_twist_mux_comes(rig):
    rig.listen(SpeedLimit, "speed_limit")
    drive = Drive(rig, "outputs:=[nav2]", "policy.defensive_speed:=5", heard=False)
    drive.feed_until(lambda: rig.status.ready and "speed_limit" not in said(rig.status))
    assert drive.run(2).mode == Mode.DEFENSIVE
    assert "nothing subscribes to /uncertainty_monitor/lock" in said(rig.status)
    Mux(rig, Twist)
    drive.until_heard()
    drive.until_mode(Mode.NOMINAL)


def test_the_zero_takes_twist_muxs_type_and_a_killed_monitor_locks_by_its_silence(rig):
    mux = Mux(rig, TwistStamped)
    rig.listen(SpeedLimit, "speed_limit")
    drive = Drive(rig, "outputs:=[nav2]")
    rig.until(mux.stops)
    assert (mux.zeros[-1].header.frame_id, mux.zeros[-1].twist) == ("base_link", Twist())
    drive.until_mode(Mode.NOMINAL)
    rig.until(lambda: not mux.locked())
    rig.monitor.kill()
    rig.monitor.wait(GIVE_UP)
    rig.monitor = None
    rig.until(mux.locked)
    assert mux.value is False


def test_a_missing_nav2_msgs_is_named_at_start_up(rig):
    program = "import sys, uncertainty_monitor.ros.monitor.node as m; sys.modules['nav2_msgs'] = None; exit(m.main())"
    node = rig.spawn(sys.executable, "-c", program, "--ros-args", "-p", "sources.a.topic:=/a", "-p", "outputs:=[nav2]")
    assert node.wait(GIVE_UP) == 1
    assert "Source a workspace that has nav2_msgs" in rig.output(node)
