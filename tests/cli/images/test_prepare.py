import pytest

pytest.importorskip("onnx")

from tests.estimate.onnx.models import stock, tiny
from uncertainty_monitor.estimate.onnx.model_file import OnnxFile


def test_prepare_says_where_it_put_dropout(run, tmp_path):
    stock(tiny("yolov8"), tmp_path / "yolo.onnx")
    ran = run("prepare yolo.onnx --out new/sampled.onnx")
    assert (ran.status, ran.err, ran.out.count("Dropout at")) == (0, "", 6)
    assert "dropout" in OnnxFile(tmp_path / "new/sampled.onnx").info.variants


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("absent.onnx --out m.onnx", "No such file"),
        ("yolo.onnx --out m.onnx --float16", "keeps its size and precision"),
        ("./folder --out m.onnx", "give --height and --width"),
        ("./folder --out m.onnx --at x", "--at names a tensor of an ONNX file"),
        ("./folder --out params.yaml --height 64 --width 64", "must end in .onnx"),
    ],
)
def test_a_mistake_is_one_line(run, line, reason):
    ran = run(f"prepare {line}")
    assert ran.status
    assert reason in ran.err
    assert ran.err.count("\n") == 1
