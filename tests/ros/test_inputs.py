import pytest

from tests.ros.rig import NODE, Drive, UncertainDetections, nanoseconds
from uncertainty_monitor.status import Mode

pytest.importorskip("rclpy")

from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Path
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray


def reasons(rig):
    return {source.name: source.reason for source in rig.status.sources}


def test_each_silence_has_its_own_reason_and_the_reason_follows_the_graph(rig):
    expected = {"absent": "no publisher", "chat": "std_msgs/msg/String", "lossy": "incompatible QoS", "shy": "quiet"}
    chat = rig.node.create_publisher(String, "chat", 1)
    rig.node.create_publisher(Detection3DArray, "lossy", qos_profile_sensor_data)
    shy = rig.node.create_publisher(Detection3DArray, "shy", qos_profile_sensor_data)
    rig.start(*(f"sources.{name}.topic:=/{name}" for name in expected), "sources.lossy.reliable:=true")
    rig.until(lambda: all(words in reasons(rig)[name] for name, words in expected.items()))
    assert (rig.status.mode, rig.status.ready) == (Mode.SAFE_STOP, False)

    rig.node.destroy_publisher(chat)
    rig.node.destroy_publisher(shy)
    rig.until(lambda: "no publisher" in reasons(rig)["shy"] and "no publisher" in reasons(rig)["chat"])


def test_the_planners_path_is_subscribed_to(rig):
    planner = rig.node.create_publisher(Path, "plan", 1)
    rig.start("sources.lidar.topic:=/lidar", "trajectory.topic:=/plan")
    rig.until(lambda: planner.get_subscription_count() and "reading /plan" in rig.output())
    assert "reading /plan as nav_msgs/msg/Path" in rig.output()


def test_a_best_effort_detector_that_comes_back_with_another_type_is_read_again(rig):
    first = rig.node.create_publisher(UncertainDetections, "lidar", qos_profile_sensor_data)
    rig.start("sources.lidar.topic:=/lidar")
    rig.until(first.get_subscription_count)
    rig.node.destroy_publisher(first)

    second = rig.node.create_publisher(Detection3DArray, "lidar", qos_profile_sensor_data)
    objects = rig.listen(Detection3DArray, f"{NODE}/objects")

    def report():
        message = Detection3DArray()
        message.header.stamp, message.header.frame_id = rig.node.get_clock().now().to_msg(), "base_link"
        second.publish(message)
        rig.spin(0.05)

    rig.until(lambda: objects and rig.status.sources[0].healthy, report)
    assert objects[-1].header.frame_id == "base_link"


def test_a_static_transform_from_before_the_start_and_before_the_clock_is_used(rig):
    mount = TransformStamped(child_frame_id="roof")
    mount.header.frame_id, mount.transform.translation.x = "base_link", 3.0
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    mounts = rig.node.create_publisher(TFMessage, "/tf_static", latched)
    mounts.publish(TFMessage(transforms=[mount]))
    objects = rig.listen(UncertainDetections, f"{NODE}/objects")
    drive = Drive(rig)
    drive.mounts["stereo"] = "roof", 3.0
    rig.deliver(mounts)

    drive.until_mode(Mode.NOMINAL)
    last = drive.now
    drive.feed_until(lambda: objects and nanoseconds(objects[-1].header.stamp) > last)
    assert len(objects[-1].score) == drive.cars
