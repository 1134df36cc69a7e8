"""How well MetaSeg tells false components from true on CamVid's test frames, beside simpler scores.

    python benchmarks/images/metaseg.py CAMVID [--state FILE]

The network learns from two thirds of the train split, and MetaSeg from the last third and the val split. A network
from --state may have seen the whole train split, so MetaSeg then learns from the val split alone.

Most test frames are of a drive that no other split has. So there is a second protocol, nearer to that of MetaSeg's
paper: the test split is cut into stretches, and every other one is added to the fit that scores the rest.

The network has 165,000 parameters and works at 160x120. A stretch is 20 frames long.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import camvid
import numpy as np
import small_network
import torch

from uncertainty_monitor.estimate import Detector, Settings
from uncertainty_monitor.estimate.metrics import auroc
from uncertainty_monitor.estimate.segmentation.metaseg_training import ComponentExamples, MetaSegTrainer

#: Consecutive frames, which stay together since they are alike.
STRETCH = 20


def stretches(frames: camvid.Frames, period: int) -> tuple[camvid.Frames, camvid.Frames]:
    """One stretch in each `period`, and the rest."""
    chosen = np.arange(len(frames)) // STRETCH % period == 1
    return frames.take(np.flatnonzero(chosen).tolist()), frames.take(np.flatnonzero(~chosen).tolist())


def examples(trainer: MetaSegTrainer, *splits: camvid.Frames) -> ComponentExamples:
    """All the components of these frames."""
    return ComponentExamples.joined(
        [
            trainer.examples(image.permute(1, 2, 0).numpy(), labels.numpy())
            for frames in splits
            for image, labels in zip(frames.images, frames.labels, strict=True)
        ]
    )


def report(trainer: MetaSegTrainer, unseen: ComponentExamples, halves: list[ComponentExamples]) -> None:
    """Print a table of AUROCs over both halves of the test split."""
    tested = ComponentExamples.joined(halves)
    scores = {"Mean entropy": -tested.entropies, "Median probability": tested.medians}
    for quality in ("iou", "real"):
        scores[f"MetaSeg, {quality}"] = trainer.fit(unseen, quality).quality(tested.features)
        crossed = [
            trainer.fit(ComponentExamples.joined([unseen, other]), quality).quality(half.features)
            for half, other in zip(halves, halves[::-1], strict=True)
        ]
        scores[f"MetaSeg, {quality}, fitted with the other test stretches too"] = np.concatenate(crossed)
    true, groups = tested.ious > 0, [np.isin(tested.classes, each) for each in (range(camvid.VOID), camvid.ROAD_USERS)]
    print("| Score | All classes | Road users |\n|---|---|---|")
    print("| Components (false) |", *(f"{each.sum()} ({(each & ~true).sum()}) |" for each in groups))
    for name, score in scores.items():
        print(f"| {name} |", *(f"{auroc(score[each], true[each]):.3f} |" for each in groups))


def main() -> None:
    """Train or load the network, and evaluate MetaSeg."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("camvid", type=Path, help="the folder that holds train and trainannot")
    parser.add_argument("--state", type=Path, help="a state dict of the small network, in place of training it")
    parser.add_argument("--steps", type=int, default=1500, help="of the network's training")
    parser.add_argument("--size", type=int, nargs=2, default=camvid.SIZE, metavar=("HEIGHT", "WIDTH"))
    parser.add_argument("--method", default="last_layer")
    given = parser.parse_args()
    torch.manual_seed(0)
    network, size = small_network.SmallNetwork(), tuple(given.size)
    unseen = [camvid.load(given.camvid, "val", size)]
    if given.state:
        network.load_state_dict(torch.load(given.state, "cpu", weights_only=True))
    else:
        held, learned = stretches(camvid.load(given.camvid, "train", size), 3)
        small_network.train(network, learned, given.steps)
        unseen.append(held)
    detector = Detector(network, "segmentation", camvid.CLASSES, head="head", last_layer="head.1")
    trainer = MetaSegTrainer(Settings(method=given.method, device="cpu"), [detector])
    halves = [examples(trainer, half) for half in stretches(camvid.load(given.camvid, "test", size), 2)]
    report(trainer, examples(trainer, *unseen), halves)


if __name__ == "__main__":
    main()
