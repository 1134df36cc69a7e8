"""Time the monitor for each message family at many sizes, and every offline command on a minute and on an hour.

The first table is the cost of one frame of every source, from bytes to bytes, beside rosbags only decoding that frame.
"""

from __future__ import annotations

import argparse
import os
import shutil
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from replay import command, simulate
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.detections import DETECTION, Label
from uncertainty_monitor.monitor import Monitor, compile_now
from uncertainty_monitor.status import Status
from uncertainty_monitor.wire import ObjectWriter, layout_of

FAMILIES = {
    "vision_msgs/msg/Detection3DArray": False,
    "vision_msgs/msg/Detection2DArray": True,
    "autoware_perception_msgs/msg/DetectedObjects": False,
    "autoware_perception_msgs/msg/TrackedObjects": False,
    "autoware_perception_msgs/msg/PredictedObjects": False,
    "tier4_perception_msgs/msg/DetectedObjectsWithFeature": True,
    "uncertainty_monitor/msg/UncertainDetections": False,
}
SIZES = list(product((10, 100, 2000), (1, 3, 8)))
START, PERIOD, FRAMES, WARM = 10**18, 10**8, 16, 8


class Outlet:
    """Keeps only what shows that the work was done."""

    frames = 0
    last: Status

    def objects(self, *_: object) -> None:
        """Count them."""
        self.frames += 1

    def status(self, status: Status) -> None:
        """Keep it."""
        self.last = status

    diagnostics = status


def seconds(job: Callable[[], object]) -> float:
    """How long it takes."""
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def frame_cost(name: str, objects: int, sources: int) -> tuple[float, float]:
    """The median seconds for the monitor, and for rosbags. The objects stand on a grid, with noise."""
    layout, in_image, random, outlet = layout_of(name), FAMILIES[name], np.random.default_rng(0), Outlet()
    monitor = Monitor(parse({f"sources.s{n}.topic": f"/s{n}" for n in range(sources)}), outlet)
    handlers, writer = [monitor.connect(f"/s{n}", layout) for n in range(sources)], ObjectWriter(layout)
    rows, side, scale = np.zeros(objects, DETECTION), int(objects**0.5) + 1, 12 if in_image else 1
    rows["length"], rows["width"], rows["height"] = 4 * scale, 2 * scale, 1.5
    rows["label"], rows["source"], rows["aleatoric"], rows["epistemic"] = Label.CAR, -1, np.nan, np.nan
    ours = []
    for frame in range(FRAMES):
        now, messages = START + frame * PERIOD, []
        for _ in handlers:
            for axis, cell in zip("xy", divmod(np.arange(objects), side), strict=True):
                rows[axis] = scale * (6 * (cell + (1 if in_image else -side / 2)) + random.normal(0, 0.1, objects))
            rows["score"] = random.uniform(0.8, 0.99, objects)
            messages.append(writer.write(now, "base_link", in_image, rows))
        start = time.perf_counter()
        monitor.tick(now)
        for handler, message in zip(handlers, messages, strict=True):
            handler(message, now)
        ours.append(time.perf_counter() - start)
    if outlet.frames < FRAMES - WARM or not all(source.healthy for source in outlet.last.sources):
        raise SystemExit(f"{name}: the monitor did not follow the frames: {outlet.last}")
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(layout.text, name))
    decoding = min(seconds(lambda: store.deserialize_cdr(messages[0], name)) for _ in range(3))
    return float(np.median(ours[WARM:])), sources * decoding


def families() -> None:
    """Print milliseconds for a frame, and how many times as long rosbags takes."""
    compile_now()
    print(f"{'objects x sources':28}" + "".join(f"{f'{objects} x {sources}':>15}" for objects, sources in SIZES))
    for name in FAMILIES:
        costs = (frame_cost(name, *size) for size in SIZES)
        print(f"{name.rpartition('/')[2]:28}" + "".join(f"{1e3 * a:8.2f} {b / a:5.1f}x" for a, b in costs), flush=True)


def commands(work: Path, minutes: list[float]) -> None:
    """Print each command's seconds and peak memory, as a new process."""

    def show(title: str, *arguments: str | Path) -> None:
        peaks: list[float] = []
        print(f"{title:28}{seconds(lambda: peaks.append(command(*arguments))):8.2f} s{peaks[0]:7.0f} MB", flush=True)

    show("--help", "--help")
    usual = os.environ.copy()
    os.environ["NUMBA_CACHE_DIR"] = str(work / "cache")
    bag, params = simulate(work / "short", 2)
    show("the first start", "replay", bag, "--params", params, "--out", work / "first")
    os.environ.clear()
    os.environ.update(usual)
    for length in minutes:
        (folder := work / f"{length:g}").mkdir()
        bag, params = simulate(folder / "bag", 60 * length)
        show(f"init, {length:g} min", "init", bag, "--out", folder / "init.yaml")
        for name, out in (("replay", "out"), ("mine", "clips"), ("calibrate", "fitted.yaml"), ("tune", "tuned.yaml")):
            show(f"{name}, {length:g} min", name, bag, "--params", params, "--out", folder / out)
        shutil.rmtree(folder)


def main() -> None:
    """Measure, and print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["families", "commands"], default=["families", "commands"])
    parser.add_argument("--minutes", nargs="+", type=float, default=[1, 60])
    options = parser.parse_args()
    if "families" in options.parts:
        families()
    if "commands" in options.parts:
        with TemporaryDirectory() as name:
            commands(Path(name), options.minutes)


if __name__ == "__main__":
    main()
