import pytest

pytest.importorskip("torch")

import active_learning
import camvid
import numpy as np
import small_network
import torch
from active_learning import Sighting
from PIL import Image

from uncertainty_monitor.clips.settings import Triggers
from uncertainty_monitor.errors import InputError

SKY, ROAD = camvid.CLASSES.index("sky"), camvid.CLASSES.index("road")


@pytest.fixture
def folder(tmp_path):
    """Four frames of white sky over a black road."""
    for name, top, bottom in (("train", 255, 0), ("trainannot", SKY, ROAD)):
        (tmp_path / name).mkdir()
        for frame in range(4):
            pixels = np.full((40, 40), bottom, np.uint8)
            pixels[: 14 + 4 * frame] = top
            Image.fromarray(pixels).save(tmp_path / name / f"0016E5_{frame}.png")
    return tmp_path


def test_the_void_and_absent_classes_are_not_scored():
    labels = torch.tensor([[[SKY, SKY, ROAD, camvid.VOID]]])
    counts = camvid.confusions(torch.tensor([[[SKY, ROAD, ROAD, SKY]]]), labels)
    assert camvid.mean_iou(counts) == 0.5


def test_a_missing_label_is_named(folder):
    (folder / "trainannot/0016E5_2.png").unlink()
    with pytest.raises(InputError, match=r"0016E5_2\.png cannot be read"):
        camvid.load(folder, "train")


def test_the_loss_is_that_of_logits_enlarged_to_every_pixel():
    logits, labels, weights = torch.randn(2, 11, 3, 5), torch.randint(12, (2, 12, 20)), torch.rand(11) + 1
    enlarged = torch.nn.functional.interpolate(logits, (12, 20))
    usual = torch.nn.functional.cross_entropy(enlarged, labels, weights, ignore_index=camvid.VOID)
    torch.testing.assert_close(small_network.cross_entropy(logits, labels, weights), usual)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.slow
def test_the_network_learns_sky_from_road_and_only_its_samples_vary(folder, device):
    torch.manual_seed(0)
    frames, network = camvid.load(folder, "train", (40, 40)), small_network.SmallNetwork()
    small_network.train(network, frames, 40, device=device)
    counts = small_network.evaluate(network, frames)
    assert camvid.mean_iou(counts) > 0.8
    assert active_learning.road_user_samples(network, frames.images).std(dim=1).max() > 0
    assert torch.equal(small_network.evaluate(network, frames), counts)


def test_only_an_object_that_may_or_may_not_be_real_is_uncertain():
    samples = torch.zeros(2, 5, 9)
    samples[:, 1, 1:3] = torch.tensor([0.95, 0.5])  # Sure, with an uncertain edge.
    samples[:, 1, 5] = torch.tensor([0.05, 0.95])  # The samples disagree.
    samples[:, 3, 1] = 0.7
    samples[:, 3, 5] = 0.1
    seen = active_learning.sighting(samples)
    assert (len(seen.places), seen.uncertain) == (3, 2)
    assert seen.errors == pytest.approx(0.05 + 0.5 + 0.3)


def test_the_most_uncertain_frames_are_kept_without_their_near_duplicates():
    enough, scenes = Triggers().uncertain, np.random.default_rng(0).uniform(0, 720, (4, 6, 2))
    sightings = [
        Sighting(scenes[0], enough - 1, errors=1.0),
        Sighting(scenes[1], enough + 1, errors=0.9),
        Sighting(scenes[2], enough, errors=1.4),
        Sighting(scenes[2] + 1, enough, errors=1.3),
        Sighting(scenes[3], enough, errors=1.2),
    ]
    assert active_learning.mined(sightings, budget=1)[0] == [2, 4, 1]
    assert active_learning.mined(sightings, budget=0.4)[0] == [2, 4]
