"""The recorder's folder: a clip appears in it atomically, and is deleted only to make room."""

from __future__ import annotations

import fcntl
import math
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from uncertainty_monitor.bags.bag import holds_messages
from uncertainty_monitor.clips.clip import CAUSE, our_clip, read_json
from uncertainty_monitor.clips.triggers import Trigger
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.files.temporary import UNFINISHED

GENERATOR = "uncertainty-monitor recorder"
#: Clips are numbered, since neither simulated time nor a vehicle's clock tells which is the oldest.
_NAME = re.compile(r"(\d+)_\d{8}T\d{6}Z")


class ClipStore:
    """A folder of clips, with a quota in bytes."""

    def __init__(self, folder: Path, quota: float) -> None:
        self.folder, self._quota = folder, quota
        #: The starts of safe stops' clips that could not be finished, and whose lead-up is in the clip before.
        self._lead_ups: list[int] = []
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: {error.strerror}. Set folder to a place for the clips") from None
        if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            raise InputError(f"{folder} cannot be written to. Set folder to a place for the clips")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other recorders out: two would give their clips of one event the same name, and lose one."""
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"another recorder writes to {self.folder}. Set folder to another place") from None
            except OSError:
                pass  # Some network file systems have no locks, which is no reason to record nothing.
            yield
        finally:
            os.close(descriptor)

    def unfinished(self) -> list[Path]:
        """What a recorder had written of clips that it could not finish, as when it was killed."""
        return sorted(self.folder.glob(f"{UNFINISHED}*/*Z"))

    def next_name(self, start: int) -> str:
        """For a clip that starts at this time."""
        number = max(self._numbered().values(), default=0) + 1
        return f"{number:06}_{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime(start // SECOND))}"

    @contextmanager
    def staged(self, name: str, salvage: Callable[[], bool] = bool) -> Iterator[Path]:
        """A hidden place for a clip, which joins the others once it is on the disk.

        After an error nothing is left, unless `salvage` then says so and some of its messages can be read.
        """
        self.folder.mkdir(parents=True, exist_ok=True)  # An uploader may have taken it away.
        clip = Path(mkdtemp(prefix=UNFINISHED, dir=self.folder), name)
        try:
            yield clip
            for path in (*clip.iterdir(), clip):
                _sync(path)
            clip.rename(self.folder / name)
        finally:
            if not (clip.exists() and salvage() and holds_messages(clip)):
                shutil.rmtree(clip.parent, ignore_errors=True)
        _sync(self.folder)

    def keep_lead_up(self, start: int) -> None:
        """Never delete the clip that ends at this time, though no cause.json says that a safe stop needs it."""
        self._lead_ups.append(start)

    def keep_quota(self, spare: str = "") -> list[str]:
        """Delete the oldest clips that the quota has no room for, and return their names.

        If the clip named `spare` is among them it stays for now, at no cost to the others.
        """
        sizes, ordinary = self._inventory()
        room = self._quota - sum(sizes.values()) + sum(sizes[clip] for clip in ordinary)
        # A clip that cannot fit even by itself is deleted before the others.
        ordinary.sort(key=lambda clip: sizes[clip] <= room)
        deleted = []
        while ordinary and sum(sizes.values()) > self._quota:
            clip = ordinary.pop(0)
            del sizes[clip]
            if clip.name != spare:
                shutil.rmtree(clip)
                deleted.append(clip.name)
        return deleted

    def free_space(self) -> float:
        """Bytes. Infinite on a file system that does not say."""
        self.folder.mkdir(parents=True, exist_ok=True)
        usage = shutil.disk_usage(self.folder)
        return usage.free if usage.total else math.inf

    def make_room(self, size: float, whole: float, spare_end: int | None) -> list[str]:
        """Delete the oldest clips until the disk has `size` bytes free, and return their names.

        None is deleted if all together would not leave `whole` bytes free, and never one that ends at `spare_end`.
        """
        sizes, ordinary = self._inventory(spare_end)
        free = self.free_space()
        deleted = []
        if free + sum(sizes[clip] for clip in ordinary) >= whole:
            # By their sizes too, since some file systems report freed space only later.
            while ordinary and free < size:
                shutil.rmtree(clip := ordinary.pop(0))
                deleted.append(clip.name)
                free = max(free + sizes[clip], self.free_space())
        return deleted

    def _inventory(self, spare_end: int | None = None) -> tuple[dict[Path, int], list[Path]]:
        """The size of each of our clips, and those that no safe stop needs, the oldest first."""
        numbers = self._numbered()
        oldest_first = sorted(numbers, key=numbers.__getitem__)
        causes = {clip: cause for clip in oldest_first if (cause := our_clip(clip, GENERATOR))}
        # A stop's clip that someone has renamed or edited needs its lead-up all the same.
        others = [read_json(clip / CAUSE) for clip in self.folder.glob("*") if clip not in causes]
        lead_ups = [cause.get("start_ns") for cause in (*causes.values(), *others) if cause.get("needs_previous")]
        lead_ups += [*self._lead_ups, spare_end]
        ordinary = [
            clip
            for clip, cause in causes.items()
            if cause["trigger"] != Trigger.SAFE_STOP.value and cause.get("end_ns") not in lead_ups
        ]
        return {clip: sum(file.stat().st_size for file in clip.iterdir()) for clip in causes}, ordinary

    def _numbered(self) -> dict[Path, int]:
        return {path: int(name[1]) for path in self.folder.glob("*Z") if (name := _NAME.fullmatch(path.name))}


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
