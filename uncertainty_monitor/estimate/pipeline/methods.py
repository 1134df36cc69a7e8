"""The uncertainty methods, and which of them a model allows."""

from __future__ import annotations

from collections.abc import Sequence

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.pipeline.layouts import LAYOUTS, SEGMENTATION, SEGMENTS
from uncertainty_monitor.estimate.pipeline.network import ModelInfo, Variant
from uncertainty_monitor.estimate.settings import Method, Settings

_NEEDS = {
    "dropout": "a head to sample. Run `uncertainty-monitor prepare` on an ONNX file, or name a module's head",
    "last_layer": "a last linear layer under a softmax. For an ONNX file, run `uncertainty-monitor prepare`",
}
#: The methods whose samples differ by what the model does not know.
EPISTEMIC = ("dropout", "last_layer", "ensemble")
_LAYOUTS = LAYOUTS | {SEGMENTATION: SEGMENTS}


def variant_of(method: Method, info: ModelInfo) -> Variant:
    """The variant that a method runs. A student uses the last layer's features if there are any."""
    if method == "last_layer" or (method == "student" and "last_layer" in info.variants):
        return "last_layer"
    return "dropout" if method == "dropout" else "plain"


def layout_name(settings: Settings, info: ModelInfo) -> str:
    """Shapes alone cannot tell the layouts apart, so one is never guessed."""
    name = info.layout if settings.layout == "auto" else settings.layout
    if name not in _LAYOUTS:
        raise InputError(f"the model does not say what its outputs mean. Set layout to one of {', '.join(_LAYOUTS)}")
    return name


def class_names(given: Sequence[str], count: int) -> tuple[str, ...]:
    """The names of `count` classes, or their numbers. A list of another length would most likely misname them."""
    if given and len(given) != count:
        raise InputError(f"the model has {count} classes, but classes names {len(given)}. Give each by itself")
    return tuple(given or map(str, range(count)))


def choose_method(settings: Settings, members: Sequence[ModelInfo]) -> Method:
    """The method that the settings ask for, if the model allows it, or else the best that it allows."""
    info, method = members[0], settings.method
    layouts = {layout_name(settings, member) for member in members}
    if len(layouts) > 1 or len({(member.classes, member.size, member.normalisation) for member in members}) > 1:
        raise InputError("an ensemble's models must have the same layout, classes and input size, and the same pixels")
    layout = _LAYOUTS[layouts.pop()]
    _check_task(settings, segments=layout is SEGMENTS)
    if method == "auto":
        allowed: dict[Method, bool] = {
            "student": bool(settings.student),
            "ensemble": len(members) > 1,
            "last_layer": "last_layer" in info.variants and layout.softmax,
            "dropout": "dropout" in info.variants,
            "spread": layout.suppresses,
            "softmax": True,
        }
        method = next(name for name, possible in allowed.items() if possible)
    if (method == "ensemble") != (len(members) > 1):
        raise InputError(
            f"method {method} takes {'several models' if len(members) == 1 else 'one model'}, not {len(members)}"
        )
    if variant_of(method, info) not in info.variants or (method == "last_layer" and not layout.softmax):
        raise InputError(f"method {method} needs {_NEEDS[method]}")
    if method == "student" and not settings.student:
        raise InputError("method student needs student to be set, to a file from `uncertainty-monitor distil`")
    return method


def _check_task(settings: Settings, *, segments: bool) -> None:
    """Refuse what is for a detector when the model segments, and the reverse."""
    if segments and (settings.student or settings.method in ("spread", "student")):
        method = "student" if settings.student else settings.method
        raise InputError(f"method {method} is for detectors. For one pass of a segmentation, use last_layer or softmax")
    given = {"components": settings.components, "metaseg": settings.metaseg, "least_area": settings.least_area > 1}
    if not segments and (names := [name for name, value in given.items() if value]):
        raise InputError(f"{names[0]} is for the layout segmentation, and the model is a detector")
    if not segments and settings.method == "factors":
        raise InputError("method factors is for a stochastic segmentation network, and the model is a detector")
