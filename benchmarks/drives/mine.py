"""Whether the clips that `mine` keeps hold more labelled errors for each second than random clips do.

An error is a miss or a ghost among the published objects, in a replay of the whole drive. Mining sees no labels.
Random clips have the mined clips' lengths, and lie anywhere in the same drives.
"""

from __future__ import annotations

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.belief import model
from uncertainty_monitor.clips.settings import settings_in
from uncertainty_monitor.config import params
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.offline.batch.runner import BatchRunner
from uncertainty_monitor.offline.mine.run import mine
from uncertainty_monitor.offline.replay.drive import drive
from uncertainty_monitor.offline.replay.scoring import Score
from uncertainty_monitor.offline.replay.truth import TRUTH_TOPIC, Truth, reader_of
from uncertainty_monitor.status import Status
from uncertainty_monitor.wire import Layout

DRAWS = 1000


class Errors:
    """An outlet that notes each frame's time, and the count of errors so far."""

    def __init__(self, truth: Truth) -> None:
        self._score = Score(truth, ready=True)
        self.frames: list[tuple[int, int]] = []

    def objects(self, layout: Layout, data: bytes, now: int) -> None:
        """Score a frame."""
        self._score.objects(reader_of(layout).read(data))
        self.frames.append((now, self._score.counts["misses"] + self._score.counts["ghosts"]))

    def status(self, status: Status) -> None:
        """The mode plays no part."""

    diagnostics = status


def errors_of(path: Path, config: Config) -> NDArray[np.int64]:
    """Two rows: times in nanoseconds, and the errors up to each."""
    with Bag(path) as bag:
        errors = Errors(Truth(bag, TRUTH_TOPIC))
        drive(bag, config, errors, model=model.load(config))
    return np.array(errors.frames).T


def between(errors: NDArray[np.int64], start: float, end: float) -> float:
    """The errors from one time to another."""
    return float(np.diff(np.interp([start, end], *errors))[0])


def main() -> None:
    """Mine the drives together, and print the rates."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bags", nargs="+", type=Path, help=f"drives with labels on {TRUTH_TOPIC}")
    parser.add_argument("--params", type=Path, required=True)
    parser.add_argument("--budget", type=float, default=0.2)
    given = parser.parse_args()
    config = params.load(given.params)
    errors = {str(path.resolve()): errors_of(path, config) for path in given.bags}
    with TemporaryDirectory() as out, BatchRunner(jobs=1) as runner:
        index = mine(given.bags, config, settings_in(given.params), Path(out), budget=given.budget, runner=runner)
    clips, seconds = index["clips"], index["kept_seconds"]
    for clip in clips:
        first = errors[clip["bag"]][0, 0]
        print(f"{clip['name']:<44}{(clip['start_ns'] - first) / 1e9:6.1f} to {(clip['end_ns'] - first) / 1e9:5.1f} s")
    mined = sum(between(errors[clip["bag"]], clip["start_ns"], clip["end_ns"]) for clip in clips) / seconds

    rng, drives, chance = np.random.default_rng(0), list(errors.values()), np.zeros(DRAWS)
    for clip in clips:
        length = clip["end_ns"] - clip["start_ns"]
        room = np.array([max(np.ptp(each[0]) - length, 1) for each in drives])
        for draw, which in enumerate(rng.choice(len(drives), DRAWS, p=room / room.sum())):
            start = drives[which][0, 0] + rng.uniform(0, room[which])
            chance[draw] += between(drives[which], start, start + length) / seconds
    print(f"{len(clips)} clips, {seconds:.1f} s of {index['recorded_seconds']:.1f} s")
    print(f"errors a second: mined {mined:.2f}, random {chance.mean():.2f} ± {chance.std():.2f}")
    print(f"ratio {mined / chance.mean():.2f}")


if __name__ == "__main__":
    main()
