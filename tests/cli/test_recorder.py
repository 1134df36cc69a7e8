import math
import random
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from tests.estimate.examples import blocks, run_examples
from tests.offline.recordings import full_disk, only_drive
from uncertainty_monitor.belief import model
from uncertainty_monitor.config import params
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate import from_boxes
from uncertainty_monitor.offline.recorder import Recorder

START, PERIOD, SOLID = 1_700_000_000 * 10**9, 10**8, "xyzlwh_yaw"
K = [[700, 0, 620], [0, 700, 190], [0, 0, 1]]
NOTHING = from_boxes([], [], [], box_format=SOLID)


def drive(frames, start=START):
    """Past cars that are parked every 12 m. Each source has ghosts of its own."""
    rng = np.random.default_rng(0)
    for frame in range(frames):
        cars = np.array([[x, 6, -0.9, 4.5, 1.8, 1.6, 0] for x in np.arange(0, 1000, 12) - 0.8 * frame if 2 < x < 60])
        detections = {}
        for source, side in (("centerpoint", -8), ("second", -14)):
            boxes = np.vstack([cars, [rng.uniform(5, 50), side, -0.9, 4, 2, 1.5, 0]])
            scores = [*rng.uniform(0.7, 1, len(cars)), rng.uniform(0.2, 0.6)]
            detections[source] = boxes + rng.normal(0, 0.03, boxes.shape), scores, ["car"] * len(boxes)
        truth = {"true_boxes": cars, "true_labels": ["car"] * len(cars)}
        yield SimpleNamespace(stamp_ns=start + frame * PERIOD, speed=8, yaw_rate=0, detections=detections, **truth)


def decoded(folder):
    with AnyReader([Path(folder)]) as bag:
        return [(each.topic, time, bag.deserialize(data, each.msgtype)) for each, time, data in bag.messages()]


def test_the_documented_recording_is_read_by_init_calibrate_and_replay(run, tmp_path):
    pytest.importorskip("lightgbm")
    (tmp_path / "params.yaml").unlink()
    run_examples("Recording", drive=drive(300))
    for line in blocks("Recording", "sh")[0].splitlines():
        ran = run(line.removeprefix("uncertainty-monitor"))
        assert (ran.status, ran.err) == (0, "")
    config, replayed = params.load("fitted.yaml"), only_drive(tmp_path / "replayed")
    assert (set(config.sources), model.load(config).fitted_with) == ({"centerpoint", "second"}, "labels")
    assert (replayed["became_ready"], replayed["safe_stops"]) == (True, 0)
    assert replayed["distance"] == pytest.approx(240, abs=2)


@pytest.mark.parametrize("start", [0, START])
def test_calls_in_any_order_replay_alike(run, tmp_path, start):
    outcomes = []
    for name, arrange in (("ordered", list), ("shuffled", random.Random(0).shuffle)):  # noqa: S311
        with Recorder(name) as bag:
            calls = [partial(bag.mount, "lidar", (1, 0, 1.7))]
            for step in drive(60, start):
                seen = from_boxes(*step.detections["second"], box_format=SOLID)
                calls += [
                    partial(bag.ego, step.stamp_ns, step.speed),
                    partial(bag.labels, step.stamp_ns, "lidar", step.true_boxes, step.true_labels, box_format=SOLID),
                    partial(bag.detections, "second", step.stamp_ns, "lidar", seen),
                ]
            arrange(calls)
            for call in calls:
                call()
        assert run(f"init {name} --out {name}.yaml").status == 0
        assert run(f"replay {name} --params {name}.yaml --out {name}-out --truth /ground_truth/objects").status == 0
        outcomes.append(
            [only_drive(tmp_path / f"{name}-out")[key] for key in ("truth", "became_ready", "mode_changes")]
        )
    truth, became_ready, _ = outcomes[0]
    assert outcomes[0] == outcomes[1]
    assert became_ready
    assert truth["misses"] < truth["real"] / 10


def test_init_finds_a_recorded_camera_and_rosbags_reads_the_rig(run):
    with Recorder("bag") as bag:
        bag.detections("front", START, "eye", from_boxes([[1, 2, 3, 4]], [0.5], ["car"], box_format="xyxy"))
        bag.ego(START + 1, -2.0, 0.25)
        bag.camera("front", "eye", 1240, 380, K)
        bag.mount("roof", (1, 0, 1.7))
        bag.mount("eye", (0.5, 0, 0), (-0.5, 0.5, -0.5, 0.5), parent="roof")
    assert "with /perception/front/camera_info" in run("init bag --out found.yaml").out
    topics, times, (camera, mounts, _, ego) = zip(*decoded("bag"), strict=True)
    assert (topics[1], times) == ("/tf_static", (START, START, START, START + 1))
    assert (camera.width, camera.height, camera.k.reshape(3, 3).tolist()) == (1240, 380, K)
    assert camera.p.reshape(3, 4).tolist() == [[*row, 0] for row in K]
    eye = mounts.transforms[1]
    assert (eye.header.frame_id, eye.child_frame_id, eye.transform.translation.x) == ("roof", "eye", 0.5)
    assert (eye.transform.rotation.x, ego.twist.linear.x, ego.twist.angular.z) == (-0.5, -2, 0.25)


def test_a_recording_that_a_full_disk_took_nothing_of_does_not_block_the_next(tmp_path):
    bag = Recorder(tmp_path / "bag")
    bag.ego(START, 1)
    with pytest.raises(OSError, match="too large"), full_disk():
        bag.close()
    assert not (tmp_path / "bag").exists()


def test_an_exception_loses_nothing_and_the_bag_is_never_overwritten(tmp_path):
    with suppress(KeyError), Recorder(tmp_path / "bag") as bag:
        bag.ego(START, 1)
        raise KeyError
    bag.close()
    with pytest.raises(InputError, match="is closed"):
        bag.ego(START + 1, 1)
    with pytest.raises(InputError, match="exists already"):
        Recorder(tmp_path / "bag")
    assert [topic for topic, _, _ in decoded(tmp_path / "bag")] == ["/ego/twist"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda bag: bag.ego(START, 2), "already"),
        (lambda bag: bag.ego(1.5, 2), "integer of nanoseconds"),
        (lambda bag: bag.ego(START + 1, math.nan), "finite numbers"),
        (lambda bag: bag.detections("Front Lidar", START, "lidar", NOTHING), "lower-case"),
        (lambda bag: bag.detections("lidar", START, "lidar", ([], [], [])), "must be Estimates"),
        (lambda bag: bag.detections("lidar", START, "lidar", NOTHING, arrival_ns=PERIOD), "not a delay"),
        (lambda bag: bag.labels(START, "lidar", [[0] * 7], [1], box_format=SOLID), "has no name"),
        (lambda bag: bag.mount("lidar", (0, 0)), "3 finite numbers"),
        (lambda bag: bag.mount("lidar", (0, 0, 0), (0, 0, 0, 0)), "no unit quaternion"),
        (lambda bag: bag.camera("front", "eye", 640, 480, [1, 2]), "3x3 or 3x4"),
    ],
)
def test_a_bad_call_is_refused_and_leaves_the_recording_sound(tmp_path, call, words):
    with Recorder(tmp_path / "bag") as bag:
        bag.ego(START, 1)
        with pytest.raises(InputError, match=words):
            call(bag)
    assert [message.twist.linear.x for _, _, message in decoded(tmp_path / "bag")] == [1]
