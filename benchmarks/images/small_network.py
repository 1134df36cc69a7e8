"""A segmentation network that is small enough to train on CamVid in a minute, on one CPU thread."""

from __future__ import annotations

from collections.abc import Callable

import torch
from camvid import CLASSES, VOID, Frames, confusions
from torch import Tensor, nn
from torch.nn import functional

#: Pixels to a cell of the logits, each way.
STRIDE = 4
BATCH = 8
#: Makes a 3×3 convolution from (channels in, channels out, stride). Its output is 1 / stride of its input's size.
Convolution = Callable[[int, int, int], nn.Module]
#: From (what the network returns, the labels, the classes' weights) to a scalar.
Loss = Callable[[Tensor, Tensor, Tensor], Tensor]


def plain_convolution(inputs: int, outputs: int, stride: int) -> nn.Module:
    """It has no bias, since a normalization follows."""
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)


class SmallNetwork(nn.Module):
    """From images (N, 3, H, W), 0 to 1, to logits (N, C, H / STRIDE, W / STRIDE). Only `head` has dropout."""

    def __init__(self, convolution: Convolution = plain_convolution, rate: float = 0.1) -> None:
        super().__init__()

        def layer(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
            return nn.Sequential(convolution(inputs, outputs, stride), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))

        self.down = nn.ModuleList(
            [
                nn.Sequential(layer(3, 16, 2), layer(16, 32, 2), layer(32, 32)),
                nn.Sequential(layer(32, 48, 2), layer(48, 48)),
                nn.Sequential(layer(48, 64, 2), layer(64, 64)),
            ]
        )
        self.narrow = nn.ModuleList([layer(64, 48), layer(48, 32)])
        self.fuse = layer(32, 32)
        self.head = nn.Sequential(nn.Dropout2d(rate), nn.Conv2d(32, len(CLASSES), 1))

    def features(self, images: Tensor) -> Tensor:
        """What the head takes: (N, 32, H / STRIDE, W / STRIDE)."""
        features, skipped = images - 0.5, []
        for stage in self.down:
            features = stage(features)
            skipped.append(features)
        for narrow, finer in zip(self.narrow, skipped[-2::-1], strict=True):
            features = finer + functional.interpolate(narrow(features), finer.shape[2:])
        fused: Tensor = self.fuse(features)
        return fused

    def forward(self, images: Tensor) -> Tensor:
        """The logits."""
        logits: Tensor = self.head(self.features(images))
        return logits


def cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Over every pixel, each taking its cell's logits. That saves enlarging them, which costs as much as the rest."""
    cells = functional.pixel_unshuffle(labels[:, None], STRIDE).long()
    weight = functional.pad(weights, (0, 1))[cells]
    surprise = -logits.float().log_softmax(dim=1).gather(1, cells.clamp(max=VOID - 1))
    return (weight * surprise).sum() / weight.sum().clamp(min=1)


def class_weights(labels: Tensor) -> Tensor:
    """ENet's weights (C,), by which a rare class counts up to 50 times."""
    counts = labels.flatten().bincount(minlength=VOID)[:VOID]
    return 1 / (1.02 + counts / counts.sum()).log()


def as_input(images: Tensor, network: nn.Module) -> Tensor:
    """Bytes (N, 3, H, W) as the network takes them, on its device."""
    return images.to(next(network.parameters()).device, memory_format=torch.channels_last) / 255


def augmented(frames: Frames, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """A batch of random frames, each cropped to four fifths of its sides and mirrored half the time."""
    height, width = frames.labels.shape[1:]
    rows, columns = (side * 4 // 5 // STRIDE * STRIDE for side in (height, width))
    limits = torch.tensor([len(frames), height - rows + 1, width - columns + 1, 2])
    images: list[Tensor] = []
    labels: list[Tensor] = []
    for index, top, left, mirror in (torch.rand(BATCH, 4, generator=generator) * limits).long().tolist():
        for batch, source in ((images, frames.images), (labels, frames.labels)):
            crop = source[index, ..., top : top + rows, left : left + columns]
            batch.append(crop.flip(-1) if mirror else crop)
    return torch.stack(images), torch.stack(labels)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())  # noqa: SLF001


def train(
    network: nn.Module, frames: Frames, steps: int, *, seed: int = 0, loss: Loss = cross_entropy, device: str = "cpu"
) -> None:
    """Train in place, and leave the network on `device`, ready to predict. `seed` settles batches and dropout."""
    torch.manual_seed(seed)
    generator, place = torch.Generator().manual_seed(seed), torch.device(device)
    network.to(place, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    weights = class_weights(frames.labels).to(place)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=steps, pct_start=0.15)
    for _ in range(steps):
        images, labels = augmented(frames, generator)
        exposure = torch.empty(BATCH, 1, 1, 1).uniform_(0.75, 1.25, generator=generator).to(place)
        with torch.autocast(place.type, torch.bfloat16, enabled=has_bfloat16(place)):
            output = network((as_input(images, network) * exposure).clamp_(max=1))
        optimizer.zero_grad()
        loss(output, labels.to(place), weights).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        schedule.step()
    network.eval()


def enlarged(cells: Tensor) -> Tensor:
    """Logits or probabilities (N, C, h, w) at the size of the image."""
    return functional.interpolate(cells, scale_factor=STRIDE, mode="bilinear")


@torch.no_grad()
def evaluate(network: nn.Module, frames: Frames) -> Tensor:
    """Each frame's `confusions`, on the CPU."""
    batches = (enlarged(network(as_input(images, network))) for images in torch.split(frames.images, BATCH))
    return confusions(torch.cat([logits.argmax(dim=1).cpu() for logits in batches]), frames.labels)
