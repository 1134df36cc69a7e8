import pytest

pytest.importorskip("torch")

import torch
from PIL import Image

from tests.estimate.stochastic.networks import TwoFactors, street

EXPLAIN = "explain street.png --model model.onnx"


@pytest.fixture(autouse=True)
def _files(tmp_path):
    Image.fromarray(street()).save(tmp_path / "street.png")
    with pytest.warns(DeprecationWarning, match="legacy|removed"):
        torch.onnx.export(TwoFactors(), (torch.zeros(1, 3, 4, 8),), tmp_path / "model.onnx", dynamo=False)


def test_an_onnx_file_gives_a_page_that_a_later_run_replaces(run, tmp_path):
    assert "Factors: 2. Classes: 2" in run(EXPLAIN, "--out", "new/page.html").out
    assert run(f"{EXPLAIN} --out new/page.html --rotation equamax --classes lane --classes truck").status == 0
    assert all(word in (tmp_path / "new/page.html").read_text("utf-8") for word in ("equamax", "truck"))


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (f"{EXPLAIN} --out street.png", "is not an earlier page"),
        (f"{EXPLAIN} --out .", "is not an earlier page"),
        (f"{EXPLAIN} --out page.html --rotation promax", "Use one of varimax"),
        (f"{EXPLAIN} --out page.html --height 5 --width 5", "takes only (4, 8)"),
        ("explain street.png --out page.html", "model must be set"),
        ("explain street.png --model street.png --out page.html", "cannot be read as an ONNX model"),
        ("explain model.onnx --model model.onnx --out page.html", "model.onnx: the data is no JPEG"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(run, tmp_path, line, complaint):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    ran = run(line)
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert complaint in ran.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
