"""The first stage for any model: uploads an image, and makes the model's input from it."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.estimates import Pixels
from uncertainty_monitor.estimate.pipeline.capture import Captured
from uncertainty_monitor.estimate.pipeline.layouts import SEGMENTATION, InputTransform, ModelLayout, Size
from uncertainty_monitor.estimate.pipeline.methods import layout_name
from uncertainty_monitor.estimate.pipeline.network import ModelInfo
from uncertainty_monitor.estimate.settings import Method, Settings

#: Pixels right and down: none, and one in each of the eight directions.
SHIFTS = [(0, 0), *((x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y)]
#: DETR's usual shorter side and greatest longer one. The other detectors take a square.
_DETR_SIDES, _USUAL_SIDE = (800, 1333), 640


class Preprocessor:
    """For images of one size. Under the method shifts the input is a batch, with the image once for each of SHIFTS."""

    def __init__(
        self,
        layout: ModelLayout,
        info: ModelInfo,
        settings: Settings,
        image: Size,
        device: torch.device,
        method: Method,
    ) -> None:
        self.layout, self._shifted = _normalised(layout, settings, info), method == "shifts"
        self.transform = InputTransform(self.layout, image, input_size(settings, info, image), device)
        self._staging = torch.empty((*image, 3), dtype=torch.uint8, pin_memory=device.type == "cuda")
        #: The last image, on the device.
        self.image = self._staging.to(device)
        self._stage = Captured(self._transformed, fuse=settings.compile)

    def __call__(self, image: Pixels) -> Tensor:
        """From RGB (height, width, 3) to the input (B, 3, H, W), which the next call overwrites."""
        # A reversed view of BGR is uploaded as stored, since the device flips it faster than the host.
        backwards = image.strides[2] < 0
        staging, image = self._staging.numpy(), image[..., ::-1] if backwards else image
        # For any other view, numpy would loop over three bytes at a time.
        for channel in (slice(None),) if image.strides[1:] == (3, 1) else range(3):
            staging[..., channel] = image[..., channel]
        self.image.copy_(self._staging, non_blocking=True)
        return self._stage(self.image.copy_(self.image.flip(2)) if backwards else self.image)

    def noise(self) -> Pixels:
        """A fixed random image, to check the model with at the start."""
        return np.random.default_rng(0).integers(0, 256, tuple(self.image.shape), np.uint8)

    def _transformed(self, image: Tensor) -> Tensor:
        images = self.transform(image)
        return (torch.cat([moved(images, x, y) for x, y in SHIFTS]) if self._shifted else images).contiguous()


def moved(planes: Tensor, right: int, down: int) -> Tensor:
    """Planes (B, C, H, W), moved by at most a pixel each way. The edge is repeated."""
    high, wide = planes.shape[2:]
    padded = functional.pad(planes, (1, 1, 1, 1), mode="replicate")
    return padded[..., 1 - down : 1 - down + high, 1 - right : 1 - right + wide]


def input_size(settings: Settings, info: ModelInfo, image: Size) -> Size:
    """The size that the model or the settings state, or else the layout's usual. A segmentation's is the image's."""
    asked, fixed = (settings.height, settings.width), info.size
    if any(asked) and (not all(asked) or asked != (fixed or asked)):
        raise InputError(
            f"height and width are {asked}. Set both or neither" + (f": the model takes only {fixed}" if fixed else "")
        )
    if fixed or all(asked):
        return fixed or asked
    if (layout := layout_name(settings, info)) != "detr":
        return image if layout == SEGMENTATION else (_USUAL_SIDE, _USUAL_SIDE)
    zoom = min(_DETR_SIDES[0] / min(image), _DETR_SIDES[1] / max(image))
    return max(round(image[0] * zoom), 1), max(round(image[1] * zoom), 1)


def _normalised(layout: ModelLayout, settings: Settings, info: ModelInfo) -> ModelLayout:
    """The layout, with its pixels as the settings state them, or else as the model does."""
    own = info.normalisation
    mean, std = settings.mean or (own.mean if own else ()), settings.std or (own.std if own else ())
    return layout._replace(
        mean=tuple(255 * each for each in mean) or layout.mean,
        scale=tuple(255 * each for each in std) or layout.scale,
        bgr=(own.bgr if own else layout.bgr) if settings.channels == "auto" else settings.channels == "bgr",
    )
