import numpy as np
import pytest

pytest.importorskip("scipy")

from scipy import ndimage

from uncertainty_monitor.estimate.segmentation.components import Components, Prediction


def components(classes, chosen, probability=None):
    classes = np.array(classes, np.uint8)
    plane = np.ones(classes.shape, np.float32) if probability is None else probability
    return Components(Prediction(classes, classes, plane, plane, plane, plane), chosen)


def test_pixels_that_touch_at_a_corner_are_one_component_only_if_they_share_a_class():
    found = components([[1, 0, 0, 1], [0, 1, 2, 0]], [1, 2])
    assert (found.classes.tolist(), found.sizes.tolist()) == ([1, 1, 2], [2, 1, 1])


def test_every_components_box_median_and_mean_are_those_of_its_own_pixels():
    random = np.random.default_rng(0)
    classes, probability = random.integers(0, 4, (20, 30)), random.random((20, 30), np.float32)
    found, expected = components(classes, [1, 3], probability), []
    for chosen in (1, 3):
        numbers, count = ndimage.label(classes == chosen, np.ones((3, 3)))
        for number in range(1, count + 1):
            (rows, columns), own = np.nonzero(numbers == number), probability[numbers == number]
            centre = (columns.min() + columns.max() + 1) / 2, (rows.min() + rows.max() + 1) / 2
            expected.append([*centre, np.ptp(columns) + 1, np.ptp(rows) + 1, np.median(own), own.mean()])
    assert np.column_stack([found.boxes(), found.medians, found.mean(probability)]) == pytest.approx(np.array(expected))


@pytest.mark.parametrize(
    ("predicted", "truth", "ious"),
    [
        ([1, 1, 0, 0], [0, 1, 1, 0], [1 / 3]),
        ([1, 0, 0, 0], [0, 0, 1, 1], [0]),
        ([1, 1, 1, 0], [1, 0, 1, 1], [2 / 4]),
        ([1, 1, 0, 1], [1, 1, 1, 1], [2 / 3, 1 / 2]),
        ([1, 1, 0, 1], [1, 255, 0, 2], [1, np.nan]),
        ([0, 0, 0, 0], [1, 1, 1, 1], []),
    ],
    ids=["overlapping", "false", "over two", "split in two", "void", "missed"],
)
def test_an_iou_is_with_the_true_components_that_it_meets(predicted, truth, ious):
    assert components([predicted], [1]).ious(np.array([truth], np.uint8), 2) == pytest.approx(ious, nan_ok=True)
