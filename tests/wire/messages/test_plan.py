import math
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.wire.examples import PATH, PLAN_TYPES, TRAJECTORY, VISION_3D, encode, examples, layout, messages, plan
from uncertainty_monitor.config.limits import MAX_PLAN_BYTES, MAX_PLAN_POINTS
from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.errors import InputError, LimitError, MalformedMessageError
from uncertainty_monitor.wire import Kind, layout_of, plan_reader
from uncertainty_monitor.wiring import Topic, Wiring


def read(message):
    return plan_reader(layout(message.__msgtype__))(encode(message))


@pytest.mark.parametrize("type_name", PLAN_TYPES)
@examples
@given(data=st.data())
def test_a_plan_is_what_rosbags_wrote(type_name, data):
    sent = data.draw(messages(type_name))
    sent.header.frame_id += "map"
    stamp, frame, points = read(sent)
    positions = [each.pose.position for each in (sent.poses if type_name == PATH else sent.points)]
    assert (stamp, frame) == (sent.header.stamp.sec * 10**9 + sent.header.stamp.nanosec, sent.header.frame_id)
    assert points.shape == (len(positions), 2)
    assert points.tolist() == [[position.x, position.y] for position in positions]


def test_a_path_whose_header_names_no_frame_is_in_that_of_its_poses():
    sent = plan([(0, 0), (1, 0)], frame="")
    sent.poses[1].header.frame_id = "odom"
    assert read(sent).frame == "odom"


def test_the_trajectory_of_autoware_auto_is_read_too():
    older = layout_of(TRAJECTORY.replace("autoware_", "autoware_auto_"))
    assert "TrajectoryPoint[<=10000] points" in older.text
    assert plan_reader(older)(encode(plan([(1, 2), (3, 4)], TRAJECTORY))).points.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("type_name", PLAN_TYPES)
@pytest.mark.parametrize("point", [(math.nan, 0), (0, -math.inf), (2e9, 0)])
def test_one_absurd_point_refuses_the_plan(type_name, point):
    with pytest.raises(MalformedMessageError, match="a point holds NaN"):
        read(plan([(0, 0), point, (2, 0)], type_name))


@pytest.mark.parametrize("type_name", PLAN_TYPES)
def test_a_plan_that_is_cut_short_anywhere_is_malformed(type_name):
    data, reader = encode(plan([(0, 0), (1, 0)], type_name)), plan_reader(layout(type_name))
    for size in range(len(data)):
        with pytest.raises(MalformedMessageError):
            reader(data[:size])


@pytest.mark.parametrize("type_name", PLAN_TYPES)
def test_a_plan_may_have_as_many_points_as_the_limit_and_no_more(type_name):
    one, two = (encode(plan([(1, 2)] * count, type_name)) for count in (1, 2))
    at, reader = len(encode(plan([], type_name))) - 4, plan_reader(layout(type_name))

    def of(count):
        return one[:at] + struct.pack("<I", count) + one[at + 4 :] + two[len(one) :] * (count - 1)

    assert reader(of(MAX_PLAN_POINTS)).points.sum() == 3 * MAX_PLAN_POINTS
    with pytest.raises(LimitError, match="more than 100,000 points"):
        reader(of(MAX_PLAN_POINTS + 1))
    with pytest.raises(LimitError, match="16 MB of a plan"):
        reader(one + bytes(MAX_PLAN_BYTES))


def test_the_plan_is_a_required_input_that_takes_no_other_type():
    wiring = Wiring(parse({"sources.lidar.topic": "/lidar", "trajectory.topic": "/plan"}))
    assert wiring.topics["/plan"] == Topic("/plan", Kind.PLAN, required=True)
    with pytest.raises(InputError, match="not a nav_msgs/Path or an Autoware Trajectory"):
        wiring.check("/plan", layout(VISION_3D))
