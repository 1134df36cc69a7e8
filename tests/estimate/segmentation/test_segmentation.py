import json

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from torch import nn

from tests.estimate.cameras import scene
from tests.estimate.segmentation.segmenters import CLASSES, ROAD, BrokenInTheDark, Colours, as_onnx, segmenter, street
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate import Detector, Estimator, Settings

BOXES = [[16, 12, 12, 8], [32, 15, 4, 10]]


class Stochastic(Colours):
    def forward(self, images):
        mean = super().forward(images)
        return mean, mean[:, None] / 2, torch.full_like(mean, 0.01)


def models(method):
    return {"ensemble": [Colours(3), Colours(5)], "factors": [Stochastic()]}.get(method, [Colours()])


METHODS = ["softmax", "dropout", "last_layer", "ensemble", "shifts", "factors"]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_the_components_and_states_only_what_it_knows(method, device):
    estimator = segmenter(*models(method), method=method, samples=64, device=device, compile=False)
    found = estimator(street())
    estimator(scene(0, (32, 48)))  # The next frame must not write over this one.
    assert (found.labels, found.boxes.tolist()) == (["car", "pedestrian"], BOXES)
    assert np.array_equal(found.maps.classes, street().argmax(axis=2))
    assert found.aleatoric[0] == pytest.approx(found.maps.aleatoric[8:16, 10:22].mean())
    assert 0 < found.aleatoric[0] < found.aleatoric[1] < 1
    for figures in (found.epistemic, found.maps.epistemic):
        assert (figures > 0).all() if method in ("dropout", "last_layer", "ensemble") else np.isnan(figures).all()
    assert np.isfinite(found.sensitivity).all() == (method == "shifts")


def test_the_score_is_the_median_probability_whether_or_not_the_model_has_its_own_softmax():
    image = street()
    image[8:10, 10:22] //= 3
    for module in (Colours(), nn.Sequential(Colours(), nn.Softmax(dim=1))):
        found = segmenter(module, method="softmax")(image)
        assert found.scores[0] == pytest.approx(np.exp(4) / (np.exp(4) + 2))


def test_the_closed_form_is_what_dropout_samples():
    torch.manual_seed(0)
    closed, sampled = (segmenter(Colours(1), method=name, samples=256)(street()) for name in ("last_layer", "dropout"))
    assert closed.epistemic == pytest.approx(sampled.epistemic, rel=0.2)


def test_shifts_are_undone_so_only_a_model_with_a_stride_is_sensitive():
    steady, strided = (segmenter(Colours(stride=each), method="shifts")(street()) for each in (1, 4))
    assert steady.sensitivity.max() < 1e-6
    assert strided.sensitivity.min() > 1e-3


def test_maps_and_boxes_are_in_the_images_pixels_whatever_the_model_takes():
    found = segmenter(Colours(stride=2), height=32, width=48)(street().repeat(2, axis=0).repeat(3, axis=1))
    assert {plane.shape for plane in found.maps} == {(64, 144)}
    assert found.boxes[0] == pytest.approx([48, 24, 36, 16], abs=2)


@pytest.mark.parametrize(
    ("settings", "labels"),
    [
        ({"components": []}, ["car", "pedestrian", "road"]),
        ({"least_area": 41}, ["car"]),
        ({"threshold": 0.9}, ["car"]),
        ({"channels": "bgr", "components": "pedestrian", "least_area": 41}, ["pedestrian"]),
        ({"mean": [2, 0, 0]}, ["pedestrian"]),
        ({"std": 100, "threshold": 0.5}, []),
    ],
    ids=str,
)
def test_the_settings_choose_the_components_and_the_models_pixels(settings, labels):
    assert sorted(segmenter(**settings)(street()).labels) == labels


@pytest.mark.parametrize("method", ["softmax", "last_layer", "dropout"])
def test_nan_is_a_fault_and_never_an_empty_road(method):
    estimator = segmenter(BrokenInTheDark(), method=method)
    assert estimator(np.tile(ROAD, (32, 48, 1))).labels == []
    with pytest.raises(InputError, match="NaN"):
        estimator(np.zeros((32, 48, 3), np.uint8))


@pytest.mark.parametrize(
    ("modules", "settings", "expected"),
    [
        ([], {"method": "spread"}, "spread is for detectors"),
        ([], {"student": "file"}, "student is for detectors"),
        ([], {"method": "factors"}, "must give mean .*, loadings .* and diagonal"),
        ([], {"components": "bus"}, "'bus', but the model's classes are car, road, pedestrian"),
        ([], {"classes": ["car", "pedestrian"]}, "has 3 classes, but classes names 2"),
        ([], {"layout": "detr"}, "components is for the layout segmentation"),
        ([Colours(), Colours()], {}, "do not differ"),
        ([Colours(), Colours(stride=2)], {}, "gives shape"),
        ([nn.Flatten()], {"method": "softmax"}, "gives shape"),
    ],
)
def test_what_cannot_apply_is_refused(modules, settings, expected):
    with pytest.raises(InputError, match=expected):
        segmenter(*modules, **settings)(street())


def test_a_stock_onnx_file_gains_both_epistemic_methods_from_prepare(tmp_path):
    pytest.importorskip("onnxruntime")
    from uncertainty_monitor.estimate.onnx_prepare import add_dropout  # noqa: PLC0415

    module = Colours(stride=2)
    enlarging = nn.Sequential(module, nn.Upsample(scale_factor=2, mode="bilinear"))
    add_dropout(as_onnx(enlarging, tmp_path / "stock.onnx"), tmp_path / "prepared.onnx")
    settings = Settings(model=str(tmp_path / "prepared.onnx"), layout="segmentation", classes=CLASSES, device="cpu")
    found = Estimator(settings)(street())
    expected = Estimator(settings, [Detector(enlarging, last_layer="0.classifier")])(street())
    assert found.maps.epistemic == pytest.approx(expected.maps.epistemic, abs=1e-5)
    assert (Estimator(settings.model_copy(update={"method": "dropout"}))(street()).epistemic > 0).all()


def test_a_hugging_face_model_brings_its_classes_and_its_normalisation(tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = {"depths": [1], "hidden_sizes": [8], "num_attention_heads": [1], "decoder_hidden_size": 8}
    config = transformers.SegformerConfig(
        num_encoder_blocks=1, id2label=dict(enumerate(CLASSES)), initializer_range=0.5, **sizes
    )
    (model := transformers.SegformerForSemanticSegmentation(config).eval()).save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.5, 0.4, 0.3], "image_std": 0.2}))
    estimator, image = Estimator(Settings(model=str(tmp_path), device="cpu")), scene(0)
    pixels = (torch.from_numpy(image) / 255 - torch.tensor([0.5, 0.4, 0.3])) / 0.2
    probabilities = model(pixels.permute(2, 0, 1)[None]).logits.softmax(dim=1)
    expected = nn.functional.interpolate(probabilities, image.shape[:2], mode="bilinear")[0].argmax(dim=0)
    found = estimator(image)
    assert (found.maps.classes == expected.numpy()).mean() > 0.999
    assert (estimator.method, set(found.labels) <= set(CLASSES)) == ("last_layer", True)
