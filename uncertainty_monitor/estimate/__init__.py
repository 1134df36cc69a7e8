"""Per-detection uncertainty from the user's own detector, on the GPU or the CPU. It needs the `estimate` extra."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from uncertainty_monitor.extras import how_to_install

if TYPE_CHECKING:
    from uncertainty_monitor.estimate.boxes import from_boxes as from_boxes
    from uncertainty_monitor.estimate.estimates import Estimates as Estimates
    from uncertainty_monitor.estimate.estimator import Estimator as Estimator
    from uncertainty_monitor.estimate.passes import from_passes as from_passes
    from uncertainty_monitor.estimate.settings import Settings as Settings
    from uncertainty_monitor.estimate.stochastic import flow_probabilities as flow_probabilities
    from uncertainty_monitor.estimate.torch.dropout import head_dropout as head_dropout
    from uncertainty_monitor.estimate.torch.hermite import GaussHermiteConv2d as GaussHermiteConv2d
    from uncertainty_monitor.estimate.torch.hermite import swap_in_hermite as swap_in_hermite
    from uncertainty_monitor.estimate.torch.network import Detector as Detector

_HOMES = {
    "Detector": "torch.network",
    "Estimates": "estimates",
    "Estimator": "estimator",
    "GaussHermiteConv2d": "torch.hermite",
    "Settings": "settings",
    "flow_probabilities": "stochastic",
    "from_boxes": "boxes",
    "from_passes": "passes",
    "head_dropout": "torch.dropout",
    "swap_in_hermite": "torch.hermite",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """A name is imported when it is first used, so that the settings and the message load without torch."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        advice = f"{name} needs the `estimate` extra. {how_to_install('estimate')}"
        raise ModuleNotFoundError(advice, name="torch") from None
