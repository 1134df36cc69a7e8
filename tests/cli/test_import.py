import gzip
import math

import pytest
from rosbags.highlevel import AnyReader

from tests.offline.recordings import OBJECTS, SECOND, START, contents, only_drive, read, real
from uncertainty_monitor.belief import model
from uncertainty_monitor.config import params
from uncertainty_monitor.offline.replay.truth import TRUTH_TOPIC
from uncertainty_monitor.wire import ObjectReader, layout_of

IMPORT = "import kitti kitti --out bags"
LIDAR, CAMERA = "--detector lidar=lidar --logits lidar", "--detector camera=camera --image camera"
CAR = "500 170 600 230 1.5 1.8 4.2 -3 1.65 20 -1.5708"
BOXES = {
    "Car": CAR,
    "Van": "700 170 800 230 2 2 5 4 1.65 20 0",
    "Pedestrian": "300 170 320 230 1.7 0.6 0.6 -8 1.65 20 0",
    "DontCare": "900 170 1000 230 -1000 -1000 -1000 -10 -1 -1 -1",
}
FAR, UNLABELLED = "610 170 620 180 1.5 1.8 4.2 0 1.65 60 0", "920 180 980 220 1.5 1.8 4.2 12 1.65 25 0"


def put(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = "".join(f"{line}\r\n" for line in lines).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)


def write_vehicle(root, frames):
    put(root / "kitti/oxts/0003.txt.gz", [" ".join(["0"] * 8 + ["5"] + ["0"] * 13 + ["0.01"] + ["0"] * 7)] * frames)
    put(root / "kitti/calib/0003.txt", ["P2: 720 0 610 0 0 720 173 0 0 0 1 0", "R_rect 1 0 0 0 1 0 0 0 1"])


@pytest.fixture(autouse=True)
def _kitti(tmp_path):
    write_vehicle(tmp_path, frames=3)
    labels = [*BOXES.items(), ("Car", FAR)]
    put(tmp_path / "kitti/label_02/0003.txt", [f"1 7 {kind} 0 0 0 {box}" for kind, box in labels])
    put(tmp_path / "lidar/0003.txt", [f"1 Car -1 -1 0 {box} 2" for box in (CAR, FAR, UNLABELLED)])
    put(tmp_path / "camera/Car/0003.txt.gz", ["1,500,170,600,230,0.9"])
    put(tmp_path / "camera/Pedestrian/0003.txt", [])


def frames_on(bag, topic):
    with AnyReader([bag]) as reader:
        messages = reader.messages(reader.topics[topic].connections)
        return [(arrival, reader.deserialize(raw, connection.msgtype)) for connection, arrival, raw in messages]


def test_a_drive_becomes_a_bag_in_the_vehicles_frame_with_parameters_that_replay_it(run, tmp_path):
    assert "assumed: lidar 60 ms, camera 70 ms" in run(f"{IMPORT} {LIDAR} {CAMERA}").out
    bag = tmp_path / "bags/drive_0003"
    (_, empty), (arrival, message), _ = frames_on(bag, "/perception/lidar/objects")
    car, _unlabelled = message.detections
    centre = car.bbox.center.position
    assert (arrival - START, empty.detections) == (160_000_000, [])
    assert (centre.x, centre.y, centre.z, car.bbox.size.x) == pytest.approx((20, 3, 0.75, 4.2))
    assert car.bbox.center.orientation.w == pytest.approx(1)
    assert car.results[0].hypothesis.score == pytest.approx(1 / (1 + math.exp(-2)))
    (seen,) = frames_on(bag, "/perception/camera/detections")[1][1].detections
    assert (seen.bbox.center.position.x, seen.bbox.size_y, seen.results[0].hypothesis.score) == (550, 60, 0.9)
    twist = frames_on(bag, "/odom")[0][1].twist.twist
    assert (twist.linear.x, twist.angular.z) == (5, 0.01)
    sources = params.load("bags/params.yaml").sources
    assert (sources["lidar"].classes, sources["camera"].classes) == (("car",), ("car", "pedestrian"))
    assert run(f"replay {bag} --params bags/params.yaml --out out").status == 0


def test_labels_say_ignore_wherever_kitti_does_not_say_what_is_right(run, tmp_path):
    run(f"{IMPORT} {LIDAR} {CAMERA}")
    labels = frames_on(tmp_path / "bags/drive_0003", TRUTH_TOPIC)[1][1].detections
    kinds = {label.bbox.center.position.y: label.results[0].hypothesis.class_id for label in labels}
    assert kinds == {3: "car", -4: "ignore", 8: "ignore", 0: "ignore", -12: "ignore"}


@pytest.mark.parametrize(
    ("file", "row"),
    [
        ("other/0003.txt", "1,2,500,170,600,230,2,1.5,1.8,4.2,-3,1.65,20,-1.5708,0"),
        ("other/other_Car_val/0003.txt.gz", "1,0,500,170,600,230,2,1.5,1.8,4.2,-3,1.65,20,-1.5708,0"),
        ("other/0003.txt", f"1 -1 Car -1 -1 0 {CAR} 2"),
    ],
)
def test_each_published_form_gives_the_same_bag(run, tmp_path, file, row):
    put(tmp_path / "lidar/0003.txt", [f"1 Car -1 -1 0 {CAR} 2"])
    put(tmp_path / file, [row])
    run(f"{IMPORT} {LIDAR}")
    run("import kitti kitti --out again --detector lidar=other --logits lidar")
    assert read(tmp_path / "again/drive_0003") == read(tmp_path / "bags/drive_0003")


@pytest.mark.parametrize(
    ("file", "row", "problem"),
    [
        ("lidar/0003.txt", "1 Car 3", "lidar/0003.txt: line 2: has 3 columns"),
        ("lidar/0003.txt", f"1 Car -1 -1 0 {CAR} nan", "line 2: nan is not a finite number"),
        ("lidar/0003.txt", f"1 Car -1 -1 0 {CAR} high", "line 2: could not convert"),
        ("lidar/0003.txt", f"3 Car -1 -1 0 {CAR} 1", "line 2: has frame 3, but oxts has frames 0 to 2"),
        ("lidar/0003.txt", "1,500,170,600,230,0.9", "Give --image lidar"),
        ("camera/Car/0003.txt.gz", "1,500,170,600,230,7", "give --logits camera"),
        ("kitti/label_02/0003.txt", "1 7 Car", "label_02/0003.txt: line 2: has 3 columns, not 17"),
        ("kitti/oxts/0003.txt.gz", "", "0003.txt.gz: is empty"),
        ("kitti/calib/0003.txt", "P0: 1", "has no line that starts with P2:"),
        ("kitti/label_02/0004.txt", "", "oxts/0004.txt: No such file"),
        ("bags/params.yaml", "mine", "bags/params.yaml exists already"),
        ("bags/drive_0003/notes", "mine", "bags/drive_0003 exists already"),
    ],
)
def test_a_bad_file_gets_one_line_and_nothing_is_written(run, tmp_path, file, row, problem):
    put(tmp_path / file, ["", row])
    before, ran = contents(tmp_path), run(f"{IMPORT} {LIDAR} {CAMERA}")
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert problem in ran.err
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (f"{IMPORT} --detector lidar", "give NAME=FOLDER"),
        (f"{IMPORT} {LIDAR} {LIDAR}", "two detectors are named lidar"),
        (f"{IMPORT} {LIDAR} --image camera", "no --detector is named camera"),
        (f"{IMPORT} --detector lidar=absent", "absent: holds neither files"),
        (f"import kitti absent --out bags {LIDAR}", "absent: has no label_02"),
    ],
)
def test_a_bad_option_gets_one_line(run, line, problem):
    ran = run(line)
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert problem in ran.err


@pytest.mark.parametrize("truth", ["", f"--truth {TRUTH_TOPIC}"])
def test_a_camera_alone_is_fitted_and_scored_in_its_image(run, tmp_path, truth):
    pytest.importorskip("lightgbm")
    write_vehicle(tmp_path, frames=200)
    boxes = [(n, f"{left + n / 5} 170 {left + n / 5 + 80} 230") for n in range(200) for left in range(0, 1100, 150)]
    put(tmp_path / "kitti/label_02/0003.txt", [f"{n} 1 Car 0 0 0 {box} 1 1 1 1 1 1 1" for n, box in boxes])
    put(tmp_path / "camera/Car/0003.txt.gz", [f"{n} {box} 0.9" for n, box in boxes])
    assert run(f"{IMPORT} {CAMERA}").status == 0
    assert run(f"calibrate bags/drive_0003 --params bags/params.yaml --out fitted.yaml {truth}").status == 0
    assert model.load(params.load("fitted.yaml")).in_image
    assert run(f"replay bags/drive_0003 --params fitted.yaml --out out --truth {TRUTH_TOPIC}").status == 0
    score = only_drive(tmp_path / "out")["truth"]
    assert (score["real"] > 1000, score["misses"], score["ghosts"]) == (True, 0, 0)


def test_real_drives_are_imported_and_fitted_and_a_real_lidar_dropout_is_carried_over(run, tmp_path):
    pytest.importorskip("lightgbm")
    (tmp_path / "real").symlink_to(real("", "kitti"))
    detectors = " ".join(f"--detector {name}=real/detections/{name}" for name in ("pointrcnn", "pvrcnn", "yolox"))
    options = "--logits pointrcnn --image yolox --drive 0 --drive 1 --drive 3"
    assert run(f"import kitti real --out bags {detectors} {options}").status == 0
    assert run("calibrate bags/drive_0000 bags/drive_0003 --params bags/params.yaml --out fitted.yaml").status == 0
    reader = ObjectReader(layout_of(OBJECTS))
    for parameters in ("bags/params.yaml", "fitted.yaml"):
        assert run(f"replay bags/drive_0001 --params {parameters} --out out --truth {TRUTH_TOPIC}").status == 0
        drive = only_drive(tmp_path / "out")
        assert drive["truth"]["misses"] < drive["truth"]["real"] / 5
        frames = [
            reader.read(data) for topic, _, data in read(tmp_path / "out/drive_0001") if topic.endswith("objects")
        ]
        counts = {(frame.stamp - START) * 10 // SECOND: len(frame.rows) for frame in frames}
        assert min(counts[frame] for frame in range(177, 181)) >= counts[176] / 2 > 0
        assert [change for change in drive["mode_changes"] if change["time"] < 18][-1]["mode"] == "DEFENSIVE"
