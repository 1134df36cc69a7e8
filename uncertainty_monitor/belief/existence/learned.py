"""What is known of a track as a row of features, and the boosted trees that `calibrate` fits to such rows.

The features and the figures here are part of the model's format.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.belief.records import HIDDEN, NEVER, OUT_OF_VIEW
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.detections import Record, Records

Row = NDArray[np.float32]

#: A row holds these, and then the next for each source. The sign is the way that existence may move with the feature.
TRACK_FEATURES = {
    "log_odds": 1,
    "kind": 0,
    "range": 0,
    "length": 0,
    "width": 0,
    "height": 0,
    "underside": 0,
    "speed": 0,
    "age": 0,
    "unseen": -1,
    "witnesses": 1,
}
SOURCE_FEATURES = {"score": 1, "evidence": 1, "history": 1, "best": 1, "steadiness": 1, "fit": 0, "hidden": 0}
_TRACK, _SOURCE = len(TRACK_FEATURES), len(SOURCE_FEATURES)
#: The `score` of a miss, below that of any detection.
MISSED = -20.0
#: Below these log-odds the trees are not asked, which spares half of the work. They never answer lower.
HOPELESS = -4.0
#: Seconds beyond which a track's age says nothing more.
_OLD = 3.0

#: A tree is a full binary tree of this depth, laid out level by level, so that walking it needs no branch.
DEPTH = 4
_SPLITS = 2**DEPTH - 1
#: A row goes right if its feature is above the threshold, or else, if it is NaN, where `absent_right` says.
TREE = np.dtype(
    [
        ("feature", "u1", _SPLITS),
        ("absent_right", "u1", _SPLITS),
        ("threshold", "f4", _SPLITS),
        ("leaf", "f4", _SPLITS + 1),
    ],
    align=True,
)


def feature_names(sources: list[str]) -> list[str]:
    """The columns of a row."""
    return [*TRACK_FEATURES, *(f"{source}.{name}" for source in sources for name in SOURCE_FEATURES)]


def source_column(rows: Row, name: str) -> Row:
    """One of SOURCE_FEATURES, in shape (rows, sources)."""
    return rows[:, _TRACK + list(SOURCE_FEATURES).index(name) :: _SOURCE]


@compiled
def feature_count(sources: int) -> int:
    """The length of a row."""
    return _TRACK + _SOURCE * sources


@compiled
def describe(row: Row, track: Record, source_tracks: Records, sources: Records, log_odds: float, time: float) -> None:
    """Fill in the row. A source without a vote, or without a view of the track, is NaN throughout."""
    present, distance = 0, 0.0
    for index, source in enumerate(sources):
        own, at = source_tracks[index], _TRACK + _SOURCE * index
        detected = own.detected == source.time
        if not source.voting or (own.visibility == OUT_OF_VIEW and own.detected == NEVER):
            row[at : at + _SOURCE] = np.nan
            continue
        present, distance = present + detected, max(distance, own.range)
        row[at] = own.log_odds if detected else MISSED
        row[at + 1], row[at + 2], row[at + 3] = own.evidence, own.history, own.best
        row[at + 4], row[at + 6] = own.steadiness, own.visibility == HIDDEN
        row[at + 5] = np.nan if not detected else own.fit if track.frame_group != source.frame_group else _residual(own)
    row[0], row[1], row[2], row[3], row[4], row[5] = (
        log_odds,
        track.kind,
        distance,
        track.length,
        track.width,
        track.height,
    )
    row[6], row[7] = track.z - track.height / 2, math.sqrt(track.vx**2 + track.vy**2)
    row[8], row[9], row[10] = min(time - track.born, _OLD), max(time - track.seen, 0.0), present


@compiled
def _residual(own: Record) -> float:
    return math.sqrt(own.dx**2 + own.dy**2)


@compiled
def predict(trees: Records, row: Row) -> float:
    """The log-odds that the track is real. The trees are walked side by side, so that no step waits for the last."""
    nodes = np.zeros(len(trees), np.uint32)
    for _ in range(DEPTH):
        for index in range(len(trees)):
            tree, node = trees[index], nodes[index]
            value = row[tree.feature[node]]
            nodes[index] = (
                2 * node + 1 + ((value > tree.threshold[node]) | (math.isnan(value) & tree.absent_right[node]))
            )
    log_odds = 0.0
    for index in range(len(trees)):
        log_odds += trees[index].leaf[nodes[index] - _SPLITS]
    return log_odds
