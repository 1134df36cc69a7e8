"""KITTI's boxes, motion and camera as standard messages. base_link is on the ground, under the camera."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.offline.kitti.files import Box
from uncertainty_monitor.wire import layout_of

_VEHICLE, _CAMERA, _CAMERA_HEIGHT = "base_link", "camera", 1.65
#: Rows and columns. The text files do not give them, and the drives differ from this by under 2 %.
_IMAGE_SIZE = 375, 1242
_NO_COVARIANCE = np.zeros(36)
_STORE = get_typestore(Stores.ROS2_JAZZY)
for _name in ("vision_msgs/msg/Detection2DArray", "vision_msgs/msg/Detection3DArray"):
    _STORE.register(get_types_from_msg(layout_of(_name).text, _name))


def serialize(message: Any) -> bytes:
    """Any of the messages below, as CDR."""
    return bytes(_STORE.serialize_cdr(message, message.__msgtype__))


def objects(stamp: int, boxes: Sequence[Box], *, in_image: bool) -> Any:
    """A Detection2DArray or a Detection3DArray."""
    header = _header(stamp, _CAMERA if in_image else _VEHICLE)
    name, shape = ("vision_msgs/Detection2D", _rectangle) if in_image else ("vision_msgs/Detection3D", _cuboid)
    unposed = _make("geometry_msgs/PoseWithCovariance", _pose(0, 0, 0, 0), _NO_COVARIANCE)
    detections = []
    for box in boxes:
        guess = _make("vision_msgs/ObjectHypothesis", box.kind, box.score)
        results = [_make("vision_msgs/ObjectHypothesisWithPose", guess, unposed)]
        detections.append(_make(name, header, results, shape(box), ""))
    return _make(f"{name}Array", header, detections)


def odometry(stamp: int, place: complex, heading: float, speed: float, yaw_rate: float) -> Any:
    """An Odometry."""
    pose = _make("geometry_msgs/PoseWithCovariance", _pose(place.real, place.imag, 0, heading), _NO_COVARIANCE)
    twist = _make("geometry_msgs/Twist", _vector(speed, 0, 0), _vector(0, 0, yaw_rate))
    motion = _make("geometry_msgs/TwistWithCovariance", twist, _NO_COVARIANCE)
    return _make("nav_msgs/Odometry", _header(stamp, "odom"), _VEHICLE, pose, motion)


def camera_info(stamp: int, projection: Sequence[float]) -> Any:
    """The CameraInfo of the rectified image."""
    matrix = np.reshape(projection, (3, 4))
    optics = "plumb_bob", np.zeros(5), matrix[:, :3].ravel(), np.eye(3).ravel(), matrix.ravel()
    uncropped = _make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, 0)
    return _make("sensor_msgs/CameraInfo", _header(stamp, _CAMERA), *_IMAGE_SIZE, *optics, 0, 0, uncropped)


def camera_mount(stamp: int) -> Any:
    """A TFMessage: the camera looks straight ahead."""
    looking_ahead = _make("geometry_msgs/Quaternion", -0.5, 0.5, -0.5, 0.5)
    mount = _make("geometry_msgs/Transform", _vector(0, 0, _CAMERA_HEIGHT), looking_ahead)
    stamped = _make("geometry_msgs/TransformStamped", _header(stamp, _VEHICLE), _CAMERA, mount)
    return _make("tf2_msgs/TFMessage", [stamped])


def _cuboid(box: Box) -> Any:
    centre = _pose(box.z, -box.x, _CAMERA_HEIGHT - box.y + box.height / 2, -box.rotation - math.pi / 2)
    return _make("vision_msgs/BoundingBox3D", centre, _vector(box.length, box.width, box.height))


def _rectangle(box: Box) -> Any:
    centre = _make("vision_msgs/Pose2D", _make("vision_msgs/Point2D", *box.middle), 0.0)
    return _make("vision_msgs/BoundingBox2D", centre, box.right - box.left, box.bottom - box.top)


def _pose(x: float, y: float, z: float, yaw: float) -> Any:
    turn = _make("geometry_msgs/Quaternion", 0, 0, math.sin(yaw / 2), math.cos(yaw / 2))
    return _make("geometry_msgs/Pose", _make("geometry_msgs/Point", x, y, z), turn)


def _vector(*components: float) -> Any:
    return _make("geometry_msgs/Vector3", *components)


def _header(stamp: int, frame: str) -> Any:
    return _make("std_msgs/Header", _make("builtin_interfaces/Time", *divmod(stamp, SECOND)), frame)


def _make(name: str, *fields: Any) -> Any:
    return _STORE.types[name.replace("/", "/msg/")](*fields)
