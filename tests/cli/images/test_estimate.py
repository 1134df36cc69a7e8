import sys
from pathlib import Path
from threading import Event

import numpy as np
import pytest

pytest.importorskip("transformers")

from PIL import Image
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from tests.estimate.cameras import TINY, compressed, encoded, raw, save_tiny_model, scene
from tests.offline.recordings import SECOND, START, contents, only_drive, read, write_mcap
from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.bags.writer import BagWriter
from uncertainty_monitor.config import params
from uncertainty_monitor.estimate import Estimates, Estimator, Settings
from uncertainty_monitor.estimate.images import COMPRESSED, RAW
from uncertainty_monitor.offline.images import drawing, inputs
from uncertainty_monitor.offline.kitti import messages as kitti_messages
from uncertainty_monitor.wire import layout_of
from uncertainty_monitor.wire.families import FLAT

STORE = get_typestore(Stores.ROS2_JAZZY)
STORE.register(get_types_from_msg(layout_of(FLAT).text, FLAT))
TYPES = {
    "/front": RAW,
    "/rear": COMPRESSED,
    "/info": "sensor_msgs/msg/CameraInfo",
    "/tf_static": "tf2_msgs/msg/TFMessage",
}
LAG = SECOND // 50


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def estimate(run, model, tmp_path):
    """Runs the command with the tiny model, beside a folder of three images."""
    (tmp_path / "images").mkdir()
    for number in (1, 2, 10):
        (tmp_path / f"images/frame_{number}.png").write_bytes(encoded(scene(number), "PNG"))
    options = [f"--{name}={value}" for name, value in TINY.items()]
    return lambda line, *more: run("estimate", "--model", model, *options, *line.split(), *more)


def detections(bag):
    return [STORE.deserialize_cdr(data, FLAT) for topic, _, data in read(Path(bag)) if topic == "/detections"]


def stamps(bag):
    return [message.header.stamp.sec * SECOND + message.header.stamp.nanosec for message in detections(bag)]


def camera_drive(frames=12):
    yield "/tf_static", START, kitti_messages.serialize(kitti_messages.camera_mount(START))
    for number in range(frames):
        at = START + number * SECOND // 10
        yield "/odom", at, kitti_messages.serialize(kitti_messages.odometry(at, number / 10 + 0j, 0, 1, 0))
        lens = [60, 0, 40, 0, 0, 60, 24, 0, 0, 0, 1, 0]
        yield "/info", at, kitti_messages.serialize(kitti_messages.camera_info(at, np.array(lens, float)))
        yield "/front", at + LAG, raw(scene(number), "rgb8", at)
        yield "/rear", at + LAG, compressed(encoded(scene(number), "JPEG"), stamp=at)


def test_a_folder_gives_what_the_library_gives_in_natural_order_and_passes_over_other_files(estimate, model):
    for name in ("notes.txt", "._frame_1.png"):
        Path("images", name).write_text("no image")
    ran = estimate("images --out bag --fps 4 --method softmax")
    assert (ran.status, "warning" in ran.err) == (0, False)
    assert stamps("bag") == [SECOND, SECOND * 5 // 4, SECOND * 3 // 2]
    library = Estimator(Settings(model=str(model), method="softmax", **TINY))
    expected = [library(scene(number)).boxes.ravel().tolist() for number in (1, 2, 10)]
    assert expected[1] != expected[2]
    assert [message.box.tolist() for message in detections("bag")] == expected


def test_files_named_by_their_time_are_taken_in_its_order(tmp_path):
    names = ["9.75.png", "1700000000.25.png", "1700000000.5.png"]
    for name in names:
        (tmp_path / name).touch()
    with inputs.open_images(tmp_path, "", 10) as found:
        assert [image.name for image in found.items] == names


def test_a_broken_image_is_named_and_left_out_and_the_rest_keep_their_times(estimate):
    Path("images/frame_0.jpg").write_bytes(encoded(scene(0), "JPEG")[:-200])
    Path("images/frame_3.png").symlink_to("gone")
    ran = estimate("images --out bag --fps 1")
    assert (ran.status, "Frames: 3, and 2 left out" in ran.out) == (0, True)
    assert "left out frame_0.jpg: the JPEG is cut short" in ran.err
    assert "left out frame_3.png: No such file" in ran.err
    assert stamps("bag") == [2 * SECOND, 3 * SECOND, 5 * SECOND]


def test_a_model_that_fails_on_a_later_frame_loses_only_that_one(estimate, monkeypatch):
    def detect(self, pixels, real=Estimator.__call__):
        if np.array_equal(pixels, scene(2)):
            raise RuntimeError("out of memory\nand much more")
        return real(self, pixels)

    monkeypatch.setattr(Estimator, "__call__", detect)
    assert "left out frame_2.png: RuntimeError: out of memory\n" in estimate("images --out bag --fps 1").err
    assert stamps("bag") == [SECOND, 3 * SECOND]


def test_the_next_image_is_decoded_while_the_model_works(estimate, monkeypatch):
    last_decoded, waits = Event(), []

    def decode(content, real=inputs.read_file):
        if np.array_equal(pixels := real(content), scene(10)):
            last_decoded.set()
        return pixels

    def detect(self, pixels, real=Estimator.__call__):
        if np.array_equal(pixels, scene(2)):
            waits.append(last_decoded.wait(20))
        return real(self, pixels)

    monkeypatch.setattr(inputs, "read_file", decode)
    monkeypatch.setattr(Estimator, "__call__", detect)
    assert (estimate("images --out bag").status, waits) == (0, [True])


@pytest.mark.parametrize("topic", ["/front", "rear"])
def test_a_bag_keeps_its_times_and_what_init_and_replay_need(estimate, run, topic):
    recorded = list(camera_drive())
    write_mcap(Path("camera.mcap"), recorded, TYPES)
    assert estimate(f"camera.mcap --out bag --topic {topic}").status == 0
    written = read(Path("bag"))
    assert [each for each in written if each[0] != "/detections"] == [
        each for each in recorded if each[0] not in ("/front", "/rear")
    ]
    assert stamps("bag") == [at for name, at, _ in recorded if name == "/info"]
    assert [at - LAG for name, at, _ in written if name == "/detections"] == stamps("bag")

    assert run("init bag --out found.yaml").status == 0
    config = params.load("found.yaml")
    assert [(source.topic, source.camera_info) for source in config.sources.values()] == [("/detections", "/info")]
    assert config.ego.topic == "/odom"
    assert run("replay bag --params found.yaml --out report").status == 0
    assert only_drive(Path("report"))["time_share"]["NOT_READY"] < 1


def test_a_latched_topic_stays_latched(estimate):
    with BagWriter(Path("camera")) as bag:
        for topic, at, data in camera_drive(1):
            if topic in ("/tf_static", "/front"):
                bag.write(bag.add_topic(topic, layout_of(TYPES[topic]), latched=topic == "/tf_static"), at, data)
    assert estimate("camera --out bag").status == 0
    with Bag(Path("bag")) as bag:
        assert {name: topic.latched for name, topic in bag.topics.items()} == {"/tf_static": True, "/detections": False}
    assert "into or over the bag" in estimate("camera --out camera/inside").err


def test_a_repeated_model_makes_an_ensemble(estimate, tmp_path):
    ran = estimate("images --out bag --model", save_tiny_model(tmp_path / "second", seed=1))
    assert "Method ensemble" in ran.out


def test_a_second_run_replaces_its_own_output_and_nothing_else(estimate):
    assert estimate("images --out bag --draw drawn").status == 0
    Path("drawn/mine.jpg").write_text("mine")
    assert estimate("images/frame_2.png --out bag --draw drawn").status == 0
    assert len(detections("bag")) == 1
    assert sorted(path.name for path in Path("drawn").iterdir()) == ["000000-frame_2.png.jpg", "mine.jpg"]
    assert Image.open("drawn/000000-frame_2.png.jpg").size == (80, 48)

    Path("broken.png").touch()
    before = contents(Path())
    assert "none of its images can be used" in estimate("broken.png --out bag --draw drawn").err
    assert contents(Path()) == before
    Path("bag/notes.txt").touch()
    assert "is not just an earlier estimate" in estimate("images --out bag").err


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("absent --out bag", "no such file or folder"),
        ("empty --out bag", "neither a bag nor images"),
        ("drive.mcap --out bag", "has no Image or CompressedImage. Its topics are: "),
        ("camera.mcap --out bag", "several image topics. Give --topic one of /front, /rear"),
        ("camera.mcap --out bag --topic /side", "no images on /side"),
        ("images --out bag --topic /front", "--topic is for a bag"),
        ("images --out bag --fps nan", "--fps is nan"),
        ("images --out bag --samples 1", "samples is '1'"),
        ("images --out bag --method magic", "method is 'magic'"),
        ("images --out bag --device tpu", "device is 'tpu'"),
        ("images --out bag --layout yolov5", "the model fails on its first image"),
        ("images --out images", "not just an earlier estimate"),
        ("images --out params.yaml", "not just an earlier estimate"),
        ("images --out bag --draw images", "Choose another --draw"),
        ("images --out bag --draw bag/drawn", "Choose another --draw"),
        ("images --out bag --draw params.yaml", "is a file"),
        ("images --out bag --draw photos", "is not an earlier drawing"),
    ],
)
def test_bad_input_is_one_line_and_changes_no_file(estimate, line, expected):
    write_mcap(Path("camera.mcap"), camera_drive(1), TYPES)
    for folder in ("empty", "photos"):
        Path(folder).mkdir()
    Path("photos/20240101-beach.jpg").write_bytes(encoded(scene(0), "JPEG"))
    before = contents(Path())
    ran = estimate(line)
    (error,) = [each for each in ran.err.splitlines() if each.startswith("error: ")]
    assert (ran.status, expected in error) == (2, True), error
    assert contents(Path()) == before


def test_without_torch_the_error_names_the_extra(estimate, monkeypatch):
    monkeypatch.delitem(sys.modules, "uncertainty_monitor.estimate.estimator")
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "torch is missing, which comes with the `estimate` extra" in estimate("images --out bag").err


def test_every_setting_is_an_option(run):
    shown = run("estimate --help").out
    assert [name for name in Settings.model_fields if f"--{name.replace('_', '-')} " not in shown] == []


def test_a_drawn_band_reaches_one_standard_deviation_from_its_edge():
    # The centre and the width move together so that the left edge stays, and the right has a deviation of 6.
    covariance = np.outer([3, 0, 6, 0], [3, 0, 6, 0]).astype(np.float32)
    figures = [np.array([value], np.float32) for value in (0.9, 0.2, 0.1, np.nan)]
    found = Estimates(["car"], *figures, np.array([[100, 100, 80, 60]], np.float32), covariance[None])
    row = np.asarray(drawing.draw(np.zeros((200, 200, 3), np.uint8), found))[100]
    assert np.flatnonzero(row.any(axis=1)).tolist() == [60, *range(134, 147)]
