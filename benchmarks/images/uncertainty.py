"""What each method's uncertainty is worth, with a real detector on real images.

On one KITTI tracking drive, it prints how well each figure tells true detections of people and cars from false ones,
and whether float16 changes the detections. On that drive blurred, and on other folders, it prints how they move.

The published figures are for facebook/detr-resnet-50, with about 120 true detections and 200 false ones.
"""

from __future__ import annotations

import argparse
import gzip
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageFilter
from torchvision.ops import box_convert, box_iou

from uncertainty_monitor.estimate import Estimates, Estimator, Settings
from uncertainty_monitor.estimate.metrics import auroc

METHODS = ("softmax", "spread", "last_layer", "dropout", "shifts")
#: COCO's names, and KITTI's for the same things.
CLASSES = {"person": ("Pedestrian", "Cyclist", "Person", "Person_sitting"), "car": ("Car", "Van")}
MATCH, SAME, SAME_SCORE, CONFIDENT = 0.5, 0.9, 0.02, 0.9


def frames(folder: Path, every: int, blur: float = 0) -> list[np.ndarray]:
    """A folder's images in order, in RGB."""
    paths = sorted(path for path in folder.iterdir() if path.suffix in (".jpg", ".png"))
    return [
        np.asarray(Image.open(path).convert("RGB").filter(ImageFilter.GaussianBlur(blur))) for path in paths[::every]
    ]


def corners(found: Estimates) -> torch.Tensor:
    """The boxes as left, top, right and bottom."""
    return box_convert(torch.from_numpy(found.boxes), "cxcywh", "xyxy")


def verdicts(found: Estimates, labels: list[list[str]]) -> np.ndarray:
    """1 for a true detection, 0 for a false one, and -1 for another class or where KITTI does not say."""
    truth = torch.tensor([[float(side) for side in row[6:10]] for row in labels]).view(-1, 4)
    boxes, result, taken = corners(found), np.full(len(found.labels), -1), set()
    for index, (name, overlaps) in enumerate(zip(found.labels, box_iou(boxes, truth), strict=True)):
        fitting = [at for at, row in enumerate(labels) if row[2] in CLASSES.get(name, ()) and overlaps[at] >= MATCH]
        centre = (boxes[index, :2] + boxes[index, 2:]) / 2
        inside = ((truth[:, :2] <= centre) & (centre <= truth[:, 2:])).all(dim=1)
        if free := [at for at in fitting if at not in taken]:
            taken.add(max(free, key=lambda at, overlaps=overlaps: overlaps[at]))
            result[index] = 1
        elif name in CLASSES and not any(inside[at] and row[2] == "DontCare" for at, row in enumerate(labels)):
            result[index] = 0
    return result


def figures(run: Iterable[Estimates]) -> dict[str, np.ndarray]:
    """Each stated figure for every detection. `box` is the box's standard deviation, as a share of its size."""
    run = list(run)
    names = ("scores", "aleatoric", "epistemic", "sensitivity", "boxes", "covariance")
    columns = {name: np.concatenate([getattr(found, name) for found in run]) for name in names}
    boxes, covariance = columns.pop("boxes"), columns.pop("covariance")
    columns["box"] = np.sqrt((covariance.diagonal(axis1=1, axis2=2) / np.tile(boxes[:, 2:], 2) ** 2).mean(axis=1))
    return {name: column for name, column in columns.items() if np.nan_to_num(column).any()}


def agreement(full: list[Estimates], half: list[Estimates]) -> str:
    """How many confident detections in float32 are there in float16 too."""
    same = [
        bool(((overlaps.numpy() >= SAME) & (abs(other.scores - score) <= SAME_SCORE)).any())
        for one, other in zip(full, half, strict=True)
        for score, overlaps in zip(one.scores, box_iou(corners(one), corners(other)), strict=True)
        if score >= CONFIDENT
    ]
    return f"{np.mean(same):.2%} of {len(same)} detections from {CONFIDENT} match at IoU {SAME}, within {SAME_SCORE}"


def main() -> None:
    """Measure, and print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="every frame of one drive")
    parser.add_argument("labels", type=Path, help="its label file, plain or gzipped")
    parser.add_argument("others", type=Path, nargs="*", help="folders of images, such as in fog or at dusk")
    parser.add_argument("--model", default="facebook/detr-resnet-50")
    parser.add_argument("--every", type=int, default=1, help="take only every so many frames, as for a CPU")
    options = parser.parse_args()
    with (gzip.open if options.labels.suffix == ".gz" else open)(options.labels, "rt") as lines:
        rows = [line.split() for line in lines]
    images = frames(options.images, options.every)
    labels = [[row for row in rows if int(row[0]) == options.every * frame] for frame in range(len(images))]

    def estimator(method: str, *, fuse: bool = False, **settings: object) -> Estimator:
        return Estimator(Settings(model=options.model, method=method, compile=fuse, **settings))

    print("AUROC for telling true detections from false, at 384x1248")
    for method in METHODS:
        run = list(map(estimator(method, height=384, width=1248), images))
        real = np.concatenate([verdicts(*pair) for pair in zip(run, labels, strict=True)])
        known = real >= 0
        areas = {
            name: auroc(column[known] * (1 if name == "scores" else -1), real[known] > 0)
            for name, column in figures(run).items()
        }
        print(
            f"  {method:11}{real[known].sum():5} true{(real == 0).sum():5} false  ",
            *(f"{name} {area:.3f}" for name, area in areas.items()),
        )

    print("Means over detections, with the default method")
    scenes = {"the drive": images} | {
        f"blurred by {radius} px": frames(options.images, options.every, radius) for radius in (2, 4, 8)
    }
    estimate = estimator("auto")
    for name, scene in (scenes | {folder.name: frames(folder, options.every) for folder in options.others}).items():
        columns = figures(map(estimate, scene))
        means = (f"{figure} {column.mean():.4f}" for figure, column in columns.items())
        print(f"  {name:18}{len(columns['scores']) / len(scene):5.1f} a frame  ", *means)

    if torch.cuda.is_available():
        full = estimator("softmax", height=384, width=1248, precision="float32")
        half = estimator("softmax", height=384, width=1248, fuse=True)
        print("float16, compiled:", agreement(list(map(full, images)), list(map(half, images))))


if __name__ == "__main__":
    main()
