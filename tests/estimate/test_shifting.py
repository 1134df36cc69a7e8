import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from torch import nn
from torch.nn import functional

from tests.estimate.cameras import scene
from tests.estimate.scenes import estimates_of
from uncertainty_monitor.estimate import Detector, Estimator, Settings
from uncertainty_monitor.estimate.answers import ChangeTally, Criteria
from uncertainty_monitor.estimate.shifting import SHIFTS, compare, pixels_under_shifts, scaled, shifted, under_shifts

CRITERIA = Criteria(threshold=0.5)
CAR = ("car", 0.9, 50)


def tally(unshifted, moved, times=2):
    """The model says `moved` under the first few shifts, and otherwise as for the image itself."""
    lists = [unshifted, *[moved] * times, *[unshifted] * (8 - times)]
    views = [estimates_of(*objects, shift=shift) for objects, shift in zip(lists, SHIFTS, strict=True)]
    return compare(views, SHIFTS, (100, 200), CRITERIA).objects.tally()


@pytest.mark.parametrize(
    ("unshifted", "moved", "kind"),
    [
        ([CAR], [], "lost"),
        ([CAR], [("car", 0.45, 50)], "lost"),
        ([], [CAR], "gained"),
        ([CAR], [("van", 0.9, 50)], "reclassified"),
        ([("car", 0.52, 50)], [("car", 0.47, 50)], "grazed"),
        ([("car", 0.47, 50)], [("car", 0.52, 50)], "grazed"),
    ],
)
def test_each_change_is_counted_as_one_kind(unshifted, moved, kind):
    counted = tally(unshifted, moved)
    assert counted == ChangeTally(1, 1, int(kind != "grazed"), 8, **{kind: 2})
    assert (counted.probability, counted.at_least_once) == (0.25, 1)
    assert counted.firm_probability == (0 if kind == "grazed" else 0.25)


def test_a_score_that_moves_on_one_side_of_the_threshold_changes_no_prediction():
    assert tally([CAR, ("van", 0.45, 120)], [("car", 0.55, 50)]) == ChangeTally(subjects=1, trials=8)


def test_two_classes_in_one_place_are_not_taken_for_each_other():
    assert tally([CAR, ("van", 0.8, 52)], [("van", 0.8, 50), ("car", 0.7, 52)]) == ChangeTally(subjects=2, trials=16)


def test_an_object_keeps_its_match_though_a_neighbour_from_another_view_fits_better():
    lists = [[CAR], [CAR, ("car", 0.9, 62)], *[[("car", 0.9, 58)]] * 7]
    views = [estimates_of(*objects, shift=shift) for objects, shift in zip(lists, SHIFTS, strict=True)]
    assert compare(views, SHIFTS, (100, 200), CRITERIA).objects.tally() == ChangeTally(2, 1, 1, 16, gained=1)


def test_a_second_box_on_an_object_is_no_change_when_it_comes_or_goes():
    twice = [CAR, ("car", 0.7, 53)]
    assert tally([CAR], twice).probability == tally(twice, [CAR]).probability == 0


def test_an_object_at_the_edge_is_not_evaluated_and_the_share_of_nothing_is_nan():
    assert np.isnan(tally([("car", 0.9, 190)], []).probability)


def test_an_image_moves_right_and_down():
    assert shifted(np.arange(6).reshape(2, 3), (1, 1)).tolist() == [[0, 0, 1], [0, 0, 1]]


def test_pixels_change_just_where_the_sampling_grid_makes_them():
    stripes = np.tile(np.arange(20) % 2, (12, 1))
    assert pixels_under_shifts(lambda image: image, stripes, border=0).tally() == ChangeTally(subjects=180, trials=1440)
    aliased = pixels_under_shifts(lambda image: image[:, ::2].repeat(2, axis=1), stripes, border=2).tally()
    assert (aliased.probability, aliased.at_least_once) == (6 / 8, 1)


class Peaks(nn.Module):
    """A YOLOv8 that reports each bright local maximum, if it lies on its grid."""

    def __init__(self, stride):
        super().__init__()
        self.stride = stride

    def forward(self, images):
        red = images[:, 0]
        scores = red * (red == functional.max_pool2d(red, 9, 1, 4))
        y, x = torch.meshgrid(*(torch.arange(side).to(red) for side in red.shape[1:]), indexing="ij")
        rows = torch.stack(torch.broadcast_tensors(x, y, x * 0 + 3, y * 0 + 3, scores), dim=1)
        return rows[..., :: self.stride, :: self.stride].flatten(2)


@pytest.mark.parametrize("size", [(64, 64), (101, 157), (40, 29)])
@pytest.mark.parametrize("stride", [1, 2])
def test_only_an_equivariant_detector_scores_zero_however_its_image_is_resized(size, stride):
    criteria = Criteria(threshold=0.65, border=6)
    settings = Settings(device="cpu", height=64, width=64, method="softmax", threshold=criteria.floor)
    estimator = Estimator(settings, [Detector(Peaks(stride), "yolov8")])
    counted = under_shifts(estimator, scaled(scene(1, size), estimator.scaled_size(size)), criteria).objects.tally()
    assert counted.subjects > 3
    assert counted.probability == 0 if stride == 1 else counted.probability > 0.25
