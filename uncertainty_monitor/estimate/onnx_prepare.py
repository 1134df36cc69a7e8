"""Writes an ONNX file that the estimator can sample."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch

from uncertainty_monitor import __version__
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.onnx import model_file
from uncertainty_monitor.estimate.onnx.export import exported
from uncertainty_monitor.estimate.onnx.masks import expose_classifier, mask_head
from uncertainty_monitor.estimate.onnx.model_file import PREPARED, OnnxFile, onnx, onnx_errors
from uncertainty_monitor.estimate.onnx.network import OnnxRunner
from uncertainty_monitor.estimate.pipeline.layouts import Size
from uncertainty_monitor.estimate.pipeline.network import ModelInfo
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.torch.network import Detector
from uncertainty_monitor.files.destination import check_replaceable, staged

#: What a model that takes any size is tried at.
_TRIAL_SIZE = (640, 640)


def export(detector: Detector, out: Path, size: Size, *, float16: bool = False, plain: bool = False) -> ModelInfo:
    """Export a torch detector, for images of (height, width). A `plain` file has no masks, so any runtime runs it."""
    check_destination(out)
    with onnx_errors("the model cannot be exported to ONNX"):
        model = exported(detector, size, float16=float16, plain=plain)
    with _written(model, out) as file:
        return file.info


def add_dropout(source: Path, out: Path, at: Sequence[str] = ()) -> tuple[ModelInfo, list[str]]:
    """Give a stock export a head to sample. Returns the new file's metadata, and the tensors that are masked."""
    stock = OnnxFile(source)
    if out.exists() and out.samefile(source):
        raise InputError(f"{out} is the model itself. Choose another --out")
    check_destination(out)
    if "dropout" in stock.info.variants:
        raise InputError(f"{source}: is prepared already. Use it as it is, or prepare the original")
    if stock.batch > 1:
        raise InputError(
            f"{source}: takes only batches of {stock.batch}. Export it with a batch of 1, or a dynamic one"
        )
    with onnx_errors(f"{source}: cannot be prepared"):
        if "last_layer" not in stock.info.variants:
            expose_classifier(stock.model.graph, stock.outputs)
        sites = mask_head(stock.model, stock.outputs, at)
    with _written(stock.model, out) as file, onnx_errors(f"{source}: cannot be sampled"):
        images = torch.rand(1, 3, *(file.info.size or file.trained_size() or _TRIAL_SIZE))
        outputs = OnnxRunner(file, "dropout", images.shape, Settings(samples=16, rate=0.5), images.device)(images)
        if all((output == output[:1]).all() for output in outputs):
            raise InputError(f"{source}: dropout at {', '.join(sites)} changes no output. Name other tensors with --at")
        return file.info, sites


def check_destination(out: Path) -> None:
    """Refuse to overwrite a file that `prepare` did not write."""
    if out.suffix.lower() != ".onnx":
        raise InputError(f"{out}: must end in .onnx, which is how the estimator knows it")
    check_replaceable(out, "a file from `uncertainty-monitor prepare`", ours=_is_ours(out))


def _is_ours(path: Path) -> bool:
    try:
        return path.is_file() and PREPARED in OnnxFile(path).metadata
    except InputError:
        return False


@contextmanager
def _written(model: onnx.ModelProto, out: Path) -> Iterator[OnnxFile]:
    """The model, read back from a hidden file that becomes `out` if the context ends without an error."""
    onnx.helper.set_model_props(model, model_file.metadata(model) | {PREPARED: __version__})
    with staged(out.parent) as hidden:
        with onnx_errors(f"{out}: cannot be written"):
            (new := hidden / out.name).write_bytes(model.SerializeToString())
        yield OnnxFile(new)
