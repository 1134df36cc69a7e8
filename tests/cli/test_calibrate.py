import shutil
from dataclasses import replace

import pytest

from tests.offline.recordings import MISCALIBRATED, OBJECTS, contents, edit_json, only_drive, simulated, write_mcap
from uncertainty_monitor.belief import model
from uncertainty_monitor.config import params
from uncertainty_monitor.offline.replay.truth import TRUTH_TOPIC
from uncertainty_monitor.wire import ObjectReader, ObjectWriter, layout_of

pytest.importorskip("lightgbm")

TRUTH = f"--truth {TRUTH_TOPIC}"
CALIBRATE = "calibrate a.mcap --params plain.yaml --out"
#: Hindsight needs scores that are mostly right.
GHOSTLY = replace(MISCALIBRATED, sensors=tuple(replace(sensor, score=0.95) for sensor in MISCALIBRATED.sensors))


@pytest.fixture(autouse=True)
def _drives(tmp_path):
    for seed, name in enumerate("ab"):
        write_mcap(tmp_path / f"{name}.mcap", simulated(replace(GHOSTLY, seed=seed)))
    (tmp_path / "plain.yaml").write_text(params.dump(MISCALIBRATED.config()))


def relabel(path, *, frame="base_link", later=0, edit=lambda rows: rows):
    reader, writer = ObjectReader(layout_of(OBJECTS)), ObjectWriter(layout_of(OBJECTS))

    def changed(data):
        labels = reader.read(data)
        labels.rows["source"] = -1
        return writer.write(labels.stamp + later, frame, in_image=False, objects=edit(labels.rows))

    messages = simulated(GHOSTLY)
    write_mcap(path, [(topic, time, changed(data) if topic == TRUTH_TOPIC else data) for topic, time, data in messages])


@pytest.mark.parametrize(("truth", "fitted_with"), [("", "hindsight"), (TRUTH, "labels")])
def test_a_fit_to_one_bag_moves_with_its_parameters_and_helps_on_another(run, tmp_path, truth, fitted_with):
    ran = run(f"{CALIBRATE} first/fitted.yaml {truth}")
    assert (ran.status, ran.err) == (0, "")
    assert all(words in ran.out for words in ("halves of the drive", "Brier score", "AUROC", "Before", "After"))
    shutil.move(tmp_path / "first", tmp_path / "moved")
    assert model.load(params.load("moved/fitted.yaml")).fitted_with == fitted_with
    errors = []
    for parameters in ("plain.yaml", "moved/fitted.yaml"):
        assert run(f"replay b.mcap --params {parameters} --out out {TRUTH}").status == 0
        score = only_drive(tmp_path / "out")["truth"]
        errors.append(score["misses"] + score["ghosts"])
    assert errors[1] < errors[0]


@pytest.mark.parametrize("truth", ["", TRUTH])
def test_a_lone_source_can_be_fitted_and_still_has_all_its_objects_published(run, tmp_path, truth):
    (tmp_path / "plain.yaml").write_text(
        params.dump(replace(MISCALIBRATED, sensors=MISCALIBRATED.sensors[1:]).config())
    )
    assert run(f"{CALIBRATE} fitted.yaml b.mcap {truth}").status == 0
    misses = []
    for parameters in ("plain.yaml", "fitted.yaml"):
        assert run(f"replay b.mcap --params {parameters} --out out {TRUTH}").status == 0
        score = only_drive(tmp_path / "out")["truth"]
        misses.append(score["misses"] / score["real"])
    assert max(misses) < 0.03


def test_a_lone_timid_source_is_fitted_with_labels_and_refused_where_hindsight_would_doubt_everything(run, tmp_path):
    timid = replace(MISCALIBRATED, sensors=(replace(MISCALIBRATED.sensors[0], score=0.6),))
    write_mcap(tmp_path / "a.mcap", simulated(timid))
    (tmp_path / "plain.yaml").write_text(params.dump(timid.config()))
    ran = run(f"{CALIBRATE} fitted.yaml")
    assert (ran.status, (tmp_path / "fitted.yaml").exists()) == (2, False)
    assert "too low to learn from without labels" in ran.err
    assert run(f"{CALIBRATE} fitted.yaml {TRUTH}").status == 0


def test_an_edited_model_is_not_replaced(run, tmp_path):
    run(f"{CALIBRATE} fitted.yaml")
    edit_json(tmp_path / "fitted.model.json", fitted_with="labels")
    before = contents(tmp_path)
    assert "fitted.model.json has been edited" in run(f"{CALIBRATE} fitted.yaml").err
    assert contents(tmp_path) == before


def test_a_second_run_keeps_a_namespaced_key_and_replaces_the_first_unless_it_was_edited(run, tmp_path):
    (tmp_path / "plain.yaml").write_text(params.dump(MISCALIBRATED.config(), node="/car/uncertainty_monitor"))
    assert run(f"{CALIBRATE} fitted.yaml").status == run(f"{CALIBRATE} fitted.yaml {TRUTH}").status == 0
    assert model.load(params.load("fitted.yaml", "/car/uncertainty_monitor")).fitted_with == "labels"
    assert not list(tmp_path.glob(".*"))
    edited = (tmp_path / "fitted.yaml").read_text().replace("max_speed: ", "max_speed: 1")
    (tmp_path / "fitted.yaml").write_text(edited)
    assert "fitted.yaml has been edited" in run(f"{CALIBRATE} fitted.yaml").err
    assert (tmp_path / "fitted.yaml").read_text() == edited


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (f"{CALIBRATE} plain.yaml", "is the file that --params names"),
        (f"{CALIBRATE} params.yaml", "params.yaml exists and is not from an earlier calibrate"),
        (f"{CALIBRATE} mine.yaml", "mine.model.json exists and is not from an earlier calibrate"),
        (f"{CALIBRATE} renamed.yaml", "may be another parameter file's model"),
        (f"{CALIBRATE} .", "is a folder"),
        (f"{CALIBRATE} a.mcap/new.yaml", "a.mcap: is a file"),
        (f"{CALIBRATE} new.yaml ./a.mcap", "a bag is given twice"),
        ("calibrate absent --params plain.yaml --out new.yaml", "absent: there is no such bag"),
        (f"{CALIBRATE} new.yaml --truth /labels", "no labels on /labels"),
        (f"{CALIBRATE} new.yaml --truth /odom", "holds no objects"),
        ("calibrate drive.mcap --params params.yaml --out new.yaml", "half of drive.mcap left out to check on, only"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(run, tmp_path, line, problem):
    (tmp_path / "mine.model.json").write_text("{}")
    (tmp_path / "renamed.model.json").write_text('{"format": "uncertainty_monitor model"}')
    before, ran = contents(tmp_path), run(line)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert problem in ran.err
    assert contents(tmp_path) == before


def test_a_model_that_the_labels_show_to_be_worse_than_none_is_refused(run, tmp_path, monkeypatch):
    doubter = model.Tree(feature=[0] * 15, absent_right=[False] * 15, threshold=[0] * 15, leaf=[-5] * 16)
    monkeypatch.setattr("uncertainty_monitor.offline.fitting.fit.fit_trees", lambda *_: [doubter])
    ran = run(f"{CALIBRATE} fitted.yaml {TRUTH}")
    assert (ran.status, "the model is worse than none" in ran.err) == (2, True)
    assert not (tmp_path / "fitted.yaml").exists()


def test_a_bad_bag_is_told_and_the_fit_is_the_same_on_all_cores_as_without_it_on_one(run, tmp_path):
    ran = run(f"{CALIBRATE} all.yaml absent b.mcap --jobs 2")
    assert (ran.status, ran.err) == (2, "error: absent: there is no such bag\n")
    assert run(f"{CALIBRATE} one.yaml b.mcap --jobs 1").status == 0
    assert (tmp_path / "all.model.json").read_text() == (tmp_path / "one.model.json").read_text()


@pytest.mark.parametrize("command", ["calibrate", "replay"])
@pytest.mark.parametrize(
    ("change", "problem"),
    [({"frame": "map"}, "in frame 'map', but the objects are"), ({"later": 50_000_000}, "no label has a stamp within")],
)
def test_labels_in_another_frame_or_at_other_times_get_one_line(run, tmp_path, command, change, problem):
    relabel(tmp_path / "a.mcap", **change)
    ran = run(f"{command} a.mcap --params plain.yaml --out new {TRUTH}")
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert problem in ran.err


def test_labels_a_little_late_count_and_objects_without_labels_are_ghosts(run, tmp_path):
    relabel(tmp_path / "late.mcap", later=10_000_000)
    relabel(tmp_path / "empty.mcap", edit=lambda rows: rows[:0])
    scores = []
    for bag in ("a", "late", "empty"):
        ran = run(f"replay {bag}.mcap --params plain.yaml --out out {TRUTH}")
        scores.append(only_drive(tmp_path / "out")["truth"])
    usual, late, empty = scores
    assert late == usual
    assert (empty["real"], empty["ghosts"]) == (0, usual["real"] - usual["misses"] + usual["ghosts"])
    assert f"0 misses and {empty['ghosts']} ghosts" in ran.out
    assert f'<td class="number">{empty["ghosts"]}</td>' in (tmp_path / "out/report.html").read_text("utf-8")
