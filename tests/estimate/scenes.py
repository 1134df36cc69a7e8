"""Detectors whose outputs are known, and a plain float64 account of what should be made of samples."""

import numpy as np
import pytest
import torch
from torch import nn

from uncertainty_monitor.estimate.estimates import Estimates

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def clustered(rng, samples, objects, anchors=600, classes=5, each=6):
    """Samples (S, N, 4) and (S, N, C) in which several anchors repeat each object, and the rest see nothing."""
    boxes = np.column_stack([rng.uniform(0, 640, (anchors, 2)), rng.uniform(20, 90, (anchors, 2))])
    logits = rng.normal(-7, 1, (anchors, classes))
    for group in rng.permutation(anchors)[: objects * each].reshape(objects, each):
        boxes[group] = boxes[group[0]] + rng.normal(0, 6, (each, 4))
        logits[group, rng.integers(classes)] = rng.normal(1, 1.5, each)
    return boxes + rng.normal(0, 1.5, (samples, anchors, 4)), logits + rng.normal(0, 0.8, (samples, anchors, classes))


def iou(a, b):
    sides = np.minimum(a[:2] + a[2:] / 2, b[:2] + b[2:] / 2) - np.maximum(a[:2] - a[2:] / 2, b[:2] - b[2:] / 2)
    shared = sides.clip(min=0).prod()
    return shared / (a[2:].prod() + b[2:].prod() - shared)


def bits(outcomes):
    return -(outcomes * np.log(outcomes)).sum(-1) / np.log(outcomes.shape[-1])


def reference(boxes, probabilities, *, softmax, threshold=0.25, overlap=0.5):
    """Rows of label, score, aleatoric, epistemic, box and covariance, best first."""
    mean = probabilities.mean(0)[:, : -1 if softmax else None]
    kept = []
    for index in np.argsort(-mean.max(1)):
        label, box = mean[index].argmax(), boxes[:, index].mean(0)
        repeats = not softmax and any(label == row[0] and iou(box, row[4]) > overlap for row in kept)
        if mean[index, label] >= threshold and not repeats:
            own = probabilities[:, index, label]
            outcomes = probabilities[:, index] if softmax else np.column_stack([own, 1 - own])
            aleatoric = bits(outcomes).mean()
            figures = mean[index, label], aleatoric, bits(outcomes.mean(0)) - aleatoric
            kept.append((label, *figures, box, np.cov(boxes[:, index].T)))
    return kept


class RedSquares(nn.Module):
    """Finds the one red patch in its input, and reports it as class 1 of 3 in a layout's own terms."""

    def __init__(self, layout, score=0.9):
        super().__init__()
        self.layout, self.score = layout, score

    def forward(self, images):
        high, wide = images.shape[2:]
        red = images[:, 2 if self.layout == "yolox" else 0].float() - images[:, 1].float()
        mask = red > red.amax(dim=(1, 2), keepdim=True) / 2
        columns, lines = mask.any(1).float(), mask.any(2).float()
        across, down = (torch.arange(size, device=images.device) + 0.5 for size in (wide, high))
        width, height = columns.sum(1), lines.sum(1)
        x, y = (columns * across).sum(1) / width, (lines * down).sum(1) / height
        one = torch.ones_like(x)
        shares = [x / wide, y / high, width / wide, height / high]
        classes = [0 * one, self.score * one, 0 * one]
        if self.layout == "detr":
            odds = float(np.log(self.score / (1 - self.score)))
            return _among([-30 * one, odds * one, -30 * one, 0 * one], 20, last=50), _among(shares, 20)
        if self.layout == "yolox":  # The fourth cell of the first row, at stride 8.
            anchors = sum((high // stride) * (wide // stride) for stride in (8, 16, 32))
            return _among([x / 8 - 3, y / 8, (width / 8).log(), (height / 8).log(), one, *classes], anchors)
        corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        row = {
            "yolov5": [x, y, width, height, 0.95 * one, *(each / 0.95 for each in classes)],
            "yolov8": [x, y, width, height, *classes],
            "yolo_end_to_end": [*corners, self.score * one, one],
            "rt_detr": [*shares, self.score * one, one],
        }[self.layout]
        return _among(row, 20).mT if self.layout == "yolov8" else _among(row, 20)


def _among(row, anchors, last=0):
    row = torch.stack(row, dim=1)
    rows = row.new_zeros(len(row), anchors, row.shape[1])
    rows[:, :, -1] = last
    rows[:, 3] = row
    return rows


def red_square(size=(300, 500)):
    """An image with a patch of 80 by 60 pixels about (140, 230)."""
    image = np.full((*size, 3), 90, np.uint8)
    image[200:260, 100:180] = 255, 0, 0
    return image


def tiny_detr(seed=0):
    """DETR's architecture at a toy's size, with random weights."""
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(seed)
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 8, 16, 16], depths=[1] * 4, layer_type="basic", out_features=["stage4"]
    )
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
    config = transformers.DetrConfig(backbone_config=backbone, num_queries=12, num_labels=3, init_std=0.3, **sizes)
    return transformers.DetrForObjectDetection(config).eval()


def estimates_of(*objects, shift=(0, 0)):
    """Each object is a label, a score, and the column of the centre of a square of 30 pixels."""
    scores = np.array([score for _, score, _ in objects], np.float32)
    boxes = np.array([(x + shift[0], 50 + shift[1], 30, 30) for *_, x in objects], np.float32).reshape(-1, 4)
    return Estimates([label for label, *_ in objects], scores, scores, scores, scores, boxes, np.zeros((0, 4, 4)))
