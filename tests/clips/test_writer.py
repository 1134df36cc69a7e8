import errno
import json
import shutil
from threading import Event as Signal

import pytest

from tests.clips.recording import CHATTER, numbers, record
from tests.offline.recordings import SECOND, START, contents, edit_json, read
from uncertainty_monitor.bags.writer import BagWriter
from uncertainty_monitor.clips.builder import ClipBuilder
from uncertainty_monitor.clips.clip import CAUSE, Entry
from uncertainty_monitor.clips.settings import RecorderSettings
from uncertainty_monitor.clips.store import ClipStore
from uncertainty_monitor.clips.triggers import Event, Trigger
from uncertainty_monitor.clips.writer import ClipWriter
from uncertainty_monitor.errors import InputError


def test_a_clip_takes_from_the_past_what_is_latched_and_what_it_would_lack(tmp_path):
    channels = CHATTER, CHATTER._replace(name="/silent"), CHATTER._replace(name="/map", latched=True)
    record(tmp_path, (Trigger.MODE, 4), past=[Entry(5, channel, b"\0old") for channel in channels])
    (clip,) = tmp_path.iterdir()
    assert read(clip) == [("/map", START, b"\0old"), ("/silent", START, b"\0old"), ("/chatter", START + 1, bytes(4))]
    assert json.loads((clip / CAUSE).read_text())["cause"] == "why"


def test_the_quota_deletes_the_oldest_clip_but_never_a_safe_stops(tmp_path):
    warnings = record(tmp_path, (Trigger.SAFE_STOP, 10**5), *[(Trigger.MODE, 10**5)] * 3, quota=3.5e5)
    assert numbers(tmp_path) == [1, 3, 4]
    assert "deleted 000002" in warnings[0]
    record(tmp_path, (Trigger.SAFE_STOP, 10**5), quota=1)
    assert numbers(tmp_path) == [1, 5]


def test_a_clip_that_is_larger_than_the_quota_costs_no_other(tmp_path):
    record(tmp_path, (Trigger.MODE, 10), (Trigger.MODE, 10**6), quota=1e5)
    assert numbers(tmp_path) == [1]


def test_the_quota_leaves_whatever_someone_has_touched_or_put_there(tmp_path):
    record(tmp_path, *[(Trigger.MODE, 10)] * 2)
    first, second = sorted(tmp_path.iterdir())
    (first / "labels.txt").write_text("mine")
    shutil.move(second, tmp_path / "keep")
    (tmp_path / "000007_20200101T000000Z").symlink_to(tmp_path / "keep")
    before = contents(tmp_path)
    record(tmp_path, (Trigger.MODE, 10), quota=1)
    assert contents(tmp_path) == before


def test_the_quota_leaves_a_clip_whose_cause_is_edited_and_counts_one_from_before_the_checksums(tmp_path):
    record(tmp_path, *[(Trigger.MODE, 10)] * 4)
    causes = sorted(tmp_path.glob(f"*/{CAUSE}"))
    edit_json(causes[0], seconds=2)
    edit_json(causes[1], "checksum", cause="a cyclist")
    edit_json(causes[2], "checksum", label="a cyclist")
    edit_json(causes[3], "checksum")
    record(tmp_path, quota=1)
    assert numbers(tmp_path) == [1, 2, 3]


def test_a_full_disk_costs_only_the_open_clip_and_says_so(tmp_path, monkeypatch):
    write = BagWriter.write

    def write_if_small(self, channel, time, data):
        if len(data) > 100:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(self, channel, time, data)

    monkeypatch.setattr(BagWriter, "write", write_if_small)
    (warning,) = record(tmp_path, (Trigger.MODE, 10), (Trigger.MODE, 1000), (Trigger.MODE, 20))
    assert "No space left" in warning
    assert [len(read(clip)[0][2]) for clip in sorted(tmp_path.iterdir())] == [10, 20]


def test_a_kill_would_leave_the_open_clip_hidden_where_the_next_start_finds_it(tmp_path):
    with ClipStore(tmp_path, 1).staged("000001_20200101T000000Z") as folder:
        folder.mkdir()
        assert numbers(tmp_path) == []
        assert ClipStore(tmp_path, 1).unfinished() == [folder]
    assert numbers(tmp_path) == [1]


def test_a_power_cut_would_leave_a_small_open_clip_readable(tmp_path, monkeypatch):
    sync, synced, store = BagWriter.sync, Signal(), ClipStore(tmp_path, 1e9)
    monkeypatch.setattr(BagWriter, "sync", lambda self: (sync(self), synced.set()))
    with ClipWriter(store, lambda _: None, pytest.fail) as writer:
        builder = ClipBuilder(RecorderSettings(), writer)
        for time in (START, START + SECOND):
            builder.take(Entry(time, CHATTER, bytes(4)))
        builder.fire(Event(START + SECOND, Trigger.SAFE_STOP, "why"))
        assert synced.wait(60)
        (clip,) = store.unfinished()
        assert [time for _, time, _ in read(clip)] == [START, START + SECOND]


@pytest.mark.parametrize(("stop_at", "kept"), [(12, [1, 2]), (15, [2])])
def test_the_quota_spares_the_clip_that_holds_a_stops_seconds_before(tmp_path, stop_at, kept):
    with ClipWriter(ClipStore(tmp_path, quota=1), lambda _: None, lambda _: None) as writer:
        builder = ClipBuilder(RecorderSettings(longest=10), writer)
        for second in range(2, stop_at + 1):  # The triggers never pause, so the second clip starts at 11 s.
            builder.take(Entry(now := START + second * SECOND, CHATTER, bytes(4)))
            builder.fire(Event(now, Trigger.SAFE_STOP if second == stop_at else Trigger.FLICKER, "why"))
    assert numbers(tmp_path) == kept


def test_a_folder_takes_one_recorder_at_a_time(tmp_path):
    store = ClipStore(tmp_path, 1)
    with store.claimed(), pytest.raises(InputError, match="another recorder"), ClipStore(tmp_path, 1).claimed():
        pass
    with store.claimed():
        pass
