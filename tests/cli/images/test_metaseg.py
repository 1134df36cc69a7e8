import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("onnxruntime")

from PIL import Image
from rosbags.typesys import Stores, get_typestore

from tests.estimate.segmentation.segmenters import CLASSES, Colours, as_onnx, labelled
from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate import Estimator, Settings
from uncertainty_monitor.estimate.images import RAW
from uncertainty_monitor.estimate.segmentation import metaseg_training

MODEL = "--model colours.onnx --layout segmentation --device cpu --components car"
MODEL += "".join(f" --classes {name}" for name in CLASSES)
FIT = f"metaseg images labels --out quality.safetensors {MODEL}"


@pytest.fixture(autouse=True)
def _frames(tmp_path, monkeypatch):
    monkeypatch.setattr(metaseg_training, "_STEPS", 150)
    as_onnx(Colours(), tmp_path / "colours.onnx")
    for number in range(10):
        for folder, pixels in zip(("images", "labels"), labelled(number), strict=True):
            (tmp_path / folder).mkdir(exist_ok=True)
            Image.fromarray(pixels).save(tmp_path / folder / f"{number}.png")


def estimator(**settings):
    usual = {"model": "colours.onnx", "layout": "segmentation", "classes": CLASSES, "components": "car"}
    return Estimator(Settings(device="cpu", **usual | settings))


@pytest.mark.parametrize("options", [[], ["--iou"]])
def test_the_predicted_quality_becomes_the_score_but_only_for_what_it_was_fitted_for(run, options):
    with Image.open("labels/9.png") as paletted:  # Its indices are the classes, whatever their colours.
        paletted.putpalette([255, 0, 0, 128, 64, 128])
        paletted.save("labels/9.png")
    status, output, _ = run(FIT, *options)
    assert (status, "held out: 16, of which 8 are false" in output) == (0, True)
    image, labels = labelled(99)
    plain, found = estimator()(image), estimator(metaseg="quality.safetensors")(image)
    real = labels[found.boxes[:, 1].astype(int), found.boxes[:, 0].astype(int)] == 0
    assert real.tolist() == [True] * 4 + [False] * 4
    assert found.scores[4:].max() < 0.2
    assert plain.scores.min() > 0.5
    assert found.scores[:4].min() > 0.8

    as_onnx(Colours(5), "other.onnx")
    others = {"weights": {"model": "other.onnx"}, "pixels": {"std": 2}, "class 1": {"components": "road"}}
    for reason, settings in others.items():
        with pytest.raises(InputError, match=f"trained for {reason}"):
            estimator(metaseg="quality.safetensors", **settings)(image)
    with pytest.raises(InputError, match="trained for images 32x48, not 16x48"):
        estimator(metaseg="quality.safetensors")(image[:16])


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda folder: (folder / "labels/3.png").unlink(), "3.png: there is no such file"),
        (lambda folder: Image.new("RGB", (48, 32)).save(folder / "labels/3.png"), "is in colour"),
        (lambda folder: Image.new("L", (8, 8)).save(folder / "labels/3.png"), "its labels (8, 8)"),
        (lambda folder: [(folder / f"images/{each}.png").unlink() for each in range(5)], "20 of each are needed"),
        (lambda folder: (folder / "quality.safetensors").write_text("mine"), "is not an earlier MetaSeg model"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(run, tmp_path, spoil, expected):
    spoil(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.glob("*.safetensors")}
    status, _, complaint = run(FIT)
    assert (status != 0, expected in complaint) == (True, True), complaint
    assert {path: path.read_bytes() for path in tmp_path.glob("*.safetensors")} == before


def test_the_road_is_never_a_detection_by_default(run, tmp_path):
    status, _, complaint = run(f"estimate images --out found {MODEL.replace(' --components car', '')}")
    assert (status != 0, "components is not set" in complaint) == (True, True), complaint
    assert not (tmp_path / "found").exists()


def test_estimate_writes_the_maps_that_the_method_states_to_a_bag_that_replays(run, tmp_path):
    assert run(f"estimate images --out found {MODEL} --std 0.5")[0] == 0
    with Bag(tmp_path / "found") as bag:
        assert set(bag.topics) == {"/detections", "/maps/classes", "/maps/aleatoric"}
        classes, aleatoric = (
            get_typestore(Stores.ROS2_JAZZY).deserialize_cdr(next(iter(bag.messages([topic])))[2], RAW)
            for topic in ("/maps/classes", "/maps/aleatoric")
        )
    maps = estimator(std=0.5)(labelled(0)[0]).maps
    assert (classes.encoding, aleatoric.encoding, aleatoric.step) == ("mono8", "32FC1", 4 * 48)
    assert np.array_equal(classes.data.reshape(classes.height, classes.width), maps.classes)
    assert aleatoric.data.tobytes() == maps.aleatoric.tobytes()
    assert run("init found --out found.yaml")[0] == 0
    assert run("replay found --params found.yaml --out report")[0] == 0
