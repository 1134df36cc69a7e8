"""Where commands write. Only a command's own unedited output is ever replaced, and only by finished output."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.files.checksum import YAML_COMMENT, append_checksum, is_edited
from uncertainty_monitor.files.temporary import move_into_place, temporary_folder

_HEAD_BYTES = 512
_TEXT = ".html", ".json", ".xml", ".yaml"
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


def check_folder(folder: Path, option: str = "--out") -> None:
    """Refuse a file where a folder is wanted."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give {option} a folder")


def check_replaceable(target: Path, what: str, *, ours: bool) -> None:
    """Refuse a link, and whatever else is in the way and not `ours`, or edited. `what` says what ours would be."""
    if target.is_symlink() or (target.exists() and not ours):
        raise InputError(f"{target} exists and is not {what}. Move it, or choose another --out")
    check_unedited(target, checksum_required=False)


def write_with_checksum(path: Path, text: str) -> None:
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
    """The error for an edited file that would be replaced."""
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


def starts_with_mark(path: Path, mark: str) -> bool:
    """Whether this is a file whose first lines hold the mark."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return mark.encode() in file.read(_HEAD_BYTES)
