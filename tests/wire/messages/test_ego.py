import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.wire.examples import CAMERA, EGO_TYPES, TF, build, encode, examples, layout, messages, plain
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.motion import Camera
from uncertainty_monitor.wire import motion_reader, read_camera, read_transforms

K = [700, 0, 600, 0, 710, 180, 0, 0, 1]
P = (720, 0, 610, 45, 0, 730, 170, 0, 0, 0, 1, 0)


def camera(**values):
    return encode(build(CAMERA, **{"header__frame_id": "eye", "width": 1200, "height": 400, "k": K, "p": P} | values))


def nanoseconds(header):
    return header.stamp.sec * 10**9 + header.stamp.nanosec


@pytest.mark.parametrize("type_name", EGO_TYPES)
@examples
@given(data=st.data())
def test_motion_is_what_rosbags_wrote(type_name, data):
    twist = message = data.draw(messages(type_name))
    while hasattr(twist, "twist"):
        twist = twist.twist
    expected = (
        (twist.longitudinal_velocity, twist.heading_rate) if twist is message else (twist.linear.x, twist.angular.z)
    )
    assert motion_reader(layout(type_name))(encode(message))[:3] == (nanoseconds(message.header), *expected)


def test_odometry_gives_its_pose_whatever_the_quaternions_length():
    pose = {
        "position__x": 3e5,
        "position__y": -2.0,
        "orientation__z": 2 * math.sin(1),
        "orientation__w": 2 * math.cos(1),
    }
    message = build(EGO_TYPES[0], **{f"pose__pose__{path}": value for path, value in pose.items()})
    assert motion_reader(layout(EGO_TYPES[0]))(encode(message))[3:] == pytest.approx((3e5, -2, 2))


@pytest.mark.parametrize(
    ("path", "value"),
    [("position__x", math.nan), ("position__y", 1e300), ("orientation__w", 0.0), ("orientation__x", math.inf)],
)
def test_an_unsound_pose_is_no_pose_and_does_not_cost_the_twist(path, value):
    message = build(EGO_TYPES[0], twist__twist__linear__x=4.0, **{f"pose__pose__{path}": value})
    motion = motion_reader(layout(EGO_TYPES[0]))(encode(message))
    assert motion.speed == 4
    assert np.isnan(motion[3:]).all()


@pytest.mark.parametrize("type_name", EGO_TYPES[1:])
def test_a_twist_has_no_pose(type_name):
    assert np.isnan(motion_reader(layout(type_name))(encode(build(type_name)))[3:]).all()


def test_a_speed_of_nan_is_an_error():
    with pytest.raises(InputError, match="speed of nan"):
        motion_reader(layout(EGO_TYPES[1]))(encode(build(EGO_TYPES[1], twist__linear__x=math.nan)))


@examples
@given(message=messages(TF))
def test_transforms_are_what_rosbags_wrote(message):
    for read, sent in zip(read_transforms(encode(message)), message.transforms, strict=True):
        translation, rotation = (list(part.values()) for part in plain(sent.transform).values())
        assert read[:4] == (nanoseconds(sent.header), sent.header.frame_id, sent.child_frame_id, tuple(translation))
        assert read.rotation == pytest.approx(rotation / np.linalg.norm(rotation))


def test_an_unsound_transform_does_not_cost_the_others():
    flaws = [{"transform__rotation__w": 0}, {"child_frame_id": "sound"}, {"transform__translation__y": math.nan}]
    message = build(TF, transforms=[build("geometry_msgs/msg/TransformStamped", **flaw) for flaw in flaws])
    assert [transform.child for transform in read_transforms(encode(message))] == ["sound"]


@pytest.mark.parametrize("distortion", [[], [0.1] * 5])
@pytest.mark.parametrize("model", ["", "plumb_bob", "equidistant_"])
def test_a_camera_is_its_projection(distortion, model):
    assert read_camera(camera(d=distortion, distortion_model=model)) == Camera("eye", 1200, 400, P)


def test_k_stands_in_for_a_zero_p():
    assert read_camera(camera(p=[0] * 12)).projection == (700, 0, 600, 0, 0, 710, 180, 0, 0, 0, 1, 0)


def test_the_model_is_that_of_the_cropped_and_binned_image():
    roi = {"roi__x_offset": 100, "roi__y_offset": 50, "roi__width": 800, "roi__height": 200}
    expected = Camera("eye", 400, 50, (360, 0, 255, 22.5, 0, 182.5, 30, 0, 0, 0, 1, 0))
    assert read_camera(camera(binning_x=2, binning_y=4, **roi)) == expected


@pytest.mark.parametrize("flaw", [{"k": [0] * 9, "p": [0] * 12}, {"p": [math.nan] * 12}, {"width": 0}])
def test_an_uncalibrated_camera_is_named(flaw):
    with pytest.raises(InputError, match="camera in frame 'eye' is not calibrated"):
        read_camera(camera(**flaw))


def test_so_is_one_whose_focal_length_vanishes_in_the_binning():
    with pytest.raises(InputError, match="is not calibrated"):
        read_camera(camera(p=[5e-324, *P[1:]], binning_x=4))


def test_an_unchanged_camera_is_the_same_object():
    assert read_camera(camera(header__stamp__sec=1)) is read_camera(camera(header__stamp__sec=2, d=[0.0]))
    assert read_camera(camera(width=600)).width == 600
