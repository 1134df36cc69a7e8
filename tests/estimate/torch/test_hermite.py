import re
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from torch import nn
from torch.nn import functional

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate import GaussHermiteConv2d, swap_in_hermite
from uncertainty_monitor.estimate.torch.hermite import ORDERS


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def everywhere(*_):
    return True


def test_the_basis_is_a_gaussian_and_its_derivatives():
    x = np.arange(-7, 8) / (np.sqrt(15 - 1) / 2)
    rows = np.stack([x**0, x, x**2 - 1]) * np.exp(-(x**2) / 2)
    expected = np.stack([np.outer(rows[down], rows[across]).ravel() for down, across in ORDERS])
    basis = functional.normalize(GaussHermiteConv2d(1, 1, 15).basis.flatten(1)).numpy()
    assert (basis * expected).sum(axis=1) / np.linalg.norm(expected, axis=1) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("channels", [2, 16])
@pytest.mark.parametrize("size", [3, 5, 9])
def test_the_layer_is_the_convolution_with_its_kernel_up_to_the_border(channels, size):
    geometry = {"stride": (2, 1), "padding": (3, 5), "dilation": 2, "groups": 2}
    layer, images = GaussHermiteConv2d(channels, 4, size, **geometry), torch.randn(2, channels, 17, 20)
    assert layer.weight.shape == (4, channels // 2, 6)
    torch.testing.assert_close(layer(images), functional.conv2d(images, layer.kernel(), layer.bias, **geometry))


def test_a_swapped_layer_is_blind_to_stripes_that_a_stride_would_alias():
    model = nn.Sequential(nn.Conv2d(8, 4, 3, stride=2))
    stripes = (torch.arange(24) % 2).float().expand(1, 8, 24, 24)

    def flicker():
        return (model(stripes) - model(stripes.roll(1, 3)))[..., 2:-2, 2:-2].abs().max()

    assert flicker() > 0.1
    swap_in_hermite(model)
    assert flicker() < 1e-5


@pytest.mark.parametrize(
    "geometry",
    [
        {"kernel_size": 3, "stride": 2, "padding": 1},
        {"kernel_size": 1, "stride": 2, "bias": False},
        {"kernel_size": (1, 5), "stride": (1, 3), "padding": (2, 0)},
        {"kernel_size": 3, "padding": "same", "dilation": 2},
        {"kernel_size": 7, "padding": "valid", "groups": 4},
    ],
)
def test_a_swap_keeps_where_each_output_looks(geometry):
    model, images = nn.Sequential(nn.Conv2d(8, 8, **geometry)).double(), torch.zeros(1, 8, 37, 38).double()
    nn.init.ones_(model[0].weight)
    images[..., 12:25, 12:25] = 1
    bias = model[0].bias

    def centre():
        response = (model(images) - model(0 * images))[0, 0]
        profiles = response.sum(1), response.sum(0)
        return response.shape, [each @ torch.arange(len(each)).double() / each.sum() for each in profiles]

    before = centre()
    assert swap_in_hermite(model, where=everywhere).swapped == ["0"]
    assert model[0].bias is bias
    torch.testing.assert_close(centre(), before, atol=0.1, rtol=0)


def test_a_swap_starts_from_the_projection_of_the_trained_weights():
    model = nn.Sequential(nn.Conv2d(3, 4, 3, stride=2))
    trained = functional.pad(model[0].weight, (1, 1, 1, 1))
    swap_in_hermite(model, 5)
    lost = (trained - model[0].kernel()).flatten(2)
    assert (lost @ model[0].basis.flatten(1).T).abs().max() < 1e-6


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_swap_keeps_the_device_the_type_and_what_is_frozen(device, dtype):
    model = nn.Sequential(nn.Conv2d(3, 8, 3, 2).requires_grad_(requires_grad=False), nn.Conv2d(8, 8, 3, 2))
    swap_in_hermite(model.to(device, dtype).eval())
    output = model(torch.randn(1, 3, 16, 16).to(device, dtype))
    output.sum().backward()
    assert (output.device.type, output.dtype, model[0].training) == (device, dtype, False)
    assert model[0].weight.grad is None
    assert model[1].weight.grad.any()


def test_a_swap_says_what_it_left_alone_and_why():
    left = {
        "no stride": nn.Conv2d(2, 2, 3),
        "even side": nn.Conv2d(2, 2, 4, 4),
        "larger than": nn.Conv2d(2, 2, 11, 4),
        "reflect": nn.Conv2d(2, 2, 3, 2, padding_mode="reflect"),
        "dilation": nn.Conv2d(2, 2, 3, 2, dilation=(1, 2)),
        "ConvTranspose2d": nn.ConvTranspose2d(2, 2, 3, 2),
        "Parametrized": nn.utils.parametrizations.weight_norm(nn.Conv2d(2, 2, 3, 2)),
        "hooks": nn.utils.spectral_norm(nn.Conv2d(2, 2, 3, 2)),
        "tied": nn.Conv2d(2, 2, 3, 2),
        "another": nn.Conv2d(2, 2, 3, 2),
    }
    left["tied"].weight = left["another"].weight
    model = nn.ModuleDict(left)
    swap = swap_in_hermite(model)
    assert dict(model) == left
    assert [name for name, reason in swap.left_alone.items() if name in reason] == list(left)


def test_a_shared_layer_stays_shared():
    shared = nn.Conv2d(2, 2, 3, 2)
    model = nn.Sequential(shared, shared, nn.Sequential(shared))
    swap_in_hermite(model)
    assert isinstance(model[0], GaussHermiteConv2d)
    assert model[0] is model[1] is model[2][0]


def test_a_checkpoint_loads_only_at_its_own_size():
    saved = GaussHermiteConv2d(2, 2, 5).state_dict()
    with pytest.raises(RuntimeError, match="size mismatch"):
        GaussHermiteConv2d(2, 2, 7).load_state_dict(saved)


@pytest.mark.parametrize("size", [1, 4, 17, 5.0])
def test_a_bad_size_is_refused(size):
    with pytest.raises(InputError, match="must be odd, from 3 to 15"):
        swap_in_hermite(nn.Sequential(), size)


def test_a_lone_convolution_is_refused():
    with pytest.raises(InputError, match="Sequential"):
        swap_in_hermite(nn.Conv2d(2, 2, 3, 2))


def test_onnx_runtime_gives_the_same_outputs_from_convolutions_alone():
    onnxruntime = pytest.importorskip("onnxruntime")
    model = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.Conv2d(8, 4, 3, 2, 1, groups=2)).eval()
    swap_in_hermite(model)
    images = torch.randn(1, 3, 21, 24)
    exported = torch.onnx.export(model, (images,), input_names=["images"], verbose=False).model_proto
    (output,) = onnxruntime.InferenceSession(exported.SerializeToString()).run(None, {"images": images.numpy()})
    assert [node.op_type for node in exported.graph.node] == ["Conv"] * 3
    assert output == pytest.approx(model(images).detach().numpy(), abs=1e-5)


def test_the_documented_example_runs():
    page, names = Path(__file__).parents[3] / "docs/images/hermite.md", {}
    exec(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)[0], names)  # noqa: S102
    assert names["swap"] == (["0"], {"2": "it has no stride"})
