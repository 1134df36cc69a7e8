import math
import signal

import pytest

from tests.ros.rig import GIVE_UP, NODE, Drive
from tests.ros.test_parameters import in_force
from uncertainty_monitor.config.schema import PolicySettings
from uncertainty_monitor.status import Mode

pytest.importorskip("rclpy")

from rcl_interfaces.srv import DescribeParameters, SetParameters, SetParametersAtomically
from rclpy.parameter import Parameter
from uncertainty_monitor.msg import DriverState, MonitorStatus, UncertainDetections
from uncertainty_monitor.srv import SetInService
from visualization_msgs.msg import MarkerArray


def messages(values):
    return [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]


def set_one(rig, name, value):
    return rig.call(SetParameters, "set_parameters", parameters=messages({name: value})).results[0]


def set_together(rig, values):
    return rig.call(SetParametersAtomically, "set_parameters_atomically", parameters=messages(values)).result


def test_the_policy_changes_live_but_a_bad_value_changes_nothing_and_no_change_releases_a_latch(rig):
    drive = Drive(rig)
    drive.until_mode(Mode.NOMINAL)
    names = [f"policy.{name}" for name in PolicySettings.model_fields]
    answer = rig.call(DescribeParameters, "describe_parameters", names=[*names, "vehicle.width"])
    described = {each.name: each for each in answer.descriptors}
    assert [name for name, each in described.items() if each.read_only] == ["vehicle.width"]
    switches = [name for name in names if not described[name].floating_point_range]
    assert switches == ["policy.object_hazards", "policy.latch"]
    assert (
        described["policy.creep_speed"].description == f"{PolicySettings.model_fields['creep_speed'].description} [m/s]"
    )
    threshold = described["policy.object_threshold"]
    assert threshold.additional_constraints == "above 0 and at most 0.5"
    assert [(each.from_value, each.to_value) for each in threshold.floating_point_range] == [(0, 0.5)]

    before = in_force(rig)
    for name, value, reason in [
        ("policy.defensive_threshold", 1.5, "is 1.5: input should be less than or equal to 1"),
        ("policy.creep_speed", 0, "greater than 0"),
        ("policy.creep_speed", math.nan, "finite"),
        ("policy.creep_speed", "fast", "valid number"),
        ("policy.creep_speed", True, "a number is needed"),
        ("policy.creep_speed", None, "cannot be unset"),
        ("policy.nominal_threshold", 0.7, "must be below defensive_threshold"),
        ("policy.stop_dwel", 1.0, "Did you mean policy.stop_dwell?"),
        ("shadow", True, "shadow is fixed while the node runs"),
        ("colour", "red", "unknown parameter colour"),
    ]:
        result = set_one(rig, name, value)
        assert not result.successful
        assert reason in result.reason
    assert not set_together(rig, {"policy.stop_dwell": 5.0, "vehicle.width": 3.0}).successful
    assert in_force(rig) == before

    pair = {"policy.nominal_threshold": 0.7, "policy.defensive_threshold": 0.8}
    assert set_together(rig, pair).successful
    assert set_one(rig, "policy.defensive_speed", 2).successful
    after = in_force(rig)
    assert after == before | pair | {"policy.defensive_speed": 2.0}
    assert isinstance(after["policy.defensive_speed"], float)
    drive.instead["stereo"] = None
    drive.until(lambda status: status.speed_limit == 2)  # By default it would be 3.

    drive.instead["lidar"] = None
    drive.until(lambda status: status.latched)
    drive.instead.clear()
    assert set_together(rig, {"policy.latch": False, "policy.recovery_dwell": 0}).successful
    status = drive.run(2)
    assert (status.mode, status.latched) == (Mode.SAFE_STOP, True)
    assert rig.reset().success


def test_markers_and_watch_follow_a_shadow_monitor_whose_driver_fails_to_take_over(rig):
    watch = rig.spawn("uncertainty-monitor", "watch")
    rig.until(lambda: "NO STATUS: no monitor is found at /uncertainty_monitor" in rig.output(watch))
    driver = rig.node.create_publisher(DriverState, "/driver", 10)
    drive = Drive(rig, "shadow:=true", "driver.topic:=/driver", "driver.take_over_time:=1")
    rig.until(driver.get_subscription_count)

    def look(region, seconds):
        for _ in range(10 * seconds):
            driver.publish(DriverState(gaze=[float(each == region) for each in range(6)]))
            drive.step()
        return rig.status

    status = look(DriverState.ROAD, 3)
    assert (status.mode, status.shadow, status.take_over) == (Mode.NOMINAL, True, False)
    pictures = rig.listen(MarkerArray, f"{NODE}/markers")
    rig.until(lambda: pictures)
    drawn = {marker.ns: marker for marker in pictures[-1].markers}
    assert drawn["mode"].text.startswith("NOMINAL, shadow")
    assert len(drawn["published"].points) == 8 * drive.cars

    drive.instead["stereo"] = None
    status = look(DriverState.ROAD, 3)
    assert (status.mode, status.take_over) == (Mode.DEFENSIVE, True)
    rig.until(lambda: "DEFENSIVE, TAKE OVER, shadow" in rig.output(watch))
    rig.until(lambda: "TAKE OVER" in pictures[-1].markers[0].text)

    since = len(rig.statuses)
    rig.diagnostics.clear()
    look(DriverState.CENTRE_STACK, 2)
    stop = next(status for status in rig.statuses[since:] if status.mode == Mode.SAFE_STOP)
    assert "attention is" in stop.causes[0]

    def entries():
        return [array.status[0] for array in rig.diagnostics]

    rig.until(lambda: any(entry.values[0].value == "SAFE_STOP" for entry in entries()))
    assert {entry.level for entry in entries()} == {entries()[0].OK}

    monitor, rig.monitor = rig.monitor, None
    monitor.kill()
    rig.until(lambda: "STALE: /uncertainty_monitor/status" in rig.output(watch))
    watch.send_signal(signal.SIGINT)
    assert watch.wait(GIVE_UP) == 0
    assert "\x1b" not in rig.output(watch)


def test_two_monitors_side_by_side_keep_their_own_inputs_outputs_and_latches(rig):
    arguments = ["-r", "__ns:=/rear", "-r", "boxes:=/lidar", "-r", "~/objects:=/tracker/input"]
    settings = ["use_sim_time:=true", "sources.lidar.topic:=boxes", "sources.radar.topic:=radar"]
    rig.spawn("monitor_node", "--ros-args", *arguments, *(word for each in settings for word in ("-p", each)))
    watch = rig.spawn("uncertainty-monitor", "watch", "rear")
    rear = rig.listen(MonitorStatus, f"/rear{NODE}/status")
    remapped, own = (rig.listen(UncertainDetections, topic) for topic in ("/tracker/input", f"{NODE}/objects"))
    drive = Drive(rig)
    rig.until(lambda: rear and drive.sources["lidar"].get_subscription_count() == 2)
    drive.followers.append(rear)
    drive.until(lambda status: status.mode == Mode.NOMINAL and rear[-1].mode == Mode.DEFENSIVE)
    drive.feed_until(lambda: remapped and own and rig.node.count_publishers(f"{NODE}/objects"))
    assert [(source.name, source.healthy) for source in rear[-1].sources] == [("lidar", True), ("radar", False)]
    assert not rig.node.count_publishers(f"/rear{NODE}/objects")
    assert rig.node.count_publishers(f"{NODE}/objects") == 1
    rig.until(lambda: "radar has no publisher" in rig.output(watch))
    names = {"uncertainty_monitor: monitor", "rear/uncertainty_monitor: monitor"}
    rig.until(lambda: {array.status[0].name for array in rig.diagnostics} == names)

    drive.instead = {"lidar": None, "stereo": None}
    drive.until(lambda status: status.latched and rear[-1].latched)
    drive.instead.clear()
    drive.run(2)
    assert rig.reset(f"/rear{NODE}").success
    assert drive.until(lambda _: not rear[-1].latched).latched


def test_an_operator_takes_a_dead_source_out_of_service_and_puts_it_back(rig):
    drive = Drive(rig)
    drive.until_mode(Mode.NOMINAL)
    drive.instead["stereo"] = None
    drive.until_mode(Mode.DEFENSIVE)
    refused = rig.call(SetInService, "set_in_service", source="sterio")
    assert (refused.success, "Use one of lidar, stereo" in refused.message) == (False, True)

    assert rig.call(SetInService, "set_in_service", source="stereo", in_service=False).success
    assert drive.until_mode(Mode.NOMINAL).out_of_service == ["stereo"]
    assert "stereo is out of service" in rig.output()

    drive.instead.clear()
    assert rig.call(SetInService, "set_in_service", source="stereo", in_service=True).success
    assert not drive.until(lambda status: all(source.healthy for source in status.sources)).out_of_service
