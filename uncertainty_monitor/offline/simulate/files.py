"""What `simulate` writes. Only an earlier simulation's files are ever replaced."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from uncertainty_monitor import __version__
from uncertainty_monitor.config import Config
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.offline.bags import Message
from uncertainty_monitor.offline.checksum import dump_json
from uncertainty_monitor.offline.destination import (
    check_folder,
    check_replaceable,
    check_unedited,
    holds_our_bag,
    staged,
    starts_with_mark,
    write_sealed,
)
from uncertainty_monitor.offline.simulate.catalogue import Trip
from uncertainty_monitor.offline.simulate.scenario import GENERATOR, record
from uncertainty_monitor.params import dump

FIGURES, PARAMETERS = "simulation.json", "simulation.yaml"
_MARKS = {
    FIGURES: f'"generator": "{GENERATOR}"',
    PARAMETERS: "Written by `uncertainty-monitor simulate`.",
}


def bag_name(number: int) -> str:
    """The folder of one scenario's bag."""
    return f"scenario_{number}"


def check(out: Path, number: int | None, params: Path | None) -> None:
    """Refuse, before any work, to write over the parameters that were given or over what is not ours."""
    check_folder(out)
    if params and params.resolve() == (out / PARAMETERS).resolve():
        raise InputError(f"{params} would be written over. Copy it, or choose another --out")
    for name in (*_MARKS, *([] if number is None else [bag_name(number)])):
        target = out / name
        ours = starts_with_mark(target, _MARKS[name]) if name in _MARKS else holds_our_bag(target, GENERATOR)
        check_replaceable(target, "an earlier simulation's", ours=ours)
    check_unedited(out / PARAMETERS)


def write_parameters(folder: Path, config: Config) -> Path:
    """Write the parameters that the monitor had, for `replay` and the node."""
    portable = config.model_copy(update={"model": str(Path(config.model).resolve())}) if config.model else config
    write_sealed(folder / PARAMETERS, dump(portable, [_MARKS[PARAMETERS]]))
    return folder / PARAMETERS


def write(
    out: Path, config: Config, summary: Mapping[str, object], drive: tuple[Trip, Sequence[Message]] | None
) -> None:
    """Write the figures and the parameters, and the bag of a lone scenario."""
    with staged(out) as new:
        head = {"generator": GENERATOR, "version": __version__, "simulated": True}
        dump_json(new / FIGURES, {**head, **summary})
        write_parameters(new, config)
        if drive:
            record(drive[0].scenario, new / bag_name(drive[0].number), drive[1])
