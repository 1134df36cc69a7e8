import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.wire.examples import (
    BOX,
    DETECTED,
    FEATURED,
    FLAT,
    OBJECT_TYPES,
    PREDICTED,
    TRACKED,
    VISION_2D,
    VISION_3D,
    YOLO,
    assert_close,
    autoware,
    build,
    decode,
    encode,
    examples,
    expected_rows,
    flat,
    layout,
    messages,
    objects_of,
    plain,
    rows,
    vision,
)
from uncertainty_monitor.detections import Label
from uncertainty_monitor.wire import ObjectReader, ObjectWriter

CAR = {"x": 9, "y": 8, "length": 4, "width": 2, "score": 0.5, "label": Label.CAR}


class Sources:
    """One message from each source, read, and all their rows."""

    def __init__(self, *sent, class_map=None):
        self.readers = [ObjectReader(layout(message.__msgtype__), class_map or {}) for message in sent]
        self.messages = [reader.read(encode(message)) for reader, message in zip(self.readers, sent, strict=True)]
        for source, message in enumerate(self.messages):
            message.rows["source"] = source
        self.rows = np.concatenate([message.rows for message in self.messages])

    def write(self, type_name=None, frame=None, **options):
        """The rows as rosbags decodes them, by default in the first source's type and frame."""
        first, type_name = self.messages[0], type_name or self.readers[0].layout.name
        writer = ObjectWriter(layout(type_name), self.readers, **options)
        frame = first.frame if frame is None else frame
        data = writer.write(5_000_000_007, frame, first.in_image, self.rows, self.messages)
        message = decode(data, type_name)
        assert encode(message) == data
        assert plain(message.header) == {"stamp": {"sec": 5, "nanosec": 7}, "frame_id": frame}
        return message


def classes(message):
    return [[result.hypothesis.class_id for result in detection.results] for detection in message.detections]


def amend(item, row, header, type_name):
    """Change an object as the writer should, given that it has not moved."""
    if type_name == YOLO:
        item.score, item.id = row["score"], str(row["id"])
    elif type_name in {VISION_2D, VISION_3D}:
        item.header, item.id = header, str(row["id"])
        unknown = build("vision_msgs/msg/ObjectHypothesisWithPose", hypothesis__class_id="unknown", hypothesis__score=1)
        item.results = item.results or [unknown]
        best = max(result.hypothesis.score for result in item.results)
        for result in item.results:
            result.hypothesis.score = row["score"] * (result.hypothesis.score / best)
    else:
        item = getattr(item, "object", item)
        unknown = build("autoware_perception_msgs/msg/ObjectClassification", probability=1)
        item.existence_probability, item.classification = row["score"], item.classification or [unknown]
        if hasattr(item, "object_id"):
            item.object_id.uuid = np.frombuffer(int(row["id"]).to_bytes(16, "little"), np.uint8)


@pytest.mark.parametrize("type_name", [name for name in OBJECT_TYPES if name != FLAT])
@examples
@given(data=st.data())
def test_a_copied_object_changes_only_in_score_id_and_header(type_name, data):
    sent = data.draw(messages(type_name))
    sources = Sources(sent)
    order = data.draw(st.permutations(range(len(sources.rows))))
    sources.rows = sources.rows[order]
    sources.rows["score"] = 0.75
    sources.rows["id"] = [data.draw(st.integers(1, 2**63 - 1)) for _ in order]
    written = sources.write()
    expected = [objects_of(sent)[index] for index in order]
    for item, row in zip(expected, sources.rows, strict=True):
        amend(item, row, written.header, type_name)
    assert plain(objects_of(written)) == plain(expected)


@pytest.mark.parametrize("type_name", OBJECT_TYPES)
@examples
@given(data=st.data())
def test_objects_of_any_type_come_out_in_the_writers(type_name, data):
    first = data.draw(messages(type_name))
    others = [data.draw(messages(name)) for name in data.draw(st.lists(st.sampled_from(OBJECT_TYPES), max_size=3))]
    sources = Sources(first, *others)
    in_image = sources.messages[0].in_image
    alike = [source for source, message in enumerate(sources.messages) if message.in_image == in_image]
    sources.rows = np.concatenate([rows(CAR), sources.rows[np.isin(sources.rows["source"], alike)]])
    sources.rows["score"], sources.rows["moved"] = 0.5, True
    sources.rows["x"], sources.rows["y"], sources.rows["yaw"] = 200, 100, 0 if in_image else -2
    if type_name == FEATURED:
        sources.rows["length"], sources.rows["width"] = 8, 6
    assert_close(expected_rows(sources.write(frame="elsewhere")), sources.rows, [*BOX, "score", "label"])


@examples
@given(sent=messages(FLAT))
def test_flat_arrays_keep_their_uncertainty_and_take_our_ids(sent):
    sources = Sources(sent)
    sources.rows = sources.rows[::-1].copy()
    sources.rows["id"] = 2**40 + np.arange(len(sources.rows))
    written = sources.write()
    assert_close(expected_rows(written), expected_rows(sent)[::-1])
    assert (written.label, written.id.tolist()) == (sent.label[::-1], sources.rows["id"].tolist())
    if len(sent.box_covariance):
        shape = len(sent.score), -1
        assert (written.box_covariance.reshape(shape) == sent.box_covariance.reshape(shape)[::-1]).all()
    assert not sources.write(frame="elsewhere").box_covariance[: len(sent.box_covariance)].any()


@pytest.mark.parametrize("type_name", [VISION_3D, PREDICTED, FLAT])
def test_the_buffer_grows_and_leaves_nothing_of_an_earlier_message(type_name):
    many, writer = rows(*[CAR | {"id": 77, "variance": 3}] * 500), ObjectWriter(layout(type_name))
    large = writer.write(0, "f" * 5000, False, many)
    assert_close(expected_rows(decode(large, type_name)), many)
    assert writer.write(0, "f", False, many[:2]) == ObjectWriter(layout(type_name)).write(0, "f", False, many[:2])


def test_an_object_from_columns_has_valid_defaults():
    sources = Sources(vision(("bus", 0.5)))
    (item,) = sources.write(DETECTED).objects
    assert plain(item.classification) == [{"label": Label.BUS, "probability": 1}]
    assert (item.shape.type, item.kinematics.orientation_availability, item.kinematics.has_twist) == (0, 1, False)
    assert sources.write(YOLO).detections[0].class_id == -1
    assert Sources(autoware()).write(VISION_3D).detections[0].results[0].pose.pose.orientation.w == 1


def test_nothing_bound_to_another_frame_comes_out():
    path = build("autoware_perception_msgs/msg/PredictedPath", path=[build("geometry_msgs/msg/Pose")])
    sent = autoware(
        type_name=PREDICTED,
        kinematics__predicted_paths=[path, path],
        kinematics__initial_pose_with_covariance__covariance=[1] * 36,
        kinematics__initial_twist_with_covariance__twist__linear__x=3,
    )
    kinematics = Sources(sent).write(frame="map").objects[0].kinematics
    assert (kinematics.predicted_paths, kinematics.initial_pose_with_covariance.covariance.any()) == ([], False)
    assert kinematics.initial_twist_with_covariance.twist.linear.x == 3
    flagged = Sources(autoware(kinematics__has_position_covariance=True))
    assert not flagged.write(frame="map").objects[0].kinematics.has_position_covariance
    posed = vision(("car", 0.5), ("bus", 0.1))
    for result in posed.detections[0].results:
        result.pose.pose.position.x = result.pose.pose.orientation.z = result.pose.covariance[0] = 1
    poses = [plain(result.pose) for result in Sources(posed).write(frame="map").detections[0].results]
    assert poses == [plain(build("geometry_msgs/msg/PoseWithCovariance"))] * 2


def test_repairs_to_the_columns_reach_the_message():
    nan_corner = [build("geometry_msgs/msg/Point32", x=np.nan)]
    sources = Sources(
        autoware(shape__type=1, shape__dimensions__x=0),
        autoware(kinematics__pose_with_covariance__pose__orientation__w=0),
        autoware(shape__type=2, shape__footprint__points=nan_corner),
    )
    sources.rows["length"], sources.rows["width"], sources.rows["moved"] = 4, 2, True
    assert_close(expected_rows(sources.write()), sources.rows)


def test_a_score_of_87_does_not_leave_its_rival_the_best():
    sources = Sources(vision(("bus", 43.5), ("car", 87), ("dog", np.nan)))
    sources.rows["score"] = 0.5
    assert [result.hypothesis.score for result in sources.write().detections[0].results] == [0.25, 0.5, 0]


def test_a_sources_own_words_are_kept():
    sources = Sources(vision(("Cyclist", 1)), flat(box_type=7, box=[1] * 7, label=["traffic light"]), autoware(3))
    assert classes(sources.write()) == [["Cyclist"], ["traffic light"], ["bus"]]


def test_only_the_leads_bare_numbers_come_out():
    numbered = vision(("0", 0.9), ("2", 0.1), ("55", 0.1))
    sources = Sources(numbered, numbered, flat(label=["0"]), class_map={"0": "pedestrian", "2": "car"})
    in_words = ["pedestrian", "car", "unknown"]
    assert classes(sources.write()) == [["0", "2", "55"], in_words, ["pedestrian"]]
    assert classes(sources.write(lead=1)) == [in_words, ["0", "2", "55"], ["pedestrian"]]


def test_an_object_carried_on_is_spelt_as_its_class_usually_is():
    reader = ObjectReader(layout(VISION_3D))
    writer = ObjectWriter(layout(VISION_3D), [None, reader])
    carried = rows(*({"label": label} for label in (Label.BICYCLE, Label.CAR, Label.UNKNOWN)))
    assert classes(decode(writer.write(0, "", False, carried), VISION_3D)) == [["bicycle"], ["car"], ["unknown"]]
    for name in ("van", "cyclist", "Car", "kite", "Car", "Car", "van"):
        reader.read(encode(vision((name, 1))))
    assert classes(decode(writer.write(0, "", False, carried), VISION_3D)) == [["cyclist"], ["Car"], ["unknown"]]


def test_a_changed_label_is_written():
    named, numbered = Sources(vision(("car", 1))), Sources(autoware(1, TRACKED))
    named.rows["label"] = numbered.rows["label"] = Label.TRUCK
    assert classes(named.write()) == [["truck"]]
    assert numbered.write().objects[0].classification[0].label == Label.TRUCK


@pytest.mark.parametrize(("source", "index"), [(0, 1), (0, -1), (1, 0), (9, 0), (-5, 0)])
def test_a_row_that_names_no_object_is_written_from_columns(source, index):
    sources = Sources(vision(("bus", 1)), vision(("bus", 1)))
    sources.messages[1], sources.rows = None, rows(CAR | {"source": source, "index": index})
    assert_close(expected_rows(sources.write()), sources.rows)


def test_a_message_from_an_earlier_reader_is_not_copied():
    sources = Sources(vision(("bus", 1)))
    sources.messages = Sources(autoware()).messages
    assert_close(expected_rows(sources.write()), sources.rows)
