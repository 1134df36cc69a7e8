"""Image in, detections out: every layout and every method, on the torch back end."""

import os
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from PIL import Image
from torch import nn

from tests.estimate.scenes import DEVICES, RedSquares, iou, red_square, tiny_detr
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.estimator import Estimator
from uncertainty_monitor.estimate.pipeline.layouts import LAYOUTS
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.torch.network import Detector, describe

CLASSES = ("car", "square", "person")
NOISE = np.random.default_rng(1).integers(0, 256, (64, 96, 3), np.uint8)


def estimator(*detectors, device="cpu", **settings):
    return Estimator(Settings(device=device, **{"compile": False} | settings), detectors)


def squares(layout, score=0.9):
    return Detector(RedSquares(layout, score), layout, CLASSES)


def toy(*models, **settings):
    return estimator(*map(describe, models or [tiny_detr()]), height=64, width=96, threshold=0.05, **settings)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("method", ["softmax", "spread", "shifts"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_finds_the_object_where_it_is_in_the_image(layout, method, device):
    estimate = estimator(squares(layout), method=method, height=256, width=320, device=device)
    for size in ((300, 500), (600, 300)):
        found = estimate(red_square(size))
        assert (found.labels, found.scores.tolist()) == (["square"], [pytest.approx(0.9, abs=1e-3)])
        assert found.boxes[0] == pytest.approx([140, 230, 80, 60], abs=2.5)
        assert np.isnan(found.epistemic[0])
        assert np.isnan(found.sensitivity[0]) == (method != "shifts")


def test_shifts_are_taken_back_out_of_the_boxes():
    found = estimator(squares("yolov8"), method="shifts", height=300, width=500)(red_square())
    assert abs(found.covariance).max() < 1e-3


@pytest.mark.parametrize("device", DEVICES)
def test_an_ensemble_is_unsure_where_its_members_differ(device):
    found = estimator(squares("yolov8", 0.95), squares("yolov8", 0.05), device=device)(red_square())
    assert found.scores.tolist() == [pytest.approx(0.475, abs=1e-3)]
    assert found.epistemic[0] > 0.7


@pytest.mark.parametrize("device", DEVICES)
def test_dropout_runs_the_trunk_once_and_draws_anew_for_each_frame(device):
    model, batches = tiny_detr(), []
    model.model.encoder.register_forward_hook(lambda _m, _i, out: batches.append(len(out.last_hidden_state)))
    estimate = toy(model, method="dropout", device=device)
    first, second = estimate(NOISE), estimate(NOISE)
    assert set(batches) == {1}
    assert first.epistemic.min() > 0
    assert np.linalg.eigvalsh(first.covariance).min() > -1e-3 < np.diagonal(first.covariance, axis1=1, axis2=2).min()
    assert first.scores[0] != second.scores[0]


@pytest.mark.parametrize("device", DEVICES)
def test_the_last_layer_splits_one_passes_entropy(device):
    plain, split = (toy(method=method, device=device)(NOISE) for method in ("softmax", "auto"))
    assert np.diagonal(split.covariance, axis1=1, axis2=2).min() > 0
    assert split.epistemic.min() > 0
    np.testing.assert_allclose(split.aleatoric + split.epistemic, plain.aleatoric, atol=1e-4)


@pytest.mark.gpu
def test_compiling_changes_no_result():
    eager, fused = (
        toy(method="last_layer", device="cuda", precision="float32", compile=on)(NOISE) for on in (False, True)
    )
    np.testing.assert_allclose(fused.scores, eager.scores, atol=5e-3)
    np.testing.assert_allclose(fused.epistemic, eager.epistemic, atol=5e-3)


def test_a_result_is_not_overwritten_by_the_next():
    estimate = estimator(squares("yolov8"))
    first = estimate(red_square())
    estimate(np.ascontiguousarray(red_square()[:, ::-1]))
    assert first.boxes[0, 0] == pytest.approx(140, abs=1)


def test_bgr_viewed_backwards_is_the_same_image():
    estimate, bgr = estimator(squares("yolov8")), np.ascontiguousarray(red_square()[..., ::-1])
    np.testing.assert_array_equal(estimate(bgr[..., ::-1]).boxes, estimate(red_square()).boxes)
    assert len(estimate(bgr[..., ::-1]).boxes) == 1


def test_samples_that_do_not_differ_are_refused():
    class Deaf(nn.Module):
        def __init__(self):
            super().__init__()
            self.head = nn.Dropout(0.5)

        def forward(self, images):
            return torch.full((len(self.head(images)), 7, 20), 0.5)

    with pytest.raises(InputError, match="do not differ"):
        estimator(Detector(Deaf(), "yolov8", head="head"), height=32, width=32)(NOISE)
    with pytest.raises(InputError, match="do not differ"):
        toy(tiny_detr(), tiny_detr())(NOISE)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"device": "cuda:99"}, "cannot be used"),
        ({"device": "gpu"}, "Use auto, cpu"),
        ({"method": "dropout"}, "needs a head"),
        ({"method": "ensemble"}, "takes several models"),
        ({"layout": "yolov5"}, "Check layout"),
        ({"layout": "detr"}, "Check layout"),
        ({"height": 64}, "Set both or neither"),
        ({"classes": ["car,square,person"]}, "has 3 classes, but classes names 1"),
    ],
)
def test_what_cannot_work_is_refused_in_one_line(settings, words):
    with pytest.raises(InputError, match=words):
        estimator(squares("yolov8"), **settings)(red_square())


def test_models_that_give_only_zeros_on_noise_are_checked_on_their_first_detection():
    class Suppressing(RedSquares):
        def forward(self, images):
            return torch.where(images[:, 1].std() < 0.1, super().forward(images), 0)

    def ensemble(*scores):
        members = (Detector(Suppressing("yolo_end_to_end", score), "yolo_end_to_end") for score in scores)
        return estimator(*members, height=150, width=250)

    assert ensemble(0.9, 0.5)(red_square()).scores.tolist() == [pytest.approx(0.7)]
    twins = ensemble(0.9, 0.9)
    assert not twins(NOISE).labels
    with pytest.raises(InputError, match="do not differ"):
        twins(red_square())


def test_the_closed_form_for_a_softmax_is_refused_for_a_sigmoid():
    with pytest.raises(InputError, match="under a softmax"):
        toy(method="last_layer", layout="rt_detr")


@pytest.mark.parametrize("device", DEVICES)
def test_rt_detr_from_hugging_face_runs_outside_a_cuda_graph(device):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    backbone = transformers.RTDetrResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, layer_type="basic", out_indices=[2, 3, 4]
    )
    sizes = dict.fromkeys(("encoder_hidden_dim", "encoder_ffn_dim", "d_model", "decoder_ffn_dim"), 32)
    channels = {"encoder_in_channels": [8] * 3, "decoder_in_channels": [32] * 3}
    config = transformers.RTDetrConfig(backbone_config=backbone, decoder_layers=1, num_queries=12, **sizes, **channels)
    model = transformers.RTDetrForObjectDetection(config).eval()
    assert not describe(model).capturable
    with torch.no_grad():
        best = model(torch.from_numpy(NOISE).permute(2, 0, 1)[None] / 255).logits.sigmoid().max()
    assert toy(model, device=device)(NOISE).scores[0] == pytest.approx(float(best), abs=0.02)


def test_a_layout_is_never_guessed():
    with pytest.raises(InputError, match="Set layout"):
        estimator(Detector(RedSquares("yolov8")))


def test_an_empty_folder_is_no_model(tmp_path):
    with pytest.raises(InputError, match="holds neither"):
        Estimator(Settings(model=str(tmp_path), device="cpu"))


@pytest.mark.skipif("UNCERTAINTY_MONITOR_DATA" not in os.environ, reason="needs real images")
@pytest.mark.slow
def test_real_detr_finds_what_its_own_processing_finds():
    transformers = pytest.importorskip("transformers")
    image = Image.open(Path(os.environ["UNCERTAINTY_MONITOR_DATA"], "images/kitti_0017/000030.jpg"))
    name, size = "facebook/detr-resnet-50", {"height": 256, "width": 832}
    processor = transformers.DetrImageProcessor(size=size)
    with torch.no_grad():
        outputs = transformers.AutoModelForObjectDetection.from_pretrained(name)(
            **processor(image, return_tensors="pt")
        )
    (theirs,) = processor.post_process_object_detection(outputs, 0.9, [image.size[::-1]])
    ours = estimator(model=name, method="softmax", **size)(np.asarray(image))
    assert len(theirs["scores"]) >= 3
    assert "person" in ours.labels
    for corners, score in zip(theirs["boxes"].numpy(), theirs["scores"], strict=True):
        box = np.concatenate([(corners[:2] + corners[2:]) / 2, corners[2:] - corners[:2]])
        best = max(range(len(ours.scores)), key=lambda index: iou(ours.boxes[index], box))
        assert (iou(ours.boxes[best], box) > 0.95, ours.scores[best]) == (True, pytest.approx(float(score), abs=0.02))
