"""Whether an object is real, learnt in the manner of MetaDetect: boosted trees, monotonic in the scores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from uncertainty_monitor.belief.existence.learned import DEPTH, SOURCE_FEATURES, TRACK_FEATURES, Row
from uncertainty_monitor.belief.model import Tree

_TREES = 60
#: Examples beyond this many are sampled.
_MOST_EXAMPLES = 1_000_000
_SETTINGS = {
    "objective": "cross_entropy",
    "learning_rate": 0.17,
    "max_depth": DEPTH,
    "num_leaves": 2**DEPTH,
    "min_sum_hessian_in_leaf": 5.0,
    "lambda_l2": 30.0,
    "feature_fraction": 0.5,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


def fit_trees(features: Sequence[Row], real: NDArray[np.float64], sources: int) -> list[Tree]:
    """Each drive's `features` has shape (examples, cases, features). `real` is for all, and NaN where unknown."""
    chosen = np.argwhere(~np.isnan(np.concatenate([each[:, :, 0] for each in features])) & ~np.isnan(real)[:, None])
    example, case = np.random.default_rng(0).permutation(chosen)[:_MOST_EXAMPLES].T
    rows, start = np.empty((len(example), features[0].shape[2]), np.float32), 0
    for each in features:  # Joining the drives first would double the memory.
        here = (start <= example) & (example < start + len(each))
        rows[here] = each[example[here] - start, case[here]]
        start += len(each)
    signs = [*TRACK_FEATURES.values(), *list(SOURCE_FEATURES.values()) * sources]
    data = lightgbm.Dataset(rows, real[example])
    booster = lightgbm.train(_SETTINGS | {"monotone_constraints": signs}, data, _TREES)
    return [_flatten(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]]


def _flatten(root: dict[str, Any]) -> Tree:
    """Level by level. A leaf above the last level stands in for both its children."""
    level, splits = [root], []
    for _ in range(DEPTH):
        splits += level
        level = [node.get(side, node) for node in level for side in ("left_child", "right_child")]
    return Tree(
        feature=[node.get("split_feature", 0) for node in splits],
        absent_right=[_absent_right(node) for node in splits],
        threshold=[float(np.clip(node.get("threshold", 0.0), -1e30, 1e30)) for node in splits],
        leaf=[round(node["leaf_value"], 6) for node in level],
    )


def _absent_right(node: dict[str, Any]) -> bool:
    """Where LightGBM met no NaN in a feature, it takes one as zero."""
    return bool(not node["default_left"] if node.get("missing_type") == "NaN" else node.get("threshold", 0.0) < 0)
