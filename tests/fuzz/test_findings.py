"""Each fault that the fuzzer has found, as the smallest input that shows it."""

import pytest

from tests import story
from tests.wire.examples import VISION_3D, encode, layout, vision
from uncertainty_monitor.belief import model
from uncertainty_monitor.config import params
from uncertainty_monitor.detections import Defect
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.wire import ObjectReader, read_transforms


@pytest.mark.parametrize("field", ["bbox__center__position__x", "bbox__center__position__z", "bbox__size__y"])
@pytest.mark.parametrize(("figure", "defect"), [(1e7, Defect.NONE), (1e39, Defect.NOT_FINITE)])
def test_a_box_may_lie_anywhere_on_earth_but_not_where_sums_overflow(field, figure, defect):
    found = ObjectReader(layout(VISION_3D)).read(encode(vision(("car", 0.9), **{field: figure})))
    assert found.rows["defect"].tolist() == [defect]


def test_an_object_of_absurd_size_is_still_published_and_with_finite_sides():
    def swollen(rows):
        rows["length"] = 1e300
        return rows

    drive = story.Drive({"radar": story.Sensor(type_name=story.SOLID)})
    drive.add_car(30, speed=10)
    drive.run(1.5).sensors["radar"].edit = swollen
    lengths = [length for _, frame in drive.run(0.3).frames[-3:] for length in frame.rows["length"]]
    assert len(lengths) == 3
    assert max(lengths) < 5


@pytest.mark.parametrize(("far", "kept"), [(1e7, 1), (1e300, 0)])
def test_a_transform_that_would_overflow_is_left_out(far, kept):
    assert len(read_transforms(story.transforms(0, "map", "base_link", (far, -far, 0), (0, 0, 0, 1)))) == kept


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sources.a.timeout: 1e300", "timeout: 1e.300 is too extreme"),
        ("vehicle.deceleration: 5e-324", "deceleration: .* is too extreme"),
        pytest.param(f"vehicle.width: {'9' * 5000}", "vehicle.width", id="digits"),
        pytest.param(f"a: {'[' * 400}{']' * 400}", "line 4: nested", id="depth"),
        (r'model: "\U99999999"', "escape that is no character"),
        (r'model: "\U00200000"', "escape that is no character"),
        (r'model: "\0"', "no file can be named"),
    ],
)
def test_a_parameter_that_would_raise_later_is_refused_with_its_cause(tmp_path, line, cause):
    path = tmp_path / "parameters.yaml"
    path.write_text(f"uncertainty_monitor:\n  ros__parameters:\n    sources.a.topic: /a\n    {line}\n")
    with pytest.raises(InputError, match=cause):
        model.load(params.load(path))


@pytest.mark.parametrize(
    ("kind", "facts", "cause"),
    [("uint8", "{}", "not float32"), pytest.param("float32", "[" * 99_999, "is damaged", id="depth")],
)
def test_weights_that_would_raise_later_are_refused(tmp_path, kind, facts, cause):
    torch = pytest.importorskip("torch")
    weights = pytest.importorskip("uncertainty_monitor.estimate.torch.weights")
    metadata = {"uncertainty-monitor": "student", "version": "1", "facts": facts}
    weights.save_file({"bias": torch.ones(2, dtype=getattr(torch, kind))}, tmp_path / "file", metadata)
    with pytest.raises(InputError, match=cause):
        weights.load(tmp_path / "file", "student")
