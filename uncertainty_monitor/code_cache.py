"""The files that keep machine code between runs. No state of them can stop a program, or give it the wrong code.

A loop holds the code of all that it calls and the constants that it reads, so the folder is named after the package's
whole source. No name depends on a path or a date, so an install can be moved. Each entry is one file that begins with
its checksum, and one that fails the check counts as missing.
"""

from __future__ import annotations

import hashlib
import logging
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

_PACKAGE = Path(__file__).parent
#: What the build compiled.
_INSTALLED = _PACKAGE / "__numba_cache__"
_NAME_LENGTH = 16
_CHECKSUM_SIZE = hashlib.sha256().digest_size
#: Enough for a few workspaces that share a home, and for going back to an earlier version.
_VERSIONS_KEPT = 8


class CodeCache:
    """The entries for this source and `toolchain`, in the user's cache and then in the install."""

    def __init__(self, toolchain: str) -> None:
        #: Told why an entry could not be saved, the first time that happens.
        self.report: Callable[[str], object] = logging.getLogger(__name__).warning
        self._reported = False
        self._source = source_digest()
        self._version = _short_hash(self._source + toolchain)
        self._roots = _user_roots() + ([_INSTALLED] if os.path.isdir(_INSTALLED) else [])  # noqa: PTH112 (never raises)
        self._versions_kept = _VERSIONS_KEPT

    def use_install_only(self) -> None:
        """For the build, whose result must be complete whatever its user has cached, and holds no other version."""
        self._roots, self._versions_kept = [_INSTALLED], 1

    def read(self, key: str) -> bytes | None:
        """The first intact entry for `key`."""
        for root in self._roots:
            path = self._path(root, key)
            try:
                content = path.read_bytes()
            except OSError:
                continue
            checksum, data = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
            if checksum == self._checksum(key, data):
                with suppress(OSError):
                    os.utime(path.parent)  # Marks the version as recently used.
                return data
        return None

    def write(self, key: str, data: bytes) -> None:
        """Save an entry in the first folder that takes it."""
        if source_digest() != self._source:
            return  # Upgraded while running, so this process may have imported some of each version.
        reasons = []
        for root in self._roots:
            path = self._path(root, key)
            try:
                self._make_folder(path.parent)
                _replace(path, self._checksum(key, data) + data)
            except OSError as error:
                reasons.append(f"{root}: {error.strerror}")
            else:
                return
        reason = "; ".join(reasons) or "there is no home folder"
        self.unsaved(f"{reason}. Set NUMBA_CACHE_DIR to a writable folder")

    def unsaved(self, reason: str) -> None:
        """Report an entry that could not be saved."""
        if not self._reported:
            self._reported = True
            self.report(f"compiled code cannot be saved, so the next start will compile again: {reason}")

    def _path(self, root: Path, key: str) -> Path:
        return root / self._version / _short_hash(key)

    def _checksum(self, key: str, data: bytes) -> bytes:
        return hashlib.sha256((self._version + key).encode() + data).digest()

    def _make_folder(self, folder: Path) -> None:
        """A new version displaces those that were used longest ago."""
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            return
        with suppress(OSError):  # Another process may be removing them too.
            others = set(folder.parent.glob("[0-9a-f]" * _NAME_LENGTH)) - {folder}
            for old in sorted(others, key=os.path.getmtime, reverse=True)[self._versions_kept - 1 :]:
                shutil.rmtree(old, ignore_errors=True)


def _user_roots() -> list[Path]:
    """The user's cache, unless the user has no home."""
    try:
        root = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    except RuntimeError:
        return []
    return [Path(root, "uncertainty_monitor")]


def source_digest() -> str:
    """The same for any two installs of the same source, with or without the interfaces that a ROS build generates."""
    digest = hashlib.sha256()
    for path in sorted(_modules(str(_PACKAGE))):
        # --symlink-install leaves a broken link for a module that was removed. pathlib would double the time.
        with suppress(OSError), open(path, "rb", buffering=0) as module:  # noqa: PTH123
            digest.update(module.read() + b"\0" + os.fsencode(path.removeprefix(str(_PACKAGE))) + b"\0")
    return digest.hexdigest()


def _modules(package: str) -> Iterator[str]:
    for folder, children, names in os.walk(package):
        children[:] = (name for name in children if not name.startswith("__") and name not in ("msg", "srv"))
        yield from (f"{folder}/{name}" for name in names if name.endswith(".py"))


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:_NAME_LENGTH]


def _replace(path: Path, content: bytes) -> None:
    """Write so that another process never reads half a file. `tempfile` would hide it from other users."""
    partial = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
