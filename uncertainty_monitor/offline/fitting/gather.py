"""Replays a bag and keeps what the monitor knew of every track at every frame."""

from __future__ import annotations

from collections.abc import Iterator
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.belief.model import Model
from uncertainty_monitor.config.params import resolve
from uncertainty_monitor.config.schema import Config
from uncertainty_monitor.detections import Records
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.monitor import Monitor
from uncertainty_monitor.offline.replay.drive import drive
from uncertainty_monitor.offline.replay.truth import UNKNOWN, Truth, reader_of
from uncertainty_monitor.status import Status
from uncertainty_monitor.wire import Layout

_FINGERPRINT_MESSAGES = 200


class Gathered(NamedTuple):
    """One drive. Each of the first five arrays has a row for each example."""

    examples: Records
    #: Shape (examples, cases, features). The first case has every source, and the others each a subset.
    features: NDArray[np.float32]
    #: Shape (examples, sources): raw scores, and NaN where a source did not detect it.
    scores: NDArray[np.float32]
    #: REAL, GHOST or UNKNOWN, by the labels if there are any.
    verdicts: NDArray[np.int8]
    #: Of the objects that were published with it.
    stamps: NDArray[np.int64]
    #: The sources' records at the end of the drive.
    sources: Records
    in_image: bool
    frame: str

    def half(self, which: int | None) -> Gathered:
        """The earlier (0) or the later (1) half of the drive, or all of it."""
        if which is None:
            return self
        middle = len(self.examples) // 2
        rows = slice(middle, None) if which else slice(middle)
        return Gathered._make([*(column[rows] for column in self[:5]), *self[5:]])


def _cases(sources: int, subsets: int) -> Iterator[NDArray[np.bool_]]:
    """For frame after frame, which sources to take as healthy: all of them, and then a few subsets."""
    random = np.random.default_rng(0)
    while True:
        sizes = random.integers(1, max(sources, 2), (subsets, 1))
        yield np.vstack([np.ones(sources, bool), random.random((subsets, sources)).argsort() < sizes])


def gather(path: Path, config: Config, model: Model | None, truth_topic: str, subsets: int = 0) -> Gathered:
    """Replay one bag. Each example is also described as `subsets` random sets of the sources would have it."""
    with Bag(path) as bag:
        truth = Truth(bag, truth_topic) if truth_topic else None
        collector = _Collector(truth, _cases(len(config.sources), subsets))
        drive(bag, config, collector, model=model, attach=collector.attach)
    if truth:
        truth.check_used()
    if not collector.latest:
        raise InputError(f"{path}: the monitor published no objects, so there is nothing to learn from")
    columns = (
        np.frombuffer(kept, like.dtype).reshape(-1, *like.shape[1:])
        for kept, like in zip(collector.columns, collector.latest, strict=True)
    )
    return Gathered._make([*columns, collector.monitor.scene.state.sources, collector.in_image, collector.frame])


def fingerprint(path: Path, config: Config) -> str:
    """A hash of the sources' first messages, which identifies a recording whatever its name and other topics."""
    with Bag(path) as bag:
        topics = [topic for source in config.sources.values() if bag.has(topic := resolve(source.topic))]
        first = sorted(data for _, _, data in islice(bag.messages(topics), _FINGERPRINT_MESSAGES))
    return sha256(b"".join(first)).hexdigest()[:16]


class _Collector:
    """An outlet. When objects go out, their tracks have just been updated."""

    monitor: Monitor

    def __init__(self, truth: Truth | None, votes: Iterator[NDArray[np.bool_]]) -> None:
        self._truth, self._votes = truth, votes
        self._ready = self.in_image = False
        #: Gathered's first five arrays, as bytes that grow in place, and the latest frame's part of each.
        self.columns = [bytearray() for _ in range(5)]
        self.latest: tuple[NDArray[Any], ...] = ()
        self.frame = ""

    def attach(self, monitor: Monitor) -> None:
        self.monitor = monitor

    def objects(self, layout: Layout, data: bytes, _now: int) -> None:
        if not self._ready:
            return
        published = reader_of(layout).read(data)
        examples, features, scores = self.monitor.scene.examples(next(self._votes))
        matches = self._truth and self._truth.match(published, examples, examples["existence"])
        verdicts = matches.objects if matches else np.full(len(examples), UNKNOWN, np.int8)
        stamps = np.full(len(examples), published.stamp)
        self.latest = examples, features, scores, verdicts, stamps
        for kept, part in zip(self.columns, self.latest, strict=True):
            kept.extend(np.asarray(part).tobytes())
        self.in_image, self.frame = published.in_image, published.frame

    def status(self, status: Status) -> None:
        self._ready = status.ready

    def diagnostics(self, _status: Status) -> None:
        pass
