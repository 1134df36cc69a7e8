"""Writes clips on a thread of its own, so that a slow disk never holds up the subscriptions."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING

from uncertainty_monitor.bags.writer import storage_path
from uncertainty_monitor.clips.clip import CAUSE, Clip, Entry, clip_bag
from uncertainty_monitor.clips.disk_budget import DiskBudget
from uncertainty_monitor.clips.ring import size_of
from uncertainty_monitor.clips.store import GENERATOR, ClipStore
from uncertainty_monitor.clips.triggers import Trigger
from uncertainty_monitor.clock import SECOND

if TYPE_CHECKING:
    from typing_extensions import Self

_FLUSH_BYTES = 2**24


class ClipWriter:
    """Writes clips in turn, and all of them by the context's end. `info` and `warn` take a line each."""

    def __init__(self, store: ClipStore, info: Callable[[str], object], warn: Callable[[str], object]) -> None:
        self._store, self._info, self._warn = store, info, warn
        self._thread = ThreadPoolExecutor(1)
        #: Messages, with None at the end of each clip.
        self._queue: SimpleQueue[Entry | None] = SimpleQueue()
        #: That of the open clip.
        self._budget: DiskBudget | None = None
        # Each is counted by one thread alone.
        self._given = self._written = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()
        self._thread.shutdown()
        self._keep_quota()

    @property
    def backlog(self) -> int:
        """Bytes of messages that are not yet written."""
        return self._given - self._written

    def begin(self, clip: Clip, past: list[Entry]) -> None:
        """Start a clip. Its facts may change until `end`."""
        self._budget = DiskBudget(clip, past, self._store.free_space, partial(self._make_room, clip))
        self._thread.submit(self._record, clip, past, self._budget)

    def write(self, entry: Entry) -> None:
        """Queue a message."""
        self._given += size_of(entry)
        if self._budget:
            self._budget.expect(entry)
        self._queue.put(entry)

    def end(self) -> None:
        """Have the open clip finished."""
        if self._budget:
            self._budget = None
            self._queue.put(None)

    def _entries(self) -> Iterator[Entry]:
        while entry := self._queue.get():
            self._written += size_of(entry)
            yield entry

    def _record(self, clip: Clip, past: list[Entry], budget: DiskBudget) -> None:
        entries, store = self._entries(), self._store
        try:
            name = self._write_clip(clip, past, filter(budget.admit, entries), budget)
        except Exception as error:  # noqa: BLE001 (whatever it was, the next clip must still be written)
            for _ in entries:
                pass
            if clip.needs_previous:
                store.keep_lead_up(clip.start)
            kept = budget.file.parent if budget.file and budget.file.exists() else None
            outcome = f"is left unfinished in {kept}" if kept else "is lost"
            self._warn(
                f"a clip {outcome}, since {store.folder} could not take it: {error}. It was of: {clip.cause.text}"
            )
            return
        self._info(f"wrote {store.folder / name}: {clip.cause.text}")
        if lacking := sorted({*clip.lost, *clip.dropped, *clip.shortened}):
            self._warn(f"{name} lacks messages of {', '.join(lacking)}, as its {CAUSE} says")
        # Until the next clip is finished, a safe stop may yet need this one for its lead-up.
        self._keep_quota(spare=name)

    def _write_clip(self, clip: Clip, past: list[Entry], entries: Iterator[Entry], budget: DiskBudget) -> str:
        """Write the clip, and return its name."""
        # Numbered before any deletion, so that it never takes the number of one that gave way to it.
        name = self._store.next_name(clip.start)
        first = list(islice(entries, 1))  # The folder is made only once there is room for a message.
        if budget.dropped and not first:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        with (
            self._store.staged(name, salvage=lambda: Trigger.SAFE_STOP in clip.events) as folder,
            clip_bag(folder, GENERATOR, clip, past) as bag,
        ):
            budget.file = storage_path(folder)
            flushed, flushed_at = self._written, clip.start
            for entry in chain(first, entries):
                if self._written - flushed > _FLUSH_BYTES:
                    flushed, flushed_at = self._written, entry.time
                    _flush(budget.file)
                bag.write(entry)
                if entry.time - flushed_at >= SECOND:  # The power may go before a small clip fills a chunk.
                    flushed_at = entry.time
                    bag.sync()
            if budget.dropped:
                clip.dropped.update(budget.dropped)
                clip.interrupted = clip.interrupted or "the disk was full"
        return name

    def _keep_quota(self, spare: str = "") -> None:
        self._delete_for("the quota", lambda: self._store.keep_quota(spare))

    def _make_room(self, clip: Clip, size: float, whole: float) -> None:
        # Until it has its safe stop, an open clip may yet need the one before for the lead-up.
        independent = Trigger.SAFE_STOP in clip.events and not clip.needs_previous
        self._delete_for("the disk", lambda: self._store.make_room(size, whole, None if independent else clip.start))

    def _delete_for(self, limit: str, delete: Callable[[], list[str]]) -> None:
        try:
            for name in delete():
                self._warn(f"deleted {name}, which {limit} has no room for")
        except OSError as error:
            self._warn(f"no room could be made for {limit}: {error}")


def _flush(path: Path) -> None:
    """Start the disk on what is written, and free what it has. Else gigabytes would pile up in the page cache."""
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
