import pytest

pytest.importorskip("torch")

import torch

from tests.estimate.stochastic.test_flows import DEVICES, drawn
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.stochastic import crawford_ferguson, flow_probabilities, rotate, rotation

CRITERIA = ["varimax", "quartimax", "equamax"]


def covariance(loadings):
    return loadings.flatten(1).T @ loadings.flatten(1)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_rotation_lowers_its_criterion_and_leaves_the_distribution_unchanged(criterion, device):
    mean, loadings = (each.to(device) for each in drawn())
    rotated, matrix = rotate(mean, loadings, criterion)
    torch.testing.assert_close(covariance(rotated), covariance(loadings))
    torch.testing.assert_close(torch.tensordot(matrix, loadings, dims=1), rotated)
    before, after = (crawford_ferguson(flow_probabilities(mean, each), criterion) for each in (loadings, rotated))
    assert after < 0.99 * before


@pytest.mark.parametrize("most_pixels", [100, 18])
def test_three_regions_that_were_mixed_get_a_factor_each_the_largest_first(monkeypatch, most_pixels):
    monkeypatch.setattr(rotation, "_MOST_PIXELS", most_pixels)
    mean, apart = torch.zeros(2, 1, 24), torch.zeros(3, 2, 1, 24)
    mean[0] = 1
    apart[0, 1, :, :14], apart[1, 1, :, 14:21], apart[2, 1, :, 21:] = 1.5, 1.8, 2
    mix = torch.linalg.qr(torch.randn(3, 3, generator=torch.Generator().manual_seed(1))).Q
    with torch.inference_mode():
        rotated = rotate(mean.clone(), torch.tensordot(mix, apart, dims=1)).loadings
    torch.testing.assert_close(flow_probabilities(mean, rotated), flow_probabilities(mean, apart), atol=0.01, rtol=0)


@pytest.mark.parametrize(("criterion", "kappa"), [("quartimax", 0), ("varimax", 1 / 8), ("equamax", 3 / 16)])
def test_the_criterion_is_the_weighted_sum_over_pairs_in_a_row_and_in_a_column(criterion, kappa):
    flows = drawn(3, 2, (2, 2))[1]
    squares = flows.flatten(1).square()
    rows, columns = ((each @ each.T).triu(1).sum() / 2 for each in (squares, squares.T))
    torch.testing.assert_close(crawford_ferguson(flows, criterion), (1 - kappa) * rows + kappa * columns)


def test_one_factor_or_no_uncertainty_leaves_nothing_to_rotate():
    mean, loadings = drawn()
    for each in (loadings[:1], loadings * 0):
        assert torch.equal(rotate(mean, each).loadings, each)


def test_an_unknown_criterion_and_broken_logits_are_refused():
    mean, loadings = drawn()
    with pytest.raises(InputError, match="varimax, quartimax, equamax"):
        rotate(mean, loadings, "promax")
    with pytest.raises(InputError, match="NaN"):
        rotate(mean, loadings / 0)
