import os
from pathlib import Path

import pytest

pytest.importorskip("onnx")
pytest.importorskip("transformers")

import numpy as np
import torch
import transformers
from torch import nn

from tests.estimate.onnx import models
from tests.estimate.onnx.models import CLASSES, SIZE, assert_close, assert_same_detections, forward, images
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.estimator import Estimator
from uncertainty_monitor.estimate.onnx import model_file
from uncertainty_monitor.estimate.onnx.model_file import OnnxFile, onnx, onnxruntime
from uncertainty_monitor.estimate.onnx.network import subgraph
from uncertainty_monitor.estimate.onnx_prepare import export
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.torch.network import Detector, TorchNetwork, describe, from_hugging_face

device = models.device
CPU, LAYERS = torch.device("cpu"), 2

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def detr():
    torch.manual_seed(0)
    config = transformers.DetrConfig(
        backbone_config=transformers.ResNetConfig(
            embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], out_features=["stage2"]
        ),
        d_model=32,
        encoder_layers=1,
        decoder_layers=LAYERS,
        encoder_attention_heads=2,
        decoder_attention_heads=2,
        encoder_ffn_dim=32,
        decoder_ffn_dim=32,
        num_queries=6,
        id2label=dict(enumerate(CLASSES)),
    )
    model = transformers.DetrForObjectDetection(config)
    for name, parameter in model.named_parameters():
        if "backbone" not in name and "norm" not in name:
            nn.init.normal_(parameter, std=0.15)
    return describe(model)


@pytest.fixture(scope="module")
def path(detr, tmp_path_factory):
    export(detr, out := tmp_path_factory.mktemp("export") / "detr.onnx", SIZE)
    return out


def in_torch(detector, variant, **settings):
    return TorchNetwork(detector, Settings(**settings), CPU).forward(variant)(images(CPU))


def test_the_file_says_what_it_is_and_has_a_mask_for_each_dropout_of_the_decoder(path):
    file = OnnxFile(path)
    onnx.checker.check_model(file.model, full_check=True)
    assert file.info == ("detr", CLASSES, SIZE, {"plain", "dropout", "last_layer"}, None)
    assert len(model_file.masks(file.model.graph)) == 3 * LAYERS
    assert b"site-packages" not in path.read_bytes()


@pytest.mark.parametrize("variant", ["plain", "last_layer"])
def test_one_pass_agrees_with_the_torch_back_end(detr, path, device, variant):
    assert_close(forward(path, variant, device)(images(device)), in_torch(detr, variant))


def test_dropout_agrees_with_the_torch_back_end_in_distribution(detr, path, device):
    torch.manual_seed(0)
    sample = forward(path, "dropout", device, samples=256, rate=0.2)
    ours = [[each.cpu().clone() for each in sample(images(device))] for _ in range(8)]
    theirs = [in_torch(detr, "dropout", samples=256, rate=0.2) for _ in range(8)]
    for output in range(2):
        one, other = (torch.cat([frame[output] for frame in frames]) for frames in (ours, theirs))
        assert ((one.mean(0) - other.mean(0)) / other.std(0)).abs().max() < 0.15
        assert (one.std(0) / other.std(0)).mean().item() == pytest.approx(1, abs=0.03)


def test_the_decoder_is_sampled_as_one_batch(path):
    few, many = (subgraph(OnnxFile(path), "dropout", (1, 3, *SIZE), samples).graph for samples in (2, 10))
    assert len(few.node) == len(many.node)
    assert "Where" not in {node.op_type for node in many.node}


def test_float16_serves_every_variant(detr, tmp_path, device):
    export(detr, tmp_path / "half.onnx", SIZE, float16=True)
    outputs = forward(tmp_path / "half.onnx", "last_layer", device)(images(device))
    assert {each.dtype for each in outputs} == {torch.float16}
    assert_close(outputs, in_torch(detr, "last_layer"), 0.03)
    sample = forward(tmp_path / "half.onnx", "dropout", device)
    assert len(torch.cat([sample(images(device))[0].float().cpu() for _ in range(4)]).unique(dim=0)) == 40


def test_a_plain_export_runs_in_a_plain_session(detr, tmp_path):
    assert export(detr, tmp_path / "plain.onnx", SIZE, plain=True).variants == {"plain"}
    session = onnxruntime.InferenceSession(tmp_path / "plain.onnx", providers=["CPUExecutionProvider"])
    assert_close(map(torch.from_numpy, session.run(None, {"images": images(CPU).numpy()})), in_torch(detr, "plain"))


def test_a_module_without_a_head_is_masked_before_its_last_layers(tmp_path):
    module = models.tiny("yolov8")
    assert export(Detector(module, "yolov8"), tmp_path / "m.onnx", SIZE).variants == {"plain", "dropout"}
    assert_close(forward(tmp_path / "m.onnx", "plain", CPU)(images(CPU)), module(images(CPU)))


def test_a_head_that_draws_its_own_numbers_is_refused(tmp_path):
    module = nn.Sequential(nn.Conv2d(3, 4, 1), nn.Sequential(nn.Dropout2d(), nn.Conv2d(4, 4, 1)))
    with pytest.raises(InputError, match="random numbers"):
        export(Detector(module, head="1"), tmp_path / "m.onnx", SIZE)


def test_real_detr_finds_the_same_on_real_images_through_both_back_ends(tmp_path):
    if not (data := os.environ.get("UNCERTAINTY_MONITOR_DATA")):
        pytest.skip("needs real images in $UNCERTAINTY_MONITOR_DATA")
    pillow, detector = pytest.importorskip("PIL.Image"), from_hugging_face("facebook/detr-resnet-50")
    export(detector, tmp_path / "detr.onnx", (192, 624))
    frames = [
        np.array(pillow.open(Path(data, "images", name)).convert("RGB"))
        for name in ("kitti_0017/000021.jpg", "fog/000007.jpg")
    ]
    for method in ("last_layer", "dropout"):
        settings = Settings(
            model=(str(tmp_path / "detr.onnx"),), method=method, samples=32, device="cpu", height=192, width=624
        )
        estimators = Estimator(settings), Estimator(settings, [detector])
        torch.manual_seed(0)
        for frame in frames if method == "last_layer" else frames[:1]:
            ours, theirs = (estimator(frame) for estimator in estimators)
            if method == "last_layer":
                assert_same_detections(ours, theirs)
                assert np.sort(ours.epistemic) == pytest.approx(np.sort(theirs.epistemic), abs=1e-3)
            else:
                assert_same_detections(ours, theirs, score=0.05, pixels=5, least=0.95)
