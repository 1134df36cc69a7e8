from collections import Counter

import pytest

pytest.importorskip("onnx")

import numpy as np
import torch
from torch import nn

from tests.estimate.onnx import models
from tests.estimate.onnx.models import CLASSES, SIZE, assert_close, forward, images, photo, stock, tiny
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.estimator import Estimator
from uncertainty_monitor.estimate.onnx import model_file
from uncertainty_monitor.estimate.onnx.model_file import OnnxFile, onnx, onnxruntime
from uncertainty_monitor.estimate.onnx.network import Masks, subgraph
from uncertainty_monitor.estimate.onnx_prepare import add_dropout
from uncertainty_monitor.estimate.pipeline.layouts import LAYOUTS
from uncertainty_monitor.estimate.settings import Settings

device = models.device
CPU, SHAPE = torch.device("cpu"), (1, 3, *SIZE)


@pytest.fixture(scope="module")
def yolo(tmp_path_factory):
    return stock(tiny("yolov8"), tmp_path_factory.mktemp("stock") / "yolo.onnx")


@pytest.fixture(scope="module")
def prepared(yolo):
    add_dropout(yolo, yolo.with_name("prepared.onnx"))
    return yolo.with_name("prepared.onnx")


def run(model, given):
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    return [torch.from_numpy(each) for each in session.run(None, {"images": images(CPU).numpy(), **given})]


def assert_each_sample_is_a_pass_with_its_masks(path, samples=3):
    model, random = subgraph(OnnxFile(path), "dropout", SHAPE, samples), np.random.default_rng(0)
    masks = {
        each.name: random.random(model_file.dimensions(each), np.float32) for each in model_file.masks(model.graph)
    }
    together, single = run(model, masks), onnx.load(path)
    del single.graph.value_info[:]
    for each in model_file.masks(single.graph):
        each.type.tensor_type.ClearField("shape")
    for index in range(samples):
        alone = run(single, {name: np.split(mask, samples)[index] for name, mask in masks.items()})
        assert_close([each.chunk(samples)[index] for each in together], alone)


def test_the_head_is_found_before_the_last_convolutions_but_not_the_fixed_one(prepared):
    graph = onnx.load(prepared).graph
    masked = {node.input[1] for node in graph.node if node.input and node.input[0].endswith(".dropped")}
    assert masked == {f"{branch}.{level}.2.weight" for branch in ("boxes", "classes") for level in range(3)}
    assert OnnxFile(prepared).info == ("yolov8", CLASSES, SIZE, {"plain", "dropout"}, None)


def test_with_masks_of_ones_it_is_the_original(yolo, prepared, device, monkeypatch):
    onnx.checker.check_model(model := onnx.load(prepared), full_check=True)
    (original,) = run(onnx.load(yolo), {})
    assert_close(run(model, {each.name: np.ones((), np.float32) for each in model_file.masks(model.graph)}), original)
    assert_close(forward(prepared, "plain", device)(images(device)), original)
    monkeypatch.setattr(Masks, "draw", lambda _: None)
    assert_close(forward(prepared, "dropout", device, samples=7)(images(device)), original.expand(7, -1, -1))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("export", [{"opset": 12}, {"opset": 18, "dynamic": True}], ids=["fixed", "dynamic"])
def test_sampling_together_equals_a_pass_for_each_sample(tmp_path, layout, export):
    add_dropout(stock(tiny(layout), tmp_path / "stock.onnx", **export), tmp_path / "m.onnx")
    assert_each_sample_is_a_pass_with_its_masks(tmp_path / "m.onnx")


class Awkward(nn.Module):
    def __init__(self, after):
        super().__init__()
        self.trunk, self.last, self.after = nn.Conv2d(3, 4, 16, 16), nn.Conv2d(4, 4, 1), after

    def forward(self, images):
        features = self.trunk(images)
        return self.after(self.last(features)[0]), features.mean(1)


@pytest.mark.parametrize(
    "after",
    [
        lambda x: x.softmax(0).permute(1, 0, 2),
        lambda x: x[1:3] + x[0] + x.sum(),
        lambda x: torch.cat([x, x * 2]).mean(0).cumsum(0),
        lambda x: x[0] @ x[1].T + x[:, 0] @ torch.arange(24.0).view(6, 4).sqrt(),
        lambda x: x * torch.arange(4.0).view(4, 1, 1) + x[:1],
    ],
)
def test_a_head_that_mixes_its_first_axis_is_sampled_rightly_too(tmp_path, after):
    add_dropout(stock(Awkward(after), tmp_path / "stock.onnx"), tmp_path / "m.onnx", ["/trunk/Conv_output_0"])
    assert_each_sample_is_a_pass_with_its_masks(tmp_path / "m.onnx")


def test_the_trunk_runs_once_and_plain_pays_for_no_samples(yolo, prepared):
    model = onnx.shape_inference.infer_shapes(subgraph(OnnxFile(prepared), "dropout", SHAPE, 10))
    batches = {each.name: model_file.dimensions(each)[:1] for each in model.graph.value_info}
    assert Counter(batches[node.output[0]][0] for node in model.graph.node if node.op_type == "Conv") == {1: 9, 10: 7}
    plain = subgraph(OnnxFile(prepared), "plain", SHAPE, 10).graph
    assert [each.name for each in plain.input] == ["images"]
    work = [Counter(n.op_type for n in each.node if n.op_type != "Identity") for each in (plain, onnx.load(yolo).graph)]
    assert work[0] == work[1]


def test_samples_differ_within_a_frame_and_between_frames(prepared, device):
    sample = forward(prepared, "dropout", device, samples=4)
    seen = torch.cat([sample(images(device))[0].clone() for _ in range(6)])
    assert len(seen.cpu().unique(dim=0)) == 24


def test_masks_drop_at_the_rate_and_keep_the_mean(device):
    masks = Masks([onnx.helper.make_tensor_value_info("m", onnx.TensorProto.FLOAT, [301, 333])], 0.3, device)
    masks.draw()
    assert (masks.tensors["m"] == 0).float().mean().item() == pytest.approx(0.3, abs=0.01)
    assert masks.tensors["m"].mean().item() == pytest.approx(1, abs=0.015)


def test_the_estimator_samples_a_prepared_model_by_default(prepared, device):
    estimator = Estimator(Settings(model=(str(prepared),), device=str(device), compile=False))
    found = estimator(photo())
    assert estimator.method == "dropout"
    assert found.labels
    assert (found.epistemic > 0).all()


def test_at_samples_only_what_follows_the_tensor(yolo, tmp_path):
    site = "/classes.0/classes.0.0/Conv_output_0"
    assert add_dropout(yolo, tmp_path / "m.onnx", [site])[1] == [site]
    (rows,) = forward(tmp_path / "m.onnx", "dropout", CPU, rate=0.5)(images(CPU))
    varies = (rows != rows[0]).any(0)
    assert varies[4:, :96].any(0).all()
    assert not varies[:4].any()
    assert not varies[:, 96:].any()


@pytest.mark.parametrize("site", ["nothing", "dfl.weight"])
def test_at_must_name_a_tensor_that_the_image_flows_through(yolo, tmp_path, site):
    with pytest.raises(InputError, match="Check --at"):
        add_dropout(yolo, tmp_path / "m.onnx", [site])
    assert not list(tmp_path.iterdir())


def test_only_a_file_of_ours_is_replaced_and_only_by_one_that_works(yolo, prepared, tmp_path):
    (tmp_path / "theirs.onnx").write_bytes(yolo.read_bytes())
    (tmp_path / "notes.onnx").write_text("notes")
    (tmp_path / "ours.onnx").write_bytes(prepared.read_bytes())
    (tmp_path / "link.onnx").symlink_to(tmp_path / "ours.onnx")
    deaf = stock(Awkward(lambda x: x * 0), tmp_path / "deaf.onnx")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for source, out, at, reason in [
        (yolo, "theirs.onnx", [], "is not a file from"),
        (yolo, "notes.onnx", [], "is not a file from"),
        (yolo, "link.onnx", [], "is not a file from"),
        (yolo, "model.txt", [], "must end in"),
        (tmp_path / "link.onnx", "ours.onnx", [], "the model itself"),
        (prepared, "ours.onnx", [], "prepared already"),
        (deaf, "ours.onnx", ["/last/Conv_output_0"], "changes no output"),
    ]:
        with pytest.raises(InputError, match=reason):
            add_dropout(source, tmp_path / out, at)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    add_dropout(yolo, tmp_path / "ours.onnx", ["images"])
    assert len(model_file.masks(onnx.load(tmp_path / "ours.onnx").graph)) == 1
