"""Tiny random detectors, built as the real ones are, and their stock exports."""

import warnings

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from uncertainty_monitor.estimate.onnx.model_file import onnx, onnxruntime
from uncertainty_monitor.estimate.onnx.network import OnnxNetwork
from uncertainty_monitor.estimate.settings import Settings

SIZE, CLASSES, STRIDES, BINS = (64, 96), ("car", "person", "bicycle"), (8, 16, 32), 4
ULTRALYTICS = {
    "description": "Ultralytics YOLOv8n model trained on coco.yaml",
    "task": "detect",
    "names": str(dict(enumerate(CLASSES))),
    "imgsz": str(list(SIZE)),
}
HAS_CUDA = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
ON_GPU = [pytest.mark.gpu, pytest.mark.skipif(not HAS_CUDA, reason="needs onnxruntime-gpu")]
DEVICES = ["cpu", pytest.param("cuda:0", marks=ON_GPU)]


def branch(outputs):
    return nn.Sequential(nn.Conv2d(8, 8, 3, padding=1), nn.SiLU(), nn.Conv2d(8, outputs, 1))


class Tiny(nn.Module):
    """Gives the outputs of any layout."""

    def __init__(self, layout):
        super().__init__()
        self.layout = layout
        self.trunk = nn.ModuleList(nn.Conv2d(3, 8, stride, stride) for stride in STRIDES)
        self.boxes = nn.ModuleList(branch(4 * BINS) for _ in STRIDES)
        self.classes = nn.ModuleList(branch(len(CLASSES)) for _ in STRIDES)
        for parameter in self.parameters():
            parameter.data *= 3
        self.dfl = nn.Conv2d(BINS, 1, 1, bias=False)
        self.dfl.weight.data[:] = torch.arange(BINS).view(1, BINS, 1, 1)

    def forward(self, images):
        batch, maps = images.shape[0], []
        for trunk, boxes, classes in zip(self.trunk, self.boxes, self.classes, strict=True):
            features = trunk(images / 255 if self.layout == "yolox" else images)
            maps.append(torch.cat([boxes(features), classes(features)], 1).view(batch, 4 * BINS + len(CLASSES), -1))
        bins, logits = torch.cat(maps, 2).split([4 * BINS, len(CLASSES)], 1)
        sides = self.dfl(bins.view(batch, 4, BINS, -1).transpose(2, 1).softmax(1)).view(batch, 4, -1)
        near, far = sides.chunk(2, 1)
        anchors = torch.linspace(8, 56, 2 * 126).view(1, 2, 126)
        boxes, scores = torch.cat([anchors + far - near, 4 * (near + far)], 1), (logits - 1).sigmoid()
        return self.arranged(boxes.transpose(1, 2), scores.transpose(1, 2), logits.transpose(1, 2))

    def arranged(self, boxes, scores, logits):
        if self.layout == "yolov8":
            return torch.cat([boxes, scores], 2).transpose(1, 2)
        if self.layout == "detr":
            return torch.cat([logits, 1 - logits[..., :1]], 2), boxes / 96
        if self.layout in ("yolov5", "yolox"):
            return torch.cat([boxes / (1 if self.layout == "yolov5" else 32), scores[..., :1].sqrt(), scores], 2)
        best, labels = scores.max(2, keepdim=True)
        corners = torch.cat([boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2], 2)
        rows = torch.cat([boxes / 96 if self.layout == "rt_detr" else corners, best, labels.to(best.dtype)], 2)
        return rows.gather(1, best.topk(10, 1).indices.repeat(1, 1, 6))


def tiny(layout):
    torch.manual_seed(0)
    return Tiny(layout).eval().requires_grad_(requires_grad=False)


def stock(module, path, metadata=ULTRALYTICS, *, dynamic=False, opset=17, given=None, outputs=None):
    """Traced as Ultralytics does it, which bakes a batch of 1 into each reshape."""
    given = given or {"images": torch.zeros(1, 3, *SIZE)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            tuple(given.values()),
            path,
            input_names=list(given),
            output_names=outputs,
            opset_version=opset,
            dynamic_axes={name: {0: "batch", each.ndim - 2: "h", each.ndim - 1: "w"} for name, each in given.items()}
            if dynamic
            else None,
            dynamo=False,
        )
    model = onnx.load(path)
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def forward(path, variant, device, **settings):
    return OnnxNetwork(path, Settings(**settings), device).forward(variant)


def images(device, count=1, seed=0):
    return torch.rand(count, 3, *SIZE, generator=torch.Generator().manual_seed(seed)).to(device)


def photo(seed=0):
    coarse = torch.rand(1, 3, 8, 12, generator=torch.Generator().manual_seed(seed))
    return (functional.interpolate(coarse, (90, 140), mode="bilinear")[0].permute(1, 2, 0) * 255).byte().numpy()


def assert_close(ours, theirs, tolerance=1e-4):
    """A GPU multiplies float32 with the mantissa of float16."""
    for one, other in zip(ours, theirs if isinstance(theirs, tuple | list) else [theirs], strict=True):
        allowed = max(tolerance, 3e-2) if one.is_cuda else tolerance
        torch.testing.assert_close(one.float().cpu(), other.float().cpu(), atol=allowed, rtol=allowed)


def assert_same_detections(ours, theirs, *, score=1e-3, pixels=0.05, least=0.0):
    """Each detection of either, from the least score up, has its like in the other."""
    for one, other in ((ours, theirs), (theirs, ours)):
        assert (one.scores >= least).any()
        for index in np.flatnonzero(one.scores >= least):
            alike = (abs(other.boxes - one.boxes[index]).max(1) < pixels) & (
                np.array(other.labels) == one.labels[index]
            )
            assert (alike & (abs(other.scores - one.scores[index]) < score)).any()


@pytest.fixture(params=DEVICES)
def device(request):
    """The CPU, or the GPU on a stream of its own, as the estimator has it."""
    chosen = torch.device(request.param)
    with torch.cuda.stream(torch.cuda.Stream(chosen) if chosen.type == "cuda" else None):
        yield chosen
