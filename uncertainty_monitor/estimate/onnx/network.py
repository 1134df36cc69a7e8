"""The ONNX back end. Each variant runs its own subgraph, with every shape fixed."""

from __future__ import annotations

from copy import deepcopy
from hashlib import sha256
from math import prod
from pathlib import Path

import torch
from torch import Tensor

from uncertainty_monitor.estimate.onnx import model_file
from uncertainty_monitor.estimate.onnx.masks import remove_masks
from uncertainty_monitor.estimate.onnx.model_file import WEIGHT, OnnxFile, onnx, onnx_errors, onnxruntime
from uncertainty_monitor.estimate.onnx.sampling import sampled
from uncertainty_monitor.estimate.onnx.session import Session, require_provider, torch_type
from uncertainty_monitor.estimate.pipeline.network import Forward, Variant
from uncertainty_monitor.estimate.settings import Settings

#: Elements. Kernels read several at once, and expect a tensor to begin where an allocation could.
_ALIGNMENT = 128


class OnnxNetwork:
    """An ONNX file, on the CPU, CUDA or TensorRT."""

    def __init__(self, path: Path, settings: Settings, device: torch.device) -> None:
        require_provider(settings, device, onnxruntime.get_available_providers())
        self._file, self._settings, self._device = OnnxFile(path), settings, device
        self.info = self._file.info
        if not (self.info.size or settings.height or settings.width):
            self.info = self.info._replace(size=self._file.trained_size())
        if device.type == "cuda":
            onnxruntime.preload_dlls()

    def fingerprint(self) -> str:
        """That of the torch model that it was exported from, or else a digest of its graph."""
        stated = self._file.metadata.get(model_file.FINGERPRINT)
        return stated or sha256(self._file.model.graph.SerializeToString()).hexdigest()[:16]

    def forward(self, variant: Variant) -> Forward:
        """A new function that runs one variant. It returns the same tensors from every call."""
        runner: OnnxRunner | None = None
        failure = f"{self._file.path}: ONNX Runtime cannot run it"

        def run(images: Tensor) -> tuple[Tensor, ...]:
            nonlocal runner
            with onnx_errors(failure):
                runner = runner or OnnxRunner(self._file, variant, images.shape, self._settings, self._device)
                return runner(images)

        return run


class Masks:
    """Dropout's masks, as parts of one tensor that torch draws. A CUDA graph would repeat any that the model drew."""

    def __init__(self, values: list[onnx.ValueInfoProto], rate: float, device: torch.device) -> None:
        shapes, self._kept = [model_file.dimensions(each) for each in values], 1 - rate
        sizes = [prod(shape) + -prod(shape) % _ALIGNMENT for shape in shapes]
        self._all = torch.ones(sum(sizes), dtype=torch_type(values[0]), device=device)
        self.tensors = {
            value.name: part[: prod(shape)].view(shape)
            for value, shape, part in zip(values, shapes, torch.split(self._all, sizes), strict=True)
        }

    def draw(self) -> None:
        """Draw new masks in place."""
        self._all.bernoulli_(self._kept).div_(self._kept)


class OnnxRunner:
    """Runs one variant on images of one shape, in several batches if the model's batch is fixed."""

    def __init__(
        self, file: OnnxFile, variant: Variant, shape: torch.Size, settings: Settings, device: torch.device
    ) -> None:
        count, batch = shape[0], file.batch or shape[0]
        model = subgraph(file, variant, (batch, *shape[1:]), settings.samples)
        masks = model_file.masks(model.graph)
        self._masks = Masks(masks, settings.rate, device) if masks else None
        given = dict(self._masks.tensors) if self._masks else {}
        for each in model.graph.input:
            if each.name not in given:
                given[each.name] = torch.ones(model_file.dimensions(each), dtype=torch_type(each), device=device)
        self._images, self.session = given[file.image.name], Session(model, given, settings, device)
        self._outputs = self.session.outputs
        if batch != count:
            self._outputs = tuple(each.new_empty(count, *each.shape[1:]) for each in self._outputs)
        weights = [each for each in file.model.graph.initializer if each.name == WEIGHT and variant == "last_layer"]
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


def subgraph(file: OnnxFile, variant: Variant, shape: tuple[int, ...], samples: int) -> onnx.ModelProto:
    """The graph that one variant needs, for images of one shape."""
    model = deepcopy(file.model)
    if variant != "dropout":
        remove_masks(model.graph)
    model_file.keep_outputs(
        model.graph, [*file.outputs, model_file.FEATURES] if variant == "last_layer" else file.outputs
    )
    for each in model.graph.input:
        if each.name == file.image.name:
            model_file.set_dimensions(each, shape)
        elif each.name == model_file.PIXEL_MASK:
            sides = zip(model_file.dimensions(each), (shape[0], *shape[2:]), strict=True)
            model_file.set_dimensions(each, [fixed or free for fixed, free in sides])
    # Exporters leave names, or the sizes of their example, where the shapes now follow from the input's.
    del model.graph.value_info[:]
    for each in model.graph.output:
        each.type.tensor_type.ClearField("shape")
    return sampled(model, samples) if variant == "dropout" else model
