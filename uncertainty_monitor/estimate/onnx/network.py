"""The ONNX back end. Each way runs its own cut of the file's graph, with every shape fixed."""

from __future__ import annotations

from copy import deepcopy
from hashlib import sha256
from math import prod
from pathlib import Path

import torch
from torch import Tensor

from uncertainty_monitor.estimate.onnx import file as onnx_file
from uncertainty_monitor.estimate.onnx.file import FEATURES, PIXEL_MASK, WEIGHT, OnnxFile, explained, onnx, onnxruntime
from uncertainty_monitor.estimate.onnx.masks import remove_masks
from uncertainty_monitor.estimate.onnx.sampling import sampled
from uncertainty_monitor.estimate.onnx.session import Session, require_provider, torch_type
from uncertainty_monitor.estimate.pipeline.network import Forward, Way
from uncertainty_monitor.estimate.settings import Settings

#: Elements. Kernels read several at once, and expect a tensor to begin where an allocation could.
_ALIGNMENT = 128


class OnnxNetwork:
    """An ONNX file, on the CPU, CUDA or TensorRT."""

    def __init__(self, path: Path, settings: Settings, device: torch.device) -> None:
        require_provider(settings, device, onnxruntime.get_available_providers())
        self._file, self._settings, self._device = OnnxFile(path), settings, device
        self.facts = self._file.facts
        if not (self.facts.size or settings.height or settings.width):
            self.facts = self.facts._replace(size=self._file.trained_size())
        if device.type == "cuda":
            onnxruntime.preload_dlls()

    def fingerprint(self) -> str:
        """That of the torch model that it was exported from, or else a digest of its graph."""
        stated = self._file.metadata.get(onnx_file.FINGERPRINT)
        return stated or sha256(self._file.model.graph.SerializeToString()).hexdigest()[:16]

    def forward(self, way: Way) -> Forward:
        """A new function that runs it in one of its ways. It returns the same tensors from every call."""
        runner: Runner | None = None
        failure = f"{self._file.path}: ONNX Runtime cannot run it"

        def run(images: Tensor) -> tuple[Tensor, ...]:
            nonlocal runner
            with explained(failure):
                runner = runner or Runner(self._file, way, images.shape, self._settings, self._device)
                return runner(images)

        return run


class Masks:
    """Dropout's masks, as parts of one tensor that torch draws. A CUDA graph would repeat any that the model drew."""

    def __init__(self, values: list[onnx.ValueInfoProto], rate: float, device: torch.device) -> None:
        shapes, self._kept = [onnx_file.dimensions(each) for each in values], 1 - rate
        sizes = [prod(shape) + -prod(shape) % _ALIGNMENT for shape in shapes]
        self._all = torch.ones(sum(sizes), dtype=torch_type(values[0]), device=device)
        self.tensors = {
            value.name: part[: prod(shape)].view(shape)
            for value, shape, part in zip(values, shapes, torch.split(self._all, sizes), strict=True)
        }

    def draw(self) -> None:
        """Fill them anew."""
        self._all.bernoulli_(self._kept).div_(self._kept)


class Runner:
    """One way, for images of one shape. A model whose batch is fixed runs as often as it takes."""

    def __init__(self, file: OnnxFile, way: Way, shape: torch.Size, settings: Settings, device: torch.device) -> None:
        count, batch = shape[0], file.batch or shape[0]
        model = cut(file, way, (batch, *shape[1:]), settings.samples)
        masks = onnx_file.masks(model.graph)
        self._masks = Masks(masks, settings.rate, device) if masks else None
        given = dict(self._masks.tensors) if self._masks else {}
        for each in model.graph.input:
            if each.name not in given:
                given[each.name] = torch.ones(onnx_file.dimensions(each), dtype=torch_type(each), device=device)
        self._images, self.session = given[file.image.name], Session(model, given, settings, device)
        self._outputs = self.session.outputs
        if batch != count:
            self._outputs = tuple(each.new_empty(count, *each.shape[1:]) for each in self._outputs)
        weights = [each for each in file.model.graph.initializer if each.name == WEIGHT and way == "last_layer"]
        self._results = (
            *self._outputs,
            *(torch.tensor(onnx.numpy_helper.to_array(each), device=device) for each in weights),
        )

    def __call__(self, images: Tensor) -> tuple[Tensor, ...]:
        """Run on the stream that it was made on."""
        if self._masks:
            self._masks.draw()
        if self._outputs is self.session.outputs:
            self._images.copy_(images)
            self.session()
            return self._results
        for start in range(0, len(images), len(self._images)):
            part = images[start : start + len(self._images)]
            self._images[: len(part)] = part
            self.session()
            for whole, output in zip(self._outputs, self.session.outputs, strict=True):
                whole[start : start + len(part)] = output[: len(part)]
        return self._results


def cut(file: OnnxFile, way: Way, shape: tuple[int, ...], samples: int) -> onnx.ModelProto:
    """The graph that one way needs, for images of one shape."""
    model = deepcopy(file.model)
    if way != "dropout":
        remove_masks(model.graph)
    onnx_file.keep_outputs(model.graph, [*file.outputs, FEATURES] if way == "last_layer" else file.outputs)
    for each in model.graph.input:
        if each.name == file.image.name:
            onnx_file.set_dimensions(each, shape)
        elif each.name == PIXEL_MASK:
            sides = zip(onnx_file.dimensions(each), (shape[0], *shape[2:]), strict=True)
            onnx_file.set_dimensions(each, [fixed or free for fixed, free in sides])
    # Exporters leave names, or the sizes of their example, where the shapes now follow from the input's.
    del model.graph.value_info[:]
    for each in model.graph.output:
        each.type.tensor_type.ClearField("shape")
    return sampled(model, samples) if way == "dropout" else model
