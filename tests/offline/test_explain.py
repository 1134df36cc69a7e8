import pytest

pytest.importorskip("torch")

from torch import nn

from tests.estimate.stochastic.networks import TwoFactors, street
from tests.offline.report.pages import HOSTILE
from tests.offline.report.test_browser import browser, show  # noqa: F401
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.estimate import Detector, Settings
from uncertainty_monitor.estimate.stochastic import explanation
from uncertainty_monitor.offline.explain import explain

PIXEL = "(canvas, x) => [...canvas.getContext('2d').getImageData(x, 0, 1, 1).data]"


def test_a_slider_moves_the_segmentation_along_its_factor_and_names_stay_text(show, tmp_path):  # noqa: F811
    out = tmp_path / "page.html"
    detector = Detector(TwoFactors(), classes=("road", HOSTILE))
    found = explain(street(), out, Settings(), detector, rotation="quartimax", title=HOSTILE)
    page = show(out)
    first, second = page.locator(".factor").all()
    canvas, towards = first.locator("canvas"), int(found.loadings[0, 1, 0, -1].round())
    assert "changes 1.98 %" in first.inner_text()  # An eighth of the pixels, beyond one standard deviation.
    assert f"road → {HOSTILE}" in first.inner_text()
    assert canvas.evaluate(PIXEL, 15) == canvas.evaluate(PIXEL, 8)

    for z, changed in ((-3, "0.0"), (0.9, "0.0"), (1.1, "12.5")):
        first.get_by_role("slider").fill(str(z * towards))
        assert first.locator("output").inner_text().endswith(f": {changed} % changed")
    assert canvas.evaluate(PIXEL, 15) == pytest.approx([*canvas.evaluate(PIXEL, 0)[:3], 255], abs=2)
    assert "0.0 % changed" in second.inner_text()
    assert HOSTILE in page.locator("h1").inner_text()
    assert page.locator("marquee, a").count() == 0


def test_logits_that_are_too_many_for_a_page_are_thinned(tmp_path, monkeypatch):
    monkeypatch.setattr(explanation, "_MOST_VALUES", 200)
    assert explain(street(), tmp_path / "page.html", Settings(), Detector(TwoFactors())).flows.shape == (2, 2, 4, 8)


def test_the_image_is_normalised_as_the_settings_say(tmp_path):
    found = explain(street(), tmp_path / "page.html", Settings(channels="bgr", std=(0.5,)), Detector(TwoFactors()))
    assert found.mean[1, 0, [0, 15]].tolist() == [0, 4]


@pytest.mark.parametrize(
    ("detector", "complaint"),
    [(Detector(nn.Identity()), "must give mean"), (Detector(TwoFactors(), classes=("road",)), "has 2 classes")],
)
def test_a_model_that_does_not_fit_is_refused_and_nothing_is_written(tmp_path, detector, complaint):
    with pytest.raises(InputError, match=complaint):
        explain(street(), tmp_path / "page.html", Settings(), detector)
    assert not list(tmp_path.iterdir())
