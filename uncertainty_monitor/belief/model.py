"""The fitted model: a versioned JSON file that `calibrate` writes, and the node and the commands read."""

from __future__ import annotations

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from uncertainty_monitor.belief.existence.learned import DEPTH, TREE, feature_names
from uncertainty_monitor.belief.records import KINDS, KNOTS, SECTORS
from uncertainty_monitor.config.limits import MAX_MODEL_BYTES, MAX_TREES
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.detections import Records
from uncertainty_monitor.errors import InputError

FORMAT_VERSION = 1
Item = TypeVar("Item")
_Amount = Annotated[float, Field(ge=0, le=1e9)]
_LogOdds = Annotated[float, Field(ge=-50, le=50)]
_ByKind = Annotated[list[Item], Field(min_length=KINDS, max_length=KINDS)]
_ByVisibility = Annotated[list[_Amount], Field(min_length=3, max_length=3)]
_BySplit = Annotated[list[Item], Field(min_length=2**DEPTH - 1, max_length=2**DEPTH - 1)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class SourceModel(_Part):
    """What is known of one source before it has sent anything. The names are those of its record in belief.records."""

    calibration: _ByKind[Annotated[list[_LogOdds], Field(min_length=len(KNOTS), max_length=len(KNOTS))]]
    coverage: Annotated[list[_Amount], Field(min_length=SECTORS, max_length=SECTORS)]
    kind_reach: _ByKind[_Amount]
    chances: _ByKind[_ByVisibility]
    hits: _ByKind[_ByVisibility]
    scatter: Annotated[float, Field(gt=0, le=1e9)]
    usual_ghosts: _Amount
    calibrated_score: Annotated[float, Field(ge=0, le=1)]

    @model_validator(mode="after")
    def _is_monotonic(self) -> SourceModel:
        if any(high < low for curve in self.calibration for low, high in pairwise(curve)):
            raise ValueError("a higher score must not be calibrated to lower odds")
        return self


class Tree(_Part):
    """One of belief.existence.learned's trees."""

    feature: _BySplit[Annotated[int, Field(ge=0)]]
    absent_right: _BySplit[bool]
    threshold: _BySplit[Annotated[float, Field(ge=-1e30, le=1e30)]]
    leaf: Annotated[list[_LogOdds], Field(min_length=2**DEPTH, max_length=2**DEPTH)]


class Fold(_Part):
    """A model fitted without some of the drives, with which `tune` sees them as it would new ones."""

    #: The drives' fingerprints. Where there was only one, `half` says which half of it was left out.
    left_out: list[str]
    half: Literal[0, 1] | None
    model: Model


class Model(_Part):
    """Everything that was fitted."""

    format: Literal["uncertainty_monitor model"] = "uncertainty_monitor model"
    format_version: Literal[1] = 1
    fitted_with: Literal["labels", "hindsight"]
    #: Whether the trees are for boxes in an image.
    in_image: bool
    #: By source: the parameters that the fit depends on.
    settings: dict[str, dict[str, object]]
    sources: dict[str, SourceModel]
    features: list[str]
    trees: Annotated[list[Tree], Field(max_length=MAX_TREES)]
    folds: list[Fold] = []

    @model_validator(mode="after")
    def _is_consistent(self) -> Model:
        if self.features != feature_names(sorted(self.sources)) or self.settings.keys() != self.sources.keys():
            raise ValueError("its features are not those of its sources")
        if any(feature >= len(self.features) for tree in self.trees for feature in tree.feature):
            raise ValueError("a tree asks for a feature that there is not")
        if any(fold.model.settings != self.settings or fold.model.folds for fold in self.folds):
            raise ValueError("a fold is not of this model")
        return self

    def packed_trees(self) -> Records:
        """The trees as the compiled loops read them."""
        return np.array([tuple(getattr(tree, name) for name in TREE.names or ()) for tree in self.trees], TREE)


def settings_of(config: Config) -> dict[str, dict[str, object]]:
    """What gives each source's evidence its meaning. A topic's name does not, since remapping changes that."""
    return {
        name: {
            "classes": sorted(label.name.lower() for label in source.labels) if source.classes else [],
            "sensor": source.sensor,
            "camera_info": bool(source.camera_info),
        }
        for name, source in config.sources.items()
    }


def load(config: Config) -> Model | None:
    """The model that the parameters name, if any. One that was fitted to other sources is refused."""
    if not config.model:
        return None
    path, again = Path(config.model), "Run `uncertainty-monitor calibrate` again, or unset model"
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"{path}: a model has at most {MAX_MODEL_BYTES >> 20} MB, so this is none. {again}")
        model = Model.model_validate_json(path.read_text("utf-8-sig", "replace"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Keep the model beside its parameter file") from None
    except ValidationError as error:
        # A newer format differs in much else, so its number is told first.
        first = min(error.errors(), key=lambda problem: problem["loc"] != ("format_version",))
        if first["loc"] == ("format_version",) and isinstance(first["input"], int) and first["input"] > FORMAT_VERSION:
            raise InputError(
                f"{path}: has format {first['input']!r}, but this version reads {FORMAT_VERSION}. Upgrade"
            ) from None
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{path}: is no sound model ({place}{': ' * bool(place)}{first['msg']}). {again}") from None
    except ValueError:
        raise InputError(f"model is {config.model!r}, which no file can be named") from None
    wanted = settings_of(config)
    if wanted.keys() != model.settings.keys():
        fitted, configured = ", ".join(sorted(model.sources)), ", ".join(sorted(wanted))
        raise InputError(f"{path}: was fitted to {fitted}, but the sources are {configured}. {again}")
    for name, settings in wanted.items():
        if changed := [key for key, value in settings.items() if model.settings[name].get(key) != value]:
            raise InputError(f"{path}: sources.{name}.{changed[0]} has changed since it was fitted. {again}")
    return model
