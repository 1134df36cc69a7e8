"""One small network trained three ways on CamVid, compared for shift sensitivity, accuracy and inference time.

It is a segmentation network whose four strided layers are plain 3x3, blur pooling 5x5 or Gauss-Hermite 9x9. Sensitivity
is the share of pixels that change class under the audit's shifts. Time is the median CPU time in torch, with the
networks taking turns.

The published figures are from 1,000 steps of training, and are scored on the test frames.

The defaults of `swap_in_hermite` suit the val split: there, sensitivity falls as the size rises to 9, and swapping
every layer gains less than widening the strided ones.
"""

from __future__ import annotations

import argparse
import math
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import camvid
import numpy as np
import small_network
import torch
from torch import Tensor, nn
from torch.nn import functional

from uncertainty_monitor.estimate.answers import ChangeTally
from uncertainty_monitor.estimate.shifting import pixels_under_shifts
from uncertainty_monitor.estimate.torch.hermite import SIZES, GaussHermiteConv2d

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray


class Network(small_network.SmallNetwork):
    """It enlarges by exactly two, bilinearly. Nearest neighbours would alias whatever the convolutions did."""

    def features(self, images: Tensor) -> Tensor:
        """What the head takes."""
        levels = [images - 0.5]
        for stage in self.down:
            levels.append(stage(levels[-1]))
        features = levels.pop()
        for narrow in self.narrow:
            finer, doubled = levels.pop(), functional.interpolate(narrow(features), scale_factor=2, mode="bilinear")
            features = finer + doubled[..., : finer.shape[2], : finer.shape[3]]
        return cast("Tensor", self.fuse(features))


def blur_pooled(size: int) -> nn.Module:
    """Zhang's method: each strided layer runs at every pixel, and a binomial filter takes the stride after the ReLU."""
    network = Network()
    row = torch.tensor([math.comb(size - 1, tap) / 2 ** (size - 1) for tap in range(size)])
    for layer in [each for each in network.modules() if isinstance(each, nn.Sequential)]:
        if isinstance(first := layer[0], nn.Conv2d) and first.stride == (2, 2):
            first.stride, channels = (1, 1), first.out_channels
            pool = nn.Conv2d(channels, channels, size, 2, size // 2, groups=channels, bias=False)
            pool.requires_grad_(requires_grad=False).weight.copy_(row.outer(row))
            layer.append(pool)
    return network


def gauss_hermite(size: int) -> nn.Module:
    """Only the strided layers change."""

    def convolution(inputs: int, outputs: int, stride: int) -> nn.Module:
        if stride == 1:
            return small_network.plain_convolution(inputs, outputs, stride)
        return GaussHermiteConv2d(inputs, outputs, size, stride=stride, bias=False)

    return Network(convolution)


@torch.no_grad()
def sensitivity(network: nn.Module, frames: camvid.Frames) -> float:
    """The share of pixels whose class changes under a shift of one pixel, over the eight directions."""

    def segment(image: NDArray[Any]) -> NDArray[Any]:
        logits = network(small_network.as_input(torch.from_numpy(image).permute(2, 0, 1)[None], network))
        return small_network.enlarged(logits)[0].max(dim=0).indices.numpy()

    images = frames.images.permute(0, 2, 3, 1).numpy()
    return sum((pixels_under_shifts(segment, image).tally() for image in images), ChangeTally()).probability


@torch.no_grad()
def cpu_seconds(networks: list[nn.Module], frames: camvid.Frames) -> NDArray[np.float64]:
    """Each network's median for one frame, from image to logits. They take turns, so that load falls on all alike."""
    seconds = np.empty((len(frames), len(networks)))
    for frame, image in enumerate(frames.images):
        given = small_network.as_input(image[None], networks[0])
        for column, network in enumerate(networks):
            start = time.thread_time()
            network(given)
            seconds[frame, column] = time.thread_time() - start
    return cast("NDArray[np.float64]", np.median(seconds, axis=0))


def main() -> None:
    """Print a line for each training, then the means over the seeds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("camvid", type=Path, help="The folder that holds train, val and test.")
    parser.add_argument("--split", choices=("val", "test"), default="test", help="Choose sizes on val.")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--size", type=int, choices=SIZES, default=9, help="Of the Gauss-Hermite kernels.")
    parser.add_argument("--blur", type=int, choices=SIZES, default=5, help="The size of blur pooling's filter.")
    options = parser.parse_args()
    torch.set_num_threads(1)
    training, test = (camvid.load(options.camvid, split) for split in ("train", options.split))
    variants: dict[str, Callable[[], nn.Module]] = {
        "plain": Network,
        "blur pooling": lambda: blur_pooled(options.blur),
        "Gauss-Hermite": lambda: gauss_hermite(options.size),
    }
    networks: dict[str, nn.Module] = {}
    scores: dict[str, list[tuple[float, float]]] = {name: [] for name in variants}
    for seed in range(options.seeds):
        for name, build in variants.items():
            torch.manual_seed(seed)
            network = networks[name] = build()
            small_network.train(network, training, options.steps, seed=seed)
            changed, iou = sensitivity(network, test), camvid.mean_iou(small_network.evaluate(network, test))
            scores[name].append((changed, iou))
            print(f"seed {seed}  {name:15}sensitivity {changed:.2%}, mean IoU {iou:.3f}", flush=True)
    means = np.array(list(scores.values())).mean(axis=1)
    seconds = cpu_seconds(list(networks.values()), test)
    for name, (changed, iou), each in zip(variants, means, seconds, strict=True):
        print(
            f"mean    {name:15}sensitivity {changed:.2%} ({changed / means[0, 0]:.2f}×), mean IoU {iou:.3f}, "
            f"{each * 1e3:.2f} ms ({each / seconds[0]:.2f}×)"
        )


if __name__ == "__main__":
    main()
