import math

import numpy as np
import pytest

from tests.wire.examples import BOX, VISION_3D, assert_close, decode, depth, encode, expected_rows, layout, vision
from uncertainty_monitor.detections import Defect
from uncertainty_monitor.wire import ObjectReader, ObjectWriter

PERSON = 0.6, 0.6, 1.7


def read(message):
    return ObjectReader(layout(VISION_3D)).read(encode(message))


@pytest.mark.parametrize(
    ("pose", "box"),
    [
        pytest.param((-0.4, 0.1, 3), {}, id="depthai-ros"),
        pytest.param((0, 0, 0.3), {"centre": (208, 208), "size": (416, 416, 0.01)}, id="filling the image"),
        pytest.param((0.1, 0, 1), {"size": (2, 5, 0.01)}, id="a few pixels"),
        pytest.param((40, 12, 0.8), {"centre": (-40, 200), "size": (60, 120, 0)}, id="no height, and off the image"),
        pytest.param((25, 0, 0), {"size": (6, 14, 0)}, id="no height, and far"),
    ],
)
def test_a_box_in_pixels_is_placed_by_its_results_pose(pose, box):
    found = read(depth(pose, **box))
    assert (found.defects, found.in_image) == (0, False)
    assert found.rows[BOX].tolist() == [(*pose, *PERSON, 0)]


def test_the_size_is_that_of_the_class():
    sizes = [read(depth((0, 0, 9), name=name)).rows[["width", "height"]].item() for name in ("car", "15")]
    assert sizes == [(1.8, 1.5), (0.6, 0.6)]


@pytest.mark.parametrize("fused", [True, False])
def test_what_is_published_has_metres_and_the_other_objects_as_they_came(fused):
    sent, car = depth((1, 0, 5)), vision(("car", 0.5), bbox__center__position__x=30.0)
    sent.detections[0].bbox.center.orientation.w = 0.0
    sent.detections[0].results.append(car.detections[0].results[0])
    sent.detections += car.detections
    reader = ObjectReader(layout(VISION_3D))
    found = reader.read(encode(sent))
    found.rows["source"] = 0
    data = (
        ObjectWriter(reader.layout, [reader]).write(0, "base_link", False, found.rows, [found]) if fused else found.data
    )
    boxes = expected_rows(decode(data, VISION_3D))[BOX].tolist()
    assert boxes == [(1, 0, 5, *PERSON, 0), (30, 0, 0, 4, 2, 1.5, 0)]


@pytest.mark.parametrize("pose", [(0, 0, 0), (math.nan, 0, 1), (-400, 100, 3000)], ids=["no depth", "NaN", "mm"])
@pytest.mark.parametrize("height", [0, 0.01])
def test_pixels_with_no_usable_pose_are_a_defect_and_have_no_place(pose, height):
    found = read(depth(pose, size=(60, 120, height)))
    assert (found.defects, found.rows["defect"].tolist()) == (1, [Defect.IN_PIXELS])
    assert np.isnan(found.rows[["x", "y", "z"]].item()).all()


@pytest.mark.parametrize("size", [(4.5, 1.8, 0), (4.5, 1.8, 0.01), (18, 2.5, 0), (8, 8, 0), (60, 120, 3)])
@pytest.mark.parametrize("centre", [(20, 3), (320, 200), (81234.5, 50321.0)])
@pytest.mark.parametrize(("share", "offset"), [(0, 0), (0, 0.4), (1, 0), (1, 0.4)])
def test_a_box_in_metres_stays_whether_its_pose_is_zero_its_centre_or_a_small_offset(size, centre, share, offset):
    sent = depth((share * centre[0] + offset, share * centre[1] - offset, 0), centre, size)
    found = read(sent)
    assert (found.defects, found.data) == (0, encode(sent))
    assert_close(found.rows, expected_rows(sent))


def test_a_wall_that_a_scanner_sees_is_in_metres():
    assert read(depth((0, 0, 0), centre=(12, 9), size=(20, 14, 0))).rows[["x", "length"]].item() == (12, 20)
