"""CamVid (Brostow, Fauqueur and Cipolla) in SegNet's layout: its frames, its 11 classes, and their scores."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from uncertainty_monitor.errors import InputError

CLASSES = ("sky", "building", "pole", "road", "pavement", "tree", "sign", "fence", "car", "pedestrian", "cyclist")
#: The label of a pixel that is neither learned nor scored.
VOID = len(CLASSES)
PEOPLE = (CLASSES.index("pedestrian"), CLASSES.index("cyclist"))
ROAD_USERS = (CLASSES.index("car"), *PEOPLE)
DUSK = "0001TP"
SIZE = (120, 160)


@dataclass(frozen=True)
class Frames:
    """Labelled frames, in the order of their names, which is that of time within a sequence."""

    names: tuple[str, ...]
    #: RGB bytes (N, 3, H, W).
    images: Tensor
    #: Bytes (N, H, W), each an index of CLASSES, or VOID.
    labels: Tensor

    def __len__(self) -> int:
        return len(self.names)

    def take(self, indices: list[int]) -> Frames:
        """Those frames alone."""
        return Frames(tuple(self.names[index] for index in indices), self.images[indices], self.labels[indices])

    def at_dusk(self) -> Tensor:
        """Whether each frame is of the sequence that was filmed at dusk."""
        return torch.tensor([name.startswith(DUSK) for name in self.names])

    def share(self, classes: tuple[int, ...]) -> Tensor:
        """The share of each frame's pixels that these classes cover."""
        return torch.isin(self.labels, torch.tensor(classes, dtype=torch.uint8)).float().mean(dim=(1, 2))


def load(folder: Path, split: str, size: tuple[int, int] = SIZE) -> Frames:
    """The images in `folder`/`split` and the labels in `folder`/`split`annot, at `size` (height, width)."""
    paths = sorted((folder / split).glob("*.png"))
    if not paths:
        raise InputError(f"{folder / split} holds no PNG images. Name the folder that holds train and trainannot")
    images = torch.stack([_read(path, "RGB", size, Image.Resampling.BOX) for path in paths])
    annotations = folder / f"{split}annot"
    labels = torch.stack([_read(annotations / path.name, "L", size, Image.Resampling.NEAREST) for path in paths])
    if labels.max() > VOID:
        raise InputError(f"{annotations} must hold class numbers from 0 to {VOID}, as in SegNet's copy of CamVid")
    return Frames(tuple(path.stem for path in paths), images.permute(0, 3, 1, 2), labels)


def _read(path: Path, mode: str, size: tuple[int, int], resampling: Image.Resampling) -> Tensor:
    try:
        with Image.open(path) as image:
            return torch.from_numpy(np.array(image.convert(mode).resize(size[::-1], resampling)))
    except OSError as error:
        raise InputError(f"{path} cannot be read as an image: {error.strerror or error}") from error


def confusions(predicted: Tensor, labels: Tensor) -> Tensor:
    """From classes (N, H, W), each frame's pixel counts (N, true class, predicted class), without the void."""
    pairs = (labels.long() * VOID + predicted).flatten(1)
    counts = torch.stack([each.bincount(minlength=(VOID + 1) * VOID) for each in pairs])
    return counts.view(-1, VOID + 1, VOID)[:, :VOID]


def ious(counts: Tensor) -> Tensor:
    """Each class's intersection over union, with the frames of `confusions` pooled. NaN for one that is not there."""
    pooled = counts.sum(dim=0)
    right, true = pooled.diagonal(), pooled.sum(dim=1)
    return torch.where(true > 0, right / (true + pooled.sum(dim=0) - right), torch.nan)


def mean_iou(counts: Tensor) -> float:
    """The mean of `ious` over the classes that are there."""
    return float(ious(counts).nanmean())
