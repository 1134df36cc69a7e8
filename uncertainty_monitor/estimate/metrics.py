"""The area under the ROC curve, for code that must run without scikit-learn too."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def auroc(scores: NDArray[Any], positive: NDArray[np.bool_]) -> float:
    """The probability that a positive scores above a negative, with ties as half. NaN unless there are both."""
    if positive.all() or not positive.any():
        return float("nan")
    negatives = np.sort(scores[~positive])
    below, up_to = (np.searchsorted(negatives, scores[positive], side) for side in ("left", "right"))
    return float((below + up_to).mean() / 2 / len(negatives))
