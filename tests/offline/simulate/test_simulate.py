import math
from dataclasses import replace

import numpy as np
import pytest
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from tests.offline.recordings import CLEAR, contents, simulated
from uncertainty_monitor.config.schema import Vehicle
from uncertainty_monitor.detections import DETECTION, Label
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.offline.simulate import LIDAR, RADAR, Scenario, catalogue, write_demo
from uncertainty_monitor.offline.simulate.scenario import EPOCH_NS
from uncertainty_monitor.offline.simulate.world.occlusion import occluded
from uncertainty_monitor.offline.simulate.world.road import Bend, road_with, to_road, to_vehicle
from uncertainty_monitor.offline.simulate.world.street import LEAD, SIZES, Lead
from uncertainty_monitor.wire import ObjectReader, layout_of

STORE = get_typestore(Stores.ROS2_JAZZY)
STORE.register(get_types_from_msg(layout_of("tf2_msgs/msg/TFMessage").text, "tf2_msgs/msg/TFMessage"))
EXACT = replace(LIDAR, noise=0.0, far_misses=0.0)
#: A quarter circle to the left about (16, 25), and a turn to the right.
BENDS = Bend(16.0, 25 * math.pi / 2, 1 / 25), Bend(65.0, 30.0, -1 / 40)
WINDING = Scenario(13, (EXACT,), bends=BENDS, publishes_plan=True, lead=Lead(Label.CAR, 60.0, 2.0, 0.0))


def decoded(scenario, topic):
    return [
        STORE.deserialize_cdr(data, scenario.types()[topic]) for name, _, data in simulated(scenario) if name == topic
    ]


def frames(scenario, sensor):
    reader = ObjectReader(layout_of(scenario.types()[sensor.topic]))
    read = (reader.read(data) for topic, _, data in simulated(scenario) if topic == sensor.topic)
    return {(frame.stamp - EPOCH_NS) / 1e9: places(frame.rows) for frame in read}


def places(boxes):
    return boxes["x"] + 1j * boxes["y"]


def planar(poses):
    """Places as complex numbers, and headings."""
    return (
        np.array([complex(pose.position.x, pose.position.y) for pose in poses]),
        np.array([2 * math.atan2(pose.orientation.z, pose.orientation.w) for pose in poses]),
    )


def scene(*users):
    boxes = np.zeros(len(users), DETECTION)
    boxes[["x", "y", "length", "width", "height"]] = [(x, y, *SIZES[label]) for label, x, y in users]
    return boxes


def test_the_seed_decides_the_drive():
    assert simulated() == simulated() != simulated(replace(CLEAR, seed=1))


def test_the_odometry_is_a_real_message_that_follows_the_vehicles_speed():
    world = CLEAR.world()
    for topic, _, data in CLEAR.messages(world):
        if topic == "/odom":
            last = STORE.deserialize_cdr(data, "nav_msgs/msg/Odometry")
        if world.time >= 1:
            world.speed = 2.0
    assert (last.header.frame_id, last.child_frame_id, last.pose.pose.orientation.w) == ("odom", "base_link", 1)
    assert last.twist.twist.linear.x == pytest.approx(2, abs=0.1)
    assert last.pose.pose.position.x == pytest.approx(CLEAR.speed + 2 * 2, abs=0.2)


def test_fog_halves_the_scores_and_loses_detections():
    world = CLEAR.world()
    clear, foggy = (np.concatenate([LIDAR.detect(world, seed, fog) for seed in range(20)]) for fog in (0, 1))
    assert clear["score"].mean() > 0.85
    assert foggy["score"].mean() == pytest.approx(0.5, abs=0.05)
    assert len(foggy) < 0.8 * len(clear)


def test_the_radar_sees_nothing_behind():
    world = CLEAR.world()
    assert LIDAR.detect(world, 0)["x"].min() < 0 < RADAR.detect(world, 0)["x"].min()


def test_in_bends_the_odometrys_twist_adds_up_to_its_pose():
    odometry = decoded(WINDING, "/odom")
    place, yaw = planar([each.pose.pose for each in odometry])
    speed, yaw_rate = np.array([(each.twist.twist.linear.x, each.twist.twist.angular.z) for each in odometry]).T
    assert (yaw.max(), yaw[-1]) == pytest.approx((math.pi / 2, math.pi / 2 - 30 / 40))
    assert np.cumsum(yaw_rate[:-1]) * 0.05 == pytest.approx(yaw[1:], abs=0.03)
    assert np.cumsum(speed[1:] * np.exp(0.5j * (yaw[1:] + yaw[:-1]))) * 0.05 == pytest.approx(place[1:], abs=0.1)


def test_a_standing_car_keeps_its_place_in_odom_while_the_vehicle_turns():
    place, yaw = planar([each.pose.pose for each in decoded(WINDING, "/odom")])
    car = complex(16 + 25 - 2, 25 + 60 - 16 - BENDS[0].length)
    for time, boxes in frames(WINDING, EXACT).items():
        step = round(time / 0.05)
        assert np.abs(place[step] + boxes * np.exp(1j * yaw[step]) - car).min() < 1e-6


def test_a_box_points_along_the_road_where_it_is():
    assert WINDING.world().around(60)[LEAD]["yaw"] == pytest.approx(math.pi / 2)


@pytest.mark.parametrize("position", [0.0, 16.0, 30.0, 80.0])
def test_a_place_in_the_vehicles_frame_maps_back_to_the_road(position):
    road = road_with(BENDS)
    for ahead in range(-40, 60):
        for left in (-7.0, 0.0, 10.0):
            x, y, _ = to_vehicle(road, position, float(ahead), left)
            assert to_road(road, position, x, y) == pytest.approx((ahead, left), abs=1e-6)


def test_the_plan_is_where_the_vehicle_then_drives_and_the_transform_is_its_pose():
    odometry, plans = decoded(WINDING, "/odom"), decoded(WINDING, "/plan")
    for (tf,), each in zip((message.transforms for message in decoded(WINDING, "/tf")), odometry, strict=True):
        assert (tf.header, tf.child_frame_id) == (each.header, "base_link")
        assert tf.transform.rotation == each.pose.pose.orientation
        assert (tf.transform.translation.x, tf.transform.translation.y) == (
            each.pose.pose.position.x,
            each.pose.pose.position.y,
        )
    assert (
        [plan.header for plan in plans]
        == [plan.poses[-1].header for plan in plans]
        == [each.header for each in odometry[::5]]
    )
    # The vehicle covers two of the plan's metres in five odometry messages.
    planned = planar([each.pose for each in plans[1].poses[::2]])
    driven = planar([each.pose.pose for each in odometry[5::5][:51]])
    assert np.array(planned) == pytest.approx(np.array(driven))


@pytest.mark.parametrize("max_speed", [1.0, 14.0, 50.0])
def test_the_catalogues_bends_suit_the_speed_and_come_with_and_without_a_plan(max_speed):
    scenarios = [catalogue.trip(0, number, Vehicle(max_speed=max_speed)).scenario for number in range(60)]
    assert len({(bool(each.bends), each.publishes_plan) for each in scenarios}) == 4
    assert max(each.speed**2 * abs(bend.curvature) for each in scenarios for bend in each.bends) <= 2.5
    assert max(np.ptp(road_with(each.bends)["yaw"]) for each in scenarios) <= math.pi / 2


CAR, PERSON = Label.CAR, Label.PEDESTRIAN


@pytest.mark.parametrize(
    ("target", "others", "height", "expected"),
    [
        pytest.param((PERSON, 30, 0), [(CAR, 10, 0)], 1.3, True, id="behind a car"),
        pytest.param((PERSON, 30, 0), [(CAR, 10, 0)], 1.8, False, id="seen over a car"),
        pytest.param((PERSON, 14, 0), [(CAR, 10, 0)], 1.8, True, id="too close behind a car to be seen over it"),
        pytest.param((PERSON, 30, 5), [(CAR, 10, 0)], 1.3, False, id="to one side"),
        pytest.param((PERSON, 6, 0), [(CAR, 10, 0)], 1.3, False, id="in front"),
        pytest.param((PERSON, -30, -0.1), [(CAR, -10, 0.1)], 1.3, True, id="astern"),
        pytest.param((CAR, 30, 0), [(CAR, 10, 0.9)], 1.3, False, id="half covered"),
        pytest.param((CAR, 30, 0), [(CAR, 10, 0.9), (CAR, 20, 0.9)], 1.3, False, id="one half covered twice"),
        pytest.param((CAR, 30, 0), [(CAR, 10, 0.9), (CAR, 20, -0.9)], 1.3, True, id="both halves covered"),
        pytest.param((PERSON, 30, 0), [(CAR, 10, 0)], math.inf, False, id="no height given"),
    ],
)
def test_a_road_user_is_hidden_when_mostly_covered_by_nearer_ones_that_are_tall_enough(
    target, others, height, expected
):
    assert occluded(scene(target, *others), height)[0] == expected


def test_a_sensor_detects_all_that_is_not_hidden_and_nothing_that_is():
    world = WINDING.world()
    truth = world.around(EXACT.range)
    hidden = occluded(truth, 1.3)
    assert hidden.any()
    assert list(replace(EXACT, height=1.3).detect(world, 0)["index"]) == list(truth["index"][~hidden])


def test_the_stereo_camera_keeps_to_the_view_that_its_parameters_state_and_has_as_many_ghosts():
    scenario, stereo = replace(WINDING, sensors=catalogue.SENSORS), catalogue.STEREO
    stated, world = scenario.config().sources[stereo.name], scenario.world()
    boxes = np.concatenate([stereo.detect(world, seed) for seed in range(1000)])
    assert np.abs(places(boxes)).max() == pytest.approx(stated.range, abs=0.6)
    assert np.percentile(np.abs(np.angle(places(boxes), deg=True)), 99.5) == pytest.approx(
        stated.field_of_view / 2, abs=1
    )
    assert np.count_nonzero(boxes["index"] < 0) / 1000 == pytest.approx(stereo.ghosts, rel=0.1)


def test_every_sensor_loses_the_lead_after_tracking_it_and_nothing_else_changes():
    sensors = EXACT, replace(EXACT, name="other")
    kept = Scenario(4, sensors, lead=Lead(CAR, 50.0, 0.0, 0.0, cue=7.9))
    for sensor in sensors:
        with_lead, without = frames(kept, sensor), frames(replace(kept, lead_lost_after=1.45), sensor)
        lost = {time: set(boxes) - set(without[time]) for time, boxes in with_lead.items()}
        assert all(len(boxes) > 5 for boxes in without.values())
        assert not any(boxes for time, boxes in lost.items() if time < 2.35)
        assert all(list(boxes) == [pytest.approx(50 - 8 * time)] for time, boxes in lost.items() if time > 2.45)


def test_a_lead_is_not_lost_before_it_has_been_detected():
    far = Scenario(4, (EXACT,), lead=Lead(CAR, 80.0, 0.0, 0.0), lead_lost_after=0.95)
    assert sum(np.isclose(boxes, 80 - 8 * time).any() for time, boxes in frames(far, EXACT).items()) == 10


def test_no_car_is_parked_where_a_pedestrian_crosses():
    for seed in range(20):
        actors = replace(CLEAR, seed=seed, lead=Lead(PERSON, 50.0, -5.5, 0.0, 1.2)).world().actors[1:]
        parked = actors[actors["vx"] == 0]
        assert (np.abs(parked["x"] - 50) > parked["length"] / 2).all()


def test_other_line_ends_and_a_byte_order_mark_are_no_edit(tmp_path):
    _, parameters = write_demo(tmp_path)
    first = parameters.read_bytes()
    parameters.write_bytes(b"\xef\xbb\xbf" + first.replace(b"\n", b"\r\n"))
    write_demo(tmp_path)
    assert parameters.read_bytes() == first


def test_the_demo_replaces_its_own_files_and_no_others(tmp_path):
    _, parameters = write_demo(tmp_path)
    first = contents(tmp_path)
    write_demo(tmp_path)
    assert contents(tmp_path) == first
    parameters.write_text(parameters.read_text() + "# My note\n")
    with pytest.raises(InputError, match="has been edited"):
        write_demo(tmp_path)
    parameters.write_text("mine")
    with pytest.raises(InputError, match="is not the demo's"):
        write_demo(tmp_path)
    assert parameters.read_text() == "mine"
