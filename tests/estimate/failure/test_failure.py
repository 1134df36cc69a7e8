import numpy as np
import pytest

pytest.importorskip("torch")

import torch
from safetensors.torch import save_file

from tests.estimate.failure import roads
from tests.estimate.scenes import DEVICES
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.failure import predictor, training
from uncertainty_monitor.estimate.failure.predictor import KIND, Predictor
from uncertainty_monitor.estimate.torch import weights


@pytest.fixture
def file(tmp_path):
    torch.manual_seed(0)
    weights.save(tmp_path / "predictor", KIND, Predictor().state_dict(), {"frames": 3})
    return tmp_path / "predictor"


@pytest.mark.parametrize("device", DEVICES)
def test_each_frame_of_any_size_gets_its_own_prediction_and_the_same_detections(file, device):
    plain, predicting = (roads.estimator(device=device, compile=False, failure=name) for name in ("", str(file)))
    images = [roads.road(0), roads.road(1) // 8, roads.road(2).repeat(5, 0)[..., ::-1], roads.road(3)[:1, :1]]
    expected = [float(predictor.load(file).probability(torch.from_numpy(image.copy()))) for image in images]
    assert abs(expected[0] - expected[1]) > 1e-3
    assert [predicting(image).failure for image in images] == pytest.approx(expected, abs=1e-4)
    assert predicting(images[0]).boxes.tolist() == plain(images[0]).boxes.tolist()
    assert plain(images[0]).failure == 0


@pytest.mark.parametrize(
    ("found", "share"),
    [
        ([], 1),
        ([[10, 10, 10, 10]], 0.5),
        ([[13, 10, 10, 10], [50, 50, 8, 8]], 0),
        ([[14, 10, 10, 10], [50, 50, 4, 4]], 1),
    ],
)
def test_an_object_is_lost_unless_a_box_overlaps_it_by_half(found, share):
    wanted = np.array([[10, 10, 10, 10], [50, 50, 10, 10]], np.float32)
    assert training.lost(wanted, np.array(found, np.float32).reshape(-1, 4)) == share


def test_an_empty_road_is_no_failure_until_the_lens_is_covered():
    made = training.examples(roads.road(0, car=False), roads.estimator(), 0)
    assert {(example.kind, example.failed) for example in made} == {("clean", False), ("covered", True)}


def rewrite(file, tensors=None, **changes):
    metadata = {"uncertainty-monitor": KIND, "version": "1", "facts": "{}"} | changes
    save_file(tensors or Predictor().state_dict(), file, metadata)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda file: file.unlink(), "no such file"),
        (lambda file: file.write_bytes(file.read_bytes()[:-9]), "is damaged"),
        (lambda file: torch.save({}, file), "is no failure predictor"),
        (lambda file: rewrite(file, **{"uncertainty-monitor": "student"}), "is no failure predictor"),
        (lambda file: rewrite(file, version="2"), "has format 2"),
        (lambda file: rewrite(file, facts="["), "is damaged"),
        (lambda file: rewrite(file, {"rows": torch.tensor([torch.nan])}), "is damaged"),
        (lambda file: rewrite(file, {"rows": torch.zeros(3)}), "does not hold"),
    ],
)
def test_a_file_that_is_no_whole_predictor_is_refused_at_the_start(file, spoil, complaint):
    spoil(file)
    with pytest.raises(InputError, match=complaint):
        roads.estimator(failure=str(file))


def test_an_earlier_file_is_replaced_only_by_a_sound_one_of_its_kind(file):
    for kind, value in ((KIND, torch.inf), ("student", 1.0)):
        with pytest.raises(InputError):
            weights.save(file, kind, {"rows": torch.tensor([value])}, {})
    assert weights.load(file, KIND)[1] == {"frames": 3}
    weights.save(file, KIND, {"rows": torch.ones(1)}, {"frames": 4})
    assert weights.load(file, KIND) == ({"rows": torch.ones(1)}, {"frames": 4})
    assert list(file.parent.iterdir()) == [file]
