"""Gauss-Hermite convolutions, whose kernels are too smooth to alias much when the image moves by a pixel.

On a grid the Gaussian is a row of Pascal's triangle and its derivatives are differences. Each of the six kernels is
then the same blur followed by a 3×3 stencil, so a layer of any size costs a depthwise filter and a 3×3 convolution.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules.conv import _ConvNd

from uncertainty_monitor.errors import InputError

#: How often each basis kernel is differentiated, (down, across).
ORDERS = ((0, 0), (0, 1), (1, 0), (0, 2), (1, 1), (2, 0))
SIZES = range(3, 17, 2)
_DIFFERENCES = ((1, 2, 1), (-1, 0, 1), (1, -2, 1))
#: A basis kernel's length, to the power of its order. Training then starts smooth, and sharpens only where it pays.
_DAMPING = 0.5
#: Below this many channels, a depthwise filter leaves the vector units idle and one dense kernel is faster.
_FEW_CHANNELS = 8


class GaussHermiteConv2d(nn.Module):
    """A convolution that learns six weights for each channel pair: of a Gaussian, and its derivatives by ORDERS.

    The Gaussian's deviation is √(size - 1) / 2 pixels. The other arguments are `nn.Conv2d`'s, but that `padding`
    keeps the size by default. `weight` is (out_channels, in_channels / groups, 6).
    """

    bias: Tensor | None
    basis: Tensor
    blur: Tensor
    stencils: Tensor

    def __init__(  # noqa: PLR0913
        self,
        in_channels: int,
        out_channels: int,
        size: int = 9,
        *,
        stride: int | tuple[int, ...] = 1,
        padding: int | tuple[int, ...] | None = None,
        dilation: int = 1,
        groups: int = 1,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        _check(size)
        if min(in_channels, out_channels, groups) < 1 or in_channels % groups or out_channels % groups:
            raise InputError(f"{in_channels} and {out_channels} channels cannot be split into {groups} groups")
        self.in_channels, self.out_channels, self.size = in_channels, out_channels, size
        self.stride, self.dilation, self.groups = stride, dilation, groups
        self.padding = dilation * (size // 2) if padding is None else padding
        weight = torch.empty(out_channels, in_channels // groups, len(ORDERS), device=device, dtype=dtype)
        bound = weight[0].numel() ** -0.5
        self.weight = nn.Parameter(weight.uniform_(-bound, bound))
        self.bias = nn.Parameter(weight.new_empty(out_channels).uniform_(-bound, bound)) if bias else None
        blur, stencils = _factors(size)
        # Saved with the weights, so that a checkpoint does not load into a layer of another size.
        self.register_buffer("blur", blur.repeat(in_channels, 1, 1, 1).to(weight))
        self.register_buffer("stencils", stencils.to(weight))
        self.register_buffer("basis", _spread(stencils, blur).to(weight))

    def kernel(self) -> Tensor:
        """The weight (out_channels, in_channels / groups, size, size) of the `nn.Conv2d` that does the same."""
        return self._mixed(self.basis)

    def forward(self, features: Tensor) -> Tensor:
        """From (N, in_channels, H, W) to (N, out_channels, h, w)."""
        if self.size == min(SIZES) or self.in_channels < _FEW_CHANNELS:
            kernel, padding = self.kernel(), self.padding
        else:
            features = functional.conv2d(features, self.blur, None, 1, self.padding, self.dilation, self.in_channels)
            kernel, padding = self._mixed(self.stencils), 0
        return functional.conv2d(features, kernel, self.bias, self.stride, padding, self.dilation, self.groups)

    def extra_repr(self) -> str:
        """What `print(model)` shows."""
        return f"{self.in_channels}, {self.out_channels}, size={self.size}, stride={self.stride}, groups={self.groups}"

    def _mixed(self, kernels: Tensor) -> Tensor:
        return (self.weight @ kernels.flatten(1)).view(self.out_channels, -1, *kernels.shape[1:])


class Swap(NamedTuple):
    """What `swap_in_hermite` did, by the names of `named_modules`."""

    swapped: list[str]
    #: Each other convolution, with the reason.
    left_alone: dict[str, str]


def swap_in_hermite(model: nn.Module, size: int = 9, *, where: Callable[[str, nn.Conv2d], bool] | None = None) -> Swap:
    """Replace convolutions in place, each by the Gauss-Hermite layer nearest to it. The model then needs retraining.

    `where(name, convolution)` chooses them. By default they are those with a stride, which alias the most.
    """
    _check(size)
    if isinstance(model, nn.Conv2d):
        raise InputError("A lone convolution cannot be replaced in place. Put it in an nn.Sequential")
    swap = Swap([], {})
    replacements: dict[nn.Module, GaussHermiteConv2d] = {}
    owners = Counter(id(each) for module in model.modules() for each in module.parameters(recurse=False))
    for name, module in model.named_modules():
        if not isinstance(module, _ConvNd):
            continue
        if reason := _obstacle(module, size, owners):
            swap.left_alone[name] = reason
        elif isinstance(module, nn.Conv2d) and (where(name, module) if where else max(module.stride) > 1):
            replacements[module] = _projected(module, size)
            swap.swapped.append(name)
        else:
            swap.left_alone[name] = "it was not chosen" if where else "it has no stride"
    # Last, so that a failure changes nothing, and under every name, so that a shared layer stays shared.
    for name, module in list(model.named_modules(remove_duplicate=False)):
        if module in replacements:
            model.set_submodule(name, replacements[module])
    return swap


def _obstacle(layer: _ConvNd, size: int, owners: Counter[int]) -> str:
    """The reason that this layer cannot be replaced, or "". `owners` counts each parameter's modules."""
    sides, hooks = layer.kernel_size, layer._forward_pre_hooks or layer._forward_hooks  # noqa: SLF001
    obstacles = {
        f"it is a {type(layer).__name__}, not a plain Conv2d": type(layer) is not nn.Conv2d,
        "it has hooks, which would be lost": hooks,
        "its weights are tied to another layer's": any(owners[id(each)] > 1 for each in layer.parameters()),
        f"its padding is {layer.padding_mode}, not zeros": layer.padding_mode != "zeros",
        "its kernel has an even side, and so no centre": any(side % 2 == 0 for side in sides),
        f"its kernel is larger than {size}×{size}": max(sides) > size,
        "its dilation differs between the axes": len(set(layer.dilation)) > 1,
    }
    return next((reason for reason, applies in obstacles.items() if applies), "")


def _projected(old: nn.Conv2d, size: int) -> GaussHermiteConv2d:
    """The layer whose kernels are nearest by least squares, with the same centres and so the same output size."""
    rows, columns = margins = [(size - side) // 2 for side in old.kernel_size]
    dilation, given = old.dilation[0], (0, 0) if isinstance(old.padding, str) else old.padding
    padding = tuple(before + dilation * margin for before, margin in zip(given, margins, strict=True))
    new = GaussHermiteConv2d(
        old.in_channels,
        old.out_channels,
        size,
        stride=old.stride,
        padding=None if old.padding == "same" else padding,
        dilation=dilation,
        groups=old.groups,
        bias=False,
        device=old.weight.device,
        dtype=old.weight.dtype,
    )
    kernels = functional.pad(old.weight.detach().cpu().double(), (columns, columns, rows, rows))
    weight = kernels.flatten(2) @ torch.linalg.pinv(new.basis.cpu().double().flatten(1))
    new.weight, new.bias = nn.Parameter(weight.to(old.weight), old.weight.requires_grad), old.bias
    return new.train(old.training)


def _check(size: int) -> None:
    if not isinstance(size, int) or size not in SIZES:
        raise InputError(f"A Gauss-Hermite kernel's size must be odd, from {SIZES[0]} to {SIZES[-1]}, not {size!r}")


def _factors(size: int) -> tuple[Tensor, Tensor]:
    """The blur (size - 2, size - 2) and the stencils (6, 3, 3) that make the basis."""
    row = torch.tensor([math.comb(size - 3, tap) / 2 ** (size - 3) for tap in range(size - 2)], dtype=torch.float64)
    differences = row.new_tensor(_DIFFERENCES)
    stencils = torch.stack([differences[down].outer(differences[across]) for down, across in ORDERS])
    blur = row.outer(row)
    lengths = torch.linalg.vector_norm(_spread(stencils, blur), dim=(1, 2))
    return blur, stencils * (_DAMPING ** row.new_tensor(ORDERS).sum(dim=1) / lengths)[:, None, None]


def _spread(stencils: Tensor, blur: Tensor) -> Tensor:
    return functional.conv_transpose2d(stencils[:, None], blur[None, None])[:, 0]
