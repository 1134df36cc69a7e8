"""The message types that the monitor reads, and where each keeps what it needs.

A path names a field from the top of one object, with dots between the levels. A sequence adds no level of its own.
"""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from uncertainty_monitor.wire.layout import without_auto


class Kind(Enum):
    """What a topic carries."""

    OBJECTS = "objects"
    MOTION = "motion"
    PLAN = "a plan"
    TRANSFORMS = "transforms"
    CAMERA = "camera"
    DRIVER = "driver"


class Family(NamedTuple):
    """One message type, as a table."""

    kind: Kind
    #: The path of each field of `program.FIELDS` that the type has.
    fields: Mapping[str, str]
    #: The sequence of objects or points. Without one, paths start at the top of the message.
    items: str = ""
    #: Each object's sequence of classes.
    hypotheses: str = ""
    #: Fields that hold only in the message's own frame.
    framed: tuple[str, ...] = ()
    #: Numbers that are not zero in an object written from columns.
    presets: tuple[tuple[str, float], ...] = ()


def _pose(pose: str) -> dict[str, str]:
    return {axis: f"{pose}.position.{axis}" for axis in "xyz"} | {
        f"q{axis}": f"{pose}.orientation.{axis}" for axis in "xyzw"
    }


def _size(vector: str) -> dict[str, str]:
    return {"length": f"{vector}.x", "width": f"{vector}.y", "height": f"{vector}.z"}


def _image_box(centre: str, size: str) -> dict[str, str]:
    return {
        "u": f"{centre}.position.x",
        "v": f"{centre}.position.y",
        "theta": f"{centre}.theta",
        "size_u": f"{size}x",
        "size_v": f"{size}y",
    }


def _vision(box: Mapping[str, str]) -> Family:
    fields = {
        "sec": "header.stamp.sec",
        "nanosec": "header.stamp.nanosec",
        "frame": "header.frame_id",
        "name": "results.hypothesis.class_id",
        "rank": "results.hypothesis.score",
        "id": "id",
    }
    return Family(Kind.OBJECTS, {**fields, **box}, "detections", "results", framed=("results.pose",))


def _autoware_class(within: str = "") -> dict[str, str]:
    return {
        "existence": f"{within}existence_probability",
        "number": f"{within}classification.label",
        "rank": f"{within}classification.probability",
    }


def _autoware(pose: str, *framed: str, identified: bool = True, oriented: bool = True) -> Family:
    fields = _autoware_class() | _pose(f"kinematics.{pose}.pose") | _size("shape.dimensions")
    fields |= {"shape": "shape.type", "footprint": "shape.footprint.points"}
    fields |= {"covariance": f"kinematics.{pose}.covariance"} | ({"uuid": "object_id.uuid"} if identified else {})
    # A twist is in the object's own frame, so it holds in any. A box's yaw does not say which end is the front.
    framed = (fields["covariance"], *(f"kinematics.{path}" for path in framed))
    sign_unknown = (("kinematics.orientation_availability", 1),) if oriented else ()
    return Family(Kind.OBJECTS, fields, "objects", "classification", framed, sign_unknown)


def _motion(speed: str, yaw_rate: str, pose: str = "") -> Family:
    return Family(Kind.MOTION, {"speed": speed, "yaw_rate": yaw_rate} | (_pose(pose) if pose else {}))


FLAT = "uncertainty_monitor/msg/UncertainDetections"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
CAMERA = "sensor_msgs/msg/CameraInfo"

FAMILIES = {
    "vision_msgs/msg/Detection2DArray": _vision(_image_box("bbox.center", "bbox.size_")),
    "vision_msgs/msg/Detection3DArray": _vision(
        _pose("bbox.center")
        | _size("bbox.size")
        | {"covariance": "results.pose.covariance"}
        | {f"result_{axis}": f"results.pose.pose.position.{axis}" for axis in "xyz"}
    ),
    "autoware_perception_msgs/msg/DetectedObjects": _autoware(
        "pose_with_covariance", "has_position_covariance", identified=False
    ),
    "autoware_perception_msgs/msg/TrackedObjects": _autoware("pose_with_covariance"),
    "autoware_perception_msgs/msg/PredictedObjects": _autoware(
        "initial_pose_with_covariance", "predicted_paths", oriented=False
    ),
    "tier4_perception_msgs/msg/DetectedObjectsWithFeature": Family(
        Kind.OBJECTS,
        _autoware_class("object.")
        | {"left": "feature.roi.x_offset", "top": "feature.roi.y_offset"}
        | {"size_u": "feature.roi.width", "size_v": "feature.roi.height"},
        "feature_objects",
        "object.classification",
        framed=("object.kinematics.pose_with_covariance", "object.kinematics.has_position_covariance"),
    ),
    "yolo_msgs/msg/DetectionArray": Family(
        Kind.OBJECTS,
        {"name": "class_name", "rank": "score", "id": "id", "box_frame": "bbox3d.frame_id"}
        | _image_box("bbox.center", "bbox.size.")
        | _pose("bbox3d.center")
        | _size("bbox3d.size"),
        "detections",
        presets=(("class_id", -1),),  # Any other number would name a class of the detector's model.
    ),
    FLAT: Family(
        Kind.OBJECTS,
        {"box_type": "box_type", "names": "label", "scores": "score", "boxes": "box", "ids": "id", "failure": "failure"}
        | {"aleatoric": "aleatoric", "epistemic": "epistemic", "covariances": "box_covariance"},
    ),
    "nav_msgs/msg/Odometry": _motion("twist.twist.linear.x", "twist.twist.angular.z", "pose.pose"),
    "geometry_msgs/msg/TwistStamped": _motion("twist.linear.x", "twist.angular.z"),
    "geometry_msgs/msg/TwistWithCovarianceStamped": _motion("twist.twist.linear.x", "twist.twist.angular.z"),
    "autoware_vehicle_msgs/msg/VelocityReport": _motion("longitudinal_velocity", "heading_rate"),
    "nav_msgs/msg/Path": Family(Kind.PLAN, _pose("pose") | {"frame": "header.frame_id"}, "poses"),
    "autoware_planning_msgs/msg/Trajectory": Family(Kind.PLAN, _pose("pose"), "points"),
    TRANSFORMS: Family(
        Kind.TRANSFORMS,
        {"sec": "header.stamp.sec", "frame": "header.frame_id", "child": "child_frame_id"}
        | {"x": "transform.translation.x"},
        "transforms",
    ),
    CAMERA: Family(Kind.CAMERA, {"frame": "header.frame_id", "size_v": "height", "intrinsics": "k"}),
}


def family_of(type_name: str) -> Family | None:
    """The table for a type, or None if the monitor does not read it."""
    return FAMILIES.get(without_auto(type_name))


def kind_of(type_name: str) -> Kind | None:
    """What a type carries, or None if the monitor does not read it."""
    family = family_of(type_name)
    return family.kind if family else Kind.DRIVER if type_name == "uncertainty_monitor/msg/DriverState" else None
