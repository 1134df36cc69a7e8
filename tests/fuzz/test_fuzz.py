"""A quick share of benchmarks/robustness/fuzz.py, and proof that its harness sees each kind of fault."""

import itertools
import re
import signal
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from tests.fuzz import targets
from tests.fuzz.campaign import campaign, episode
from uncertainty_monitor.belief.scene import Scene
from uncertainty_monitor.wire.cdr.spans import load, span_of


@pytest.mark.slow
def test_mutated_messages_bring_no_fault_to_readers_and_writers_that_check_every_index():
    script = Path(__file__).parents[2] / "benchmarks" / "robustness" / "fuzz.py"
    command = [sys.executable, script, "--share", "0.03", "objects", "vehicle", "pictures"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(re.findall(r"\d,\d{3} inputs, 0 faults", done.stdout)) == 3


@pytest.mark.parametrize(("name", "episodes"), [("monitor", 25), ("models", 2), ("parameters", 4), ("weights", 2)])
def test_mutated_drives_and_files_bring_no_fault(name, episodes):
    """These share their loops with the other tests. Only the benchmark compiles them again, to check every index."""
    if name == "weights":
        pytest.importorskip("torch")
    tried = sum(1 for number in range(episodes) for _ in episode(targets.TARGETS[name], number))
    assert tried >= 20 * episodes


def test_an_episode_depends_on_nothing_but_its_number():
    first, other, again = (list(episode(targets.monitor, number)) for number in (1, 2, 1))
    assert first == again != other


def test_an_exception_that_the_monitor_would_outlive_is_a_finding(monkeypatch):
    monkeypatch.setattr(Scene, "fuse", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        list(episode(targets.models, 0))


@numba.njit
def _read_past_the_end():
    return load(span_of(np.zeros(8, np.uint8)), 5, np.uint32)


@pytest.mark.parametrize(
    ("planted", "fault"),
    [
        (_read_past_the_end, "IndexError"),
        (lambda: sum(itertools.repeat(0)), "hang"),  # Like a compiled loop, it never returns to the interpreter.
        (lambda: signal.raise_signal(signal.SIGKILL), "crash"),
    ],
)
def test_a_planted_fault_is_found_with_its_episode(planted, fault):
    def target(_random, _folder):
        yield b""
        planted()

    _, (finding,) = campaign(target, 1, first=7, patience=0.2 if fault == "hang" else 60)
    assert finding.episode == 7
    assert finding.fault.startswith(fault)
