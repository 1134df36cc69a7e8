"""Time a whole replay beside rosbags only decoding the same bag, and the command's start-up.

With no arguments the drive is simulated. Start-up is the replay of a two-second drive, and is taken off the long one.
With --scaling it gives instead the time and peak memory of an hour's drive, and of a tenth of that.
"""

from __future__ import annotations

import argparse
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from rosbags.highlevel import AnyReader

from uncertainty_monitor.config.params import dump
from uncertainty_monitor.offline.replay.truth import TRUTH_TOPIC
from uncertainty_monitor.offline.simulate import LIDAR, RADAR, Scenario, record

SENSORS = (LIDAR, replace(LIDAR, name="second_lidar", latency=0.04), RADAR)
#: The process tells its own peak, since the one that its parent is given includes the parent's.
ENTRY = (
    "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()));"
    "from uncertainty_monitor.cli import main; main()"
)


def command(*arguments: str | Path) -> float:
    """Run the command line in a new process, as a user does. Returns its peak resident memory in MB."""
    ran = subprocess.run([sys.executable, "-c", ENTRY, *arguments], check=True, stdout=subprocess.PIPE, text=True)
    return int(re.findall(r"VmHWM:\s*(\d+) kB", ran.stdout)[-1]) * 1024 / 1e6


def decode(bag: Path) -> None:
    """Turn every message into Python objects, which is where a script that analyses a bag starts."""
    with AnyReader([bag]) as reader:
        for connection, _, data in reader.messages():
            reader.deserialize(data, connection.msgtype)


def simulate(folder: Path, seconds: float, *, labelled: bool = False) -> tuple[Path, Path]:
    """A clear drive's bag and parameters."""
    scenario, params = Scenario(seconds, SENSORS, labelled=labelled), folder.with_suffix(".yaml")
    record(scenario, folder)
    params.write_text(dump(scenario.config()), "utf-8")
    return folder, params


def median_seconds(jobs: list[Callable[[], object]], rounds: int) -> list[float]:
    """The jobs take turns, so that a busy machine slows all alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, taken in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def scaling(work: Path, minutes: float, rounds: int) -> None:
    """Print the time and memory of whole commands, with and without labels, at two lengths."""
    lengths = {"start-up": 2, "a tenth": 6 * minutes, "whole": 60 * minutes}
    drives = [simulate(work / name, seconds, labelled=True) for name, seconds in lengths.items()]
    for title, options in (("replay", ()), ("replay --truth", ("--truth", TRUTH_TOPIC))):
        out = work / "out"
        jobs = [partial(command, "replay", bag, "--params", params, "--out", out, *options) for bag, params in drives]
        jobs[0]()  # Compiles the loops if they are not cached yet.
        peaks = [job() for job in jobs]
        start_up, tenth, whole = times = median_seconds(jobs, rounds)
        print(title)
        for (name, seconds), taken, peak in zip(lengths.items(), times, peaks, strict=True):
            print(f"  {name:9}{seconds:6.0f} s of driving {taken:7.2f} s {peak:5.0f} MB")
        after = f"{(whole - start_up) / (tenth - start_up):.1f}" if tenth > 1.1 * start_up else "too short to tell"
        print(f"  ten times the length takes {whole / tenth:.1f} times as long. Without the start-up: {after}")


def main() -> None:
    """Measure, and print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bag", type=Path, help="a bag with message definitions, in place of the simulated drive")
    parser.add_argument("--params", type=Path, help="its parameter file")
    parser.add_argument("--minutes", type=float, help="of the simulated drive: 14, or 60 with --scaling")
    parser.add_argument("--scaling", action="store_true", help="time and peak memory at two lengths")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if bool(options.bag) != bool(options.params):
        parser.error("--bag and --params go together")
    if options.bag and options.scaling:
        parser.error("--scaling simulates its drives, so it takes no --bag")
    with TemporaryDirectory() as name:
        work = Path(name)
        if options.scaling:
            scaling(work, options.minutes or 60, options.rounds)
            return
        short = simulate(work / "short", 2)
        long = (options.bag, options.params) if options.bag else simulate(work / "long", 60 * (options.minutes or 14))

        def replay(bag: Path, params: Path) -> None:
            command("replay", bag, "--params", params, "--out", work / "out")

        replay(*long)  # Compiles the loops if they are not cached yet, and brings the bag into memory.
        jobs = [lambda: command("--help"), lambda: replay(*short), lambda: replay(*long), lambda: decode(long[0])]
        helping, start_up, whole, decoding = median_seconds(jobs, options.rounds)
        driven = json.loads((work / "out" / "summary.json").read_text("utf-8"))["bags"][0]["duration"]
    print(f"drive               {driven:7.0f} s, {options.bag or 'simulated'}")
    print(f"--help              {helping:7.2f} s")
    print(f"start-up            {start_up:7.2f} s")
    if (replaying := whole - start_up) < start_up / 10:
        sys.exit("The drive is too short to tell its replay from the start-up. Use a longer one")
    print(f"replay, after that  {replaying:7.2f} s, {driven / replaying:.0f} times real time")
    print(f"rosbags, decoding   {decoding:7.2f} s, {decoding / replaying:.1f} times the replay")


if __name__ == "__main__":
    main()
