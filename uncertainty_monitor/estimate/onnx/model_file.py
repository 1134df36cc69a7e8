"""An ONNX file's metadata, and small queries and edits on its graph."""

from __future__ import annotations

import ast
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from uncertainty_monitor.config.schema import validate
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.pipeline.layouts import Size
from uncertainty_monitor.estimate.pipeline.network import ModelInfo, Normalisation, Variant
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.extras import how_to_install

# ONNX Runtime reads this when imported, so other modules import it from here.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
try:
    import onnx
    import onnxruntime  # type: ignore[import-untyped]
except ImportError as missing:
    advice = how_to_install("onnx-gpu")
    raise InputError(f"ONNX needs the `onnx-gpu` extra, or `onnx` on a CPU ({missing}). {advice}") from None

onnxruntime.disable_telemetry_events()  # In case the program had imported it already.

__all__ = ["onnx", "onnxruntime"]

#: Every name that `prepare` adds begins so.
OURS = "uncertainty_monitor."
#: Keys of the metadata.
PREPARED, LAYOUT, CLASSES = f"{OURS}prepared", f"{OURS}layout", f"{OURS}classes"
FINGERPRINT, NORMALISATION = f"{OURS}fingerprint", f"{OURS}normalisation"
#: The masks' inputs are numbered after the first. The others are the input and the weight of the last linear layer.
MASK, FEATURES, WEIGHT = f"{OURS}mask.", f"{OURS}features", f"{OURS}weight"
PIXEL_MASK = "pixel_mask"
FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)
_LONGEST_LITERAL = 1 << 20


@contextmanager
def onnx_errors(what: str) -> Iterator[None]:
    """Make a failure one line. The errors of protobuf, onnx and ONNX Runtime have no narrower base than Exception."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001
        reason = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise InputError(f"{what}: {reason[:400]}") from None


class OnnxFile:
    """A detector's file, read and checked."""

    def __init__(self, path: Path) -> None:
        with onnx_errors(f"{path}: cannot be read as an ONNX model"):
            self.path, self.model = path, onnx.load(path, format="protobuf")
        graph, self.metadata = self.model.graph, metadata(self.model)
        if not graph.output:
            raise InputError(f"{path}: cannot be read as an ONNX model: it has no graph")
        if self.metadata.get("task", "detect") != "detect":
            raise InputError(f"{path}: its task is {self.metadata['task']!r}. Export a model whose task is 'detect'")
        self.image = self._image()
        #: The only batch that it takes, or 0.
        self.batch, _, height, width = dimensions(self.image)
        self.outputs = self._outputs()
        possible: dict[Variant, bool] = {
            "plain": True,
            "dropout": bool(masks(graph)),
            "last_layer": {FEATURES, WEIGHT} <= {each.name for each in graph.output},
        }
        variants = frozenset(filter(possible.get, possible))
        size = (height, width) if height and width else None
        self.info = ModelInfo(self._layout(), self._classes(), size, variants, self._normalisation())

    def trained_size(self) -> Size | None:
        """The size that Ultralytics exported it for, even if it takes others."""
        match self._literal("imgsz"):
            case [int(height), int(width)] if min(height, width) > 0:
                return height, width
        return None

    def _image(self) -> onnx.ValueInfoProto:
        given = [
            each for each in inputs(self.model.graph) if each.name != PIXEL_MASK and not each.name.startswith(MASK)
        ]
        match [(dimensions(each), each.type.tensor_type.elem_type in FLOATS) for each in given]:
            case [([_, 0 | 3, _, _], True)]:
                return given[0]
        found = "; ".join(onnx.helper.printable_value_info(each) for each in given) or "nothing"
        raise InputError(f"{self.path}: must take only images (batch, 3, height, width) of floats, but takes {found}")

    def _outputs(self) -> list[str]:
        """Logits and then boxes where there are such, and otherwise all in the file's order."""
        names = [each.name for each in self.model.graph.output if each.name not in (FEATURES, WEIGHT)]
        pairs = ([logits, "pred_boxes"] for logits in ("logits", "pred_logits"))
        return next((pair for pair in pairs if set(pair) <= set(names)), names)

    def _layout(self) -> str:
        stated = self.metadata
        if LAYOUT in stated:
            return stated[LAYOUT]
        if "task" not in stated:  # The first YOLOv5 writes just these keys. One that segments has a second output.
            keys = {key for key in stated if not key.startswith(OURS)}
            return "yolov5" if keys == {"stride", "names"} and len(self.outputs) == 1 else ""
        name = stated.get("description", "").partition(" trained on ")[0] + stated.get("head", "")
        if re.search("rt-?detr", name, re.IGNORECASE):
            return "rt_detr"
        arguments = self._literal("args")
        suppressed = isinstance(arguments, dict) and arguments.get("nms") is True
        end_to_end = self._literal("end2end") if "end2end" in stated else "yolov10" in name.lower()
        return "yolo_end_to_end" if suppressed or end_to_end else "yolov8"

    def _classes(self) -> tuple[str, ...]:
        key = CLASSES if CLASSES in self.metadata else "names"
        names = self._literal(key, json.loads) if key == CLASSES else self._literal(key)
        if isinstance(names, dict) and set(names) == set(range(len(names))):
            names = [names[index] for index in range(len(names))]
        return tuple(map(str, names)) if isinstance(names, list) else ()

    def _normalisation(self) -> Normalisation | None:
        if NORMALISATION not in self.metadata:
            return None
        match self._literal(NORMALISATION, json.loads):
            case [list(mean), list(std), bool(bgr)]:
                pixels = validate(Settings, {"mean": mean, "std": std})
                return Normalisation(pixels.mean, pixels.std, bgr)
        raise InputError(f"{self.path}: its metadata {NORMALISATION} is damaged. Prepare it again")

    def _literal(self, key: str, parse: Any = ast.literal_eval) -> Any:
        """A value of the metadata, or None if it is absent or no literal. Nothing in it is ever run."""
        try:
            return parse(self.metadata.get(key, "")[:_LONGEST_LITERAL])
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return None


def metadata(model: onnx.ModelProto) -> dict[str, str]:
    """The model's metadata as a dict."""
    return {each.key: each.value for each in model.metadata_props}


def dimensions(value: onnx.ValueInfoProto) -> list[int]:
    """A tensor's shape, with 0 for a dimension that is not fixed."""
    return [max(each.dim_value, 0) for each in value.type.tensor_type.shape.dim]


def set_dimensions(value: onnx.ValueInfoProto, shape: Sequence[int]) -> None:
    """Fix a tensor's shape."""
    value.CopyFrom(onnx.helper.make_tensor_value_info(value.name, value.type.tensor_type.elem_type, shape))


def inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """The graph's inputs, without the weights that old exporters list among them."""
    weights = {each.name for each in graph.initializer}
    return [each for each in graph.input if each.name not in weights]


def masks(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """The inputs that are dropout's masks."""
    return [each for each in graph.input if each.name.startswith(MASK)]


def constants(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    """The tensors whose values the file holds."""
    stated = {node.output[0]: node.attribute[0] for node in graph.node if node.op_type == "Constant"}
    tensors = {name: value.t for name, value in stated.items() if value.HasField("t")}
    return tensors | {each.name: each for each in graph.initializer}


def branches(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    """The graphs within an If, a Loop or a Scan."""
    return [each.g for each in node.attribute if each.HasField("g")]


def reads(node: onnx.NodeProto) -> set[str]:
    """The tensors that a node or its branches read."""
    return set(node.input).union(*(reads(inner) for branch in branches(node) for inner in branch.node)) - {""}


def downstream(graph: onnx.GraphProto, names: set[str]) -> set[str]:
    """These tensors, and all that depend on them."""
    found = set(names)
    for node in graph.node:
        if not found.isdisjoint(reads(node)):
            found.update(node.output)
    return found - {""}


def replace(field: Any, items: Sequence[Any]) -> None:
    """Set a repeated field. The items may be its own."""
    del field[:]
    field.extend(items)


def keep_outputs(graph: onnx.GraphProto, names: Sequence[str]) -> None:
    """Leave only these outputs, in this order, and what they need."""
    outputs, needed, nodes = {each.name: each for each in graph.output}, set(names), []
    for node in reversed(graph.node):
        if not needed.isdisjoint(node.output):
            nodes.append(node)
            needed |= reads(node)
    replace(graph.output, [outputs[name] for name in names])
    replace(graph.node, nodes[::-1])
    replace(graph.input, [each for each in inputs(graph) if each.name in needed])
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in needed:
            del graph.initializer[index]
