import errno
import json
import shutil
from threading import Event as Signal
from types import SimpleNamespace

import pytest

from tests.clips.recording import CHATTER, numbers, record
from tests.offline.recordings import SECOND, START, read
from uncertainty_monitor.bags.writer import BagWriter
from uncertainty_monitor.clips.clip import CAUSE, Clip, Entry
from uncertainty_monitor.clips.store import ClipStore
from uncertainty_monitor.clips.triggers import Event, Trigger
from uncertainty_monitor.clips.writer import ClipWriter

SIZE = 10**5
IMAGES = CHATTER._replace(name="/images", required=False, extra=True)


def used(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


@pytest.fixture
def leave_free(tmp_path, monkeypatch):
    """Gives the disk a size, such that this many bytes are free now. Returns that size."""

    def resize(free):
        total = used(tmp_path) + free
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=total, free=total - used(tmp_path)))
        return total

    return resize


def record_next(folder, trigger, messages, *, start=START + 9 * SECOND, needs_previous=False):
    """One clip of (channel, size) a second apart, all queued before any is written. Returns the warnings."""
    store, queued, warnings = ClipStore(folder, 1e9), Signal(), []
    next_name = store.next_name
    store.next_name = lambda start: queued.wait() and next_name(start)
    clip = Clip(start, start + len(messages) * SECOND, needs_previous=needs_previous)
    clip.add(Event(start, trigger, "why"))
    with ClipWriter(store, lambda _: None, warnings.append) as writer:
        writer.begin(clip, [])
        for second, (channel, size) in enumerate(messages):
            writer.write(Entry(start + second * SECOND, channel, bytes(size)))
        queued.set()
    return warnings


@pytest.mark.parametrize(("free", "kept"), [(60 * 10**6, [1, 2, 3, 4]), (SIZE // 2, [2, 3, 4])])
def test_no_more_clips_are_deleted_than_the_new_one_needs(tmp_path, leave_free, free, kept):
    record(tmp_path, *[(Trigger.MODE, SIZE)] * 3)
    leave_free(free)
    record_next(tmp_path, Trigger.MODE, [(CHATTER, SIZE)])
    assert numbers(tmp_path) == kept


@pytest.mark.parametrize(("trigger", "sizes"), [(Trigger.SAFE_STOP, [9 * SIZE]), (Trigger.MODE, [SIZE] * 9)])
def test_nothing_is_deleted_for_what_could_never_fit(tmp_path, leave_free, trigger, sizes):
    record(tmp_path, *[(Trigger.MODE, SIZE)] * 3)
    leave_free(0)
    (warning,) = record_next(tmp_path, trigger, [(CHATTER, size) for size in sizes])
    assert numbers(tmp_path) == [1, 2, 3]
    assert "No space left" in warning


def test_a_stop_that_outgrows_the_disk_takes_the_room_of_other_clips_and_keeps_its_start(tmp_path, leave_free):
    record(tmp_path, (Trigger.SAFE_STOP, SIZE), *[(Trigger.MODE, SIZE)] * 2)
    total = leave_free(SIZE // 2)
    warnings = record_next(tmp_path, Trigger.SAFE_STOP, [(CHATTER, SIZE)] * 9)
    assert numbers(tmp_path) == [1, 4]
    assert warnings[0].endswith("which the disk has no room for")
    assert used(tmp_path) <= total
    stop = max(tmp_path.iterdir())
    assert [(time - START) // SECOND for _, time, _ in read(stop)] == [9, 10]
    cause = json.loads((stop / CAUSE).read_text())
    assert (cause["dropped"], cause["interrupted"]) == ({"/chatter": 7}, "the disk was full")


def test_images_leave_room_for_the_monitors_topics(tmp_path, leave_free):
    total = leave_free(10 * SIZE)
    record_next(tmp_path, Trigger.SAFE_STOP, [(IMAGES, SIZE // 2), (CHATTER, 3000)] * 30)
    (stop,) = tmp_path.iterdir()
    assert [topic for topic, _, _ in read(stop)].count("/chatter") == 30
    assert used(tmp_path) <= total


@pytest.mark.parametrize(
    ("trigger", "needs_previous", "kept"),
    [(Trigger.SAFE_STOP, True, [1, 2]), (Trigger.MODE, False, [1, 2]), (Trigger.SAFE_STOP, False, [2])],
)
def test_the_clip_before_stays_while_a_stop_may_need_it(tmp_path, leave_free, trigger, needs_previous, kept):
    record(tmp_path, (Trigger.MODE, SIZE))
    leave_free(SIZE)
    messages = [(CHATTER, 10), (CHATTER, SIZE)]
    record_next(tmp_path, trigger, messages, start=START + SECOND, needs_previous=needs_previous)
    assert numbers(tmp_path) == kept


def test_a_stop_that_someone_has_renamed_still_keeps_its_lead_up(tmp_path):
    record(tmp_path, (Trigger.MODE, 10))
    record_next(tmp_path, Trigger.SAFE_STOP, [(CHATTER, 10)], start=START + SECOND, needs_previous=True)
    max(tmp_path.iterdir()).rename(tmp_path / "cyclist")
    record(tmp_path, quota=1)
    assert numbers(tmp_path) == [1]


def test_a_write_that_fails_costs_a_stop_neither_what_is_written_nor_its_lead_up(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    record(tmp_path, (Trigger.MODE, 10))
    monkeypatch.setattr(BagWriter, "_finish", fail)
    clip, warnings = Clip(START + SECOND, START + 2 * SECOND, needs_previous=True), []
    clip.add(Event(clip.start, Trigger.SAFE_STOP, "why"))
    with ClipWriter(store := ClipStore(tmp_path, quota=1), lambda _: None, warnings.append) as writer:
        writer.begin(clip, [])
        writer.write(Entry(clip.end, CHATTER, bytes(4)))
    assert numbers(tmp_path) == [1]
    (unfinished,) = store.unfinished()
    assert read(unfinished) == [("/chatter", clip.end, bytes(4))]
    assert str(unfinished) in warnings[0]
