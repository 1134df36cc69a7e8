"""Dropout as a product with a mask that is an input. ONNX Runtime deletes Dropout nodes, or repeats their masks.

In the file each mask is one number, and with ones the model is the original. They get their shapes when it is loaded.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.onnx import model_file
from uncertainty_monitor.estimate.onnx.model_file import FEATURES, FLOATS, MASK, WEIGHT, onnx

_WEIGHTED = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
#: How many of a node's first inputs its values come from. The others only choose or arrange them.
_VALUE_INPUTS = {"Shape": 0, "Size": 0, "Gather": 1, "GatherElements": 1, "GatherND": 1}


def mask_head(model: onnx.ModelProto, outputs: Sequence[str], at: Sequence[str] = ()) -> list[str]:
    """Mask the tensors `at`, or else what goes into the last weighted layers. Returns those tensors' names."""
    graph = model.graph
    varying = model_file.downstream(graph, {each.name for each in model_file.inputs(graph)})
    readers = list(graph.node) if at else _last_layers(graph, outputs, varying)
    sites = list(dict.fromkeys(at or [layer.input[0] for layer in readers]))
    if not sites:
        raise InputError("no weighted layer leads to its outputs. Name the head's inputs with --at")
    known = onnx.shape_inference.infer_shapes(model).graph
    types = {each.name: each.type.tensor_type.elem_type for each in (*known.input, *known.value_info, *known.output)}
    for site in sites:
        if site not in varying or types.get(site) not in FLOATS or not any(site in node.input for node in readers):
            raise InputError(f"{site!r} is no tensor of floats between its image and its outputs. Check --at")
    if len({types[site] for site in sites}) > 1:
        raise InputError("its head mixes float16 and float32. Name tensors of one type with --at")
    products = {site: _product(graph, site, f"{site}.dropped", types[site]) for site in sites}
    masked = {site: product.output[0] for site, product in products.items()}
    for reader in readers:
        reader.input[:] = [masked.get(name, name) for name in reader.input]
    nodes = [products[each.name] for each in graph.input if each.name in products]
    for node in graph.node:
        nodes += [node, *(products[name] for name in node.output if name in products)]
    model_file.replace(graph.node, nodes)
    return sites


def expose_classifier(graph: onnx.GraphProto, outputs: Sequence[str]) -> None:
    """If the first output is a 1x1 convolution's, as a segmentation's is, add that layer's features and weight."""
    makers = {name: node for node in graph.node for name in node.output}
    layer = makers.get(outputs[0])
    while layer and layer.op_type in ("Identity", "Resize", "Softmax"):
        layer = makers.get(layer.input[0])
    if not layer or layer.op_type != "Conv" or not (stored := model_file.constants(graph).get(layer.input[1])):
        return
    if stored.dims[2:] == [1, 1]:
        weight = onnx.numpy_helper.to_array(stored)[..., 0, 0]
        graph.node.append(onnx.helper.make_node("Identity", [layer.input[0]], [FEATURES]))
        graph.initializer.append(onnx.numpy_helper.from_array(weight, WEIGHT))
        graph.output.append(onnx.helper.make_tensor_value_info(FEATURES, stored.data_type, [None] * len(stored.dims)))
        graph.output.append(onnx.helper.make_tensor_value_info(WEIGHT, stored.data_type, weight.shape))


def mask_dropouts(graph: onnx.GraphProto) -> None:
    """Put a mask in the place of each Dropout node that is switched on, in a float32 graph."""
    stored = model_file.constants(graph)
    for node in graph.node:
        # After the data come the rate and, except in an attention, whether it is training.
        if node.op_type == "Dropout" and all(onnx.numpy_helper.to_array(stored[name]) for name in node.input[1:]):
            node.CopyFrom(_product(graph, node.input[0], node.output[0], onnx.TensorProto.FLOAT))


def remove_masks(graph: onnx.GraphProto) -> None:
    """Make each product an Identity, which ONNX Runtime drops."""
    for node in graph.node:
        if any(name.startswith(MASK) for name in node.input):
            kept = [name for name in node.input if not name.startswith(MASK)]
            node.CopyFrom(onnx.helper.make_node("Identity", kept, list(node.output)))


def _product(graph: onnx.GraphProto, source: str, result: str, element: int) -> onnx.NodeProto:
    mask = f"{MASK}{len(model_file.masks(graph))}"
    graph.input.append(onnx.helper.make_tensor_value_info(mask, element, []))
    return onnx.helper.make_node("Mul", [source, mask], [result], name=f"{mask}.product")


def _last_layers(graph: onnx.GraphProto, outputs: Sequence[str], varying: set[str]) -> list[onnx.NodeProto]:
    """Walk back from the outputs, and stop on each path at the first layer with learnt weights."""
    stored = model_file.constants(graph)
    wanted, layers = set(outputs), []
    for node in reversed(graph.node):
        if varying.isdisjoint(wanted.intersection(node.output)):
            continue
        if node.op_type in _WEIGHTED and node.input[1] not in varying and not _counts_bins(stored.get(node.input[1])):
            layers.append(node)
        else:
            wanted.update(node.input[: _VALUE_INPUTS.get(node.op_type)])
    return layers[::-1]


def _counts_bins(weight: onnx.TensorProto | None) -> bool:
    """YOLOv8 takes the mean of a side's bins with a convolution whose weights are 0, 1, 2 and so on."""
    if weight is None:
        return False
    values = onnx.numpy_helper.to_array(weight).ravel()
    return np.array_equal(values, np.arange(len(values)))
