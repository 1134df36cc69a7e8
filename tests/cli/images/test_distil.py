"""`distil`, from a folder of images to an ONNX model that runs with its student."""

from pathlib import Path

import pytest

pytest.importorskip("torch")

from PIL import Image

from tests.estimate.onnx.models import photo, stock, tiny
from uncertainty_monitor.estimate.onnx_prepare import add_dropout


def test_the_student_that_distil_writes_is_run_by_estimate(run):
    add_dropout(stock(tiny("yolov8"), Path("stock.onnx")), Path("model.onnx"))
    Path("images").mkdir()
    for seed in range(20):
        Image.fromarray(photo(seed)).save(f"images/{seed}.png")
    model = "--model model.onnx --device cpu --threshold 0.1"
    ran = run(f"distil images {model} --out student --frames 10")
    assert "Trained on 8 frames, with dropout as the teacher" in ran.out, ran.err
    assert "Method student" in run(f"estimate images/0.png {model} --student student --out found").out
    assert "needs student to be set" in run(f"estimate images/0.png {model} --method student --out found").err
    assert "cannot be a teacher" in run(f"distil images {model} --method softmax --out student").err
    assert "at least 5" in run(f"distil images/0.png {model} --out student").err


def test_a_file_that_is_not_a_student_is_kept(run):
    before = Path("params.yaml").read_bytes()
    assert "not an earlier student" in run("distil . --model model.onnx --out params.yaml").err
    assert Path("params.yaml").read_bytes() == before
