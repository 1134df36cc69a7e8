import json
from pathlib import Path

import pytest

pytest.importorskip("onnxruntime")
pytest.importorskip("transformers")

import onnx
from onnx import TensorProto, helper

from tests.cli.images.test_estimate import TYPES, camera_drive
from tests.estimate.cameras import TINY, encoded, save_tiny_model, scene
from tests.offline.recordings import write_mcap

HOSTILE = "frame_2<script>alert(1)&.png"


def segmentation(stride):
    """A pixel's class is its brightest channel, looked at on a grid."""
    pool = helper.make_node("MaxPool", ["images"], ["logits"], kernel_shape=[1, 1], strides=[stride] * 2)
    images, logits = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 3, 40 // step, 56 // step])
        for name, step in (("images", 1), ("logits", stride))
    )
    graph = helper.make_graph([pool], "brightest", [images], [logits])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), "model.onnx")
    return "--model model.onnx --layout segmentation --device cpu"


@pytest.fixture
def audit(run):
    Path("images").mkdir()
    for number, name in enumerate(("frame_1.png", HOSTILE, "frame_3.png")):
        Path("images", name).write_bytes(encoded(scene(number), "PNG"))
    return lambda line, *more: run(f"audit {line}", *more)


def figures():
    return json.loads(Path("out/audit.json").read_text("utf-8"))


def test_an_equivariant_segmentation_scores_zero_though_its_images_are_resized(audit):
    ran = audit(f"images --out out {segmentation(1)}")
    assert ran.status == 0, ran.err
    pixels = figures()["shift"]["pixels"]
    assert (pixels["subjects"], pixels["probability"], pixels["worst"]) == (3 * 24 * 40, 0, [])
    assert "At least one of the eight does: 0.00%" in ran.out


def test_an_aliased_one_does_not_and_its_page_shows_where_with_file_names_as_text(audit):
    assert audit(f"images --out out {segmentation(2)}").status == 0
    pixels, page = figures()["shift"]["pixels"], Path("out/audit.html").read_text("utf-8")
    assert 0.1 < pixels["probability"] < pixels["at_least_once"]
    assert HOSTILE in [case["frame"] for case in pixels["worst"]]
    assert page.count('src="data:image/jpeg') >= 3
    assert "&lt;script&gt;" in page
    assert "<script" not in page


def test_a_detector_that_samples_is_also_run_twice_on_each_image_of_a_bag(audit, tmp_path):
    write_mcap(tmp_path / "cameras.mcap", camera_drive(4), TYPES)
    options = [f"--{name}={value}" for name, value in TINY.items()]
    line = "cameras.mcap --topic front --frames 3 --method dropout --border 0 --out out --model"
    ran = audit(line, save_tiny_model(tmp_path / "model"), *options)
    assert ran.status == 0, ran.err
    assert figures()["frames"] == 3
    assert [list(figures()[test]) for test in ("shift", "flicker", "repeat")] == [["objects"]] * 3
    assert figures()["shift"]["objects"]["subjects"] > 0


def test_flicker_is_not_measured_across_a_broken_frame_or_among_stills(audit):
    line = f"images --out out {segmentation(1)}"
    assert audit(line).status == 0
    assert "flicker" in figures()
    assert audit(f"{line} --no-consecutive").status == 0
    assert "flicker" not in figures()
    Path("images/frame_2.png").write_text("broken", "utf-8")
    assert "left out frame_2.png" in audit(line).err
    assert (figures()["left_out"], "flicker" in figures()) == (1, False)


@pytest.mark.parametrize("name", ["audit.json", "audit.html"])
def test_a_file_that_is_not_an_audit_is_never_replaced(audit, name):
    Path(name).write_text("mine", "utf-8")
    ran = audit(f"images --out . {segmentation(1)}")
    assert (ran.status, Path(name).read_text("utf-8")) == (2, "mine")
    assert "is not an earlier audit's" in ran.err


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("images", "--model is not set"),
        ("images --model m.onnx --frames -1", "--frames is -1"),
        ("images --model m.onnx --graze nan", "--graze is nan"),
        ("images --model m.onnx --border -1", "--border is -1"),
        ("nowhere --model m.onnx", "no such file"),
    ],
)
def test_bad_input_gets_one_line(audit, line, complaint):
    ran = audit(f"{line} --out out")
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert complaint in ran.err
