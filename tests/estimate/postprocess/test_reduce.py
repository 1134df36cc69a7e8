"""From samples to detections, against float64 and against torch-uncertainty."""

import numpy as np
import pytest

pytest.importorskip("torch")

import torch

from tests.estimate.scenes import DEVICES, clustered, iou, reference
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.pipeline.layouts import LAYOUTS, Candidates
from uncertainty_monitor.estimate.pipeline.stages import Postprocessor
from uncertainty_monitor.estimate.postprocess import entropy
from uncertainty_monitor.estimate.postprocess.reduce import Rules, reduce


def detect(boxes, probabilities, layout="yolov8", device="cpu", *, spread=False, fuse=False):
    def tabulate(budget, *parts):
        return reduce(Candidates(*parts), LAYOUTS[layout], Rules(0.25, 0.5, spread), budget)

    tensors = (torch.tensor(each, dtype=torch.float32, device=device) for each in (boxes, probabilities))
    return Postprocessor(tabulate, fuse=fuse)(*tensors)


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("layout", ["yolov8", "detr"])
@pytest.mark.parametrize("objects", [0, 3, 90])
def test_the_figures_agree_with_float64(layout, objects, device):
    boxes, logits = clustered(np.random.default_rng(objects), samples=16, objects=objects)
    logits[..., -1] *= layout != "detr"
    probabilities = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True) if layout == "detr" else sigmoid(logits)
    found = detect(boxes, probabilities, layout, device, fuse=objects == 3)
    expected = reference(boxes, probabilities, softmax=layout == "detr")
    assert len(found.scores) == len(expected) >= objects * 0.7
    for ours, theirs in zip(found, zip(*expected, strict=True), strict=bool(objects)):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=2e-4)


def test_a_long_chain_of_overlaps_is_suppressed_as_greedy_suppression_would():
    boxes = np.array([[[100 + 10.0 * link, 50, 40, 40] for link in range(21)]])
    found = detect(boxes, np.linspace(0.95, 0.4, 21)[None, :, None])
    assert found.boxes[:, 0].tolist() == list(range(100, 301, 20))


def test_one_pass_states_no_epistemic_uncertainty_and_no_covariance():
    found = detect(np.array([[[50.0, 50, 20, 20]]]), np.array([[[0.5]]]))
    assert (found.aleatoric[0], np.isnan(found.epistemic[0]), found.covariance.any()) == (1, True, False)


def test_spread_is_the_covariance_of_the_boxes_that_suppression_removes():
    boxes, logits = clustered(np.random.default_rng(0), samples=1, objects=4)
    scores = sigmoid(logits)
    found = detect(boxes, scores, spread=True)
    weights = scores[0, :, found.labels[0]] * [iou(box, found.boxes[0]) > 0.5 for box in boxes[0]]
    weights *= weights >= 0.25
    assert np.count_nonzero(weights) > 1
    np.testing.assert_allclose(found.covariance[0], np.cov(boxes[0].T, aweights=weights), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("part", [0, 1])
def test_nan_is_a_fault_and_never_an_empty_frame(part, device):
    parts = [np.full((2, 10, 4), 20.0), np.full((2, 10, 3), 0.9 * (1 - part))]
    parts[part][0, 4, 1] = np.nan
    with pytest.raises(InputError, match="NaN"):
        detect(*parts, device=device, fuse=True)


def test_a_flood_of_candidates_is_refused_and_not_cut_short():
    with pytest.raises(InputError, match="candidates pass the threshold"):
        detect(np.random.default_rng(0).uniform(10, 600, (1, 5000, 4)), np.full((1, 5000, 1), 0.9), "rt_detr")


def test_the_mutual_information_is_torch_uncertaintys():
    metrics = pytest.importorskip("torch_uncertainty.metrics.classification")
    samples = torch.randn(10, 50, 7, generator=torch.Generator().manual_seed(0)).softmax(-1)
    theirs = metrics.MutualInformation(reduction="none")(samples.transpose(0, 1))
    torch.testing.assert_close(entropy.split(samples)[1] * np.log(7), theirs, atol=1e-5, rtol=1e-4)


def test_the_closed_form_agrees_with_sampling_the_last_layer():
    torch.manual_seed(0)
    features, weight = torch.randn(20, 256).double(), 0.06 * torch.randn(6, 256).double()
    sampled = (torch.nn.functional.dropout(features.expand(4000, -1, -1), 0.1) @ weight.T).softmax(-1)
    closed = entropy.last_layer_information((features @ weight.T).softmax(-1), features, weight, 0.1)
    torch.testing.assert_close(closed, entropy.split(sampled)[1], rtol=0.12, atol=0)


def test_the_closed_form_agrees_with_sampling_the_boxes_last_layer():
    torch.manual_seed(0)
    features, weight = torch.randn(5, 256).double(), 0.03 * torch.randn(4, 256).double()
    sampled = (torch.nn.functional.dropout(features.expand(8000, -1, -1), 0.1) @ weight.T).sigmoid()
    closed = entropy.last_layer_covariance((features @ weight.T).sigmoid(), features, weight, 0.1)
    torch.testing.assert_close(closed, entropy.covariance(sampled, torch.ones(8000, 5)), rtol=0.06, atol=6e-5)
