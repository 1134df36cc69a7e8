"""A torch detector as an ONNX model, with masks where the torch back end has dropout."""

from __future__ import annotations

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from onnxscript import optimizer
from torch import Tensor, nn

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.onnx import model_file
from uncertainty_monitor.estimate.onnx.masks import mask_dropouts, mask_head
from uncertainty_monitor.estimate.onnx.model_file import FEATURES, WEIGHT, onnx, onnxruntime
from uncertainty_monitor.estimate.onnx.session import session_options
from uncertainty_monitor.estimate.pipeline.layouts import Size
from uncertainty_monitor.estimate.torch.dropout import head_dropout
from uncertainty_monitor.estimate.torch.network import Detector
from uncertainty_monitor.files.temporary import temporary_folder

_OPSET = 18
_SINGLE, _HALF = model_file.FLOATS


class _WithFeatures(nn.Module):
    """Gives the inputs of the last layers, if they are wanted, before the detector's outputs."""

    def __init__(self, detector: Detector, *, last_layer: bool) -> None:
        super().__init__()
        self.detector, self._last_layer = detector, last_layer

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        if not self._last_layer:
            return tuple(self.detector(images))
        features: list[Tensor] = []
        with self.detector.recording(features):
            outputs = self.detector(images)
        return (torch.cat(features, dim=-1), *outputs)


def exported(detector: Detector, size: Size, *, float16: bool, plain: bool) -> onnx.ModelProto:
    """For one image of that size. A `plain` model has no masks, and only the detector's own outputs."""
    detector = deepcopy(detector).eval().requires_grad_(requires_grad=False).to("cpu", torch.float32)
    last_layer = bool(detector.last_layers) and not plain
    model = _traced(detector, size, "" if plain else detector.head, last_layer=last_layer)
    if any(node.op_type.startswith(("Random", "Bernoulli")) for node in model.graph.node):
        raise InputError("the model draws random numbers, as Dropout2d does. Only nn.Dropout can become a mask")
    mask_dropouts(model.graph)
    model = _folded(model)
    if not plain and not model_file.masks(model.graph):
        mask_head(model, [each.name for each in model.graph.output if each.name != FEATURES])
    if last_layer:
        weight = detector.last_weight().numpy()
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, WEIGHT))
        model.graph.output.append(onnx.helper.make_tensor_value_info(WEIGHT, _SINGLE, weight.shape))
    if float16:
        _halve(model.graph)
    metadata = {model_file.LAYOUT: detector.info.layout, model_file.CLASSES: json.dumps(detector.info.classes)}
    if detector.info.normalisation:
        metadata[model_file.NORMALISATION] = json.dumps(detector.info.normalisation)
    onnx.helper.set_model_props(model, metadata | {model_file.FINGERPRINT: detector.fingerprint()})
    return model


def _traced(detector: Detector, size: Size, head: str, *, last_layer: bool) -> onnx.ModelProto:
    module, images = _WithFeatures(detector, last_layer=last_layer).eval(), torch.zeros(1, 3, *size)
    names = [FEATURES] * last_layer
    names += ["logits", "pred_boxes"] if detector.info.layout == "detr" else []
    with ExitStack() as stack:
        stack.enter_context(_quiet())
        if getattr(getattr(detector.module, "config", None), "model_type", "") == "detr":
            for attention in (each for name, each in detector.module.named_modules() if name.endswith("_attn")):
                attention.register_forward_pre_hook(_attend_to_all, with_kwargs=True)
        if head:
            stack.enter_context(head_dropout(detector.module.get_submodule(head), 1))
        program: Any = torch.onnx.export(
            module,
            (images,),
            input_names=["images"],
            output_names=names,
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
            optimize=False,  # It would fold dropout on DETR's first, constant queries into one draw.
        )
    model: onnx.ModelProto = program.model_proto
    for node in model.graph.node:  # The exporter's notes hold paths of the machine that it ran on.
        del node.metadata_props[:]
    return model


def _attend_to_all(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """No pixel is padding, but a trace cannot know that, and would mask every attention with zeros."""
    return args, kwargs | {"attention_mask": None}


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence the exporter's logs and warnings. Errors are still raised."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)


def _folded(model: onnx.ModelProto) -> onnx.ModelProto:
    """Work out position embeddings, and merge normalisation into the convolutions, while all is still float32."""
    with _quiet():
        model = optimizer.optimize(model)
    options = session_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC  # Standard operators only.
    with temporary_folder() as folder:
        options.optimized_model_filepath = str(folder / "folded.onnx")
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        folded = onnx.load(options.optimized_model_filepath)
    model_file.replace(folded.opset_import, list(model.opset_import))
    del folded.graph.value_info[:]
    return folded


def _halve(graph: onnx.GraphProto) -> None:
    """Make everything float16, but for Resize's scales, which must be float32."""
    scales = {name for node in graph.node if node.op_type == "Resize" for name in node.input[1:]}
    attributes = [each for node in graph.node for each in node.attribute]
    largest = np.finfo(np.float16).max
    for tensor in (*graph.initializer, *(each.t for each in attributes if each.HasField("t"))):
        if tensor.data_type == _SINGLE and tensor.name not in scales:
            values = onnx.numpy_helper.to_array(tensor).clip(-largest, largest).astype(np.float16)
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.asarray(values), tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == _SINGLE:
            attribute.i = _HALF
    for value in (*graph.input, *graph.output):
        if value.type.tensor_type.elem_type == _SINGLE:
            value.type.tensor_type.elem_type = _HALF
