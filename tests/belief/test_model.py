import json

import numpy as np
import pytest

from tests.offline.recordings import MISCALIBRATED, STORED_MODEL
from tests.story import Drive
from uncertainty_monitor.belief import model
from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.errors import InputError

SOURCES = {"sources.lidar.topic": "/elsewhere", "sources.radar.topic": "/radar"}


def refusal(path, parameters=SOURCES):
    with pytest.raises(InputError) as raised:
        model.load(parse(parameters | {"model": str(path)}))
    assert str(raised.value).startswith(f"{path}: ")
    assert "\n" not in str(raised.value)
    return str(raised.value)


def test_a_model_of_version_1_still_loads_whatever_the_topics_and_is_used():
    stored = model.load(parse(SOURCES | {"model": str(STORED_MODEL)}))
    assert (stored.format_version, stored.fitted_with, len(stored.packed_trees())) == (1, "labels", 3)
    scores = []
    for fitted in (stored, stored.model_copy(update={"trees": []})):
        drive = Drive(model=fitted)
        drive.add_traffic()
        scores.append(drive.run(2).rows["score"])
    assert [len(each) for each in scores] == [4, 4]
    assert not np.allclose(*scores)


def test_no_model_is_the_default():
    assert model.load(MISCALIBRATED.config()) is None


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"sources.stereo.topic": "/stereo"}, "was fitted to lidar, radar, but the sources are lidar, radar, stereo"),
        ({"sources.radar.classes": ["car"]}, "sources.radar.classes has changed"),
        ({"sources.radar.sensor": "front"}, "sources.radar.sensor has changed"),
        ({"sources.lidar.camera_info": "/info"}, "sources.lidar.camera_info has changed"),
    ],
)
def test_a_model_of_other_sources_is_refused(change, problem):
    assert problem in refusal(STORED_MODEL, SOURCES | change)


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda stored: stored.update(format_version=2, novelty=1, trees="other"), "has format 2"),
        (lambda stored: stored.pop("trees"), "trees: Field required"),
        (lambda stored: stored["features"].reverse(), "its features are not those of its sources"),
        (lambda stored: stored["trees"][0].update(feature=[25] * 15), "a feature that there is not"),
        (lambda stored: stored["trees"][0]["leaf"].pop(), "trees.0.leaf"),
        (lambda stored: stored["trees"][0].update(leaf=[np.nan] * 16), "trees.0.leaf.0"),
        (lambda stored: stored["sources"]["lidar"]["calibration"][0].reverse(), "a higher score must not"),
    ],
)
def test_a_newer_or_unsound_model_gets_one_line(tmp_path, damage, problem):
    stored = json.loads(STORED_MODEL.read_text())
    damage(stored)
    (tmp_path / "model.json").write_text(json.dumps(stored))
    assert problem in refusal(tmp_path / "model.json")


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff\0\xfe", b'{"format": "uncertainty_monitor model", "form'])
def test_a_file_that_is_no_model_gets_one_line(tmp_path, content):
    (tmp_path / "model.json").write_bytes(content)
    assert "is no sound model" in refusal(tmp_path / "model.json")


def test_a_model_left_behind_gets_one_line(tmp_path):
    assert "Keep the model beside its parameter file" in refusal(tmp_path / "absent.json")
