"""The torch back end: any module, or a detector from Hugging Face."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from copy import deepcopy
from hashlib import sha256
from typing import Any

import torch
from torch import Tensor, nn

from uncertainty_monitor.config.schema import validate
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.pipeline.capture import Captured
from uncertainty_monitor.estimate.pipeline.layouts import SEGMENTATION
from uncertainty_monitor.estimate.pipeline.network import Forward, ModelInfo, Normalisation, Variant
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.torch.dropout import head_dropout

#: By Hugging Face's model type: the layout, the head, and the last linear layers of the classes and the boxes.
_FAMILIES = {
    "detr": ("detr", "model.decoder", "class_labels_classifier", "bbox_predictor.layers.2"),
    "rt_detr": ("rt_detr", "", "", ""),
    "rt_detr_v2": ("rt_detr", "", "", ""),
}


class Detector(nn.Module):
    """A module with what the estimator needs to know of it.

    `head`, `last_layer` and `box_layer` name submodules, or are empty. The last two are the linear layers before the
    classes' softmax and the boxes' sigmoid. A segmentation model's last layer is a 1x1 convolution.
    """

    #: Clear this if a pass copies from the host or waits for a value, which a CUDA graph cannot hold.
    capturable = True

    def __init__(
        self,
        module: nn.Module,
        layout: str = "",
        classes: tuple[str, ...] = (),
        head: str = "",
        last_layer: str = "",
        box_layer: str = "",
    ) -> None:
        super().__init__()
        self.module, self.head = module, head
        self.last_layers = [name for name in (last_layer, box_layer) if name and last_layer]
        variants: dict[Variant, str] = {"plain": "always", "dropout": head, "last_layer": last_layer}
        self.info = ModelInfo(layout, classes, None, frozenset(filter(variants.get, variants)))

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """The module's outputs, as a tuple."""
        outputs = self.module(images)
        if isinstance(outputs, Mapping):
            # As Hugging Face names them, and torchvision its segmentations.
            return tuple(outputs[name] for name in ("logits", "pred_boxes", "out") if name in outputs)
        return (
            (outputs,) if isinstance(outputs, Tensor) else tuple(each for each in outputs if isinstance(each, Tensor))
        )

    @contextmanager
    def recording(self, features: list[Tensor]) -> Iterator[None]:
        """Within this, each pass appends the inputs of the last layers to `features`."""
        with ExitStack() as hooks:
            for layer in map(self.module.get_submodule, self.last_layers):
                hooks.enter_context(layer.register_forward_pre_hook(lambda _, inputs: features.append(inputs[0])))
            yield

    def last_weight(self) -> Tensor:
        """The last layers as one, which takes their inputs side by side."""
        weights = (self.module.get_parameter(f"{name}.weight").flatten(1) for name in self.last_layers)
        weight: Tensor = torch.block_diag(*weights)  # type: ignore[no-untyped-call]
        return weight

    def fingerprint(self) -> str:
        """A digest of the weights, rounded to float16 so that it is the same at either precision."""
        digest = sha256()
        for tensor in self.module.state_dict().values():
            digest.update(tensor.half().cpu().contiguous().numpy().tobytes())
        return digest.hexdigest()[:16]


def from_hugging_face(name: str) -> Detector:
    """Load a detector or segmentation model by its name on the hub, or from a folder that `save_pretrained` wrote."""
    import transformers  # noqa: PLC0415 (slow, and ONNX models do without it)
    from transformers.utils import logging  # noqa: PLC0415

    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        if type(transformers.AutoConfig.from_pretrained(name)) in transformers.MODEL_FOR_SEMANTIC_SEGMENTATION_MAPPING:
            return _segmentation_model(name)
        model: Any = transformers.AutoModelForObjectDetection.from_pretrained(name)
    except (OSError, ValueError, RuntimeError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{name}: is no ONNX file, and no Hugging Face detector that can be loaded: {reason}"
        ) from None
    return describe(model, name)


def _segmentation_model(name: str) -> Detector:
    """Its classifier is both its head and its last layer, and its preprocessor_config.json gives its pixels."""
    import transformers  # noqa: PLC0415

    model: Any
    model, loading = transformers.AutoModelForSemanticSegmentation.from_pretrained(name, output_loading_info=True)
    if missing := sorted(loading["missing_keys"]):
        raise InputError(f"{name}: has no weights for {missing[0]}. Use a model that was trained to segment")
    classes = _class_names(model)
    classifiers = (
        path
        for path, layer in reversed(list(model.named_modules()))
        if isinstance(layer, nn.Conv2d) and (layer.out_channels, *layer.kernel_size) == (len(classes), 1, 1)
    )
    last = next((path for path in classifiers if "auxiliary" not in path), "")
    detector = Detector(model, SEGMENTATION, classes, last, last)
    config = transformers.ImageProcessingMixin.get_image_processor_dict(name)[0]
    stated = (
        {"mean": config.get("image_mean"), "std": config.get("image_std")} if config.get("do_normalize", True) else {}
    )
    pixels = validate(Settings, stated)
    own = Normalisation(pixels.mean, pixels.std, bool(config.get("do_flip_channel_order")))
    detector.info, detector.capturable = detector.info._replace(normalisation=own), False
    return detector


def _class_names(model: Any) -> tuple[str, ...]:
    names = model.config.id2label
    return tuple(names.get(index, str(index)) for index in range(max(names) + 1))


def describe(model: Any, name: str = "the model") -> Detector:
    """A Hugging Face detector, as a Detector."""
    if model.config.model_type not in _FAMILIES:
        raise InputError(
            f"{name}: is a {model.config.model_type}. Use one of {', '.join(_FAMILIES)}, or export it to ONNX"
        )
    layout, *parts = _FAMILIES[model.config.model_type]
    detector = Detector(model, layout, _class_names(model), *parts)
    detector.capturable = layout != "rt_detr"  # It copies its feature maps' sizes to the device on every pass.
    return detector


class TorchNetwork:
    """Runs a copy of the detector, so the caller's keeps its device, precision and mode."""

    def __init__(self, detector: Detector, settings: Settings, device: torch.device) -> None:
        half = settings.precision == "float16" or (settings.precision == "auto" and device.type == "cuda")
        self._settings, self._dtype = settings, torch.float16 if half else torch.float32
        self._detector = deepcopy(detector).eval().requires_grad_(requires_grad=False).to(device, self._dtype)
        self.info = detector.info

    def fingerprint(self) -> str:
        """A digest of the weights."""
        return self._detector.fingerprint()

    def forward(self, variant: Variant) -> Forward:
        """A new function that runs one variant."""
        detector, settings = self._detector, self._settings
        features: list[Tensor] = []
        weight = [detector.last_weight()] if variant == "last_layer" else []

        def run(images: Tensor) -> tuple[Tensor, ...]:
            features.clear()
            outputs: tuple[Tensor, ...] = detector(images.to(self._dtype, memory_format=torch.channels_last))
            return (*outputs, torch.cat(features, dim=-1), *weight) if features else outputs

        def arranged() -> AbstractContextManager[Any]:
            if variant == "dropout":
                return head_dropout(detector.module.get_submodule(detector.head), settings.samples, settings.rate)
            return detector.recording(features) if variant == "last_layer" else nullcontext()

        def eagerly(images: Tensor) -> tuple[Tensor, ...]:
            with arranged():
                return run(images)

        return Captured(run, fuse=settings.compile, within=arranged) if detector.capturable else eagerly
