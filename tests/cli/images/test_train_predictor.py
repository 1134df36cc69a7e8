import sys
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("torch")

from tests.estimate.cameras import encoded, raw
from tests.estimate.failure import roads
from tests.offline.recordings import SECOND, START, contents, only_drive, write_mcap
from uncertainty_monitor.cli import main
from uncertainty_monitor.estimate.failure import training
from uncertainty_monitor.estimate.images import RAW
from uncertainty_monitor.offline.kitti import messages as kitti_messages

MODEL = "--model red-cars --method softmax --device cpu --height 64 --width 96"
TYPES = {"/front": RAW, "/info": "sensor_msgs/msg/CameraInfo", "/tf_static": "tf2_msgs/msg/TFMessage"}
COVERED_AT = 4


@pytest.fixture(scope="module", autouse=True)
def patch():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("uncertainty_monitor.estimate.estimator.from_hugging_face", lambda _: roads.detector())
        patch.setattr(training, "_STEPS", 300)
        yield patch


def save_roads(folder, count, **options):
    folder.mkdir()
    for seed in range(count):
        (folder / f"{seed}.png").write_bytes(encoded(roads.road(seed, **options), "PNG"))
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory, patch):
    """The predictor's file, and the command's output. The lens cap was on for the last third of its frames."""
    images = save_roads(tmp_path_factory.mktemp("train-predictor") / "images", 30)
    for number in range(30, 45):
        (images / f"{number}.png").write_bytes(encoded(np.zeros(roads.SHAPE, np.uint8), "PNG"))
    file = images.parent / "new/predictor.safetensors"
    patch.setattr(sys, "argv", ["", "train-predictor", str(images), *MODEL.split(), "--frames=30", f"--out={file}"])
    with redirect_stdout(StringIO()) as output, redirect_stderr(output), pytest.raises(SystemExit, match="0"):
        main()
    return file, output.getvalue()


def test_the_figures_are_of_the_last_fifth_of_the_chosen_frames_that_are_not_blind(trained):
    warning, first, second, _ = trained[1].splitlines()
    assert warning.endswith("so were left out: 10")
    assert first.startswith("Frames held out: 4.")
    assert float(first.split()[-1]) > 0.8
    assert second == "Above 0.8: 0% of them as they are, and 100% when covered"


@pytest.mark.parametrize("cover", roads.COVERS)
def test_a_covered_lens_is_a_failure_and_an_empty_road_is_none_even_at_dusk(trained, cover):
    estimator, empty = roads.estimator(failure=str(trained[0])), roads.road(100, car=False)
    assert estimator(roads.COVERS[cover](empty)).failure > 0.9
    assert max(estimator(empty).failure, estimator(empty // 3).failure) < 0.3


def drive_until_covered():
    """An empty road, so that there is never a detection to be uncertain of."""
    yield "/tf_static", START, kitti_messages.serialize(kitti_messages.camera_mount(START))
    lens = np.array([60, 0, 48, 0, 0, 60, 32, 0, 0, 0, 1, 0], float)
    for number in range((COVERED_AT + 1) * 10):
        at, image = START + number * SECOND // 10, roads.road(100 + number, car=False)
        yield "/odom", at, kitti_messages.serialize(kitti_messages.odometry(at, number / 10 + 0j, 0, 1, 0))
        yield "/info", at, kitti_messages.serialize(kitti_messages.camera_info(at, lens))
        yield "/front", at, raw(roads.COVERS["grey"](image) if number >= COVERED_AT * 10 else image, "rgb8", at)


def test_a_camera_only_rig_leaves_nominal_within_half_a_second_of_its_lens_being_covered(run, trained):
    write_mcap(Path("camera.mcap"), drive_until_covered(), TYPES)
    assert run(f"estimate camera.mcap {MODEL} --out bag --failure", trained[0]).status == 0
    assert run("init bag --out found.yaml").status == 0
    run("replay bag --params found.yaml --out report")
    changes = only_drive(Path("report"))["mode_changes"]
    before, after = ([each for each in changes if (each["time"] >= COVERED_AT) == late] for late in (False, True))
    assert (before[-1]["mode"], before[-1]["time"] < 2) == ("NOMINAL", True)
    assert after[0]["time"] <= COVERED_AT + 0.5
    assert "NOMINAL" not in [each["mode"] for each in after]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--out predictor", "--model is not set"),
        (f"{MODEL} --out predictor --frames 3", "at least 10"),
        (f"{MODEL} --out predictor", "in 0 of 10 frames"),
        (f"{MODEL} --out params.yaml", "is not an earlier failure predictor"),
        (f"{MODEL} --out images", "is not an earlier failure predictor"),
        (f"{MODEL} --out params.yaml/predictor", "is no folder"),
    ],
)
def test_what_cannot_be_trained_or_written_is_one_line_and_changes_nothing(run, options, complaint):
    save_roads(Path("images"), 10, car=False)
    before = contents(Path())
    ran = run(f"train-predictor images {options}")
    assert (ran.status, complaint in ran.err, ran.err.count("\n")) == (2, True, 1)
    assert contents(Path()) == before


def test_a_broken_image_is_named_and_left_out(run):
    (save_roads(Path("images"), 2) / "1.png").write_text("no image")
    ran = run(f"train-predictor images {MODEL} --out predictor")
    assert "left out 1.png" in ran.err
    assert "in 1 of 1 frames" in ran.err
