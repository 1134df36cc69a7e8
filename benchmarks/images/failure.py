"""The failure predictor on CamVid (Brostow, Fauqueur and Cipolla), with failure defined by CamVid's own labels.

    python benchmarks/images/failure.py CAMVID [--model facebook/detr-resnet-50] [--cache DIR] [--also IMAGES ...]

CAMVID holds train, val, test, trainannot and so on, in 11 classes. The predictor is trained as in `train-predictor`,
without labels, on two daytime sequences. It is scored on the other two, of which 0001TP is at dusk.

The published figures are for DETR-R50 at 288x384, with 120 training frames. In scoring, a failure is missing over half
of the labelled cars and people.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from hashlib import sha256
from io import BytesIO
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from scipy import ndimage

from uncertainty_monitor.estimate import Estimates, Estimator, Settings
from uncertainty_monitor.estimate.estimates import Pixels
from uncertainty_monitor.estimate.failure import degrade, training
from uncertainty_monitor.estimate.failure.predictor import Predictor
from uncertainty_monitor.estimate.images import read_file
from uncertainty_monitor.estimate.metrics import auroc

TRAINING, HELD_OUT = ("0006R0", "0016E5"), {"dusk": "0001TP", "day": "Seq05VD"}
TRAINING_FRAMES, EVERY, EMPTIEST, THRESHOLD = 120, 3, 20, 0.8
#: CamVid's cars, and its pedestrians and cyclists, with the detector's names for them.
CLASSES = {(8,): {"car", "truck", "bus"}, (9, 10): {"person", "bicycle", "motorcycle"}}
LEAST_PIXELS, LEAST_FILL, MOST = 150, 0.2, 0.5
Detect = Callable[[Pixels], Estimates]


class Case(NamedTuple):
    """One version of a held-out frame that has labelled objects."""

    light: str
    version: str
    failed: bool
    predicted: float
    mean_score: float


def cached(estimator: Estimator, folder: Path) -> Detect:
    """The detector, run once for each image."""
    folder.mkdir(parents=True, exist_ok=True)

    def detect(pixels: Pixels) -> Estimates:
        if not (file := folder / f"{sha256(pixels.tobytes()).hexdigest()}.npz").exists():
            np.savez(file, **{name: each for name, each in estimator(pixels)._asdict().items() if name != "maps"})
        with np.load(file) as columns:
            return Estimates(**columns)

    return detect


def missed(annotation: Pixels, found: Estimates) -> list[bool]:
    """For each labelled region: whether under half of it lies in boxes of its class that the class fills by a fifth."""
    misses = []
    for numbers, names in CLASSES.items():
        labelled, boxed = np.isin(annotation, numbers), np.zeros(annotation.shape, bool)
        for label, box in zip(found.labels, found.boxes, strict=True):
            left, top, right, bottom = np.r_[box[:2] - box[2:] / 2, box[:2] + box[2:] / 2].clip(0).round().astype(int)
            inside = labelled[top:bottom, left:right]
            if label in names and inside.sum() >= LEAST_FILL * inside.size:
                boxed[top:bottom, left:right] = True
        regions, count = ndimage.label(labelled)
        masks = (regions == number + 1 for number in range(count))
        misses += [bool(boxed[mask].mean() < MOST) for mask in masks if mask.sum() >= LEAST_PIXELS]
    return misses


def compressed(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """A degradation that training does not have: a starved video link."""
    stream = BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=int(rng.integers(1, 12)))
    return read_file(stream.getvalue())


def predict(predictor: Predictor, pixels: Pixels) -> float:
    """The probability of failure."""
    return float(predictor.probability(torch.from_numpy(pixels.copy())))


def sequence(camvid: Path, name: str) -> list[tuple[Pixels, Pixels]]:
    """Its images and annotations, in order."""
    files = sorted(
        (file for part in ("train", "val", "test") for file in (camvid / part).glob(f"{name}*")),
        key=lambda file: file.name,
    )
    return [
        (read_file(file.read_bytes()), np.asarray(Image.open(camvid / f"{file.parent.name}annot" / file.name)))
        for file in files
    ]


def cases(light: str, frames: list[tuple[Pixels, Pixels]], detect: Detect, predictor: Predictor) -> list[Case]:
    """Each frame as it is, with two of training's degradations, and compressed."""
    made = []
    for number, (pixels, annotation) in enumerate(frames):
        if not missed(annotation, detect(pixels)):
            continue
        rng = np.random.default_rng([number, *light.encode()])
        kinds = (degrade.PARTIAL[at] for at in rng.permutation(len(degrade.PARTIAL))[:2])
        versions = [("clean", pixels), *(("degraded", degrade.degraded(pixels, kind, rng)) for kind in kinds)]
        for version, image in (*versions, ("jpeg", compressed(pixels, rng))):
            found = detect(image)
            failed, score = np.mean(missed(annotation, found)) > MOST, found.scores.sum() / max(len(found.scores), 1)
            made.append(Case(light, version, bool(failed), predict(predictor, image), float(score)))
    return made


def rank(name: str, chosen: list[Case]) -> None:
    """Print the AUROC of the predictor, and of the detector's mean score, which is 0 without detections."""
    _, _, failed, predicted, scores = map(np.array, zip(*chosen, strict=True))
    ours, theirs = (auroc(figure, failed) for figure in (predicted, -scores))
    print(f"{name:24} {failed.sum():3} of {len(failed):3} fail. AUROC {ours:.3f}, and of the mean score {theirs:.3f}")


def alarms(name: str, images: list[Pixels], predictor: Predictor) -> None:
    """Print how many images are above the monitor's threshold."""
    predicted = np.array([predict(predictor, image) for image in images])
    spread = ", ".join(f"{figure:.2f}" for figure in np.quantile(predicted, [0, 0.5, 1]))
    print(f"{name:24} {(predicted > THRESHOLD).sum():3} of {len(images):3} alarm. Least, median, most: {spread}")


def main() -> None:
    """Train, and print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("camvid", type=Path)
    parser.add_argument("--model", default="facebook/detr-resnet-50")
    parser.add_argument("--cache", type=Path, help="Keeps this model's detections for the next run.")
    parser.add_argument("--also", type=Path, nargs="*", default=[], help="Folders of other images to count alarms in.")
    options = parser.parse_args()
    estimator = Estimator(Settings(model=(options.model,), method="softmax", height=288, width=384))
    with TemporaryDirectory() as scratch:
        detect = cached(estimator, options.cache or Path(scratch))
        pool = [pixels for name in TRAINING for pixels, _ in sequence(options.camvid, name)]
        chosen = np.linspace(0, len(pool) - 1, TRAINING_FRAMES).round().astype(int).tolist()
        frames = [training.examples(pool[at], detect, at) for at in chosen]
        predictor, figures = training.train(frames, THRESHOLD)
        print(figures)
        held_out = {light: sequence(options.camvid, name) for light, name in HELD_OUT.items()}
        scored = [case for light, each in held_out.items() for case in cases(light, each[::EVERY], detect, predictor)]
    mixed = [case for case in scored if case.version != "jpeg"]
    rank("clean and degraded", mixed)
    for light in HELD_OUT:
        rank(f"  {light}", [case for case in mixed if case.light == light])
    for version in ("clean", "degraded", "jpeg"):
        rank(f"{version} only", [case for case in scored if case.version == version])
    alarmed = [case.failed for case in mixed if case.predicted > THRESHOLD]
    print(f"Of the {len(alarmed)} clean and degraded frames above {THRESHOLD}, the detector fails on {sum(alarmed)}")
    rng = np.random.default_rng(0)
    for light, each in held_out.items():
        alarms(f"clean, {light}", [pixels for pixels, _ in each], predictor)
        alarms(f"covered, {light}", [degrade.degraded(pixels, degrade.cover, rng) for pixels, _ in each], predictor)
    objects = [number for numbers in CLASSES for number in numbers]
    emptiest = sorted(chain(*held_out.values()), key=lambda frame: np.isin(frame[1], objects).sum())[:EMPTIEST]
    alarms("clean, emptiest roads", [pixels for pixels, _ in emptiest], predictor)
    for folder in options.also:
        alarms(folder.name, [read_file(file.read_bytes()) for file in sorted(folder.iterdir())], predictor)


if __name__ == "__main__":
    main()
