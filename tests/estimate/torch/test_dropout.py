from contextlib import suppress
from copy import deepcopy

import pytest

pytest.importorskip("torch")

import torch
from torch import nn

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate import head_dropout


class OwnDropout(nn.Module):
    dropout = 0.2

    def forward(self, features):
        return nn.functional.dropout(features, self.dropout, self.training)


HEADS = {
    "dropout": lambda: nn.Sequential(nn.BatchNorm1d(8), nn.Dropout(0.2, inplace=True), nn.Linear(16, 4)),
    "none": lambda: nn.Sequential(nn.BatchNorm1d(8), nn.Linear(16, 4)),
    "switched off": lambda: nn.Sequential(nn.Dropout(0.0), nn.Linear(16, 4)),
    "a number": OwnDropout,
    "fused": lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 16, batch_first=True), 2),
}


@pytest.fixture(params=HEADS)
def model(request):
    torch.manual_seed(0)
    return nn.Sequential(nn.Sequential(nn.BatchNorm1d(8), nn.Dropout(0.5)), HEADS[request.param]()).eval()


@torch.no_grad()
def test_the_trunk_runs_once_and_every_sample_differs(model):
    trunk, inputs = [], torch.randn(2, 8, 16)
    plain = model[0](inputs)
    model[0].register_forward_hook(lambda _module, _inputs, output: trunk.append(output))
    with head_dropout(model[1], 5):
        samples = model(inputs)
    assert len(samples.unique(dim=0)) == 10
    assert len(trunk) == 1
    assert torch.equal(trunk[0], plain)


@torch.no_grad()
def test_each_inputs_samples_come_together(model):
    inputs = torch.randn(2, 8, 16)
    with head_dropout(model[1], 3, rate=1e-9):
        samples = model(inputs)
    torch.testing.assert_close(samples, model(inputs).repeat_interleave(3, dim=0), atol=1e-4, rtol=0)


@torch.no_grad()
def test_the_model_is_left_as_it_was_even_after_an_error(model):
    def settings(net):
        return [(each.training, getattr(each, "p", 0), str(getattr(each, "dropout", 0))) for each in net.modules()]

    before, inputs = deepcopy(model), torch.randn(2, 8, 16)
    with suppress(KeyError), head_dropout(model[1], 4, rate=0.7):
        model(inputs)
        raise KeyError
    assert settings(model) == settings(before)
    torch.testing.assert_close(model.state_dict(), before.state_dict(), atol=0, rtol=0)
    assert torch.equal(model(inputs), before(inputs))


@pytest.mark.parametrize(
    ("head", "rate", "share"), [(nn.Dropout(0.3), None, 0.3), (nn.Dropout(0.3), 0.6, 0.6), (nn.Identity(), None, 0.1)]
)
def test_the_rate_is_the_one_given_or_else_the_heads_own(head, rate, share):
    with head_dropout(head.eval(), 10, rate):
        assert (head(torch.ones(1, 10_000)) == 0).float().mean() == pytest.approx(share, abs=0.02)


def test_nested_inputs_are_repeated_and_anchors_that_the_batch_shares_are_not():
    class Head(nn.Module):
        def forward(self, levels, *, mask, anchors):
            return levels["p3"], mask, anchors

    head, anchors = Head().eval(), torch.rand(100, 4)
    with head_dropout(head, 3):
        level, mask, passed = head({"p3": torch.ones(2, 8)}, mask=torch.ones(2, 8, dtype=torch.bool), anchors=anchors)
    assert (level.shape, mask.shape, mask.all(), passed is anchors) == ((6, 8), (6, 8), True, True)


@pytest.mark.parametrize(
    ("head", "samples", "rate", "words"),
    [
        (nn.Linear(2, 2), 4, None, r"model.eval\(\)"),
        (nn.ModuleList().eval(), 4, None, "never called"),
        (nn.Linear(2, 2).eval(), 0, None, "samples is 0"),
        (nn.Linear(2, 2).eval(), 4, 0.0, "rate 0.0"),
    ],
)
def test_what_would_mislead_is_refused(head, samples, rate, words):
    with pytest.raises(InputError, match=words), head_dropout(head, samples, rate):
        pass
