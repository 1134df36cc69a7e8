"""Messages for the tests, built and decoded by rosbags, and a slow, plain reading of them to compare with."""

import dataclasses
import math
from functools import cache

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from uncertainty_monitor.detections import DETECTION, USUAL_NAMES, Label
from uncertainty_monitor.status import CauseDetail, Mode, SourceStatus, Status
from uncertainty_monitor.wire import bundled, encode_status, layout_of

VISION_2D, VISION_3D = "vision_msgs/msg/Detection2DArray", "vision_msgs/msg/Detection3DArray"
DETECTED, TRACKED, PREDICTED = (
    f"autoware_perception_msgs/msg/{kind}Objects" for kind in ("Detected", "Tracked", "Predicted")
)
FEATURED = "tier4_perception_msgs/msg/DetectedObjectsWithFeature"
YOLO, FLAT = "yolo_msgs/msg/DetectionArray", "uncertainty_monitor/msg/UncertainDetections"
OBJECT_TYPES = [VISION_2D, VISION_3D, DETECTED, TRACKED, PREDICTED, FEATURED, YOLO, FLAT]
EGO_TYPES = [
    "nav_msgs/msg/Odometry",
    "geometry_msgs/msg/TwistStamped",
    "geometry_msgs/msg/TwistWithCovarianceStamped",
    "autoware_vehicle_msgs/msg/VelocityReport",
]
PATH, TRAJECTORY = PLAN_TYPES = ["nav_msgs/msg/Path", "autoware_planning_msgs/msg/Trajectory"]
TF, CAMERA = "tf2_msgs/msg/TFMessage", "sensor_msgs/msg/CameraInfo"
BOX = ["x", "y", "z", "length", "width", "height", "yaw"]
FIGURES = [*BOX, "score", "aleatoric", "epistemic", "variance", "label"]

#: Not yolo_msgs' own definition: the fields that the monitor reads, among others of shapes that it has never seen.
YOLO_STAND_IN = {
    YOLO: "std_msgs/Header header\nbool early\nFinding[] detections\nint16[] late",
    "yolo_msgs/msg/Finding": "int32 class_id\nstring class_name\nfloat64 score\nstring id\nFlat bbox\nSolid bbox3d\n"
    "Extra[] extras\nstring[2] pair",
    "yolo_msgs/msg/Flat": "vision_msgs/Pose2D center\nvision_msgs/Point2D size",
    "yolo_msgs/msg/Solid": "geometry_msgs/Pose center\ngeometry_msgs/Vector3 size\nstring frame_id",
    "yolo_msgs/msg/Extra": "uint8 small\nfloat64[] values\nint16 odd\nvision_msgs/Point2D[] points",
}
STORE = get_typestore(Stores.ROS2_JAZZY)
STORE.register(
    {name: get_types_from_msg(text, name)[name] for name, text in (bundled() | YOLO_STAND_IN).items()},
)

#: The first example of a run may wait for the compiler.
examples = settings(deadline=None, max_examples=30)
NAMES = ["car", "Pedestrian", "CYCLIST", "traffic light", "straße", "b"]


@cache
def layout(type_name):
    return layout_of(type_name, STORE.generate_msgdef(type_name, ros_version=2)[0])


def encode(message):
    return bytes(STORE.serialize_cdr(message, message.__msgtype__))


def decode(data, type_name):
    return STORE.deserialize_cdr(data, type_name)


def plain(value):
    """A message of rosbags or of rclpy as dicts and lists, with NaN equal to itself."""
    if hasattr(value, "get_fields_and_field_types"):
        return {name: plain(getattr(value, name)) for name in value.get_fields_and_field_types()}
    if dataclasses.is_dataclass(value):
        return {name: plain(getattr(value, name)) for name, _ in STORE.fielddefs[value.__msgtype__][1]}
    if isinstance(value, bytes):
        return value[0]
    if not isinstance(value, str) and hasattr(value, "__len__"):
        return [plain(element) for element in value]
    return "NaN" if isinstance(value, float | np.floating) and math.isnan(value) else value


def build(type_name, **values):
    """A default message, but for `values`, whose names have `__` between their levels."""
    message = _blank((Nodetype.NAME, type_name))
    for path, value in values.items():
        *parents, name = path.split("__")
        owner = message
        for parent in parents:
            owner = getattr(owner, parent)
        old = getattr(owner, name)
        setattr(owner, name, np.array(value, old.dtype) if isinstance(old, np.ndarray) else value)
    return message


def _blank(field):
    node, detail = field
    if node == Nodetype.NAME:
        if detail == "geometry_msgs/msg/Quaternion":
            return STORE.types[detail](0.0, 0.0, 0.0, 1.0)
        return STORE.types[detail](*(_blank(inner) for _, inner in STORE.fielddefs[detail][1]))
    if node == Nodetype.BASE:
        return "" if detail[0] == "string" else np.dtype(detail[0]).type(0).item()
    element, count = detail[0], detail[1] if node == Nodetype.ARRAY else 0
    return np.zeros(count, element[1][0]) if _numeric(element) else [_blank(element) for _ in range(count)]


def _numeric(element):
    return element[0] == Nodetype.BASE and element[1][0] != "string"


def _fill(field, rng, name=""):
    node, detail = field
    if node == Nodetype.NAME:
        return STORE.types[detail](*(_fill(inner, rng, name) for name, inner in STORE.fielddefs[detail][1]))
    if node != Nodetype.BASE:
        element, count = detail[0], detail[1] if node == Nodetype.ARRAY else rng.integers(4)
        values = [_fill(element, rng, name) for _ in range(count)]
        return np.array(values, element[1][0]) if _numeric(element) else values
    if detail[0] == "string":
        return str(rng.choice(NAMES)) if name.startswith("class") else "frame_é01"[: rng.integers(10)]
    if detail[0].startswith("float"):
        return float(np.float32(rng.uniform(0.01, 1)))
    least, limit = {"type": (0, 3), "label": (0, 14)}.get(name, (1, 100))
    return bool(rng.integers(2)) if detail[0] == "bool" else int(rng.integers(least, limit))


@st.composite
def messages(draw, type_name):
    """Messages with every field filled, and with strings and sequences of lengths that try each alignment."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    message = _fill((Nodetype.NAME, type_name), rng)
    if type_name == YOLO:
        solid = draw(st.booleans())
        for detection in message.detections:
            detection.bbox3d.frame_id = "base_link"
            detection.bbox3d = detection.bbox3d if solid else build("yolo_msgs/msg/Solid")
    if type_name == FLAT:
        count, numbers = draw(st.integers(0, 5)), draw(st.sampled_from([4, 7]))
        message.box_type, message.label = numbers, rng.choice(NAMES, count).tolist()
        sizes = {"score": 1, "box": numbers, "aleatoric": 1, "epistemic": 1, "box_covariance": numbers**2, "id": 1}
        for name, size in sizes.items():
            stated = name in {"score", "box"} or draw(st.booleans())
            setattr(message, name, rng.uniform(0.01, 1, count * size * stated).astype(getattr(message, name).dtype))
    return message


def objects_of(message):
    return next(
        getattr(message, name) for name in ("detections", "objects", "feature_objects") if hasattr(message, name)
    )


def expected_rows(message):
    """What docs/vehicle/messages.md says that a message means."""
    if message.__msgtype__ == FLAT:
        columns = [_flat_columns(message, index) for index in range(len(message.score))]
    else:
        columns = [_columns(item, message.__msgtype__) for item in objects_of(message)]
    return rows(*columns)


def rows(*columns):
    """DETECTION rows from one dict each."""
    result = np.zeros(len(columns), DETECTION)
    result[["score", "aleatoric", "epistemic", "variance"]], result["source"] = np.nan, -1
    for row, values in zip(result, columns, strict=True):
        for name, value in values.items():
            row[name] = value
    return result


def assert_close(actual, expected, columns=FIGURES):
    assert len(actual) == len(expected)
    for name in columns:
        np.testing.assert_allclose(actual[name], expected[name], rtol=1e-6, atol=1e-6, err_msg=name)


def _columns(item, type_name):
    if type_name == YOLO:
        solid, flat = item.bbox3d, item.bbox
        box = _solid(solid.center, solid.size) if solid.frame_id else _flat(flat.center, flat.size.x, flat.size.y)
        return box | _named(item.class_name, item.score)
    if type_name == FEATURED:
        roi = item.feature.roi
        centre = {"x": roi.x_offset + roi.width / 2, "y": roi.y_offset + roi.height / 2}
        return centre | {"length": roi.width, "width": roi.height} | _numbered(item.object)
    if type_name in {VISION_2D, VISION_3D}:
        box = item.bbox
        columns = _solid(box.center, box.size) if type_name == VISION_3D else _flat(box.center, box.size_x, box.size_y)
        if item.results:
            best = max(item.results, key=lambda result: result.hypothesis.score)
            columns |= _named(best.hypothesis.class_id, best.hypothesis.score)
            columns |= {"variance": best.pose.covariance[[0, 7]].mean() or np.nan} if type_name == VISION_3D else {}
        return columns
    pose = getattr(item.kinematics, f"{'initial_' * (type_name == PREDICTED)}pose_with_covariance")
    columns = _solid(pose.pose, item.shape.dimensions) | {"variance": pose.covariance[[0, 7]].mean() or np.nan}
    if item.shape.type == 1:
        columns["width"] = columns["length"]
    if item.shape.type == 2 and item.shape.footprint.points:
        columns["length"], columns["width"] = np.ptp([(p.x, p.y) for p in item.shape.footprint.points], axis=0)
    return columns | _numbered(item)


def _flat_columns(message, index):
    numbers = message.box_type
    names = BOX if numbers == 7 else ["x", "y", "length", "width"]
    columns = dict(zip(names, message.box.reshape(-1, numbers)[index], strict=True))
    columns |= {name: values[index] for name in ("aleatoric", "epistemic") if len(values := getattr(message, name))}
    if len(message.box_covariance):
        columns["variance"] = (
            message.box_covariance.reshape(-1, numbers, numbers)[index].diagonal()[:2].mean() or np.nan
        )
    return columns | _named(message.label[index], message.score[index])


def _named(name, score):
    return {"label": USUAL_NAMES.get(name.lower(), Label.UNKNOWN), "score": score}


def _numbered(item):
    label = max(item.classification, key=lambda entry: entry.probability).label if item.classification else 0
    return {"label": label if label < len(Label) else 0, "score": item.existence_probability or np.nan}


def _solid(pose, size):
    quaternion = np.array([getattr(pose.orientation, axis) for axis in "xyzw"])
    x, y, z, w = quaternion / np.linalg.norm(quaternion)
    position = {axis: getattr(pose.position, axis) for axis in "xyz"}
    yaw = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    return position | {"length": size.x, "width": size.y, "height": size.z, "yaw": yaw}


def _flat(centre, length, width):
    return {"x": centre.position.x, "y": centre.position.y, "length": length, "width": width, "yaw": centre.theta}


def vision(*hypotheses, frame="base_link", **values):
    """A Detection3DArray of one car-sized box, with these (class, score) pairs."""
    results = [
        build("vision_msgs/msg/ObjectHypothesisWithPose", hypothesis__class_id=name, hypothesis__score=score)
        for name, score in hypotheses
    ]
    values = {"bbox__size__x": 4.0, "bbox__size__y": 2.0, "bbox__size__z": 1.5} | values
    detection = build("vision_msgs/msg/Detection3D", results=results, **values)
    return build(VISION_3D, header__frame_id=frame, detections=[detection])


def autoware(label=1, type_name=DETECTED, **values):
    """An Autoware message of one car-sized object."""
    classes = [build("autoware_perception_msgs/msg/ObjectClassification", label=label, probability=1.0)]
    usual = {"existence_probability": 0.5, "shape__dimensions__x": 4.0, "shape__dimensions__y": 2.0}
    item = build(type_name.removesuffix("s"), classification=classes, **usual | values)
    return build(type_name, header__frame_id="base_link", objects=[item])


def plan(points, type_name=PATH, frame="map"):
    """A plan through these (x, y)."""
    items, item = ("poses", "geometry_msgs/msg/PoseStamped") if type_name == PATH else ("points", f"{type_name}Point")
    poses = [build(item, pose__position__x=float(x), pose__position__y=float(y)) for x, y in points]
    return build(type_name, header__frame_id=frame, **{items: poses})


def depth(pose, centre=(320, 200), size=(60, 120, 0.01), name="person"):
    """A Detection3DArray of one flat box at z = 0, with this position in its result. By default, as depthai-ros's."""
    box = {f"bbox__center__position__{axis}": float(value) for axis, value in zip("xy", centre, strict=True)}
    message = vision(
        (name, 0.8), **box, **{f"bbox__size__{axis}": float(v) for axis, v in zip("xyz", size, strict=True)}
    )
    message.detections[0].results[0].pose.pose.position = STORE.types["geometry_msgs/msg/Point"](*map(float, pose))
    return message


def flat(**values):
    """An UncertainDetections of one image box."""
    return build(FLAT, **{"box_type": 4, "label": ["car"], "score": [0.5], "box": [10, 20, 4, 2]} | values)


STATUS, DIAGNOSTICS = "uncertainty_monitor/msg/MonitorStatus", "diagnostic_msgs/msg/DiagnosticArray"
_texts, _flags = st.text("ab é°", max_size=9), st.booleans()
#: rclpy's own check of a float32 refuses the very largest.
_figures = st.floats(-(2.0**127), 2.0**127, width=32) | st.just(math.inf)
_sources = st.builds(SourceStatus, _texts, _flags, _figures, _texts, _figures, st.integers(0, 2**32 - 1))
_details = st.builds(
    CauseDetail, st.integers(0, 2**16 - 1), _texts, st.integers(0, 2**64 - 1), st.integers(0, 2 * 10**18)
)
statuses = st.builds(
    Status,
    *(st.integers(0, 2 * 10**18), st.sampled_from(Mode), _flags, _flags, _figures, _figures, _texts),
    *(st.lists(element, max_size=3).map(tuple) for element in (_texts, _sources)),
    *(_flags, _flags, _flags, _figures, _flags, st.lists(_details, max_size=3).map(tuple)),
    *(st.integers(0, 2 * 10**18), _texts, st.lists(_texts, max_size=3).map(tuple)),
)


#: MonitorStatus as version 0.1 recorded it. Never change it.
FIRST_STATUS = f"""std_msgs/Header header
uint8 mode
bool ready
bool latched
bool emergency
bool take_over
bool shadow
float32 risk
float32 speed_limit
string trusted_source
string[] causes
uncertainty_monitor/SourceStatus[] sources
{"=" * 80}
MSG: uncertainty_monitor/SourceStatus
string name
bool healthy
float32 trust
string reason
float32 lag
uint32 invalid
"""
_FIRST_STORE = get_typestore(Stores.ROS2_JAZZY)
_FIRST_STORE.register(get_types_from_msg(FIRST_STATUS, STATUS))


def as_first_recorded(status):
    """The bytes that version 0.1 would have written for this status."""
    return bytes(_FIRST_STORE.serialize_cdr(decode(encode_status(status), STATUS), STATUS))
