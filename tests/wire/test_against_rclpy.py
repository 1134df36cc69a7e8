"""The same bytes through ROS's own serializer, which pads in its own way."""

from importlib import import_module

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.wire.examples import (
    CAMERA,
    DIAGNOSTICS,
    EGO_TYPES,
    OBJECT_TYPES,
    PLAN_TYPES,
    STATUS,
    TF,
    YOLO,
    assert_close,
    decode,
    encode,
    examples,
    expected_rows,
    layout,
    messages,
    plain,
    rows,
    statuses,
)
from uncertainty_monitor.wire import (
    ObjectReader,
    ObjectWriter,
    encode_diagnostics,
    encode_status,
    layout_of,
    motion_reader,
    plan_reader,
    read_camera,
    read_transforms,
)

serialization = pytest.importorskip("rclpy.serialization", reason="needs ROS: run under scripts/with-ros")
INSTALLED = [name for name in OBJECT_TYPES if name != YOLO]


def ros_decode(data, type_name):
    package, _, name = type_name.split("/")
    return serialization.deserialize_message(data, getattr(import_module(f"{package}.msg"), name))


def ros_encode(message):
    return serialization.serialize_message(ros_decode(encode(message), message.__msgtype__))


@pytest.fixture
def type_name(request):
    pytest.importorskip(f"{request.param.partition('/')[0]}.msg", reason="needs the built message packages")
    return request.param


@pytest.mark.parametrize("type_name", INSTALLED, indirect=True)
def test_objects_go_from_rclpy_and_back(type_name):
    reader = ObjectReader(layout_of(type_name))
    writer = ObjectWriter(layout_of(type_name), [reader])

    @examples
    @given(sent=messages(type_name), frame=st.sampled_from([None, "map"]))
    def check(sent, frame):
        message = reader.read(ros_encode(sent))
        assert_close(message.rows, expected_rows(sent))
        message.rows["source"], message.rows["score"], message.rows["id"] = 0, 0.5, 12
        objects = np.concatenate([message.rows, rows({"length": 1, "width": 1, "score": 1})])
        data = writer.write(1, frame or message.frame, message.in_image, objects, [message])
        assert plain(ros_decode(data, type_name)) == plain(decode(data, type_name))

    check()


@pytest.mark.parametrize("type_name", [*EGO_TYPES, *PLAN_TYPES, TF, CAMERA], indirect=True)
def test_the_vehicles_messages_read_the_same_from_rclpy(type_name):
    reader = plan_reader if type_name in PLAN_TYPES else motion_reader
    read = {TF: read_transforms, CAMERA: read_camera}.get(type_name) or reader(layout(type_name))

    @examples
    @given(sent=messages(type_name))
    def check(sent):
        if type_name == CAMERA:
            sent.binning_x = sent.binning_y = 1
        np.testing.assert_equal(read(ros_encode(sent)), read(encode(sent)))

    check()


@pytest.mark.parametrize("type_name", [STATUS, DIAGNOSTICS], indirect=True)
def test_rclpy_reads_the_status_and_the_diagnostics(type_name):
    @examples
    @given(status=statuses)
    def check(status):
        data = encode_status(status) if type_name == STATUS else encode_diagnostics(status, "node")
        assert plain(ros_decode(data, type_name)) == plain(decode(data, type_name))

    check()
