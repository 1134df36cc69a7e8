"""The files that `replay` writes, and how a later replay knows them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from uncertainty_monitor.bags.bag import stem
from uncertainty_monitor.bags.writer import holds_our_bag
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.files.checksum import is_edited
from uncertainty_monitor.files.destination import check_folder, check_replaceable, starts_with_mark

SUMMARY, REPORT, JUNIT = "summary.json", "report.html", "junit.xml"
#: Every output names this as its generator, which is how a later replay knows it.
GENERATOR = "uncertainty-monitor replay"
_MARKS = {
    SUMMARY: f'"generator": "{GENERATOR}"',
    REPORT: f'<meta name="generator" content="{GENERATOR}">',
    JUNIT: f'<testsuites name="{GENERATOR}"',
}


def output_names(bags: Sequence[Path]) -> list[str]:
    """Each bag's stem. One that is taken already gets -2, -3 and so on."""
    stems, names = [stem(bag) for bag in bags], list(_MARKS)
    for name in stems:
        spare = (f"{name}-{number}" for number in count(2) if f"{name}-{number}" not in (*stems, *names))
        names.append(next(spare) if name in names else name)
    return names[len(_MARKS) :]


def check(out: Path, names: Sequence[str], bags: Sequence[Path]) -> None:
    """Refuse, before any work, to write over an input or over what is not ours."""
    check_folder(out)
    targets = [out / name for name in (*names, SUMMARY, REPORT)]
    for bag in bags:
        real = bag.resolve()
        if (bag.is_dir() and out.resolve().is_relative_to(real)) or any(
            real.is_relative_to(t.resolve()) for t in targets
        ):
            raise InputError(f"the output would be written into or over the bag {bag}. Choose another --out")
    for target in targets:
        check_replaceable(target, "just an earlier replay's output", ours=_is_ours(target))


def remove_stale(target: Path) -> None:
    """Remove an earlier replay's file that this one does not write, so that it is not mistaken for current."""
    if not target.is_symlink() and starts_with_mark(target, _MARKS[target.name]) and not is_edited(target):
        target.unlink()


def _is_ours(target: Path) -> bool:
    return starts_with_mark(target, _MARKS[target.name]) if target.name in _MARKS else holds_our_bag(target, GENERATOR)
