"""The grid and deferred acceptance give what sorting every pair would."""

import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from uncertainty_monitor.belief.records import KINDS
from uncertainty_monitor.belief.tracking.association import TARGET, _cost, associate
from uncertainty_monitor.detections import DETECTION, Label


def crowd(dtype, size, spread, random):
    records = np.zeros(size, dtype)
    records["x"], records["y"] = random.uniform(-spread, spread, (2, size))
    records["length"], records["width"] = random.uniform(1, 3, (2, size))
    return records


def cheapest_first(rows, targets, in_image):
    pairs = [(_cost(row, target, in_image), i, j) for i, row in enumerate(rows) for j, target in enumerate(targets)]
    matches = [-1] * len(rows)
    for cost, row, target in sorted(pairs):
        if cost < math.inf and matches[row] < 0 and target not in matches:
            matches[row] = target
    return matches


@given(
    sizes=st.tuples(st.integers(0, 40), st.integers(0, 40)),
    spread=st.sampled_from([2, 8, 30]),
    in_image=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_the_cheapest_pair_is_made_first(sizes, spread, in_image, seed):
    random = np.random.default_rng(seed)
    rows, targets = crowd(DETECTION, sizes[0], spread, random), crowd(TARGET, sizes[1], spread, random)
    rows["label"], targets["kind"] = random.choice(list(Label), len(rows)), random.integers(KINDS, size=len(targets))
    yaws = random.uniform(-math.pi, math.pi, len(targets))
    targets["cos_yaw"], targets["sin_yaw"] = np.cos(yaws), np.sin(yaws)
    targets["along"], targets["across"] = random.uniform(0.9, 6, (2, len(targets)))
    targets["handicap"] = random.uniform(0, 0.6, len(targets))
    assert associate(rows, targets, in_image).tolist() == cheapest_first(rows, targets, in_image)
