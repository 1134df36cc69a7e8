"""Random draws that depend only on a key, so that two vehicles in one scenario meet the same detector errors."""

from __future__ import annotations

import math

import numpy as np

from uncertainty_monitor.compiled import compiled


@compiled
def branch(key: int, number: int) -> int:
    """Another key, unrelated to this one and to its other branches. The mixing is SplitMix64's."""
    bits = np.uint64(key) + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]


@compiled
def uniform(key: int, number: int) -> float:
    """The key's draw of this number, above 0 and up to 1."""
    return (branch(key, number) + 1.0) / 2.0**63


@compiled
def normal(key: int, number: int) -> float:
    """The key's draw of this number, from the standard normal distribution."""
    key = branch(key, number)
    return math.sqrt(-2 * math.log(uniform(key, 0))) * math.cos(2 * math.pi * uniform(key, 1))


@compiled
def persistent_key(key: int, frame: int, lasts: float) -> tuple[int, int]:
    """A key that stays the same from one frame to the next with probability `lasts`, and its age in frames."""
    first = frame
    while first > 0 and uniform(branch(key, first), 0) < lasts:
        first -= 1
    return branch(branch(key, first), 1), frame - first
