"""Writes fitted parameters, with their model beside them."""

from __future__ import annotations

import json
from pathlib import Path

from uncertainty_monitor.belief.model import Model
from uncertainty_monitor.config import params
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.files.checksum import checksum_of
from uncertainty_monitor.files.destination import (
    check_replaceable,
    check_unedited,
    edited,
    staged,
    starts_with_mark,
    write_with_checksum,
)

_MARK = "Written by `uncertainty-monitor {command}`"
#: The model's format has no place for its checksum, so the parameter file holds it.
_MODEL_CHECKSUM = "The model's checksum is"


def model_path(out: Path) -> Path:
    """Where the model of the parameter file `out` goes."""
    return out.with_name(f"{out.stem}.model.json")


def note(command: str, how: str) -> str:
    """The first line of a parameter file, by which a later run of the command knows it."""
    return f"{_MARK.format(command=command)}, {how}."


def model_notes(model: Path) -> list[str]:
    """What a parameter file says of the model beside it."""
    return [f"Keep {model.name} beside this file.", f"{_MODEL_CHECKSUM} {checksum_of(json.loads(model.read_bytes()))}."]


def check_ours(path: Path, mark: str, command: str) -> None:
    """Refuse a file that is in the way, unless it bears the mark."""
    check_replaceable(path, f"from an earlier {command}", ours=starts_with_mark(path, mark))


def check(out: Path, given: Path, command: str) -> None:
    """Refuse to write over anything but the command's earlier output, before the work is done."""
    if out.is_dir() or not out.name:
        raise InputError(f"{out}: is a folder. Give --out a file's name, such as fitted.yaml")
    if not (above := next(folder for folder in out.absolute().parents if folder.exists())).is_dir():
        raise InputError(f"{above}: is a file. Choose another --out")
    if out.exists() and given.exists() and out.samefile(given):
        raise InputError(
            f"{out}: is the file that --params names, and its comments would be lost. Choose another --out"
        )
    beside = model_path(out)
    check_ours(out, _MARK.format(command=command), command)
    check_unedited(out)
    check_ours(beside, Model.model_fields["format"].default, command)
    if beside.exists() and not out.exists():
        raise InputError(f"{beside}: exists, and may be another parameter file's model. Choose another --out")
    if beside.exists() and _MODEL_CHECKSUM in (text := out.read_text("utf-8")) and model_notes(beside)[-1] not in text:
        raise edited(beside)


def write(out: Path, config: Config, model: Model, node: str) -> None:
    """Write both files whole before either replaces an earlier one. `node` is the name that they are for."""
    beside = model_path(out)
    with staged(out.parent) as folder:
        (folder / beside.name).write_text(model.model_dump_json() + "\n", "utf-8")
        notes = [note("calibrate", f"with {model.fitted_with}"), *model_notes(folder / beside.name)]
        write_with_checksum(
            folder / out.name, params.dump(config.model_copy(update={"model": beside.name}), notes, node)
        )
