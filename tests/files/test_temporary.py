import errno
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import zstandard

from tests.offline.recordings import contents, read, simulated, write_mcap
from uncertainty_monitor.files.destination import staged

PRELUDE = """
import os, pathlib, signal
from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.files.destination import staged
def kill(*_): os.kill(os.getpid(), signal.SIGKILL)
"""


def run_until_killed(script, folder):
    assert (
        subprocess.run([sys.executable, "-c", PRELUDE + script], cwd=folder, check=False).returncode == -signal.SIGKILL
    )


def fill(folder, text):
    folder.mkdir(parents=True)
    (folder / "file").write_text(text)


def test_the_next_run_removes_what_a_killed_one_had_written(tmp_path):
    run_until_killed("with staged(pathlib.Path()) as new: (new / 'half').touch(); kill()", tmp_path)
    assert contents(tmp_path)
    with staged(tmp_path):
        pass
    assert list(tmp_path.iterdir()) == []


def test_earlier_output_that_a_killed_run_had_moved_aside_is_put_back(tmp_path):
    fill(tmp_path / "bag", "earlier")
    script = """
pathlib.Path.replace = kill
with staged(pathlib.Path()) as new:
    (new / "bag").mkdir()
    (new / "bag/file").touch()
"""
    run_until_killed(script, tmp_path)
    with staged(tmp_path):
        pass
    assert contents(tmp_path) == {Path("bag/file"): b"earlier"}


def test_earlier_output_stays_if_the_disk_refuses_its_replacement(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    fill(tmp_path / "bag", "earlier")
    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(OSError, match="No space"), staged(tmp_path) as new:
        fill(new / "bag", "later")
    assert contents(tmp_path) == {Path("bag/file"): b"earlier"}


def test_a_running_commands_folder_a_recorders_open_clip_and_a_link_are_left_alone(tmp_path):
    out = tmp_path / "out"
    fill(out / ".unfinished-recorder/000001_20200101T000000Z", "clip")
    fill(tmp_path / "elsewhere/new", "theirs")
    (out / ".unfinished-link").symlink_to(tmp_path / "elsewhere")
    with staged(out) as running:
        fill(running / "bag", "running")
        before = contents(tmp_path)
        with staged(out):
            pass
        assert contents(tmp_path) == before


def test_a_compressed_bag_that_a_killed_run_had_unpacked_is_removed_by_the_next(tmp_path, monkeypatch):
    plain = write_mcap(tmp_path / "drive.mcap", simulated())
    (packed := tmp_path / "packed.mcap.zstd").write_bytes(zstandard.compress(plain.read_bytes()))
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    run_until_killed(f"with Bag(pathlib.Path({packed.name!r})): kill()", tmp_path)
    assert contents(scratch)
    assert read(packed) == read(plain)
    assert list(scratch.iterdir()) == []
