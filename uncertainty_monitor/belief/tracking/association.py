"""Which detection is which track, in time that grows linearly with their number."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.belief.geometry import overlap_ratio
from uncertainty_monitor.belief.records import CYCLE, KIND_OF, KINDS, PERSON, VEHICLE, record
from uncertainty_monitor.compiled import compiled
from uncertainty_monitor.config.constants import ASSOCIATION_PENALTY
from uncertainty_monitor.detections import Record, Records

Indices = NDArray[np.int64]

#: Where a track is expected. A detection may lie `along` and `across` its heading. `handicap` adds to the cost.
#: A detection with less than `full_score` must lie closer by that share, since it is likelier to be clutter.
TARGET = record("x y length width cos_yaw sin_yaw along across handicap full_score", "kind track")
#: The cost of pairing two kinds, in their order. A person beside a car is never that car.
CONFUSION = ASSOCIATION_PENALTY * (1 - np.eye(KINDS))
CONFUSION[VEHICLE, CYCLE] = CONFUSION[CYCLE, VEHICLE] = 1 - ASSOCIATION_PENALTY
CONFUSION[VEHICLE, PERSON] = CONFUSION[PERSON, VEHICLE] = np.inf


@compiled
def associate(rows: Records, targets: Records, in_image: bool) -> Indices:
    """Each row's target, or -1.

    The cheapest pair is made first, then the next. Deferred acceptance gives that result without sorting: a row takes
    the best target that no cheaper row holds, and a row that it displaces chooses again.
    """
    # With cells twice the widest gate, the four that are nearest to a row hold all that it could be.
    cell = 1.0
    for target in targets:
        cell = max(cell, 2 * target.along, 2 * target.across)
    first, following = grid(targets, cell)
    holder, price = np.full(len(targets), -1), np.full(len(targets), np.inf)
    for start in range(len(rows)):
        chooser = start
        while chooser >= 0:
            best, least = _best_offer(rows[chooser], targets, price, first, following, cell, in_image)
            if best < 0:
                break
            chooser, holder[best], price[best] = holder[best], chooser, least
    matches = np.full(len(rows), -1)
    for index in range(len(targets)):
        if holder[index] >= 0:
            matches[holder[index]] = index
    return matches


@compiled
def _best_offer(
    row: Record,
    targets: Records,
    price: NDArray[np.float64],
    first: Indices,
    following: Indices,
    cell: float,
    in_image: bool,
) -> tuple[int, float]:
    best, least = -1, np.inf
    for corner in range(4):
        index = first[bucket_near(row, corner, cell, len(first))]
        while index >= 0:
            target = targets[index]
            if (row.x - target.x) ** 2 + (row.y - target.y) ** 2 < max(target.along, target.across) ** 2:
                cost = _cost(row, target, in_image)
                if cost < least and cost < price[index]:
                    best, least = index, cost
            index = following[index]
    return best, least


@compiled
def _cost(row: Record, target: Record, in_image: bool) -> float:
    dx, dy = row.x - target.x, row.y - target.y
    along = (dx * target.cos_yaw + dy * target.sin_yaw) / target.along
    across = (dy * target.cos_yaw - dx * target.sin_yaw) / target.across
    cost = along * along + across * across + CONFUSION[KIND_OF[row.label], target.kind]
    if not cost < ((row.score / target.full_score) ** 2 if row.score < target.full_score else 1.0):
        return np.inf
    if in_image:
        if not target.width / 2 < row.width < 2 * target.width:
            return np.inf
        cost += 1 - overlap_ratio(row, target)
    return float(cost + target.handicap)


@compiled
def grid(targets: Records, cell: float) -> tuple[Indices, Indices]:
    """A hash of the targets by cell: each bucket's first target, and each target's next."""
    buckets = bucket_count(len(targets))
    first, following = np.full(buckets, -1), np.full(len(targets), -1)
    for index in range(len(targets)):
        bucket = bucket_of(math.floor(targets[index].x / cell), math.floor(targets[index].y / cell), buckets)
        following[index], first[bucket] = first[bucket], index
    return first, following


@compiled
def bucket_count(items: int) -> int:
    """The size of a hash table that these leave half empty."""
    buckets = 16
    while buckets < 2 * items:
        buckets *= 2
    return buckets


@compiled
def bucket_near(point: Record, corner: int, cell: float, buckets: int) -> int:
    """The bucket of one of the four cells that are nearest to the point."""
    column, line = math.floor(point.x / cell - 0.5), math.floor(point.y / cell - 0.5)
    return bucket_of(column + (corner & 1), line + (corner >> 1), buckets)


@compiled
def bucket_of(column: int, line: int, buckets: int) -> int:
    """A cell's place in a hash table whose size is a power of two."""
    return (column * 73856093 ^ line * 19349663) & (buckets - 1)
