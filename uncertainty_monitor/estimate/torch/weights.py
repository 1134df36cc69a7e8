"""The files of the small models that this project trains: safetensors, with a kind, a version and a few facts."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.files.destination import check_replaceable, staged

_VERSION, _MARK = 1, "uncertainty-monitor"


def check(path: Path, kind: str) -> None:
    """Refuse, before any work, to replace anything but an earlier file of this kind."""
    check_replaceable(path, f"an earlier {kind}", ours=_metadata(path).get(_MARK) == kind)
    if not (nearest := next(folder for folder in path.absolute().parents if folder.exists())).is_dir():
        raise InputError(f"{nearest} is no folder. Choose another --out")


def save(path: Path, kind: str, tensors: dict[str, Tensor], facts: dict[str, Any]) -> None:
    """An earlier file is replaced only by a whole one. `facts` is anything that JSON can hold."""
    check(path, kind)
    if not _finite(tensors):
        raise InputError(f"the {kind}'s training gave NaN or infinity, so nothing was written")
    on_host = {name: tensor.detach().cpu().float().contiguous().clone() for name, tensor in tensors.items()}
    with staged(path.parent) as hidden:
        save_file(on_host, hidden / path.name, {_MARK: kind, "version": str(_VERSION), "facts": json.dumps(facts)})


def load(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors, on the host, and the facts."""
    if not (path := path.expanduser()).is_file():
        raise InputError(f"{path}: there is no such file")
    if (metadata := _metadata(path)).get(_MARK) != kind:
        raise InputError(f"{path}: is damaged, or is no {kind}")
    if (version := metadata.get("version")) != str(_VERSION):
        raise InputError(f"{path}: has format {version}, and this release reads {_VERSION}. Train it again")
    with safe_open(path, "pt") as file:
        names = file.keys()
        if any(file.get_slice(name).get_dtype() != "F32" for name in names):
            raise InputError(f"{path}: holds numbers that are not float32. Train it again")
        tensors = {name: file.get_tensor(name).clone() for name in names}
    try:
        facts = json.loads(metadata.get("facts", ""))
    except (ValueError, RecursionError):
        facts = None
    if not isinstance(facts, dict) or not _finite(tensors):
        raise InputError(f"{path}: is damaged. Train it again")
    return tensors, facts


def check_trained_for(path: Path, facts: dict[str, Any], wanted: dict[str, str], command: str) -> None:
    """Refuse a file whose facts differ from `wanted`. `command` is the one that writes such files."""
    for name, ours in wanted.items():
        if (theirs := facts.get(name)) != ours:
            raise InputError(f"{path}: was trained for {name} {theirs}, not {ours}. Run `{_MARK} {command}` again")


def _metadata(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    try:
        with safe_open(path, "pt") as file:
            return file.metadata() or {}
    except SafetensorError:
        return {}
    except OSError:
        raise InputError(f"{path}: cannot be read. Check its permissions") from None


def _finite(tensors: dict[str, Tensor]) -> bool:
    return all(tensor.isfinite().all() for tensor in tensors.values())
