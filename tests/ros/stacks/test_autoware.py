import math
import signal
import sys
from itertools import zip_longest
from pathlib import Path

import pytest
import yaml

from tests.ros.rig import FRAME, GIVE_UP, NODE, SECOND, START, Drive, Node, nanoseconds, said, to_stamp
from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.ros.inbox import Inbox
from uncertainty_monitor.ros.session import message_class
from uncertainty_monitor.ros.stacks.autoware.output import AutowareOutput
from uncertainty_monitor.status import Mode, Status

qos = pytest.importorskip("rclpy.qos")

PARAMS = Path(__file__).parents[3] / "params"
CURRENT, OLDER = "autoware_internal_planning_msgs", "tier4_planning_msgs"
TOPICS = "/planning/scenario_planning"
LATCHED = qos.QoSProfile(depth=10, durability=qos.DurabilityPolicy.TRANSIENT_LOCAL)
MAX_VEL = 4.17
FREE = Status(START, Mode.NOMINAL, True, False, 0.0, math.inf, "", (), ())
OK, ERROR = b"\x00", b"\x02"


class Selector:
    """Autoware's external_velocity_limit_selector, with ties going to the monitor.

    A clear that comes before any limit is a stop. The sender with the highest jerk decides the braking.
    """

    def __init__(self, rig, package=CURRENT):
        self.entries, self.limits, self.clears, self.max_velocity = {}, [], [], None
        #: The deceleration that it has passed on after each message.
        self.brakings = []
        self.ignored = 0
        limit = f"{package}/msg/VelocityLimit"
        subscribe = rig.node.create_subscription
        subscribe(message_class(f"{limit}ClearCommand"), f"{TOPICS}/clear_velocity_limit", self.take_clear, LATCHED)
        subscribe(message_class(limit), f"{TOPICS}/max_velocity_candidates", self.take_limit, LATCHED)

    @property
    def table(self):
        """The limits that have any effect. A selector that is behind can take a clear before its release."""
        effective = (each for each in self.entries.values() if each.max_velocity < MAX_VEL or each.constraints.max_jerk)
        return {limit.sender: limit.max_velocity for limit in effective}

    def take_limit(self, message):
        self.limits.append(message)
        self.entries[message.sender] = message
        self._select()

    def take_clear(self, message):
        if message.command:
            self.clears.append(message)
            self.entries.pop(message.sender, None)
            self._select()
        else:
            self.ignored += 1

    def is_free(self):
        return not self.table and self.max_velocity == MAX_VEL

    def _select(self):
        self.max_velocity = min([MAX_VEL, *self.table.values()]) if self.limits else 0.0
        jerk, braking = 0.0, 1.0
        for limit in sorted(self.entries.values(), key=lambda limit: not limit.sender.endswith(NODE)):
            asked = limit.constraints
            asked = (asked.max_jerk, -asked.min_acceleration) if limit.use_constraints else (1.0, 1.0)
            jerk, braking = asked if asked[0] > jerk else (jerk, braking)
        self.brakings.append(braking)


def other_sender(rig, speed, deceleration, jerk=1.0, package=CURRENT):
    limit = make(f"{package}/msg/VelocityLimit", max_velocity=speed, use_constraints=True, sender="another")
    limit.constraints.min_acceleration, limit.constraints.min_jerk = -deceleration, -jerk
    limit.constraints.max_jerk = jerk
    rig.node.create_publisher(type(limit), f"{TOPICS}/max_velocity_candidates", LATCHED).publish(limit)


def graph(rig, namespace=""):
    """The latest levels of the shipped fragment's units: for a comfortable stop, and for an emergency stop."""
    units = yaml.safe_load((PARAMS / "autoware" / "diagnostic_graph.yaml").read_text())["units"]
    levels = {entry.name: entry.level for array in rig.diagnostics for entry in array.status}
    return [levels.get(f"{namespace}{unit['node']}: {unit['name']}") for unit in units]


def slow_down(drive):
    """DEFENSIVE soon becomes a stop, so the clock stands still from the moment that its limit is reached."""
    drive.epistemic = dict.fromkeys(drive.epistemic, 0.8)
    drive.until(lambda status: status.mode == Mode.DEFENSIVE and status.speed_limit < 3.01)
    drive.rig.until(lambda: drive.rig.diagnosed == "DEFENSIVE")


def make(type_name, **fields):
    return message_class(type_name)(**fields)


class Perception:
    """Autoware's topics, as the shipped parameters name them. CenterPoint sees a car that keeps pace."""

    def __init__(self, rig):
        self.frames = 0
        detection = "/perception/object_recognition/detection"
        topics = {
            "/localization/kinematic_state": "nav_msgs/msg/Odometry",
            "/planning/trajectory": "autoware_planning_msgs/msg/Trajectory",
            f"{detection}/centerpoint/objects": "autoware_perception_msgs/msg/DetectedObjects",
        }
        self.publishers = [rig.node.create_publisher(message_class(kind), name, 100) for name, kind in topics.items()]

    def is_heard(self):
        return all(publisher.get_subscription_count() for publisher in self.publishers)

    def publish(self, now, *, objects=True):
        self.frames += 1
        odometry, trajectory, cars = messages = [publisher.msg_type() for publisher in self.publishers]
        for message, frame in zip(messages, ("map", "base_link", "base_link"), strict=True):
            message.header.stamp, message.header.frame_id = to_stamp(now), frame
        odometry.child_frame_id, odometry.twist.twist.linear.x = "base_link", 4.0
        odometry.pose.pose.position.x = 0.4 * self.frames
        trajectory.points = [make("autoware_planning_msgs/msg/TrajectoryPoint") for _ in range(2)]
        trajectory.points[1].pose.position.x = 50.0
        car = make("autoware_perception_msgs/msg/DetectedObject", existence_probability=0.9)
        car.classification = [make("autoware_perception_msgs/msg/ObjectClassification", label=1, probability=1.0)]
        place, size = car.kinematics.pose_with_covariance.pose.position, car.shape.dimensions
        place.x, place.z, size.x, size.y, size.z = 30 + 0.01 * (self.frames % 7), 0.75, 4.4, 1.8, 1.5
        cars.objects = [car]
        for publisher, message in list(zip(self.publishers, messages, strict=True))[: 3 if objects else 2]:
            publisher.publish(message)


def test_autoware_follows_every_mode_and_back_and_is_left_stopped_by_ctrl_c(rig):
    selector = Selector(rig)
    drive = Drive(rig, "outputs:=[autoware]")
    rig.until(lambda: selector.table == {NODE: 0} and graph(rig) == [ERROR, OK])
    assert not selector.clears

    drive.until(lambda status: status.speed_limit == math.inf)
    drive.run(2)
    drive.feed_until(lambda: selector.is_free() and selector.clears and graph(rig) == [OK, OK])
    restarted = Selector(rig)
    drive.feed_until(lambda: restarted.limits and (restarted.ignored or restarted.clears))
    assert (restarted.max_velocity, restarted.clears) == (MAX_VEL, [])

    slow_down(drive)
    rig.until(lambda: selector.max_velocity == 3.0)
    assert (rig.status.mode, graph(rig), selector.brakings[-1]) == (Mode.DEFENSIVE, [OK, OK], 2.5)

    # This vehicle does not slow, so the stop is an emergency in the end.
    drive.until(lambda status: status.emergency)
    drive.feed_until(lambda: selector.max_velocity == 0 and graph(rig) == [ERROR, ERROR])
    restarted = Selector(rig)
    drive.feed_until(lambda: len(restarted.limits) > 2 and restarted.ignored)
    assert (restarted.table, restarted.clears) == ({NODE: 0}, [])

    drive.epistemic = dict.fromkeys(drive.epistemic, 0.05)
    drive.speed = 0.0
    drive.run(3)
    assert selector.max_velocity == 0
    assert rig.reset().success
    drive.until_mode(Mode.NOMINAL)
    drive.feed_until(lambda: selector.is_free() and graph(rig) == [OK, OK])

    rig.monitor.send_signal(signal.SIGINT)
    assert rig.monitor.wait(GIVE_UP) == 0
    rig.until(lambda: selector.table == {NODE: 0} and graph(rig)[0] == ERROR)
    for limit in selector.limits:
        assert limit.max_velocity < 0.5 or limit.max_velocity % 0.5 == 0
        assert limit.constraints.max_acceleration == 0


@pytest.mark.parametrize(("theirs", "jerk", "together"), [(2.0, 1.0, 2.5), (4.0, 1.0, 4.0), (0.5, 5.0, 2.5)])
def test_neither_the_monitor_nor_another_sender_weakens_the_others_braking(rig, theirs, jerk, together):
    selector = Selector(rig)
    drive = Drive(rig, "outputs:=[autoware]")
    drive.until_mode(Mode.NOMINAL)
    drive.feed_until(selector.is_free)
    other_sender(rig, 4.0, theirs, jerk)
    rig.until(lambda: "another" in selector.table)
    rig.spin(0.2)
    selector.brakings.clear()
    drive.run(2.5)
    slow_down(drive)
    rig.until(lambda: selector.max_velocity == 3.0)
    assert min(selector.brakings) >= theirs
    assert selector.brakings[-1] == together


def test_a_limit_that_only_a_recorder_reads_is_a_cause_and_a_vehicle_that_drives_on_is_stopped(rig):
    recorder = Node("rosbag2_recorder")
    limit = message_class(f"{CURRENT}/msg/VelocityLimit")
    recorder.create_subscription(limit, f"{TOPICS}/max_velocity_candidates", lambda _: None, LATCHED)
    drive = Drive(rig, "outputs:=[autoware]", heard=False)
    rig.spin(0.5)  # The recorder's name reaches the monitor a moment after its subscription.
    rig.until(lambda: f"nothing subscribes to {TOPICS}/max_velocity_candidates" in said(rig.status))
    drive.until_mode(Mode.DEFENSIVE)
    assert drive.until(lambda status: status.latched).details[0].code == Cause.LIMIT_IGNORED.code
    drive.feed_until(lambda: graph(rig)[0] == ERROR)


def test_a_package_that_is_set_is_kept_and_the_selectors_other_one_is_named(rig):
    Selector(rig, OLDER)
    drive = Drive(rig, "outputs:=[autoware]", f"autoware.messages:={CURRENT}", heard=False)
    drive.feed_until(lambda: f"but /rig reads {OLDER}/msg/VelocityLimit" in said(rig.status))
    assert rig.status.mode != Mode.NOMINAL


def test_on_real_time_beside_a_simulated_clock_the_diagnostics_do_not_lie_in_its_future(rig):
    Selector(rig)
    drive = Drive(rig, "outputs:=[autoware]", simulated=False)
    rig.until(lambda: nanoseconds(rig.diagnostics[-1].header.stamp) == START, lambda: drive.set_clock(START))
    rig.until(lambda: "use_sim_time is not set" in said(rig.status))
    rig.node.destroy_publisher(drive.clock)
    rig.until(lambda: nanoseconds(rig.diagnostics[-1].header.stamp) > START)


def test_a_killed_monitor_in_a_namespace_leaves_its_own_limit_in_the_older_type_and_its_entries_go_stale(rig):
    sender = f"/front{NODE}"
    selector = Selector(rig, OLDER)
    other_sender(rig, 4.0, 1.0, package=OLDER)
    rig.statuses = rig.listen(message_class("uncertainty_monitor/msg/MonitorStatus"), f"{sender}/status")
    program = ("monitor_node", "--ros-args", "-r", "__ns:=/front", "--")
    drive = Drive(rig, "outputs:=[autoware]", program=program)
    drive.until_mode(Mode.NOMINAL)
    drive.feed_until(lambda: selector.clears and selector.table == {"another": 4.0})
    slow_down(drive)
    rig.until(lambda: selector.ignored and selector.table.get(sender) == 3.0)
    assert (graph(rig, "front/"), graph(rig)) == ([OK, OK], [None, None])

    monitor, rig.monitor = rig.monitor, None
    monitor.kill()
    monitor.wait(GIVE_UP)
    died = drive.now
    drive.set_clock(died + 2 * SECOND)
    rig.spin(0.3)
    assert nanoseconds(rig.diagnostics[-1].header.stamp) <= died
    assert selector.table == {"another": 4.0, sender: 3.0}

    clear = message_class(f"{OLDER}/msg/VelocityLimitClearCommand")
    by_hand = rig.node.create_publisher(clear, f"{TOPICS}/clear_velocity_limit", LATCHED)
    by_hand.publish(clear(command=True, sender=sender))
    rig.until(lambda: selector.table == {"another": 4.0})


def test_with_the_shipped_parameters_a_zero_limit_follows_the_last_detection_within_600_ms_of_simulated_time(rig):
    selector, perception, now = Selector(rig), Perception(rig), START
    objects = rig.listen(message_class("autoware_perception_msgs/msg/DetectedObjects"), f"{NODE}/objects")
    clock = rig.node.create_publisher(message_class("rosgraph_msgs/msg/Clock"), "/clock", 100)
    rig.start("use_sim_time:=true", params=PARAMS / "autoware.yaml")
    rig.until(perception.is_heard)

    def reach(time):
        tick = clock.msg_type(clock=to_stamp(time))
        rig.until(lambda: nanoseconds(rig.status.header.stamp) >= time - FRAME // 2, lambda: clock.publish(tick))

    def step(*, objects):
        nonlocal now
        reach(now + FRAME // 2)
        now += FRAME
        reach(now)
        perception.publish(now, objects=objects)

    rig.until(lambda: rig.status.mode == Mode.NOMINAL, lambda: step(objects=True))
    assert (rig.status.mode, [source.healthy for source in rig.status.sources]) == (Mode.NOMINAL, [True])
    settled = now
    rig.until(lambda: objects and nanoseconds(objects[-1].header.stamp) >= settled, lambda: step(objects=True))
    assert len(objects[-1].objects) == 1
    rig.until(lambda: selector.is_free() and selector.limits[-1].max_velocity > MAX_VEL, lambda: step(objects=True))

    last = now
    selector.limits.clear()
    for _ in range(6):  # The clock goes no further.
        step(objects=False)
    rig.until(lambda: selector.table == {NODE: 0})
    stop = next(limit for limit in selector.limits if limit.max_velocity == 0)
    assert 0 < nanoseconds(stop.stamp) - last <= 0.6 * SECOND


def test_shadow_mode_sends_no_limit_and_keeps_the_graph_ok(rig):
    rig.start("shadow:=true", params=PARAMS / "autoware.yaml")
    rig.until(lambda: rig.diagnostics)
    assert (rig.status.mode, graph(rig)) == (Mode.SAFE_STOP, [OK, OK])
    assert not [topic for topic in rig.advertised() if topic.startswith(TOPICS)]


def adapter(rig, monkeypatch, choice, *missing):
    for package in missing:
        monkeypatch.setitem(sys.modules, f"{package}.msg", None)
    return AutowareOutput(
        rig.node, parse({"sources.lidar.topic": "/lidar", "autoware.messages": choice}), Inbox(rig.node)
    )


def test_a_last_limit_outlasts_the_clear_before_it_in_a_selector_that_is_behind(rig, monkeypatch):
    output, limits, clears = adapter(rig, monkeypatch, "auto"), [], []
    for publisher, queue in zip(output.commands, (limits, clears), strict=True):
        monkeypatch.setattr(publisher, "publish", queue.append)
    selector = Selector(rig)
    output.command(FREE)
    selector.take_limit(limits.pop())
    for speed_limit in (math.inf, 0.0):
        output.command(FREE._replace(speed_limit=speed_limit))
    # Its executor takes one message from each subscription in turn, and limits come first.
    for limit, clear in zip_longest(limits, clears):
        if limit:
            selector.take_limit(limit)
        if clear:
            selector.take_clear(clear)
    assert (len(selector.clears), selector.max_velocity) == (1, 0)


def test_the_older_package_is_used_where_it_alone_is_installed(rig, monkeypatch):
    limits, _ = adapter(rig, monkeypatch, "auto", CURRENT).commands
    assert limits.publisher.msg_type is message_class(f"{OLDER}/msg/VelocityLimit")


@pytest.mark.parametrize(("choice", "missing"), [("auto", (CURRENT, OLDER)), (CURRENT, (CURRENT,)), (OLDER, (OLDER,))])
def test_a_missing_package_is_named(rig, monkeypatch, choice, missing):
    with pytest.raises(InputError, match=f"has {' or '.join(missing)}$"):
        adapter(rig, monkeypatch, choice, *missing)
