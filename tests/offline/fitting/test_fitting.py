from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.offline.recordings import MISCALIBRATED
from tests.story import Drive, Sensor
from uncertainty_monitor.belief.existence.learned import feature_names, predict
from uncertainty_monitor.belief.model import Model
from uncertainty_monitor.offline.batch.runner import BatchRunner
from uncertainty_monitor.offline.replay.truth import TRUTH_TOPIC
from uncertainty_monitor.offline.simulate import LIDAR, record

lightgbm = pytest.importorskip("lightgbm")

from uncertainty_monitor.offline.fitting.calibrate import calibrate  # noqa: E402
from uncertainty_monitor.offline.fitting.trees import fit_trees  # noqa: E402

THREE = replace(MISCALIBRATED, sensors=(*MISCALIBRATED.sensors, replace(LIDAR, name="stereo", score=0.7, ghosts=0.5)))
NAMES = [sensor.name for sensor in THREE.sensors]
scores = st.floats(0.01, 0.99)


@pytest.fixture(scope="module", params=["", TRUTH_TOPIC], ids=["hindsight", "labels"])
def fitted(request, tmp_path_factory):
    bags = [tmp_path_factory.mktemp("drive") / "bag" for _ in range(2)]
    for seed, bag in enumerate(bags):
        record(replace(THREE, seed=seed), bag)
    return calibrate(bags, THREE.config(), request.param, BatchRunner(jobs=1), lambda _: None)


def drive_with(model):
    return Drive(
        {each.name: Sensor(score=each.score, settings={"field_of_view": 360}) for each in THREE.sensors}, model=model
    )


def test_miscalibrated_scores_are_better_on_drives_left_out(fitted):
    assert fitted.after.calibration_error < 0.025
    assert fitted.after.brier < fitted.before.brier / 2


@given(history=st.tuples(scores, st.none() | scores, st.none() | scores), pair=st.tuples(scores, scores))
def test_with_a_model_a_higher_score_never_makes_an_object_less_likely(fitted, history, pair):
    def existence(score):
        drive = drive_with(fitted.model)
        seen_by = {name: earlier for name, earlier in zip(NAMES, history, strict=True) if earlier}
        thing = drive.add_pedestrian(15, speed=10, only=tuple(seen_by), scores=seen_by)
        drive.run(1.08)
        thing.scores["lidar"] = score
        return drive.run(0.1).rows["score"].sum()

    assert existence(max(pair)) >= existence(min(pair)) - 1e-6


@pytest.mark.parametrize("silent", [names for size in range(3) for names in combinations(NAMES, size)], ids="+".join)
def test_with_a_model_objects_go_out_whichever_sources_are_silent(fitted, silent):
    drive = drive_with(fitted.model)
    cars = drive.add_traffic()
    drive.run(2)
    for name in silent:
        drive.sensors[name].silent = True
    sent, frame = drive.run(3).frames[-1]
    assert drive.now - sent <= 0.1e9
    assert len(frame.rows) == len(cars)


def test_the_compiled_trees_predict_what_lightgbm_does(monkeypatch):
    boosters, train = [], lightgbm.train
    monkeypatch.setattr(lightgbm, "train", lambda *given: boosters.append(train(*given)) or boosters[0])
    random = np.random.default_rng(0)
    rows = random.normal(size=(4000, len(feature_names(["lidar"])))).astype(np.float32)
    rows[:, 1] = rows[:, 1].round()
    rows[:, 11:][random.random(rows[:, 11:].shape) < 0.3] = np.nan
    log_odds = rows[:, 0] + rows[:, 1] * rows[:, 2] + np.nan_to_num(rows[:, 11], nan=2) - 2 * np.isnan(rows[:, 16])
    trees = fit_trees([rows[:, None]], 1 / (1 + np.exp(-log_odds.astype(float))), sources=1)
    packed = Model.model_construct(trees=trees).packed_trees()
    rows[random.random(rows.shape) < 0.1] = np.nan  # Also where the fit met none.
    assert [predict(packed, row) for row in rows] == pytest.approx(boosters[0].predict(rows, raw_score=True), abs=1e-4)
