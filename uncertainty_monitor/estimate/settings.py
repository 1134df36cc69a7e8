"""Every parameter of the estimator, once. This module does not import torch."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from uncertainty_monitor.config.schema import Group, Number, listed, number

Method = Literal["auto", "softmax", "dropout", "last_layer", "ensemble", "shifts", "spread", "student", "factors"]
LayoutName = Literal["auto", "yolov5", "yolov8", "yolo_end_to_end", "yolox", "rt_detr", "detr", "segmentation"]
Names = Annotated[tuple[str, ...], BeforeValidator(listed)]
Side = Annotated[int, Field(ge=0, le=8192)]


def _one_for_each_channel(values: tuple[float, ...]) -> tuple[float, ...]:
    if len(values) not in (0, 1, 3):
        raise ValueError("one number is needed, or one for each of the three channels")
    return values * 3 if len(values) == 1 else values


def _numbers(value: object) -> object:
    return [value] if isinstance(value, int | float) else listed(value)


Means = Annotated[tuple[Number, ...], BeforeValidator(_numbers), AfterValidator(_one_for_each_channel)]
Deviations = Annotated[
    tuple[Annotated[Number, Field(gt=0)], ...], BeforeValidator(_numbers), AfterValidator(_one_for_each_channel)
]


class Settings(Group):
    """The model, and how its uncertainty is found."""

    model: Names = Field(
        default=(), description="An ONNX file, a folder, or a Hugging Face name. Several make an ensemble."
    )
    layout: LayoutName = Field(default="auto", description="The model's outputs. auto reads its metadata.")
    classes: Names = Field(default=(), description="The classes' names in order, if the model does not hold them.")
    components: Names = Field(
        default=(), description="Of a segmentation: the classes that are objects. The node and estimate need it."
    )
    least_area: int = Field(default=1, ge=1, description="Pixels in the smallest component that is reported.")
    metaseg: str = Field(default="", description="A file from `metaseg`, which scores the components.")
    method: Method = Field(default="auto", description="auto takes what suits the model.")
    student: str = Field(default="", description="A file from `distil`, for the method student.")
    failure: str = Field(default="", description="A failure predictor, from `train-predictor`.")
    samples: int = Field(default=10, ge=2, le=256, description="Samples of the head, for dropout and factors.")
    rate: Number = number(0.1, "", "The share of features that dropout drops.", gt=0, lt=1)
    device: str = Field(default="auto", description="cuda, cuda:N or cpu. auto takes a GPU if the machine has one.")
    precision: Literal["auto", "float32", "float16"] = Field(
        default="auto", description="Of a torch model. auto is float16 on a GPU."
    )
    tensorrt: bool = Field(default=False, description="Run an ONNX model through TensorRT, and not plain CUDA.")
    compile: bool = Field(default=True, description="On a GPU, fuse with torch.compile. The first start takes minutes.")
    height: Side = Field(
        default=0, description="Pixels that the model takes. 0 is its own size, or its layout's usual."
    )
    width: Side = Field(default=0, description="Likewise.")
    mean: Means = Field(
        default=(), description="Taken from each channel, with pixels from 0 to 1. Empty is the model's or layout's."
    )
    std: Deviations = Field(default=(), description="Then divides each channel. Likewise.")
    channels: Literal["auto", "rgb", "bgr"] = Field(default="auto", description="The order that the model takes.")
    threshold: Number = number(0.25, "", "The least score that is reported.", gt=0, lt=1)
    overlap: Number = number(0.5, "", "The intersection over union from which two boxes are one object.", gt=0, lt=1)
