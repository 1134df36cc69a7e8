import json
import signal

from mcap.reader import make_reader

from tests.offline.recordings import read
from tests.ros.rig import NODE, Drive, MonitorStatus, Trigger, UncertainDetections
from uncertainty_monitor.config.params import load
from uncertainty_monitor.offline.replay.job import Task, replay_one

PARAMS = """
uncertainty_monitor:
  ros__parameters:
    use_sim_time: true
    ego: {topic: /twist}
    sources: {lidar: {topic: /lidar}, stereo: {topic: /stereo}}
"""


def latch_transforms(rig, *children):
    """One publisher for each, as static_transform_publisher has it."""
    from geometry_msgs.msg import TransformStamped  # noqa: PLC0415 (the rig skips these tests where there is no ROS)
    from rclpy.qos import DurabilityPolicy, QoSProfile  # noqa: PLC0415
    from tf2_msgs.msg import TFMessage  # noqa: PLC0415

    qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    publishers = [rig.node.create_publisher(TFMessage, "/tf_static", qos) for _ in children]
    for publisher, child in zip(publishers, children, strict=True):
        transform = TransformStamped(child_frame_id=child)
        transform.header.frame_id = "base_link"
        publisher.publish(TFMessage(transforms=[transform]))
    return publishers


def test_the_monitors_file_is_enough_for_clips_that_replay_and_ctrl_c_finishes_the_open_one(rig, tmp_path):
    (params := tmp_path / "params.yaml").write_text(PARAMS)
    folder = tmp_path / "clips"
    transforms = latch_transforms(rig, "lidar", "stereo")
    recorder = rig.spawn("recorder_node", "--ros-args", "--params-file", params, "-p", f"folder:={folder}")
    drive = Drive(rig)
    drive.until_mode(MonitorStatus.NOMINAL)
    drive.feed_until(lambda: f"recording {NODE}/objects" in rig.output(recorder))
    for publisher in (*transforms, drive.ego, *drive.sources.values()):
        drive.feed_until(lambda publisher=publisher: publisher.get_subscription_count() == 2)
        rig.deliver(publisher)
    drive.run(4)

    drive.instead = {"lidar": None, "stereo": None}
    drive.until_mode(MonitorStatus.SAFE_STOP)
    drive.feed_until(lambda: any("safe_stop" in path.read_text() for path in folder.glob("*Z/cause.json")))
    stop = max(folder.glob("*Z"))
    assert rig.call(Trigger, "trigger", "/uncertainty_recorder").success
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(60) == 0

    asked = max(folder.iterdir())
    cause = json.loads((asked / "cause.json").read_text())
    assert (cause["trigger"], cause["interrupted"]) == ("service", "the recorder was stopped")
    for clip in (stop, asked):
        topics = [topic for topic, _, _ in read(clip)]
        assert topics.count("/tf_static") == 2
        with next(clip.glob("*.mcap")).open("rb") as file:
            assert len(list(make_reader(file, validate_crcs=True).iter_messages())) == len(topics)
        assert not replay_one(Task(clip, "clip", load(params), None, "", (), None)).summary["partial"]


def test_a_topic_is_remapped_once(rig, tmp_path):
    (params := tmp_path / "params.yaml").write_text(PARAMS)
    publishers = [rig.node.create_publisher(UncertainDetections, name, 1) for name in ("/b", "/c", "/e", "/f")]
    rules = [word for rule in ("/lidar:=/b", "/b:=/c", "d:=e", "e:=f") for word in ("-r", rule)]
    settings = "-p", f"folder:={tmp_path / 'clips'}", "-p", "topics:=[d]"
    rig.spawn("recorder_node", "--ros-args", "--params-file", params, *settings, *rules)
    rig.until(lambda: sum(publisher.get_subscription_count() for publisher in publishers) == 2)
    assert [publisher.topic_name for publisher in publishers if publisher.get_subscription_count()] == ["/b", "/e"]


def test_without_the_monitors_parameters_it_says_what_to_pass(rig):
    recorder = rig.spawn("recorder_node")
    assert recorder.wait(60) == 1
    assert "Pass the monitor's parameter file" in rig.output(recorder)
