"""What `simulate` writes. Only an earlier simulation's files are ever replaced."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from uncertainty_monitor import __version__
from uncertainty_monitor.bags.bag import Message
from uncertainty_monitor.bags.writer import holds_our_bag
from uncertainty_monitor.config.params import dump
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.files.checksum import dump_json
from uncertainty_monitor.files.destination import (
    check_folder,
    check_replaceable,
    check_unedited,
    staged,
    starts_with_mark,
    write_with_checksum,
)
from uncertainty_monitor.offline.simulate.catalogue import Trip
from uncertainty_monitor.offline.simulate.scenario import GENERATOR, record

FIGURES, PARAMETERS = "simulation.json", "simulation.yaml"
_MARKS = {
    ".json": f'"generator": "{GENERATOR}"',
    ".yaml": "Written by `uncertainty-monitor simulate`.",
}


def outputs(out: Path, number: int | None) -> list[str]:
    """The names that a campaign writes, or one scenario alone, which never takes those of a campaign in `out`."""
    if number is None:
        return [FIGURES, PARAMETERS]
    bag = f"scenario_{number}"
    return [bag, f"{bag}.json", f"{bag}.yaml", *([] if (out / FIGURES).exists() else [PARAMETERS])]


def check(out: Path, number: int | None, params: Path | None) -> None:
    """Refuse, before any work, to write over the parameters that were given or over what is not ours."""
    check_folder(out)
    for target in (out / name for name in outputs(out, number)):
        if params and params.resolve() == target.resolve():
            raise InputError(f"{params} would be written over. Copy it, or choose another --out")
        ours = starts_with_mark(target, _MARKS[target.suffix]) if target.suffix else holds_our_bag(target, GENERATOR)
        check_replaceable(target, "an earlier simulation's", ours=ours)
        if target.suffix == ".yaml":
            check_unedited(target)


def write_parameters(folder: Path, config: Config, name: str = PARAMETERS) -> Path:
    """Write the parameters that the monitor had, for `replay` and the node."""
    portable = config.model_copy(update={"model": str(Path(config.model).resolve())}) if config.model else config
    write_with_checksum(folder / name, dump(portable, [_MARKS[".yaml"]]))
    return folder / name


def write(
    out: Path, config: Config, summary: Mapping[str, object], drive: tuple[Trip, Sequence[Message]] | None
) -> list[Path]:
    """Write the figures and the parameters, and the bag of a lone scenario. Returns their paths."""
    names = outputs(out, drive[0].number if drive else None)
    with staged(out) as new:
        for path in (new / name for name in names):
            if path.suffix == ".json":
                dump_json(path, {"generator": GENERATOR, "version": __version__, "simulated": True, **summary})
            elif path.suffix == ".yaml":
                write_parameters(new, config, path.name)
            elif drive:
                record(drive[0].scenario, path, drive[1])
    return [out / name for name in names]
