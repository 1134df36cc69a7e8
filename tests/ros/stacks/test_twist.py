import math
import signal
import sys
from itertools import pairwise

import pytest

from tests.ros.rig import GIVE_UP, NODE, Drive, to_stamp
from uncertainty_monitor.status import Mode

pytest.importorskip("rclpy")

from geometry_msgs.msg import Twist, TwistStamped, Vector3
from rclpy.qos import QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from rclpy.serialization import deserialize_message, serialize_message

IN, OUT = f"{NODE}/cmd_vel_in", f"{NODE}/cmd_vel_out"
#: In reverse, and turning.
ASKED = Twist(linear=Vector3(x=-4.0, y=3.0), angular=Vector3(z=1.0))
BROKEN = b"\0\1\0\0" + b"\xff" * 12
#: The node, with a gate whose time passes only as it is read, so that no stall can skip its braking.
COUNTED = """
import itertools
from uncertainty_monitor.ros.monitor import node as monitor_node
from uncertainty_monitor.ros.stacks import twist
twist.monotonic = itertools.count(0, 0.05).__next__
raise SystemExit(monitor_node.main())
"""


class Robot:
    """A planner before the gate, and a base after it."""

    def __init__(self, rig, command, qos=100):
        self.rig, self.kind, self.command = rig, type(command), serialize_message(command)
        self.planner = rig.node.create_publisher(self.kind, IN, qos)
        self.heard = rig.listen(self.kind, OUT, raw=True)
        rig.until(self.planner.get_subscription_count)

    def ask(self):
        self.planner.publish(self.command)
        self.rig.spin(0.01)

    def until(self, condition):
        self.rig.until(lambda: self.heard and condition(), self.ask)

    def until_it_passes(self):
        self.until(lambda: self.heard[-1] == self.command)

    def message(self, index=-1):
        return deserialize_message(self.heard[index], self.kind)

    def twists(self, since=0):
        messages = map(self.message, range(since, len(self.heard)))
        return [getattr(message, "twist", message) for message in messages]

    def stands(self):
        return self.twists(len(self.heard) - 1) == [Twist()]


def test_the_gate_holds_passes_limits_brakes_and_passes_again_and_ends_on_zero(rig):
    settings = "outputs:=[twist]", "twist.timeout:=1000", "vehicle.deceleration:=5", "policy.stop_dwell:=3"
    drive = Drive(rig, *settings, program=(sys.executable, "-c", COUNTED), heard=False)
    robot = Robot(rig, ASKED)
    drive.until_heard()
    robot.until(lambda: len(robot.heard) > 10)
    assert all(twist == Twist() for twist in robot.twists())

    drive.until_mode(Mode.NOMINAL)
    for bad in (Twist(linear=Vector3(x=1.0), angular=Vector3(z=math.nan)), BROKEN):
        robot.until_it_passes()
        robot.planner.publish(bad)
        rig.until(robot.stands)

    robot.until_it_passes()
    since = len(robot.heard) - 1
    drive.epistemic = dict.fromkeys(drive.epistemic, 0.8)
    limit = drive.until(lambda status: status.mode == Mode.DEFENSIVE and status.speed_limit < 3.01).speed_limit
    robot.until(lambda: robot.message().angular.z == pytest.approx(limit / 5))
    drive.until_mode(Mode.SAFE_STOP)
    drive.feed_until(robot.stands)  # No command comes meanwhile.
    shares = [twist.angular.z for twist in robot.twists(since)]
    assert all(after <= before + 1e-9 for before, after in pairwise(shares))
    assert any(0 < share < 0.9 * limit / 5 for share in shares)
    for twist in robot.twists(since):
        assert (twist.linear.x, twist.linear.y) == pytest.approx((-4 * twist.angular.z, 3 * twist.angular.z))

    late = rig.listen(Twist, OUT, qos_profile_sensor_data)
    rig.until(lambda: late)
    assert late[0] == Twist()

    drive.epistemic = dict.fromkeys(drive.epistemic, 0.05)
    drive.speed = 0.0
    drive.run(4)
    assert rig.reset().success
    drive.until(lambda status: status.speed_limit > 5)
    robot.until_it_passes()
    rig.monitor.send_signal(signal.SIGINT)
    assert rig.monitor.wait(GIVE_UP) == 0
    rig.until(robot.stands)
    rig.spin(0.1)
    assert robot.stands()


def test_a_stamped_command_expires_while_the_clock_is_paused_and_a_killed_gate_is_silent(rig):
    drive = Drive(rig, "outputs:=[twist]", "twist.timeout:=0.3", heard=False)
    command = TwistStamped(twist=ASKED)
    command.header.frame_id, command.header.stamp = "chassis", to_stamp(drive.now)
    robot = Robot(rig, command, QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT))
    drive.until_heard()
    drive.until_mode(Mode.NOMINAL)
    robot.until_it_passes()
    rig.until(robot.stands)
    assert rig.status.mode == Mode.NOMINAL
    assert (robot.message().header.frame_id, robot.message().header.stamp) == ("chassis", rig.status.header.stamp)

    robot.until_it_passes()
    rig.monitor.kill()
    rig.monitor.wait(GIVE_UP)
    rig.monitor = None
    rig.spin(0.3)
    robot.heard.clear()
    robot.ask()
    rig.spin(0.3)
    assert not robot.heard


@pytest.mark.parametrize(("planner", "base"), [(Twist, TwistStamped), (TwistStamped, Twist)])
def test_the_planner_and_the_base_each_get_their_own_type(rig, planner, base):
    commands, heard = rig.node.create_publisher(planner, IN, 10), rig.listen(base, OUT)
    drive = Drive(rig, "outputs:=[twist]")
    drive.until_mode(Mode.NOMINAL)
    command = ASKED if planner is Twist else TwistStamped(twist=ASKED)
    rig.until(lambda: heard and getattr(heard[-1], "twist", heard[-1]) == ASKED, lambda: commands.publish(command))
    assert rig.status.mode == Mode.NOMINAL


def test_the_gate_of_a_second_monitor_counts_as_a_subscriber(rig):
    drive = Drive(rig, "outputs:=[twist]", heard=False)
    rig.until(lambda: f"nothing subscribes to {OUT}" in rig.output())
    settings = "-p", "sources.lidar.topic:=/lidar", "-p", "outputs:=[twist]"
    rig.spawn("monitor_node", "--ros-args", *settings, "-r", "__node:=second", "-r", f"~/cmd_vel_in:={OUT}")
    drive.until_heard()
    drive.until_mode(Mode.NOMINAL)


def test_in_shadow_mode_commands_pass_in_a_stop_and_nothing_is_added_or_locked(rig):
    rig.start("sources.lidar.topic:=/lidar", "outputs:=[twist,nav2]", "shadow:=true")
    robot = Robot(rig, ASKED)
    robot.until_it_passes()
    assert rig.status.mode == Mode.SAFE_STOP
    assert not rig.advertised() & {f"{NODE}/lock", f"{NODE}/cmd_vel_stop", "/speed_limit"}
    since = len(rig.statuses)
    rig.until(lambda: len(rig.statuses) > since + 3)
    rig.monitor.send_signal(signal.SIGINT)
    assert rig.monitor.wait(GIVE_UP) == 0
    rig.spin(0.1)
    assert set(robot.heard) == {robot.command}


def test_a_gate_that_would_feed_itself_is_refused(rig):
    settings = ["-p", "sources.lidar.topic:=/lidar", "-p", "outputs:=[twist]"]
    node = rig.spawn("monitor_node", "--ros-args", *settings, "-r", "~/cmd_vel_in:=/vel", "-r", "~/cmd_vel_out:=/vel")
    assert node.wait(GIVE_UP) == 1
    assert "are both /vel" in rig.output(node)
