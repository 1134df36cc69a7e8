"""Errors on labelled drives: the monitor unfitted, fitted without labels and with them, and each 3D detector alone.

A detector is cut at the score that makes the fewest errors on the fitting drives. Like the monitor, it is scored from
when the monitor is ready. Calibration error is that of the objects passed on.

An error is a label with no published object within 2 m, or a published object with no label within 2 m.
"""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.belief.model import Model
from uncertainty_monitor.config import params
from uncertainty_monitor.config.params import resolve
from uncertainty_monitor.config.schema import Config, SourceSettings
from uncertainty_monitor.detections import Detections
from uncertainty_monitor.monitor import compile_now
from uncertainty_monitor.offline.fitting.fit import fit
from uncertainty_monitor.offline.fitting.gather import Gathered, gather
from uncertainty_monitor.offline.replay.drive import drive, layout_in
from uncertainty_monitor.offline.replay.scoring import Score, calibration_error
from uncertainty_monitor.offline.replay.truth import TRUTH_TOPIC, Truth, reader_of
from uncertainty_monitor.status import Status
from uncertainty_monitor.wire import Layout, ObjectReader

#: Even steps in log-odds, since some detectors' scores crowd towards 1.
CUTS = 1 / (1 + np.exp(-np.arange(-3, 7, 0.25)))
ROW = "{:<24}{:>8}{:>8}{:>8}{:>9}{:>12}{:>19}"


class Scored:
    """An outlet that scores a drive, and notes when the monitor became ready."""

    def __init__(self, truth: Truth) -> None:
        self.score, self.ready_at = Score(truth), np.inf

    def objects(self, layout: Layout, data: bytes, _now: int) -> None:
        """Score a frame."""
        self.score.objects(reader_of(layout).read(data))

    def status(self, status: Status) -> None:
        """Note a status."""
        self.score.status(status)
        if status.ready:
            self.ready_at = min(self.ready_at, status.stamp)

    def diagnostics(self, _status: Status) -> None:
        """These say nothing more."""


def show(name: str, scores: Sequence[Score], nominal: str = "", stops: int | str = "") -> None:
    """Print a row, for all the drives together."""
    probabilities, real = (np.concatenate(part) for part in zip(*(score.outcomes() for score in scores), strict=True))
    total = totals(scores)
    error = f"{calibration_error(probabilities, real):.3f}" if len(real) else ""
    print(ROW.format(name, total["real"], errors(scores), total["misses"], nominal, stops, error), flush=True)


def totals(scores: Sequence[Score]) -> Counter[str]:
    """The drives' counts, added up."""
    return sum((Counter(score.counts) for score in scores), Counter())


def errors(scores: Sequence[Score]) -> int:
    """Misses and ghosts."""
    return totals(scores)["misses"] + totals(scores)["ghosts"]


def monitor(name: str, bags: Sequence[Path], config: Config, topic: str, model: Model | None) -> list[float]:
    """Print the monitor's row, and return when it became ready on each drive."""
    outlets, summaries = [], []
    for path in bags:
        with Bag(path) as bag:
            outlets.append(Scored(Truth(bag, topic)))
            summaries.append(drive(bag, config, outlets[-1], model=model).summary())
    distance = sum(summary["distance"] or 0 for summary in summaries)
    nominal = sum((summary["distance"] or 0) * (summary["distance_share"]["NOMINAL"] or 0) for summary in summaries)
    stops = sum(summary["safe_stops"] for summary in summaries)
    show(name, [outlet.score for outlet in outlets], f"{nominal / distance:.1%}" if distance else "", stops)
    return [outlet.ready_at for outlet in outlets]


def recorded(path: Path, source: SourceSettings, topic: str, since: float = 0) -> tuple[Truth, list[Detections]]:
    """A bag's labels, and the frames of one source that arrived after `since`."""
    with Bag(path) as bag:
        name = resolve(source.topic)
        reader = ObjectReader(layout_in(bag, name), source.class_map)
        return Truth(bag, topic), [reader.read(data) for _, arrival, data in bag.messages([name]) if arrival > since]


def alone(drives: Sequence[tuple[Truth, list[Detections]]], cut: float) -> list[Score]:
    """The scores of a source that passes on what reaches the cut."""
    scores = [Score(truth, ready=True) for truth, _ in drives]
    for score, (_, frames) in zip(scores, drives, strict=True):
        for frame in frames:
            score.objects(frame._replace(rows=frame.rows[frame.rows["score"] >= cut]))
    return scores


def main() -> None:
    """Fit, check and print."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--params", type=Path, required=True)
    parser.add_argument("--fit", type=Path, nargs="+", required=True, metavar="BAG")
    parser.add_argument("--check", type=Path, nargs="+", required=True, metavar="BAG")
    parser.add_argument("--truth", default=TRUTH_TOPIC, metavar="TOPIC")
    given = parser.parse_args()
    if {bag.resolve() for bag in given.fit} & {bag.resolve() for bag in given.check}:
        parser.error("a bag is in both --fit and --check")
    config = params.load(given.params).model_copy(update={"model": ""})
    compile_now()
    print(ROW.format("", "labels", "errors", "misses", "NOMINAL", "safe stops", "calibration error"))
    starts = monitor("plain", given.check, config, given.truth, None)
    for name, topic in (("unlabelled", ""), ("labelled", given.truth)):
        model = fit(partial(gathered, given.fit, config, topic), config, labelled=bool(topic))
        monitor(name, given.check, config, given.truth, model)
    for name, source in config.sources.items():
        fitting = [recorded(bag, source, given.truth) for bag in given.fit]
        if not any(frame.in_image for _, frames in fitting for frame in frames):
            cut = CUTS[np.argmin([errors(alone(fitting, cut)) for cut in CUTS])]
            checking = [
                recorded(bag, source, given.truth, since) for bag, since in zip(given.check, starts, strict=True)
            ]
            show(f"{name} from {cut:.3f}", alone(checking, cut))


def gathered(bags: Sequence[Path], config: Config, topic: str, model: Model | None, subsets: int) -> list[Gathered]:
    """What `calibrate` fits its final model to."""
    return [gather(bag, config, model, topic, subsets) for bag in bags]


if __name__ == "__main__":
    main()
