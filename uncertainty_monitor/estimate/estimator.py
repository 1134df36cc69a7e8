"""Detections with their uncertainty from an image. Only the image and one small result are copied."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.estimates import Estimates, Pixels
from uncertainty_monitor.estimate.failure import predictor
from uncertainty_monitor.estimate.pipeline.capture import Captured
from uncertainty_monitor.estimate.pipeline.layouts import LAYOUTS, SEGMENTATION, Size, scaled
from uncertainty_monitor.estimate.pipeline.methods import choose_method, layout_name
from uncertainty_monitor.estimate.pipeline.network import Network
from uncertainty_monitor.estimate.pipeline.preprocess import input_size
from uncertainty_monitor.estimate.pipeline.stages import Pipeline
from uncertainty_monitor.estimate.segmentation.stages import Segmenter
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.torch.network import Detector, TorchNetwork, from_hugging_face

_SIZES_KEPT, _LARGEST_SIDE = 4, 16384


class Estimator:
    """Give `detectors` to use torch modules of your own, in place of those that the settings name."""

    def __init__(self, settings: Settings, detectors: Sequence[Detector] = ()) -> None:
        self.device = _device(settings.device)
        # ONNX Runtime cannot share the default stream, and nor can a CUDA graph be captured from it.
        self._stream = torch.cuda.Stream(self.device) if self.device.type == "cuda" else None  # type: ignore[no-untyped-call]
        with self._on_device():
            self._predictor = predictor.load(Path(settings.failure)).to(self.device) if settings.failure else None
            networks = [TorchNetwork(detector, settings, self.device) for detector in detectors]
            self._networks: Sequence[Network] = networks or [
                self._load(name, settings) for name in _members(settings.model)
            ]
        self.method = choose_method(settings, [network.info for network in self._networks])
        #: Whether its estimates have maps.
        self.segments = layout_name(settings, self._networks[0].info) == SEGMENTATION
        self._settings = settings
        self._pipeline = lru_cache(_SIZES_KEPT)(self._build)

    def __call__(self, image: Pixels) -> Estimates:
        """Detect in an RGB image of shape (height, width, 3). The first of each size takes longer."""
        if image.shape[2:] != (3,) or image.dtype != np.uint8 or not image.size or max(image.shape) > _LARGEST_SIDE:
            wanted = f"(height, width, 3) of uint8, with sides up to {_LARGEST_SIDE}"
            raise InputError(f"an image must be {wanted}, not {image.shape} of {image.dtype}")
        with torch.no_grad(), self._on_device():
            return self._pipeline(image.shape[:2])(image)

    def scaled_size(self, image: Size) -> Size:
        """The size that an image of this size is scaled to for the model, without any padding."""
        info = self._networks[0].info
        size = input_size(self._settings, info, image)
        return size if self.segments else scaled(LAYOUTS[layout_name(self._settings, info)], image, size)

    def _on_device(self) -> torch.cuda.StreamContext | nullcontext[None]:
        return torch.cuda.stream(self._stream) if self._stream else nullcontext()

    def _build(self, size: Size) -> Callable[[Pixels], Estimates]:
        pipeline = (Segmenter if self.segments else Pipeline)(
            self._networks, self.method, self._settings, size, self.device
        )
        if self._predictor is None:
            return pipeline
        # It reads the image that the pipeline has uploaded.
        predict = Captured(self._predictor.probability, fuse=False)
        return lambda image: pipeline(image)._replace(failure=predict(pipeline.preprocess.image).item())

    def _load(self, name: str, settings: Settings) -> Network:
        if Path(name).suffix.lower() == ".onnx":
            from uncertainty_monitor.estimate.onnx.network import OnnxNetwork  # noqa: PLC0415 (an extra of its own)

            return OnnxNetwork(Path(name), settings, self.device)
        return TorchNetwork(from_hugging_face(name), settings, self.device)


def _members(names: Sequence[str]) -> list[str]:
    """A folder is one Hugging Face model if it has a config.json, and otherwise its ONNX files."""
    if not names:
        raise InputError("model is not set. Give an ONNX file, a folder or a Hugging Face name")
    members: list[str] = []
    for name in names:
        folder = Path(name).expanduser()
        if folder.is_dir() and not (folder / "config.json").exists():
            if not (files := sorted(folder.glob("*.onnx"))):
                raise InputError(f"{name}: holds neither a config.json nor an ONNX file")
            members += map(str, files)
        else:
            members.append(str(folder) if name.startswith("~") else name)
    return members


def _device(name: str) -> torch.device:
    """A GPU that is there but cannot be used is an error even for auto, since the CPU would be too slow unnoticed."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() or Path("/dev/nvidia0").exists() else "cpu"
    if name == "cpu":
        return torch.device(name)
    kind, _, index = name.partition(":")
    if kind != "cuda" or not (index or "0").isdecimal():
        raise InputError(f"device is {name!r}. Use auto, cpu, cuda or cuda:N")
    if int(index or 0) >= (count := torch.cuda.device_count() if torch.cuda.is_available() else 0):
        raise InputError(
            f"device {name} cannot be used: torch {torch.__version__} finds {count} GPUs. "
            "Check the driver, or set device to cpu"
        )
    return torch.device("cuda", int(index or 0))
