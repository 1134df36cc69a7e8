import numpy as np

from uncertainty_monitor.estimate.metrics import auroc


def test_auroc_counts_ties_as_half_and_needs_both_outcomes():
    scores = np.array([0.1, 0.5, 0.5, 0.9])
    assert auroc(scores, np.array([False, False, True, True])) == 3.5 / 4
    assert np.isnan(auroc(scores, np.zeros(4, bool)))
