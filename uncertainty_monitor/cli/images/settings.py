"""The estimator's settings as options, for each command that runs a model."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin

import typer
from typer.core import TyperCommand

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.extras import needing

if TYPE_CHECKING:
    from uncertainty_monitor.estimate.settings import Settings


class WithSettings(TyperCommand):
    """A command with an option for each of the estimator's settings. Their values are its context's `obj`.

    They are made only when this command is chosen, so that the others start without pydantic.
    """

    @cached_property
    def _settings(self) -> list[Any]:
        def settings() -> None:
            """Typer makes options only from a function's signature."""

        settings.__signature__ = Signature(list(_parameters()))  # type: ignore[attr-defined]
        app = typer.Typer(add_completion=False)
        app.command()(settings)
        return list(typer.main.get_command(app).params)

    def get_params(self, ctx: Any) -> list[Any]:
        """The command's own parameters, then the settings, then --help."""
        *own, help_option = super().get_params(ctx)
        return [*own, *self._settings, help_option]

    def invoke(self, ctx: Any) -> Any:
        """Run the command."""
        ctx.obj = {option.name: ctx.params.pop(option.name) for option in self._settings}
        return super().invoke(ctx)


class WithInputSettings(WithSettings):
    """A command with only the settings that describe a model's input."""

    _NAMES = ("model", "classes", "height", "width", "mean", "std", "channels")

    @cached_property
    def _settings(self) -> list[Any]:
        return [option for option in super()._settings if option.name in self._NAMES]


@contextmanager
def model_run(context: typer.Context, title: str) -> Iterator[tuple[Settings, Callable[[float], None]]]:
    """The command's validated settings, and a progress callback."""
    from uncertainty_monitor.cli.terminal.display import progress_of
    from uncertainty_monitor.config.schema import validate
    from uncertainty_monitor.estimate.settings import Settings

    settings = validate(Settings, context.obj)
    if not settings.model:
        raise InputError("--model is not set. Give an ONNX file, a folder or a Hugging Face name")
    with needing("estimate"), progress_of(title) as progress:
        yield settings, progress


def _parameters() -> Iterator[Parameter]:
    """Values stay text, so that they are validated as the node's parameters are."""
    from uncertainty_monitor.estimate.settings import Settings

    for name, field in Settings.model_fields.items():
        kind, meaning = field.annotation, field.description
        shown: Any = str
        default: object = str(field.default)
        if get_origin(kind) is tuple:
            shown, default, meaning = list[str] | None, None, f"{meaning} Repeatable."
        elif get_origin(kind) is Literal:
            meaning = f"{meaning} One of {', '.join(get_args(kind))}."
        elif kind is bool:
            shown, default = bool, field.default
        metavar = None if kind is bool else "N" if kind is int else "X" if kind is float else "NAME"
        option = Annotated[shown, typer.Option(help=meaning, metavar=metavar)]
        yield Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=option)
