"""Rewrite a graph with masks so that what depends on them is sampled, and all else runs once.

The samples of a tensor lie one after another along its first axis. A node that treats that axis as a batch runs once
for them all. Any other is copied for each sample, which is slower but right for every operator.
"""

from __future__ import annotations

from copy import deepcopy
from typing import Any

import numpy as np

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.onnx import model_file
from uncertainty_monitor.estimate.onnx.model_file import OURS, onnx

_ELEMENTWISE = {
    *("Abs", "Add", "And", "Cast", "Clip", "Div", "Elu", "Equal", "Erf", "Exp", "Floor", "Gelu", "Greater"),
    *("HardSigmoid", "HardSwish", "Identity", "IsNaN", "LeakyRelu", "Less", "Log", "Max", "Min", "Mish", "Mod", "Mul"),
    *("Neg", "Not", "Or", "Pow", "Reciprocal", "Relu", "Sigmoid", "Softplus", "Sqrt", "Sub", "Tanh", "Where"),
}
_RESHAPES = {"Flatten", "Reshape", "Squeeze", "Unsqueeze"}
_BATCHED = {"AveragePool", "GlobalAveragePool", "MaxPool", "Conv", "ConvTranspose"}
_BATCHED |= {"BatchNormalization", "InstanceNormalization"}
#: Those that work along the attribute `axis`, with its default. Softmax's old default, 1, acts the same.
_ALONG_AXIS = {"ArgMax": 0, "Gather": 0, "LayerNormalization": -1, "Softmax": -1, "Split": 0, "TopK": -1}
#: Those that work along several, and which input lists them when no attribute does.
_ALONG_AXES = {"ReduceMax": 1, "ReduceMean": 1, "ReduceSum": 1, "Slice": 3}
#: From this operator set, Split must be told how many parts to make.
_SPLIT_COUNTS = 18


def sampled(model: onnx.ModelProto, samples: int) -> onnx.ModelProto:
    """From a model whose inputs have fixed shapes, one whose masks and outputs hold `samples` samples."""
    from onnxscript import ir, optimizer  # noqa: PLC0415 (slow, and only dropout needs it)

    # Folding turns the arithmetic on shapes into constants, and so finds the shape of each tensor.
    folded = ir.from_proto(model)
    optimizer.inline(folded)
    optimizer.fold_constants(folded, onnx_shape_inference=True)
    result: onnx.ModelProto = ir.to_proto(folded)
    model_file.keep_outputs(result.graph, [each.name for each in result.graph.output])
    _Sampler(result, samples).rewrite()
    return result


class _Sampler:
    def __init__(self, model: onnx.ModelProto, samples: int) -> None:
        graph = self._graph = model.graph
        self._samples = samples
        self._opset = max(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
        self._constants = model_file.constants(graph)
        stated = (
            each for each in (*graph.input, *graph.value_info, *graph.output) if each.type.tensor_type.HasField("shape")
        )
        #: Of one sample, where it is wholly known.
        self._shapes = {each.name: shape for each in stated if all(shape := model_file.dimensions(each))}
        self._shapes |= {name: list(tensor.dims) for name, tensor in self._constants.items()}
        self._masks = {each.name: each for each in model_file.masks(graph)}
        self._varying = model_file.downstream(graph, set(self._masks))
        #: By a tensor's old name: the tensor that holds all its samples, and those that hold one each.
        self._together: dict[str, str] = {name: name for name in self._masks}
        self._apart: dict[str, list[str]] = {}
        self._nodes: list[onnx.NodeProto] = []

    def rewrite(self) -> None:
        graph = self._graph
        for node in graph.node:
            if self._varying.isdisjoint(node.output):
                self._nodes.append(node)
                continue
            self._shape_mask(node)
            if (given := self._batched_inputs(node)) is None:
                self._copy(node)
            elif node.op_type in _RESHAPES:
                shape = self._constant(self._stacked(node.output[0]))
                self._together[node.output[0]] = self._add("Reshape", [given[0], shape])
            else:
                self._together.update(zip(node.output, self._like(node, given, "samples"), strict=True))
        for output in graph.output:
            output.name = self._add("Identity", [self._joined(output.name)])
            output.type.tensor_type.ClearField("shape")
        model_file.replace(graph.node, self._nodes)
        del graph.value_info[:]

    def _shape_mask(self, node: onnx.NodeProto) -> None:
        """A mask takes the shape of what it multiplies."""
        for name in self._masks.keys() & node.input:
            if not (shape := self._shapes.get(node.output[0])):
                raise InputError(f"the shape of {node.input[0]!r} is not fixed. Prepare the model with another --at")
            self._shapes[name] = shape
            model_file.set_dimensions(self._masks[name], self._stacked(name))

    def _batched_inputs(self, node: onnx.NodeProto) -> list[str] | None:
        """The inputs with which the node gives all samples at once, or None if there are none."""
        names, kind = list(node.input), node.op_type
        varying = [name for name in names if name in self._varying]
        if node.domain or not varying or not all(self._shapes.get(name) for name in (*varying, *node.output)):
            return None
        if varying == names[:1] and self._keeps_first_axis(node):
            return [self._joined(names[0]), *names[1:]]
        if not all(name in self._shapes for name in names if name):
            return None
        result = self._shapes[node.output[0]]
        # Inputs whose first axis is the result's.
        level = {
            name
            for name in names
            if name and (len(self._shapes[name]), self._shapes[name][:1]) == (len(result), result[:1])
        }
        if kind in _ELEMENTWISE and level.issuperset(varying):
            return [
                self._joined(name) if name in varying or (name in level and result[0] > 1) else name for name in names
            ]
        paired = kind == "GridSample" or (kind == "MatMul" and len(result) > 2)  # noqa: PLR2004
        paired |= kind in ("Concat", "GatherElements") and _attribute(node, "axis", 0) % len(result) != 0
        return [self._joined(name) for name in names] if paired and level.issuperset(names) else None

    def _keeps_first_axis(self, node: onnx.NodeProto) -> bool:
        """Whether more rows of its first input just give more rows of its results."""
        kind, rank = node.op_type, len(self._shapes[node.input[0]])
        if kind in _ALONG_AXIS:
            return bool(_attribute(node, "axis", _ALONG_AXIS[kind]) % rank)
        if kind in _ALONG_AXES:
            listed = [self._constants.get(name) for name in node.input[_ALONG_AXES[kind] :][:1]]
            axes = (
                onnx.numpy_helper.to_array(listed[0]).tolist() if listed and listed[0] else _attribute(node, "axes", [])
            )
            return bool(axes) and all(axis % rank for axis in axes)
        if kind == "Transpose":
            return bool(_attribute(node, "perm", [rank - 1])[0] == 0)
        if kind == "MatMul":
            return rank > 1 and len(self._shapes.get(node.input[1], ())) in (1, 2)
        if kind == "Gemm":
            return not _attribute(node, "transA", 0) and all(
                len(self._shapes.get(name, ())) == 1 for name in node.input[2:]
            )
        return kind in _RESHAPES or (kind in _BATCHED and len(node.output) == 1)

    def _copy(self, node: onnx.NodeProto) -> None:
        if model_file.branches(node):
            raise InputError(
                f"the head holds a node of type {node.op_type}, which cannot be sampled. Export the model without it"
            )
        given = [self._parted(name) if name in self._varying else [name] * self._samples for name in node.input]
        copies = [self._like(node, [each[index] for each in given], str(index)) for index in range(self._samples)]
        self._apart.update(zip(node.output, map(list, zip(*copies, strict=True)), strict=True))

    def _joined(self, name: str) -> str:
        """All the samples of a tensor as one. A tensor that does not vary is repeated."""
        if name not in self._together:
            if name in self._apart or name not in self._shapes:
                self._together[name] = self._add("Concat", self._apart.get(name, [name] * self._samples), axis=0)
            else:
                repeats = [self._samples] + [1] * (len(self._shapes[name]) - 1)
                self._together[name] = self._add("Tile", [name, self._constant(repeats)])
        return self._together[name]

    def _parted(self, name: str) -> list[str]:
        if name not in self._apart:
            parts = self._apart[name] = [f"{name}.{OURS}{index}" for index in range(self._samples)]
            count: dict[str, Any] = {"num_outputs": self._samples} if self._opset >= _SPLIT_COUNTS else {}
            self._nodes.append(onnx.helper.make_node("Split", [self._together[name]], parts, axis=0, **count))
        return self._apart[name]

    def _stacked(self, name: str) -> list[int]:
        first, *rest = self._shapes[name]
        return [first * self._samples, *rest]

    def _like(self, node: onnx.NodeProto, given: list[str], suffix: str) -> list[str]:
        twin, results = deepcopy(node), [name and f"{name}.{OURS}{suffix}" for name in node.output]
        twin.name, twin.input[:], twin.output[:] = results[0], given, results
        self._nodes.append(twin)
        return results

    def _add(self, kind: str, given: list[str], **attributes: Any) -> str:
        result = f"{OURS}{len(self._nodes)}"
        self._nodes.append(onnx.helper.make_node(kind, given, [result], name=result, **attributes))
        return result

    def _constant(self, values: list[int]) -> str:
        return self._add("Constant", [], value=onnx.numpy_helper.from_array(np.array(values, np.int64)))


def _attribute(node: onnx.NodeProto, name: str, default: Any) -> Any:
    return next((onnx.helper.get_attribute_value(each) for each in node.attribute if each.name == name), default)
