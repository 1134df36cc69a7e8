"""The estimator for the node and the commands, with every error reduced to one line."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.estimates import Estimates, Maps, Pixels
from uncertainty_monitor.estimate.images import FrameError
from uncertainty_monitor.estimate.settings import Settings


class Runner:
    """An error before the first success is an InputError, as the set-up is wrong. A later one is a FrameError."""

    def __init__(self, settings: Settings) -> None:
        from uncertainty_monitor.estimate.estimator import Estimator  # noqa: PLC0415 (torch takes seconds to load)
        from uncertainty_monitor.estimate.pipeline.methods import EPISTEMIC  # noqa: PLC0415

        with as_input_error(f"{', '.join(settings.model)} cannot be loaded"):
            self._estimator = Estimator(settings)
        self.scaled_size = self._estimator.scaled_size
        self.method, self.device = self._estimator.method, str(self._estimator.device)
        #: The names of the maps that it states.
        self.maps = Maps._fields[: 2 + (self.method in EPISTEMIC)] if self._estimator.segments else ()
        self.has_run = False

    def __call__(self, pixels: Pixels) -> Estimates:
        """Detect in one image."""
        try:
            estimates = self._estimator(pixels)
        except Exception as error:  # noqa: BLE001
            if self.has_run:
                raise FrameError(_reason(error)) from None
            raise InputError(f"the model fails on its first image: {_reason(error)}") from None
        self.has_run = True
        return estimates


def for_the_monitor(settings: Settings) -> Runner:
    """A runner whose detections are all obstacles, so a segmentation must name its `components`."""
    runner = Runner(settings)
    if runner.maps and not settings.components:
        raise InputError("components is not set. Name the classes that are objects, or the road would be an obstacle")
    return runner


@contextmanager
def as_input_error(what: str, *, always: bool = False) -> Iterator[None]:
    """Turn an error into a one-line InputError that begins with `what`. An InputError only if `always`."""
    try:
        yield
    except Exception as error:  # Each back end has errors of its own.
        if isinstance(error, ModuleNotFoundError) or (isinstance(error, InputError) and not always):
            raise
        raise InputError(f"{what}: {_reason(error)}") from None


def _reason(error: Exception) -> str:
    line = str(error).strip().partition("\n")[0]
    return line if isinstance(error, InputError) else f"{type(error).__name__}: {line}"
