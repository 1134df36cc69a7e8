"""The first stage for any model: an image goes to the device, and becomes the model's input."""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.pipeline.capture import Captured
from uncertainty_monitor.estimate.pipeline.layouts import SEGMENTATION, Framing, Layout, Size
from uncertainty_monitor.estimate.pipeline.methods import layout_name
from uncertainty_monitor.estimate.pipeline.network import Facts
from uncertainty_monitor.estimate.settings import Settings

#: Pixels right and down: none, and one in each of the eight directions.
SHIFTS = [(0, 0), *((x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y)]
#: DETR's usual shorter side and greatest longer one. The other detectors take a square.
_DETR_SIDES, _USUAL_SIDE = (800, 1333), 640


class Feed:
    """For images of one size. A `shifted` input is a batch, with the image once for each of SHIFTS."""

    def __init__(self, framing: Framing, image: Size, device: torch.device, *, shifted: bool, fuse: bool) -> None:
        self._framing, self._shifted = framing, shifted
        self._staging = torch.empty((*image, 3), dtype=torch.uint8, pin_memory=device.type == "cuda")
        #: The last image, on the device.
        self.image = self._staging.to(device)
        self._frame = Captured(self._framed, fuse=fuse)

    def __call__(self, image: NDArray[np.uint8]) -> Tensor:
        """(B, 3, H, W), until the next call."""
        # BGR that is viewed backwards goes up as it lies, since the device turns it round far sooner than the host.
        backwards = image.strides[2] < 0
        staging, image = self._staging.numpy(), image[..., ::-1] if backwards else image
        # For any other view, numpy would loop over three bytes at a time.
        for channel in (slice(None),) if image.strides[1:] == (3, 1) else range(3):
            staging[..., channel] = image[..., channel]
        self.image.copy_(self._staging, non_blocking=True)
        return self._frame(self.image.copy_(self.image.flip(2)) if backwards else self.image)

    def _framed(self, image: Tensor) -> Tensor:
        images = self._framing(image)
        return (torch.cat([moved(images, x, y) for x, y in SHIFTS]) if self._shifted else images).contiguous()


def moved(planes: Tensor, right: int, down: int) -> Tensor:
    """Planes (B, C, H, W), moved by at most a pixel each way. The edge is repeated."""
    high, wide = planes.shape[2:]
    padded = functional.pad(planes, (1, 1, 1, 1), mode="replicate")
    return padded[..., 1 - down : 1 - down + high, 1 - right : 1 - right + wide]


def input_size(settings: Settings, facts: Facts, image: Size) -> Size:
    """The size that the model or the settings state, or else the layout's usual. A segmentation's is the image's."""
    asked, fixed = (settings.height, settings.width), facts.size
    if any(asked) and (not all(asked) or asked != (fixed or asked)):
        raise InputError(
            f"height and width are {asked}. Set both or neither" + (f": the model takes only {fixed}" if fixed else "")
        )
    if fixed or all(asked):
        return fixed or asked
    if (layout := layout_name(settings, facts)) != "detr":
        return image if layout == SEGMENTATION else (_USUAL_SIDE, _USUAL_SIDE)
    zoom = min(_DETR_SIDES[0] / min(image), _DETR_SIDES[1] / max(image))
    return max(round(image[0] * zoom), 1), max(round(image[1] * zoom), 1)


def normalised(layout: Layout, settings: Settings, facts: Facts) -> Layout:
    """The layout, with its pixels as the settings state them, or else as the model does."""
    own = facts.normalisation
    mean, std = settings.mean or (own.mean if own else ()), settings.std or (own.std if own else ())
    return layout._replace(
        mean=tuple(255 * each for each in mean) or layout.mean,
        scale=tuple(255 * each for each in std) or layout.scale,
        bgr=(own.bgr if own else layout.bgr) if settings.channels == "auto" else settings.channels == "bgr",
    )
