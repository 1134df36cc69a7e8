"""The input format and the output decoder of each family of detectors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from uncertainty_monitor.errors import InputError

#: Height and width, in pixels.
Size = tuple[int, int]
_GREY = 114.0
_YOLOX_STRIDES = (8, 16, 32)


class Candidates(NamedTuple):
    """The boxes and class probabilities of N anchors or queries in S passes."""

    #: (S, N, 4): centre and size, in the model's pixels.
    boxes: Tensor
    #: (S, N, C). Under a softmax there is one more, last, for no object. With `labels` there is only one.
    probabilities: Tensor
    #: (S, N), from a model that has chosen and sorted for itself. Its passes then do not line up.
    labels: Tensor | None = None

    def one(self, index: int) -> Candidates:
        """One of the passes."""
        chosen = slice(index, index + 1)
        labels = None if self.labels is None else self.labels[chosen]
        return Candidates(self.boxes[chosen], self.probabilities[chosen], labels)


class ModelLayout(NamedTuple):
    """A family's input and output formats. `decode` takes the outputs and the input's size."""

    decode: Callable[[Sequence[Tensor], Size], Candidates]
    #: How the image fills the input: padded about the centre or from the corner, or stretched.
    fit: Literal["centre", "corner", "stretch"]
    #: Whether neighbouring anchors repeat an object.
    suppresses: bool
    softmax: bool = False
    bgr: bool = False
    #: Pixels from 0 to 255 lose the mean, and are divided by the scale.
    mean: tuple[float, ...] = (0.0, 0.0, 0.0)
    scale: tuple[float, ...] = (255.0, 255.0, 255.0)


def _yolov5(outputs: Sequence[Tensor], _size: Size) -> Candidates:
    rows = _shaped(outputs[0], "(batch, anchors, 5 + classes)", lambda anchors, columns: anchors > columns > 5)
    return Candidates(rows[..., :4], rows[..., 4:5] * rows[..., 5:])


def _yolov8(outputs: Sequence[Tensor], _size: Size) -> Candidates:
    rows = _shaped(outputs[0], "(batch, 4 + classes, anchors)", lambda columns, anchors: anchors > columns > 4).mT
    return Candidates(rows[..., :4], rows[..., 4:])


def _yolox(outputs: Sequence[Tensor], size: Size) -> Candidates:
    grids = [(size[0] // stride, size[1] // stride, stride) for stride in _YOLOX_STRIDES]
    count = sum(high * wide for high, wide, _ in grids)
    rows = _shaped(
        outputs[0], f"(batch, {count}, 5 + classes)", lambda anchors, columns: anchors == count and columns > 5
    )
    cells, strides = [], []
    for high, wide, stride in grids:
        index = torch.arange(high * wide, device=rows.device)
        cells.append(torch.stack([index % wide, index // wide], dim=1))
        strides.append(torch.full((high * wide, 1), stride, device=rows.device))
    boxes = torch.cat([rows[..., :2] + torch.cat(cells), rows[..., 2:4].exp()], dim=-1) * torch.cat(strides)
    return Candidates(boxes, rows[..., 4:5] * rows[..., 5:])


def _yolo_end_to_end(outputs: Sequence[Tensor], _size: Size) -> Candidates:
    rows = _shaped(outputs[0], "(batch, detections, 6)", lambda _, columns: columns == 6)
    boxes = torch.cat([(rows[..., :2] + rows[..., 2:4]) / 2, rows[..., 2:4] - rows[..., :2]], dim=-1)
    return Candidates(boxes, rows[..., 4:5], rows[..., 5].long())


def _rt_detr(outputs: Sequence[Tensor], size: Size) -> Candidates:
    if len(outputs) > 1:  # Logits and boxes, as from Hugging Face.
        logits, boxes = _logits_and_boxes(outputs)
        return Candidates(_in_pixels(boxes, size), logits.sigmoid())
    rows = _shaped(outputs[0], "(batch, detections, 6)", lambda _, columns: columns == 6)
    return Candidates(_in_pixels(rows[..., :4], size), rows[..., 4:5], rows[..., 5].long())


def _detr(outputs: Sequence[Tensor], size: Size) -> Candidates:
    logits, boxes = _logits_and_boxes(outputs)
    return Candidates(_in_pixels(boxes, size), logits.softmax(dim=-1))


def _no_boxes(_outputs: Sequence[Tensor], _size: Size) -> Candidates:
    raise InputError("this needs a detector, and the model's layout is segmentation")


#: It gives logits for pixels and no candidates, so it stands apart from the detectors' layouts.
SEGMENTATION, SEGMENTS = "segmentation", ModelLayout(_no_boxes, "stretch", suppresses=False, softmax=True)
LAYOUTS = {
    "yolov5": ModelLayout(_yolov5, "centre", suppresses=True),
    "yolov8": ModelLayout(_yolov8, "centre", suppresses=True),
    "yolo_end_to_end": ModelLayout(_yolo_end_to_end, "centre", suppresses=False),
    "yolox": ModelLayout(_yolox, "corner", suppresses=True, bgr=True, scale=(1.0, 1.0, 1.0)),
    "rt_detr": ModelLayout(_rt_detr, "stretch", suppresses=False),
    "detr": ModelLayout(
        _detr, "stretch", suppresses=False, softmax=True, mean=(123.675, 116.28, 103.53), scale=(58.395, 57.12, 57.375)
    ),
}


def _shaped(output: Tensor, wanted: str, fits: Callable[[int, int], bool]) -> Tensor:
    if output.ndim != 3 or not fits(*output.shape[1:]):
        raise InputError(f"the model gives shape {tuple(output.shape)}, but its layout is {wanted}. Check layout")
    return output.float()


def _logits_and_boxes(outputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    boxes = _shaped(
        outputs[-1 if len(outputs) == 1 else 1], "logits and then (batch, queries, 4)", lambda _, columns: columns == 4
    )
    return _shaped(
        outputs[0], "(batch, queries, classes) and then boxes", lambda queries, _: queries == boxes.shape[1]
    ), boxes


def _in_pixels(boxes: Tensor, size: Size) -> Tensor:
    return torch.stack(
        [boxes[..., 0] * size[1], boxes[..., 1] * size[0], boxes[..., 2] * size[1], boxes[..., 3] * size[0]], -1
    )


def scaled(layout: ModelLayout, image: Size, size: Size) -> Size:
    """How much of an input of `size` the image fills. The rest is padding."""
    zoom = min(size[0] / image[0], size[1] / image[1])
    return size if layout.fit == "stretch" else (max(round(image[0] * zoom), 1), max(round(image[1] * zoom), 1))


class InputTransform:
    """Resizes, pads and normalises images of one size for a model."""

    def __init__(self, layout: ModelLayout, image: Size, size: Size, device: torch.device) -> None:
        self._bgr, self.size = layout.bgr, size
        self._resized = scaled(layout, image, size)
        spare_y, spare_x = size[0] - self._resized[0], size[1] - self._resized[1]
        left, top = (spare_x // 2, spare_y // 2) if layout.fit == "centre" else (0, 0)
        self._padding = left, spare_x - left, top, spare_y - top
        self._mean, self._scale = (
            torch.tensor(each, device=device).view(3, 1, 1) for each in (layout.mean, layout.scale)
        )
        # DETR was trained on images that PIL had filtered, and the others on ones that OpenCV had not.
        self._antialias = layout.softmax and min(size[0] / image[0], size[1] / image[1]) < 1
        #: A box in the model's pixels loses `origin` and is multiplied by `zoom`.
        self.origin = left, top, 0, 0
        self.zoom = (image[1] / self._resized[1], image[0] / self._resized[0]) * 2

    def __call__(self, image: Tensor) -> Tensor:
        """From (H, W, 3) in RGB from 0 to 255, to (1, 3, height, width)."""
        planes = (image.flip(-1) if self._bgr else image).permute(2, 0, 1)[None].float()
        planes = functional.interpolate(planes, self._resized, mode="bilinear", antialias=self._antialias)
        return (functional.pad(planes, self._padding, value=_GREY) - self._mean) / self._scale
