"""Reading one SQLite file of a bag, without modifying it."""

from __future__ import annotations

import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from uncertainty_monitor.bags.storage import BagTopic, Batch, is_latched
from uncertainty_monitor.errors import InputError

MAGIC = b"SQLite f"
#: Few, since a heartbeat topic may carry whole images.
_BATCH_ROWS = 16


class SqliteFile:
    """A .db3 file, used like McapFile. `scratch` makes a folder that lasts as long as the bag is open."""

    def __init__(self, path: Path, scratch: Callable[[], Path]) -> None:
        self.damage: list[str] = []
        self._name = path.name
        with self._explained():
            self._database = _connect(path, scratch)
            try:
                self.channels = self._describe()
                self.end: int = self._database.execute("SELECT max(timestamp) FROM messages").fetchone()[0] or 0
            except BaseException:
                self.close()
                raise

    def batches(self, wanted: Mapping[int, str]) -> Iterator[Batch]:
        """The messages, a few at a time, in the order of the file's time index."""
        with self._explained():
            marks = ",".join("?" * len(wanted))
            query = f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({marks}) ORDER BY timestamp"  # noqa: S608
            cursor = self._database.execute(query, list(wanted))
            while rows := cursor.fetchmany(_BATCH_ROWS):
                yield Batch(rows[0][1], [(wanted[key], time, data) for key, time, data in rows])

    def close(self) -> None:
        """Release the file."""
        self._database.close()

    def _describe(self) -> dict[int, BagTopic]:
        query = self._database.execute
        counts = dict(query("SELECT topic_id, count(*) FROM messages GROUP BY topic_id"))
        definitions = {}
        # Definitions came with Iron, and QoS profiles with Foxy.
        if query("PRAGMA table_info(message_definitions)").fetchall():
            definitions = dict(query("SELECT topic_type, encoded_message_definition FROM message_definitions"))
        cursor = query("SELECT * FROM topics")
        topics = [dict(zip((column[0] for column in cursor.description), row, strict=True)) for row in cursor]
        return {
            topic["id"]: BagTopic(
                topic["name"],
                topic["type"],
                definitions.get(topic["type"], ""),
                counts.get(topic["id"], 0),
                is_latched(topic.get("offered_qos_profiles", "")),
            )
            for topic in topics
            if topic.get("serialization_format") == "cdr"
        }

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            advice = "If it is damaged, sqlite3's .recover command may save part of it"
            raise InputError(f"{self._name} cannot be read as a bag ({error}). {advice}") from None


def _connect(path: Path, scratch: Callable[[], Path]) -> sqlite3.Connection:
    """After a crash the last messages are in a journal, which SQLite reads only by writing. That is done on a copy."""
    journals = [path.with_name(path.name + suffix) for suffix in ("-wal", "-journal")]
    journals = [journal for journal in journals if journal.exists() and journal.stat().st_size]
    if not journals:
        return sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)
    folder = scratch()
    for original in (path, *journals):
        shutil.copyfile(original, folder / original.name)
    return sqlite3.connect(folder / path.name)
