"""Where commands write. Only a command's own unedited output is ever replaced, and only by finished output."""

from __future__ import annotations

import errno
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.offline.bag_writer import storage_path
from uncertainty_monitor.offline.bags import METADATA, stem
from uncertainty_monitor.offline.checksum import YAML_COMMENT, append_checksum, is_edited
from uncertainty_monitor.offline.temporary import move_into_place, temporary_folder

SUMMARY, REPORT, JUNIT = "summary.json", "report.html", "junit.xml"
#: Every output names this as its generator, which is how a later replay knows it.
GENERATOR = "uncertainty-monitor replay"
_MARKS = {
    SUMMARY: f'"generator": "{GENERATOR}"',
    REPORT: f'<meta name="generator" content="{GENERATOR}">',
    JUNIT: f'<testsuites name="{GENERATOR}"',
}
_HEAD_BYTES = 512
_TEXT = ".html", ".json", ".xml", ".yaml"
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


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


def check_folder(folder: Path, option: str = "--out") -> None:
    """Refuse a file where a folder is wanted."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give {option} a folder")


def check_replaceable(target: Path, what: str, *, ours: bool) -> None:
    """Refuse a link, and whatever else is in the way and not `ours`, or edited. `what` says what ours would be."""
    if target.is_symlink() or (target.exists() and not ours):
        raise InputError(f"{target} exists and is not {what}. Move it, or choose another --out")
    check_unedited(target, checksum_required=False)


def write_sealed(path: Path, text: str) -> None:
    """Write a parameter file, with a last line by which `check_unedited` knows it."""
    path.write_text(text, "utf-8")
    append_checksum(path, YAML_COMMENT)


def check_unedited(path: Path, *, checksum_required: bool = True) -> None:
    """Refuse to replace a file of ours that someone has since changed, or a folder that holds one."""
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        text = checksum_required or file.suffix in _TEXT
        if text and file.is_file() and is_edited(file, checksum_required=checksum_required):
            raise edited(file)


def edited(path: Path) -> InputError:
    """The refusal to replace this."""
    return InputError(f"{path} has been edited, and the changes would be lost. Move it, or choose another --out")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A hidden folder to write in. What it holds takes its place in `out` if the context ends without an error."""
    out.mkdir(parents=True, exist_ok=True)
    try:
        with temporary_folder(out) as new:
            yield new
            for finished in new.iterdir():
                _check_unchanged(out / finished.name, finished)
            move_into_place(new)
    except OSError as error:
        if error.errno in _NO_ROOM and not error.filename:  # A failed write does not say where.
            error.filename = str(out.absolute())
        raise


def _check_unchanged(target: Path, successor: Path) -> None:
    """The work may have taken hours since the first check, in which someone edited the output or added to it."""
    check_unedited(target, checksum_required=False)
    if target.is_dir() and not all((successor / path.name).exists() for path in target.iterdir()):
        raise edited(target)


def remove_stale(target: Path) -> None:
    """Remove an earlier replay's file that this one has no successor for, lest it be taken for this one's."""
    if not target.is_symlink() and starts_with_mark(target, _MARKS[target.name]) and not is_edited(target):
        target.unlink()


def holds_our_bag(folder: Path, generator: str) -> bool:
    """Whether the folder holds a bag that `generator` wrote, and nothing else."""
    files = {folder / METADATA, storage_path(folder)}
    return (
        folder.is_dir()
        and set(folder.iterdir()) == files
        and starts_with_mark(folder / METADATA, f"generator: {generator}\n")
    )


def _is_ours(target: Path) -> bool:
    return starts_with_mark(target, _MARKS[target.name]) if target.name in _MARKS else holds_our_bag(target, GENERATOR)


def starts_with_mark(path: Path, mark: str) -> bool:
    """Whether this is a file whose first lines hold the mark."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return mark.encode() in file.read(_HEAD_BYTES)
