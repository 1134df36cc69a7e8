"""Whether the frames that the triggers choose improve a network more than as many chosen at random.

A network of 165,000 parameters is trained on a random tenth of CamVid's train split. `mine`'s rules then choose up to a
fifth of the rest, by that network's uncertainty, without labels. For each seed, every training starts from the same
weights, takes 2,500 steps of 8 frames, and is scored on the test split.

An object is a connected region where car, pedestrian or cyclist has a probability above 0.2 over 10 dropout samples.
Its existence probability p is the region's highest. The `uncertain` trigger needs three objects with p from 0.2 to 0.8.
Frames are ranked by the sum of min(p, 1 - p), and chosen by `mine`'s own code, which finds no near-duplicates here.

A test frame is hard if it is at dusk, or if pedestrians and cyclists cover 1.5 % of it. Most of the latter are also at
dusk.

The comparison has limits. Still frames from one camera cannot fire the other triggers. The trigger covers only 3 of the
11 scored classes. The train split has about one frame a second, so random choice wastes less than on a raw recording.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import NamedTuple

import camvid
import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from small_network import BATCH, STRIDE, SmallNetwork, as_input, evaluate, train
from torch import Tensor

from uncertainty_monitor.clips.settings import Triggers
from uncertainty_monitor.clips.triggers import LIKELY, UNLIKELY, Event, Trigger
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.postprocess import entropy
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.offline.mine.choice import choose
from uncertainty_monitor.offline.mine.scan import BLUR, Candidate, Scan, descriptor

SEED_SHARE, BUDGET = 0.1, 0.2
#: A frame is rich in people from this share of its pixels, as about a fifth of the train split is.
RICH_IN_PEOPLE = 0.015
#: The camera's own pixels to a cell of the logits. CamVid was filmed 960 wide.
_CELL = 960 / camvid.SIZE[1] * STRIDE
#: Mean IoU, by the kind of test frame.
Scores = dict[str, float]


class Sighting(NamedTuple):
    """One frame's road users: their places (N, 2) in the camera's pixels, and how many of them are uncertain."""

    places: NDArray[np.float64]
    uncertain: int
    #: The errors to expect, if those that are likelier than not are reported. `mine` ranks by this.
    errors: float


@torch.no_grad()
def road_user_samples(network: SmallNetwork, images: Tensor) -> Tensor:
    """Samples (N, S, h, w) of the probability that a cell holds a road user, with dropout in the head alone."""
    features = network.eval().features(as_input(images, network))
    network.head.train()
    logits = torch.stack([network.head(features) for _ in range(Settings().samples)], dim=1)
    network.head.eval()
    return logits.softmax(dim=2)[:, :, camvid.ROAD_USERS].sum(dim=2).cpu()


def sighting(samples: Tensor) -> Sighting:
    """From samples (S, h, w). An object is a connected component, and is as likely to exist as its likeliest cell."""
    mean = samples.mean(dim=0).numpy()
    components, count = ndimage.label(mean > UNLIKELY)
    if not count:
        return Sighting(np.zeros((0, 2)), 0, 0.0)
    peaks = np.array(ndimage.maximum_position(mean, components, range(1, count + 1)))
    outcomes = entropy.as_outcomes(samples[:, peaks[:, 0], peaks[:, 1]])
    aleatoric, epistemic = entropy.split(outcomes)
    # The recorder's band of probabilities is symmetric, so it is the same as a least entropy.
    least = entropy.entropy(entropy.as_outcomes(torch.tensor(LIKELY)))
    errors = float(outcomes.mean(dim=0).amin(dim=1).sum())
    return Sighting(peaks[:, ::-1] * _CELL, int((aleatoric + epistemic > least).sum()), errors)


def mined(sightings: list[Sighting], budget: float = BUDGET) -> tuple[list[int], str]:
    """The frames that `mine` keeps, and a summary. Each stands for a second, apart from the next so that none merge."""
    moments, threshold = [], Triggers().uncertain
    for index, (places, uncertain, errors) in enumerate(sightings):
        if uncertain >= threshold:
            event = Event(2 * index * SECOND, Trigger.UNCERTAIN, "", uncertain)
            scene = descriptor([(places / BLUR[True]).astype(np.float32)])
            moments.append(Candidate(0, event.time, event.time + SECOND, event, errors, scene))
    choice = choose({"": Scan(len(sightings) * SECOND, moments, [[each.event for each in moments]], [])}, budget)
    summary = f"{len(moments)} of {len(sightings)} frames trigger, {choice.duplicates} dropped as near-duplicates"
    return [pick.clip.start // (2 * SECOND) for pick in choice.picks], summary


def kinds(frames: camvid.Frames) -> dict[str, Tensor]:
    """Which frames are of each kind. The hard ones are those at dusk, and those rich in people."""
    dusk, people = frames.at_dusk(), frames.share(camvid.PEOPLE) >= RICH_IN_PEOPLE
    return {"ordinary": ~(dusk | people), "hard": dusk | people, "dusk": dusk, "people": people}


def census(frames: camvid.Frames) -> str:
    """How many frames there are of each kind."""
    return f"{len(frames)} frames: " + ", ".join(f"{int(mask.sum())} {kind}" for kind, mask in kinds(frames).items())


def trial(pool: camvid.Frames, test: camvid.Frames, seed: int, steps: int, device: str) -> dict[str, Scores]:
    """The scores with the seed set alone, with random frames added, and with the triggers' frames added."""
    shuffled = np.random.default_rng(seed).permutation(len(pool)).tolist()
    size = max(round(SEED_SHARE * len(pool)), 1)
    known, rest = shuffled[:size], shuffled[size:]
    scores = {}

    def learn(arm: str, added: list[int]) -> SmallNetwork:
        frames = pool.take(known + added)
        torch.manual_seed(seed)
        network = SmallNetwork()
        train(network, frames, steps, seed=seed, device=device)
        counts = evaluate(network, test)
        scores[arm] = {kind: 100 * camvid.mean_iou(counts[mask]) for kind, mask in kinds(test).items()}
        figures = " ".join(f"{score:5.1f}" for score in scores[arm].values())
        print(f"seed {seed}: {arm:9} {figures}  from {census(frames)}", flush=True)
        return network

    first = learn("seed set", [])
    batches = torch.split(pool.images[rest], BATCH)
    chosen, summary = mined([sighting(each) for images in batches for each in road_user_samples(first, images)])
    print(f"seed {seed}: {summary}, {len(chosen)} kept", flush=True)
    learn("random", rest[: len(chosen)])
    learn("triggers", [rest[index] for index in chosen])
    return scores


def report(trials: list[dict[str, Scores]]) -> None:
    """Print each arm's scores, and the difference within each seed."""
    rows = {arm: [each[arm] for each in trials] for arm in trials[0]}
    pairs = zip(rows["triggers"], rows["random"], strict=True)
    rows["triggers - random"] = [{kind: ours[kind] - theirs[kind] for kind in ours} for ours, theirs in pairs]
    names = list(rows["random"][0])
    print(f"\nMean IoU in percent: the mean and standard deviation over {len(trials)} seeds")
    print(" " * 18 + "".join(f"{kind:>14}" for kind in names))
    for arm, scores in rows.items():
        columns = ([each[kind] for each in scores] for kind in names)
        print(f"{arm:18}" + "".join(f"{np.mean(each):8.1f} ± {np.std(each, ddof=1):3.1f}" for each in columns))


def main() -> None:
    """Run the experiment."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("camvid", type=Path, help="the folder that holds train, trainannot, test and testannot")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=2500, help="of each training")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    arguments = parser.parse_args()
    if arguments.seeds <= 1 or arguments.steps < 1:
        parser.error("it takes at least two seeds to show a spread, and at least one step")
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no CUDA device")
    try:
        pool, test = (camvid.load(arguments.camvid, split) for split in ("train", "test"))
    except InputError as error:
        sys.exit(str(error))
    print(f"Scored on {census(test)}")
    report([trial(pool, test, seed, arguments.steps, arguments.device) for seed in range(arguments.seeds)])


if __name__ == "__main__":
    main()
