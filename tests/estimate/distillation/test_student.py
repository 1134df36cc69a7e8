"""A student learns its teacher's uncertainty, and runs only with the model that it learned from."""

import numpy as np
import pytest

pytest.importorskip("torch")

import torch

from tests.estimate.onnx.models import photo
from tests.estimate.scenes import DEVICES, RedSquares, red_square, tiny_detr
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate.distillation import training
from uncertainty_monitor.estimate.distillation.teacher import StudentExamples, Teacher
from uncertainty_monitor.estimate.estimator import Estimator
from uncertainty_monitor.estimate.onnx_prepare import export
from uncertainty_monitor.estimate.settings import Settings
from uncertainty_monitor.estimate.torch.network import Detector, describe

pytestmark = pytest.mark.slow


def settings(**changes):
    usual = {"device": "cpu", "compile": False, "height": 64, "width": 96, "threshold": 0.05, "samples": 32}
    return Settings(**usual | changes)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    teacher, path = Teacher(settings(), [describe(tiny_detr())]), tmp_path_factory.mktemp("student") / "student"
    student = training.fit(StudentExamples.joined([teacher.examples(photo(seed)) for seed in range(20)]))
    student.save(path, teacher.trained_for, {})
    return str(path)


@pytest.mark.parametrize("device", DEVICES)
def test_a_student_gives_about_its_teachers_uncertainty_with_the_scores_of_one_pass(trained, device):
    student, teacher, plain = (
        Estimator(settings(device=device, **choice), [describe(tiny_detr())])(photo(99))
        for choice in ({"student": trained}, {"method": "dropout", "samples": 256}, {"method": "softmax"})
    )
    assert student.scores == pytest.approx(plain.scores, abs=1e-2)
    for name in ("aleatoric", "epistemic"):
        assert 0.5 < getattr(student, name).mean() / getattr(teacher, name).mean() < 2
    assert np.linalg.eigvalsh(student.covariance).min() > 0


@pytest.mark.parametrize(
    ("seed", "changes", "reason"),
    [(1, {}, "for model"), (0, {"width": 64}, "size 64x96, not 64x64"), (0, {"layout": "rt_detr"}, "layout detr")],
)
def test_a_student_of_something_else_is_refused(trained, seed, changes, reason):
    with pytest.raises(InputError, match=reason):
        Estimator(settings(student=trained, **changes), [describe(tiny_detr(seed))])(photo())


def test_an_ensembles_disagreement_is_the_epistemic_target():
    members = [Detector(RedSquares("yolov8", score), "yolov8") for score in (0.95, 0.05)]
    examples = Teacher(settings(threshold=0.25), members).examples(red_square())
    assert examples.scores.tolist() == [pytest.approx(0.95)]
    assert examples.targets[0, 1] > 0.7


def test_a_student_learns_what_the_score_does_not_tell():
    inputs = torch.randn(900, 5, generator=torch.Generator().manual_seed(0))
    whole = StudentExamples(inputs[:, 0].sigmoid(), inputs, (inputs[:, 1:2].abs() - 5).exp().expand(-1, 6))
    student = training.fit(StudentExamples(*(part[:700] for part in whole)))
    verdict = training.evaluate(student, StudentExamples(*(part[700:] for part in whole)))
    assert abs(verdict["score alone"].epistemic) < 0.3
    assert verdict["student"].epistemic > 0.9


def test_wild_boxes_of_empty_queries_do_not_inflate_the_others():
    inputs, targets = torch.randn(300, 3, generator=torch.Generator().manual_seed(0)), torch.full((300, 6), 1e-3)
    scores = torch.where(torch.arange(300) < 5, 0.01, 0.8)
    targets[:5, 2:] = 1e4
    student = training.fit(StudentExamples(scores, inputs, targets))
    assert student.predict(inputs[5:]).median() == pytest.approx(1e-3, rel=0.3)


def test_equal_values_share_a_rank():
    assert training.rank_correlation(torch.tensor([1, 1, 9]), torch.tensor([1, 2, 3])) == pytest.approx(3**0.5 / 2)


def test_a_torch_models_student_runs_with_its_export(trained, tmp_path):
    export(describe(tiny_detr()), path := tmp_path / "model.onnx", (64, 96))
    in_torch = Estimator(settings(student=trained), [describe(tiny_detr())])(photo())
    in_onnx = Estimator(settings(student=trained, model=str(path)))(photo())
    assert in_onnx.epistemic == pytest.approx(in_torch.epistemic, rel=0.02)
