import pytest

from tests.ros.rig import NODE, Drive, Node, UncertainDetections, nanoseconds, said
from uncertainty_monitor.status import Mode

pytest.importorskip("rclpy")

from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Path
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray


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


def report(rig, *publishers):
    """An empty road from each, on real time."""
    for publisher in publishers:
        message = publisher.msg_type()
        message.header.stamp, message.header.frame_id = rig.node.get_clock().now().to_msg(), "base_link"
        if publisher.msg_type is UncertainDetections:
            message.box_type = UncertainDetections.BOX_3D
        publisher.publish(message)
        rig.spin(0.02)


def test_a_detector_that_comes_back_with_another_type_is_read_again_and_the_objects_keep_theirs(rig):
    first = rig.node.create_publisher(Detection3DArray, "lidar", qos_profile_sensor_data)
    objects = rig.listen(Detection3DArray, f"{NODE}/objects")
    rig.start("sources.lidar.topic:=/lidar")
    rig.until(lambda: objects, lambda: report(rig, first))
    rig.node.destroy_publisher(first)

    flat = rig.node.create_publisher(Detection2DArray, "lidar", qos_profile_sensor_data)
    rig.until(lambda: "cannot be used: it began as vision_msgs/msg/Detection3DArray" in reasons(rig)["lidar"])
    rig.node.destroy_publisher(flat)

    second = rig.node.create_publisher(UncertainDetections, "lidar", qos_profile_sensor_data)
    objects.clear()
    rig.until(lambda: objects and rig.status.sources[0].healthy, lambda: report(rig, second))
    assert objects[-1].header.frame_id == "base_link"


def test_before_the_lead_source_comes_the_objects_take_the_planners_type(rig):
    objects = rig.listen(Detection3DArray, f"{NODE}/objects")
    drive = Drive(rig, "sources.late.topic:=/late", "arbitration.lead:=late")
    drive.feed_until(lambda: objects and objects[-1].detections)
    assert len(objects[-1].detections) == drive.cars


def test_a_planner_that_reads_the_objects_in_another_type_is_a_cause(rig):
    chained = "-r", "~/objects:=/objects", "-r", "/objects:=/elsewhere"
    drive = Drive(rig, program=("monitor_node", "--ros-args", *chained, "--"))
    drive.until_mode(Mode.NOMINAL)
    rig.listen(Detection3DArray, "/objects")
    drive.feed_until(lambda: "but /rig reads vision_msgs/msg/Detection3DArray" in said(rig.status))
    assert rig.status.mode == Mode.DEFENSIVE


def test_two_publishers_on_a_sources_topic_or_on_the_vehicles_are_named_until_one_falls_silent(rig):
    drive = Drive(rig)
    drive.until_mode(Mode.NOMINAL)
    own = drive.sources["stereo"], drive.ego
    rivals = [rig.node.create_publisher(each.msg_type, each.topic_name, 100) for each in own]

    def take_turns():
        drive.step()
        drive.sources["stereo"], drive.ego = rivals if drive.frames % 2 else own

    rig.until(
        lambda: all(f"{topic} has 2 publishers" in said(rig.status) for topic in ("/stereo", "/twist")), take_turns
    )
    assert (rig.status.mode, rig.status.sources[1].healthy) == (Mode.DEFENSIVE, False)
    drive.feed_until(lambda: rig.status.mode == Mode.NOMINAL)


def test_a_source_that_is_made_from_the_monitors_own_objects_is_refused(rig):
    heartbeat = "sources.stereo.heartbeat:=/twist"
    drive = Drive(rig, heartbeat, "sources.lidar.independent:=true")
    drive.until_mode(Mode.NOMINAL)
    tracker, predictor = Node("tracker"), Node("predictor")
    for node, reads, makes in ((tracker, f"{NODE}/objects", "/tracks"), (predictor, "/tracks", "/stereo")):
        node.create_subscription(UncertainDetections, reads, lambda _: None, 1)
        node.create_publisher(UncertainDetections, makes, 1)
    tracker.create_publisher(UncertainDetections, "/lidar", 1)
    drive.feed_until(lambda: "/predictor makes it from the monitor's own objects" in reasons(rig)["stereo"])
    assert [source.healthy for source in drive.run(1).sources] == [True, False]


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
