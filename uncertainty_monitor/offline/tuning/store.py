"""The files of a tuning: parameters, a copy of their model, the record of the search, and its page."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from uncertainty_monitor.config import params
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.files.checksum import dump_json
from uncertainty_monitor.files.destination import staged, starts_with_mark, write_with_checksum
from uncertainty_monitor.offline.fitting import store as fitted

FORMAT, VERSION = "uncertainty_monitor tuning", 1


class _Figures(BaseModel):
    availability: float
    unwarned: int
    stops: int


class _DriveFigures(BaseModel):
    path: str
    before: _Figures
    after: _Figures


class _Change(BaseModel):
    name: str
    before: float
    after: float


class _Record(BaseModel):
    """What a report reads of the record."""

    monitor_version: str
    judged_by: str
    out_of_fold: bool
    min_availability: float
    errors: int
    trials: list[tuple[float, int]]
    curve: list[tuple[float, int]]
    before: _Figures
    after: _Figures
    changes: list[_Change]
    drives: list[_DriveFigures]
    bound: str
    policy: dict[str, bool | float]


def record_path(out: Path) -> Path:
    """Where the record of the parameter file `out` goes."""
    return out.with_name(f"{out.stem}.tuning.json")


def report_path(out: Path) -> Path:
    """Where its page goes."""
    return out.with_name(f"{out.stem}.tuning.html")


def check(out: Path, given: Path) -> None:
    """Refuse to write over anything but an earlier tuning, before the work is done."""
    fitted.check(out, given, "tune")
    fitted.check_ours(record_path(out), FORMAT, "tune")
    fitted.check_ours(report_path(out), '<meta name="generator" content="uncertainty-monitor', "tune")


def write(out: Path, config: Config, record: dict[str, Any], node: str) -> None:
    """Write every file whole before any replaces an earlier one. `node` is the name that they are for."""
    from uncertainty_monitor.offline.report import write_tuning_report  # noqa: PLC0415 (slow, and replay needs none)

    notes = [fitted.note("tune", f"for an availability of {record['min_availability']:g}")]
    with staged(out.parent) as folder:
        if config.model:
            beside = fitted.model_path(out).name
            shutil.copyfile(config.model, folder / beside)
            config = config.model_copy(update={"model": beside})
            notes += fitted.model_notes(folder / beside)
        write_with_checksum(folder / out.name, params.dump(config, notes, node))
        dump_json(folder / record_path(out).name, record, indent=None)
        write_tuning_report(folder / report_path(out).name, record)


def tuning_beside(parameters: Path, config: Config) -> dict[str, Any] | None:
    """The record of how this policy was tuned, unless there is none or the policy has been edited since."""
    if not starts_with_mark(path := record_path(parameters), FORMAT):
        return None
    try:
        stored = json.loads(path.read_bytes())
        if isinstance(stored, dict) and stored.get("version") != VERSION:
            return None
        record = _Record.model_validate(stored).model_dump()
    except ValueError:
        raise InputError(f"{path}: is damaged. Tune again, or remove it") from None
    return record if record["policy"].items() <= config.policy.model_dump().items() else None
