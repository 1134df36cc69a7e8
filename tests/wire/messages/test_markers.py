import math

import numpy as np
import pytest

from uncertainty_monitor.belief.records import BELIEF, MISSING, PUBLISHED, WITHHELD
from uncertainty_monitor.config.schema import Vehicle
from uncertainty_monitor.policy.view import View, outline
from uncertainty_monitor.status import Mode, Status
from uncertainty_monitor.wire.messages.markers import MOST_OBJECTS, encode_markers

serialization = pytest.importorskip("rclpy.serialization")
msg = pytest.importorskip("visualization_msgs.msg")

STATUS = Status(1, Mode.DEFENSIVE, True, False, 0.6, 3.0, "lidar", ("a doubtful car",), ())
HALF_WIDTH = 1.5
ALONG = np.linspace(0, 6, 33)


def beliefs(count, **columns):
    records = np.zeros(count, BELIEF)
    for name, values in ({"half_length": 2, "half_width": 1, "fate": PUBLISHED} | columns).items():
        records[name] = values
    return records


def view_of(records, middle=ALONG + 0j, reach=6.0):
    return View(records, outline(np.column_stack([middle.real, middle.imag, ALONG]), reach, HALF_WIDTH), Vehicle())


def draw(view, status=STATUS, frame="base_link"):
    picture = serialization.deserialize_message(encode_markers(status, view, frame, 1.9), msg.MarkerArray)
    return {marker.ns: marker for marker in picture.markers}


def places(marker):
    return np.array([(point.x, point.y) for point in marker.points])


@pytest.mark.parametrize("frame", ["b", "base", "base_link", "väg/base_link"])
def test_objects_are_coloured_by_existence_and_withheld_and_missing_ones_stand_apart(frame):
    scene = beliefs(4, x=[10, 20, 30, 40], existence=[1, 0.5, 0, 0.5], fate=[PUBLISHED, PUBLISHED, WITHHELD, MISSING])
    drawn = draw(view_of(scene), frame=frame)
    assert {(each.header.frame_id, each.lifetime.sec, each.action) for each in drawn.values()} == {(frame, 1, 0)}
    assert drawn["mode"].text == "DEFENSIVE\nrisk 0.60, limit 3.0 m/s\na doubtful car"
    assert set(map(tuple, places(drawn["published"])[:8])) == {(8, -1), (8, 1), (12, -1), (12, 1)}
    assert [len(drawn[name].points) for name in ("published", "withheld", "missing")] == [16, 12, 4]
    sure, even, unlikely = *drawn["published"].colors[::8], drawn["withheld"].colors[0]
    assert sure.g > sure.r
    assert min(even.r, even.g) > unlikely.g < unlikely.r


@pytest.mark.parametrize("curvature", [0.05, -0.5])
def test_the_path_follows_its_arc(curvature):
    arc = 1j * (1 - np.exp(1j * curvature * ALONG)) / curvature
    edge = places(draw(view_of(beliefs(0), arc))["path"])
    radii = np.hypot(edge[:, 0], edge[:, 1] - 1 / curvature)
    assert np.abs(radii - abs(1 / curvature)) == pytest.approx(HALF_WIDTH, abs=0.01)


def test_in_reverse_the_path_runs_behind():
    edge = places(draw(view_of(beliefs(0), -ALONG + 0j, reach=5.0))["path"])
    assert (*edge.min(axis=0), *edge.max(axis=0)) == pytest.approx((-5, -HALF_WIDTH, 0, HALF_WIDTH))


def test_of_a_crowd_the_nearest_are_drawn_and_the_picture_says_so():
    drawn = draw(view_of(beliefs(5000, x=np.arange(5000)[::-1])))
    assert places(drawn["published"])[:, 0].max() == MOST_OBJECTS + 1
    assert f"nearest {MOST_OBJECTS} of 5000" in drawn["mode"].text


@pytest.mark.parametrize(
    ("view", "status"),
    [
        (None, STATUS),
        (view_of(beliefs(2, x=[math.nan, 1], in_image=[0, 1])), STATUS),
        (view_of(beliefs(1)), STATUS._replace(trusted_source="")),
    ],
)
def test_objects_with_no_place_or_no_healthy_source_are_taken_off_the_picture(view, status):
    assert draw(view, status)["published"].action == msg.Marker.DELETE
