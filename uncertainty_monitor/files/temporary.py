"""Temporary folders. Each is locked while in use, so the next run can tell one that a killed process left.

A folder holds `lock`, `new` to write in, and `old` for the folders that `move_into_place` replaces.
"""

from __future__ import annotations

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir, mkdtemp

UNFINISHED = ".unfinished-"
_LOCK, _NEW, _OLD = "lock", "new", "old"


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty folder, hidden in `parent` or else among the system's temporary files. Abandoned ones there go first."""
    parent, prefix = (parent, UNFINISHED) if parent else (Path(gettempdir()), "uncertainty-monitor-")
    for earlier in parent.glob(f"{prefix}*"):
        with suppress(OSError):  # It is in use, or there is no telling.
            _remove_if_abandoned(earlier)
    folder = Path(mkdtemp(prefix=prefix, dir=parent))
    try:
        with (folder / _LOCK).open("ab") as lock:
            with suppress(OSError):  # Some network file systems have no locks.
                fcntl.flock(lock, fcntl.LOCK_EX)
            (folder / _NEW).mkdir()
            (folder / _OLD).mkdir()
            yield folder / _NEW
    finally:
        _remove(folder)


def move_into_place(new: Path) -> None:
    """Move all that a temporary folder holds to the `parent` that it was made in, over whatever has the same name."""
    folder = new.parent
    for finished in sorted(new.iterdir()):
        if (target := folder.parent / finished.name).is_dir():
            target.rename(folder / _OLD / finished.name)
        finished.replace(target)


def _remove_if_abandoned(folder: Path) -> None:
    if folder.is_symlink() or folder.stat().st_uid != os.geteuid():
        return
    # One with only a lock may be about to take it. One with other names is not ours, or is a recorder's open clip.
    if (names := {path.name for path in folder.iterdir()} - {_LOCK}) and names <= {_NEW, _OLD}:
        with (folder / _LOCK).open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _remove(folder)


def _remove(folder: Path) -> None:
    """Earlier output is put back first, if its replacement never took its place."""
    for replaced in folder.glob(f"{_OLD}/*"):
        if not os.path.lexists(target := folder.parent / replaced.name):
            replaced.rename(target)
    shutil.rmtree(folder, ignore_errors=True)
