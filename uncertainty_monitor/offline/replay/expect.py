"""The format of the --expect file, which is validated before any work."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator
from ruamel.yaml import YAML

from uncertainty_monitor.config.yaml_file import yaml_content
from uncertainty_monitor.errors import InputError

State = Literal["NOMINAL", "DEFENSIVE", "SAFE_STOP", "NOT_READY"]
Count = Annotated[int, Field(ge=0)]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
#: The keys that need labels, each with the figure that it bounds.
ERROR_KEYS = {"max_misses": "misses", "max_ghosts": "ghosts", "max_unwarned": "unwarned"}


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, given: object) -> object:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key, value in given.items() if isinstance(given, Mapping) else ():
            if key not in known:
                raise ValueError(f"unknown key {key}. Did you mean {get_close_matches(str(key), known, 1, 0)[0]}?")
            if value in ("", []):
                raise ValueError(f"{key} has no value")
        return given


class Window(_Strict):
    """Seconds into the drive."""

    start: Seconds = Field(alias="from")
    end: Seconds = Field(alias="to")

    @model_validator(mode="after")
    def _runs_forward(self) -> Window:
        if self.end <= self.start:
            raise ValueError("to must be later than from")
        return self


class ModeWindow(Window):
    """A mode, and a time."""

    mode: State


class FaultDetection(_Strict):
    """A source that is healthy at `after`, and unhealthy at most `within` seconds later."""

    source: str
    after: Seconds
    within: Seconds


class Expectations(_Strict):
    """One entry of the file. Without `bags` it is for all of them."""

    bags: tuple[str, ...] = ()
    min_availability: Annotated[float, Field(ge=0, le=1)] | None = None
    max_safe_stops: Count | None = None
    max_interventions: Count | None = None
    max_misses: Count | None = None
    max_ghosts: Count | None = None
    max_unwarned: Count | None = None
    stays: tuple[ModeWindow, ...] = ()
    reaches: tuple[ModeWindow, ...] = ()
    unhealthy: tuple[FaultDetection, ...] = ()

    @model_validator(mode="after")
    def _expects_something(self) -> Expectations:
        if not self.model_fields_set - {"bags"}:
            raise ValueError("it expects nothing")
        return self


def load(path: Path, bags: Collection[str], sources: Collection[str], *, labelled: bool) -> list[Expectations]:
    """The file's entries, which must suit the run's bags and sources."""
    with yaml_content(path) as content:
        # Every value is read as text, so a bag named 0012 keeps its name.
        given = YAML(typ="base", pure=True).load(content)
    if not given:
        raise InputError(f"{path}: it expects nothing")
    try:
        entries = TypeAdapter(list[Expectations]).validate_python(given if isinstance(given, list) else [given])
    except ValidationError as error:
        raise InputError(f"{path}: {_explain(error.errors()[0])}") from None
    for number, entry in enumerate(entries, 1):
        where, named = f"{path}: entry {number}", [each.source for each in entry.unhealthy]
        for what, names, known in (("bag", entry.bags, bags), ("source", named, sources)):
            for name in names:
                if name not in known:
                    raise InputError(f"{where}: no {what} is named {name}. There are: {', '.join(known)}")
        if not labelled and (keys := sorted(entry.model_fields_set & set(ERROR_KEYS))):
            raise InputError(f"{where}: {keys[0]} needs labels. Give --truth")
    return entries


def _explain(error: Mapping[str, Any]) -> str:
    place = ": ".join(f"entry {part + 1}" if isinstance(part, int) else part for part in error["loc"])
    problems = {"tuple_type": "must be a list", "model_type": "must be a mapping", "missing": "is not set"}
    problem = error["ctx"]["error"] if error["type"] == "value_error" else problems.get(error["type"], error["msg"])
    return f"{place}: {problem}"
