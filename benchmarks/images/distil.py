"""How well a student ranks detections as its teacher does, on CamVid sequences that it was not trained on.

The published figures are for DETR-R50 at 288x384. The student is trained on 406 frames, and scored on 2,779 detections
from two other sequences.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import torch

from uncertainty_monitor.estimate.distillation import training
from uncertainty_monitor.estimate.distillation.teacher import StudentExamples, Teacher
from uncertainty_monitor.estimate.images import read_file
from uncertainty_monitor.estimate.settings import Settings

TRAINING, HELD_OUT = ("0006R0", "0016E5"), ("0001TP", "Seq05VD")


def collect(settings: Settings, files: list[Path]) -> StudentExamples:
    """With new samples from the teacher at each call."""
    teacher = Teacher(settings)
    return StudentExamples.joined([teacher.examples(read_file(file.read_bytes())) for file in files])


def main() -> None:
    """Print the rank correlations."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("camvid", type=Path, help="The folder that holds train, val and test.")
    parser.add_argument("--model", default="facebook/detr-resnet-50")
    parser.add_argument("--samples", type=int, default=12, help="Of the teacher in training. It is evaluated with 64.")
    options = parser.parse_args()
    torch.manual_seed(0)
    files = [file for part in ("train", "val", "test") for file in (options.camvid / part).glob("*.png")]
    files.sort(key=lambda file: file.name)
    trained, held_out = ([file for file in files if file.name.startswith(names)] for names in (TRAINING, HELD_OUT))
    settings = Settings(model=options.model, height=288, width=384, samples=options.samples, compile=False)
    student, evaluation = training.fit(collect(settings, trained)), settings.model_copy(update={"samples": 64})
    test_set, again = (training.reported(collect(evaluation, held_out[::6]), settings.threshold) for _ in range(2))
    print(f"{len(trained)} frames trained, and {len(test_set.scores)} detections held out")
    results = training.evaluate(student, test_set) | {
        "teacher again": training.agreement(again.targets, test_set.targets)
    }
    for name, each in results.items():
        print(f"{name:15}epistemic {each.epistemic:.3f}, aleatoric {each.aleatoric:.3f}, box {each.box:.3f}")


if __name__ == "__main__":
    main()
