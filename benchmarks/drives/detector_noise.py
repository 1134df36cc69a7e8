"""Measure what the simulator's detectors imitate. The arguments are a parameter file and labelled bags.

The simulator's figures are from KITTI tracking drives 0, 2, 3, 5, 9, 12, 16, 17 and 20, which have 2,900 frames.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np

from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.config.params import load
from uncertainty_monitor.detections import Records
from uncertainty_monitor.offline.replay.drive import layout_in
from uncertainty_monitor.offline.replay.truth import GHOST, MATCH_RADIUS, REAL, TRUTH_TOPIC, Truth
from uncertainty_monitor.wire import ObjectReader

#: Metres: the edges of the bands of range, and half the width of the lane.
BANDS, LANE = (0, 20, 40, 60), 1.5
Samples = dict[str, list[float]]


def nearest(boxes: Records, others: Records) -> tuple[Records, Records]:
    """For each box, the index of the nearest of the others, and whether that is near enough to be the same thing."""
    gaps = np.hypot(boxes["x"][:, None] - others["x"], boxes["y"][:, None] - others["y"])
    gaps = np.column_stack([gaps, np.full(len(boxes), MATCH_RADIUS)])
    return gaps.argmin(axis=1), gaps.argmin(axis=1) < len(others)


def measure(bag: Bag, topics: list[str], found: dict[str, Samples]) -> None:
    """Add one drive's samples. `shared` is the share of a source's errors that the source before it makes too."""
    truth, reader = Truth(bag, TRUTH_TOPIC), ObjectReader(layout_in(bag, TRUTH_TOPIC))
    labels = {frame.stamp: frame.rows for frame in (reader.read(data) for _, _, data in bag.messages([TRUTH_TOPIC]))}
    theirs: dict[int, dict[str, Records]] = {}
    for topic in topics:
        reader, samples = ObjectReader(layout_in(bag, topic)), found[topic]
        before: dict[str, Records] = {}
        for frame in (reader.read(data) for _, _, data in bag.messages([topic])):
            if frame.in_image or not (verdicts := truth.match(frame, frame.rows, frame.rows["score"])):
                continue
            real, ghosts = frame.rows[verdicts.objects == REAL], frame.rows[verdicts.objects == GHOST]
            errors = {"miss": verdicts.missed, "ghost": ghosts}
            for kind, boxes in errors.items():
                if kind in before:
                    samples[f"{kind} lasts a frame more"] += list(nearest(before[kind], boxes)[1])
                if frame.stamp in theirs:
                    samples[f"{kind} shared"] += list(nearest(boxes, theirs[frame.stamp][kind])[1])
            before = theirs[frame.stamp] = errors
            for near, far in pairwise(BANDS):
                hits, misses = (b[(np.hypot(b["x"], b["y"]) // 20) == near // 20] for b in (real, verdicts.missed))
                samples[f"missed at {near}-{far} m"] += [0] * len(hits) + [1] * len(misses)
                samples[f"score at {near}-{far} m"] += list(hits["score"])
                samples[f"missed in lane at {near}-{far} m"] += [0] * sum(abs(hits["y"]) < LANE)
                samples[f"missed in lane at {near}-{far} m"] += [1] * sum(abs(misses["y"]) < LANE)
            samples["ghosts a frame"].append(len(ghosts))
            samples["ghosts a frame in lane"].append(sum(abs(ghosts["y"]) < LANE))
            samples["ghost score"] += list(ghosts["score"])
            samples["ghost range"] += list(np.hypot(ghosts["x"], ghosts["y"]))
            samples["ghost aside"] += list(abs(ghosts["y"]))
            index, matched = nearest(real, true := labels[frame.stamp])
            for axis in "xy":
                samples["position error"] += list(real[axis][matched] - true[axis][index[matched]])


def main(params: str, *bags: str) -> None:
    """Print each figure's mean and standard deviation, for each 3D source."""
    topics = [source.topic for source in load(params).sources.values()]
    found: dict[str, Samples] = defaultdict(lambda: defaultdict(list))
    for path in bags:
        with Bag(Path(path)) as bag:
            measure(bag, topics, found)
    for topic, samples in found.items():
        for name, values in sorted(samples.items()):
            print(f"{topic}  {name:28} {np.mean(values):7.3f} ± {np.std(values):6.3f}  of {len(values)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
