import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.wire.examples import (
    FEATURED,
    FLAT,
    OBJECT_TYPES,
    VISION_2D,
    VISION_3D,
    YOLO,
    assert_close,
    autoware,
    build,
    encode,
    examples,
    expected_rows,
    flat,
    layout,
    messages,
    vision,
)
from uncertainty_monitor.detections import Defect, Label
from uncertainty_monitor.errors import MalformedMessageError
from uncertainty_monitor.wire import ObjectReader


def read(message, **options):
    return ObjectReader(layout(message.__msgtype__), **options).read(encode(message))


def polygon(*corners):
    points = [build("geometry_msgs/msg/Point32", x=x, y=y) for x, y in corners]
    return autoware(shape__type=2, shape__footprint__points=points, shape__dimensions__x=0, shape__dimensions__y=0)


def yolo(*frames):
    found = [build("yolo_msgs/msg/Finding", bbox3d__frame_id=frame, bbox3d__size__x=bool(frame)) for frame in frames]
    return build(YOLO, header__frame_id="camera", detections=found)


@pytest.mark.parametrize("type_name", OBJECT_TYPES)
@examples
@given(data=st.data())
def test_rows_hold_what_rosbags_wrote(type_name, data):
    message = data.draw(messages(type_name))
    detections = read(message)
    assert_close(detections.rows, expected_rows(message))
    assert detections.stamp == message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
    assert detections.frame == (
        "base_link" if type_name == YOLO and not detections.in_image else message.header.frame_id
    )
    assert detections.defects == np.count_nonzero(detections.rows["defect"])
    expected = [(0, -1, index, False) for index in range(len(detections.rows))]
    assert detections.rows[["id", "source", "index", "moved"]].tolist() == expected


def test_rows_are_the_callers_own():
    reader, data = ObjectReader(layout(VISION_3D)), encode(vision(("car", 0.5)))
    first = reader.read(data).rows
    first["score"] = 0.25
    assert (reader.read(data).rows["score"][0], first["score"][0]) == (0.5, 0.25)


def test_a_reader_knows_where_its_boxes_are_unless_each_message_says():
    where = [ObjectReader(layout(name)).in_image for name in (VISION_2D, FEATURED, VISION_3D, YOLO, FLAT)]
    assert where == [True, True, False, None, None]
    assert [read(flat()).in_image, read(flat(box_type=7, box=[1] * 7)).in_image] == [True, False]


@pytest.mark.parametrize(
    ("message", "class_map", "label"),
    [
        (vision(("PeRSoN", 1)), {}, Label.PEDESTRIAN),
        (vision(("0", 1)), {}, Label.UNKNOWN),
        (vision(("0", 1)), {"0": "pedestrian"}, Label.PEDESTRIAN),
        (vision(("fußgänger", 1)), {"Fußgänger": "person"}, Label.PEDESTRIAN),
        (vision(("Van", 1)), {"van": "truck"}, Label.TRUCK),
        (vision(("car", math.nan), ("bus", 0.2), ("bike", 0.7), ("dog", 0.1)), {}, Label.BICYCLE),
        (autoware(4), {"4": "truck"}, Label.TRUCK),
        (autoware(4), {"trailer": "truck"}, Label.TRUCK),
        (autoware(200), {}, Label.UNKNOWN),
    ],
)
def test_the_best_class_goes_through_the_map(message, class_map, label):
    assert read(message, class_map=class_map).rows["label"].tolist() == [label]


@pytest.mark.parametrize(
    ("message", "defect"),
    [
        (vision(("car", 0.5), bbox__size__z=0), Defect.NONE),
        (vision(("car", 0)), Defect.NONE),
        (vision(("car", math.nan)), Defect.NOT_FINITE),
        (vision(("car", 87), bbox__center__position__x=math.inf, bbox__size__x=0), Defect.NOT_FINITE),
        (vision(bbox__center__orientation__z=math.inf), Defect.NOT_FINITE),
        (vision(("car", 0.5), bbox__size__y=0), Defect.ZERO_SIZE),
        (vision(("car", 0.5), bbox__size__z=-1), Defect.ZERO_SIZE),
        (vision(("car", 0.5), bbox__center__orientation__w=0), Defect.ZERO_QUATERNION),
        (vision(), Defect.NO_CLASS),
        (vision(("car", 87)), Defect.OUT_OF_RANGE),
        (autoware(existence_probability=0), Defect.NONE),
        (autoware(existence_probability=math.nan), Defect.NOT_FINITE),
        (autoware(shape__type=1, shape__dimensions__y=0), Defect.NONE),
        (polygon((0, 0), (2, 0)), Defect.NONE),
        (polygon(), Defect.ZERO_SIZE),
        (polygon((0, 0), (math.nan, 1), (2, 0)), Defect.NOT_FINITE),
        (flat(epistemic=[math.nan]), Defect.NONE),
        (flat(epistemic=[1.5]), Defect.OUT_OF_RANGE),
        (flat(aleatoric=[-0.1]), Defect.OUT_OF_RANGE),
        (flat(score=[math.nan]), Defect.NOT_FINITE),
    ],
)
def test_a_defect_is_named_and_counted(message, defect):
    detections = read(message)
    assert (detections.rows["defect"].tolist(), detections.defects) == ([defect], int(defect != Defect.NONE))


def test_autowares_zeros_mean_not_stated():
    (row,) = read(autoware(existence_probability=0)).rows
    assert math.isnan(row["score"])
    assert math.isnan(row["variance"])


def test_the_digest_follows_boxes_and_scores_alone():
    digest = read(vision(("car", 0.5))).digest
    assert read(vision(("bus", 0.5), frame="map", id="7", header__stamp__sec=9)).digest == digest
    assert read(vision(("car", 0.5001))).digest != digest
    assert read(vision(("car", 0.5), bbox__center__position__y=1e-9)).digest != digest
    assert read(vision(("car", 0.5), bbox__size__x=2.0, bbox__size__y=4.0)).digest != digest


def test_yolo_stays_in_its_boxes_frame_while_it_sees_nothing():
    reader = ObjectReader(layout(YOLO))
    seen = [reader.read(encode(message))[1:3] for message in (yolo(""), yolo(), yolo("", "base"), yolo())]
    assert seen == [("camera", True), ("camera", True), ("base", False), ("base", False)]


@pytest.mark.parametrize(
    ("message", "problem"),
    [
        (yolo("base", "map"), "different frames"),
        (flat(box_type=5, box=[1] * 5), "box_type"),
        (flat(label=[]), "lengths"),
        (flat(box=[1, 2, 3]), "lengths"),
        (flat(aleatoric=[0, 0]), "lengths"),
        (flat(epistemic=[0, 0]), "lengths"),
        (flat(box_covariance=[1] * 4), "lengths"),
        (flat(id=[1, 2]), "lengths"),
    ],
)
def test_a_message_that_contradicts_itself_is_malformed(message, problem):
    with pytest.raises(MalformedMessageError, match=problem):
        read(message)
