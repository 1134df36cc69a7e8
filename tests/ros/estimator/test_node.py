import signal
import sys

import pytest

from tests.ros.rig import FRAME, GIVE_UP, SECOND, START, nanoseconds, said

pytest.importorskip("transformers")

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import String
from uncertainty_monitor.msg import MonitorStatus, UncertainDetections

from tests.estimate.cameras import TINY, compressed, encoded, raw, save_tiny_model, scene
from tests.offline.recordings import real, write_mcap
from uncertainty_monitor.estimate.failure import predictor as failure
from uncertainty_monitor.estimate.images import COMPRESSED
from uncertainty_monitor.estimate.torch import weights

CAMERA = "/camera/image"
#: The node, kept busy from SIGUSR1 until SIGUSR2 as if by its model, while DDS goes on receiving.
HELD = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
signal.signal(signal.SIGUSR1, lambda *_: (print("held by the test", flush=True), signal.sigwait([signal.SIGUSR2])))
from uncertainty_monitor.ros.estimator.node import main
raise SystemExit(main())
"""

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("beside") / "tiny")


def write_params(folder, **settings):
    """One file for both nodes."""
    path = folder / "camera.yaml"
    given = ", ".join(f"{name}: {value}" for name, value in ({"topic": CAMERA} | settings).items())
    source = "{topic: /detections, timeout: 2, stop_timeout: 3, max_lag: 60}"
    path.write_text(
        f"uncertainty_estimator:\n  ros__parameters: {{{given}}}\n"
        f"uncertainty_monitor:\n  ros__parameters: {{sources: {{camera: {source}}}}}\n"
    )
    return path


def tiny_params(model, /, **settings):
    return write_params(model.parent, **{"model": model.name} | TINY | settings)


class Estimating:
    def __init__(self, rig, params, program=("estimator_node",)):
        self.rig, self.heard = rig, rig.listen(UncertainDetections, "/detections")
        self.process = rig.spawn(*program, "--ros-args", "--params-file", params)

    @property
    def stamps(self):
        return [nanoseconds(message.header.stamp) for message in self.heard]

    def until(self, condition, meanwhile=lambda: None):
        self.rig.until(lambda: condition() or self.process.poll() is not None, meanwhile)
        assert self.process.poll() is None, self.rig.output(self.process)

    def reports(self, words):
        entries = (entry for array in self.rig.diagnostics for entry in array.status)
        return [entry for entry in entries if entry.name.endswith(": estimator") and words in entry.message]

    def until_reported(self, words):
        self.rig.diagnostics.clear()
        self.until(lambda: self.reports(words))
        return self.reports(words)[0]


def play_to_both_nodes(rig, params, images):
    """The bag loops, so it does not matter how many frames a slow machine passes over."""
    sent = [START + number * FRAME for number in range(len(images))]
    messages = [(CAMERA, at, compressed(image, stamp=at)) for at, image in zip(sent, images, strict=True)]
    bag = write_mcap(rig.folder / "camera.mcap", messages, {CAMERA: COMPRESSED})
    node, objects = Estimating(rig, params), rig.listen(UncertainDetections, "/uncertainty_monitor/objects")
    rig.start(params=params)
    node.until_reported("has no publisher")
    player = rig.spawn("uncertainty-monitor", "play", bag, "--loop", "--rate", "0.2")
    node.until(lambda: rig.status.ready and rig.status.sources[0].healthy and any(each.label for each in objects))
    node.until(lambda: node.heard)
    assert set(node.stamps) <= set(sent)
    assert {message.header.frame_id for message in (*node.heard, *objects)} == {"camera"}
    return node, player, objects


def test_a_camera_bag_reaches_the_monitor_and_its_end_is_a_stop(rig, model):
    images = [encoded(scene(number), "JPEG") for number in range(24)]
    (predictor := failure.Predictor()).whole[-1].bias.data -= 5
    weights.save(model.parent / "beside.safetensors", failure.KIND, predictor.state_dict(), {})
    node, player, _ = play_to_both_nodes(rig, tiny_params(model, failure="beside.safetensors"), images)
    assert max(node.heard[0].epistemic) > 0
    assert 0 < node.heard[0].failure < 0.1
    player.terminate()
    node.until(lambda: rig.status.mode == MonitorStatus.SAFE_STOP and "silent" in said(rig.status))


def test_a_folder_of_onnx_files_is_an_ensemble_whose_class_names_reach_the_monitor(rig, tmp_path):
    pytest.importorskip("onnxruntime")
    from tests.estimate.onnx import models  # noqa: PLC0415

    (tmp_path / "members").mkdir()
    for number in range(2):
        member = models.tiny("yolov8")
        member.classes[0][-1].bias += number
        models.stock(member, tmp_path / "members" / f"{number}.onnx")
    params = write_params(tmp_path, model="members", device="cpu")
    node, _, objects = play_to_both_nodes(rig, params, [encoded(models.photo(), "JPEG")] * 24)
    assert max(node.heard[0].epistemic) > 0
    assert set(node.heard[0].label) <= set(models.CLASSES)
    assert {"person", "pedestrian"} & {label.lower() for message in objects for label in message.label}


def test_real_detr_finds_the_people_in_a_real_camera_bag_for_the_monitor(rig, tmp_path):
    images = [path.read_bytes() for path in sorted(real("kitti_0017", "images").iterdir())]
    params = write_params(tmp_path, model="facebook/detr-resnet-50", height=192, width=624, samples=4)
    node, _, objects = play_to_both_nodes(rig, params, images)
    first = node.heard[0]
    assert max(score for label, score in zip(first.label, first.score, strict=True) if label == "person") > 0.7
    assert all(0 < figure < 1 for figure in (*first.aleatoric, *first.epistemic))
    assert max(first.box[::4]) > 624, "boxes are in the camera's pixels, not the model's"
    assert {"person", "pedestrian"} & {label.lower() for message in objects for label in message.label}


def test_the_node_follows_its_camera_takes_only_the_newest_frame_and_outlives_a_broken_one(rig, model):
    node = Estimating(rig, tiny_params(model), (sys.executable, "-c", HELD))
    stranger = rig.node.create_publisher(String, CAMERA, 1)
    assert node.until_reported("has type std_msgs/msg/String").level == DiagnosticStatus.ERROR
    rig.node.destroy_publisher(stranger)

    camera = rig.node.create_publisher(Image, CAMERA, 10)
    node.until_reported("connected but quiet")
    node.until(camera.get_subscription_count)
    camera.publish(raw(scene(0), "bgr8", START))
    node.until(lambda: node.stamps == [START])

    node.process.send_signal(signal.SIGUSR1)
    node.until(lambda: "held by the test" in rig.output(node.process))
    burst = [START + number * FRAME for number in range(1, 11)]
    for stamp in burst:
        camera.publish(raw(scene(1), "rgb8", stamp))
    rig.deliver(camera)
    node.process.send_signal(signal.SIGUSR2)
    node.until(lambda: burst[-1] in node.stamps)
    assert node.stamps == [START, burst[-1]]

    before = node.stamps
    camera.publish(raw(scene(2), "rgb8", START + 5 * SECOND, height=49))
    report = node.until_reported("a frame failed: the image has 11520 bytes")
    assert report.level != DiagnosticStatus.OK
    assert {value.key: value.value for value in report.values}["failed"] == "1"
    rig.node.destroy_publisher(camera)

    camera = rig.node.create_publisher(CompressedImage, CAMERA, qos_profile_sensor_data)
    image = compressed(encoded(scene(3), "PNG"), "png", START + 6 * SECOND)
    rig.diagnostics.clear()
    node.until(lambda: node.reports("frames a second") and node.stamps != before, lambda: camera.publish(image))
    assert set(node.stamps[len(before) :]) == {START + 6 * SECOND}
    assert node.reports("frames a second")[0].level == DiagnosticStatus.OK

    node.process.send_signal(signal.SIGINT)
    assert node.process.wait(GIVE_UP) == 0
    assert "a frame failed" in rig.output(node.process)
    assert "Traceback" not in rig.output(node.process)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"sample": 3}, "unknown parameter sample. Did you mean samples?"),
        ({"model": "''"}, "no model is configured for /uncertainty_estimator"),
        ({"topic": "'no such'"}, "is not a topic name"),
        ({"model": "."}, "holds neither a config.json nor an ONNX file"),
        ({"device": "'cuda:99'"}, "device cuda:99 cannot be used"),
        ({"layout": "yolov5"}, "the model fails on its first image"),
    ],
    ids=str,
)
def test_a_bad_parameter_model_or_device_ends_the_node_with_one_line(rig, model, settings, expected):
    camera = rig.node.create_publisher(Image, CAMERA, 1)
    node = Estimating(rig, tiny_params(model, **settings))
    rig.until(lambda: node.process.poll() is not None, lambda: camera.publish(raw(scene(0), "rgb8", START)))
    output = rig.output(node.process)
    assert (node.process.returncode, node.heard, "Traceback" in output) == (1, [], False), output
    assert output.splitlines()[-1].startswith("estimator_node: ")
    assert expected in output.splitlines()[-1]
