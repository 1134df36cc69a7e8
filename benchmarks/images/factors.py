"""Train a small stochastic segmentation network on CamVid, score it, and export it for `explain`.

python benchmarks/images/factors.py CAMVID --out factors.onnx
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import camvid
import small_network
import torch
from torch import Tensor, nn

from uncertainty_monitor.estimate.onnx import model_file
from uncertainty_monitor.estimate.stochastic import Factors, LowRankHead, stochastic_loss

SIZE = (180, 240)


def loss(factors: Factors, labels: Tensor, weights: Tensor) -> Tensor:
    """Each cell is scored by the label at its centre."""
    centres = slice(small_network.STRIDE // 2, None, small_network.STRIDE)
    return stochastic_loss(factors, labels[:, centres, centres], samples=10, weights=weights.sqrt(), ignore=camvid.VOID)


class Mean(nn.Module):
    """From Factors to plain logits."""

    def forward(self, factors: Factors) -> Tensor:
        """The mean."""
        return factors.mean


def export(network: nn.Module, path: Path) -> None:
    """Write the three outputs, and the classes' names."""
    example = (torch.zeros(1, 3, *SIZE),)
    torch.onnx.export(network, example, path, input_names=["images"], output_names=Factors._fields, dynamo=False)
    model = model_file.onnx.load(path)
    metadata = {model_file.LAYOUT: "segmentation", model_file.CLASSES: json.dumps(camvid.CLASSES)}
    model_file.onnx.helper.set_model_props(model, metadata)
    model_file.onnx.save(model, path)


def main() -> None:
    """Print the mean's score on the test frames."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("camvid", type=Path, help="the folder that holds train and trainannot")
    parser.add_argument("--out", type=Path, required=True, help="the ONNX file to write")
    parser.add_argument("--steps", type=int, default=3500)
    parser.add_argument("--rank", type=int, default=10)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    if options.out.exists():
        parser.error(f"{options.out} exists. Move it, or choose another --out")
    options.out.parent.mkdir(parents=True, exist_ok=True)

    torch.manual_seed(0)
    network = small_network.SmallNetwork()
    network.head = nn.Sequential(LowRankHead(32, len(camvid.CLASSES), options.rank))
    frames = camvid.load(options.camvid, "train", SIZE)
    small_network.train(network, frames, options.steps, loss=loss, device=options.device)  # type: ignore[arg-type]
    export(network.cpu(), options.out)
    counts = small_network.evaluate(nn.Sequential(network, Mean()).eval(), camvid.load(options.camvid, "test", SIZE))
    print(f"Mean IoU on {len(counts)} test frames: {camvid.mean_iou(counts):.3f}. Wrote {options.out}")


if __name__ == "__main__":
    main()
