import numpy as np
import pytest

from uncertainty_monitor.offline.replay.scoring import calibration_error
from uncertainty_monitor.offline.report.curves import curves_of, histogram_of


def test_the_curves_of_two_drives_have_the_figures_of_all_their_objects():
    metrics = pytest.importorskip("sklearn.metrics")
    random = np.random.default_rng(0)
    stated = random.beta(2, 0.4, 4000)
    real = (random.random(4000) < stated**2).astype(float)
    # Half of the labels were never found, which halves the recall.
    parts = slice(1000), slice(1000, None)
    curves = curves_of([histogram_of(stated[part], real[part], 2 * int(real[part].sum())) for part in parts])
    assert curves["reliability"]["figure"] == pytest.approx(calibration_error(stated, real))
    assert curves["roc"]["figure"] == pytest.approx(metrics.roc_auc_score(real, stated), abs=1e-3)
    assert curves["precision"]["figure"] == pytest.approx(metrics.average_precision_score(real, stated) / 2, abs=1e-3)
    assert curves["precision"]["x"][-1] == 0.5


@pytest.mark.parametrize(("real", "drawn"), [(1, ["reliability", "precision"]), (0, ["reliability"])])
def test_a_curve_that_is_undefined_is_left_out(real, drawn):
    curves = curves_of([histogram_of(np.array([0.0, 1.0]), np.full(2, real), 2)])
    assert [name for name, curve in curves.items() if curve] == drawn


def test_no_objects_give_no_curves():
    assert curves_of([histogram_of(np.empty(0), np.empty(0), 5)]) is None
