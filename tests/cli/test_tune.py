import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from tests.offline.recordings import CLEAR, contents, edit_json
from uncertainty_monitor.belief import model
from uncertainty_monitor.config import params
from uncertainty_monitor.offline.simulate import record

pytest.importorskip("optuna")

GUIDE = (Path(__file__).parents[2] / "docs" / "guide.md").read_text("utf-8")
TUNE = "tune drive.mcap --params params.yaml --trials 2 --out"


def test_the_guides_commands_lead_from_bags_to_tuned_parameters(run, tmp_path):
    for seed, day in enumerate(("monday", "tuesday")):
        record(replace(CLEAR, seconds=12, seed=seed), tmp_path / "drives" / day)
    (tmp_path / "params.yaml").unlink()
    (tmp_path / "expect.yaml").write_text(re.search(r"```yaml\n(.*?)```", GUIDE, re.DOTALL)[1])
    for line in re.findall(r"^uncertainty-monitor (.*)", GUIDE, re.MULTILINE):
        ran = run(line.replace("drives/*", "drives/monday drives/tuesday") + " --jobs 1" * ("init" not in line))
        assert ran.status == 0, ran.err
    (tmp_path / "fitted.model.json").unlink()
    assert model.load(params.load("tuned.yaml")).folds
    tuning = json.loads((tmp_path / "tuned.tuning.json").read_text())
    assert (tuning["out_of_fold"], len(tuning["trials"])) == (True, 200)
    assert all(
        "Learn-then-Test" in (tmp_path / page).read_text() for page in ("tuned.tuning.html", "tuned/report.html")
    )


def test_a_bad_bag_is_told_and_the_others_are_tuned_on_again_and_again(run, tmp_path):
    for _ in range(2):
        ran = run(f"{TUNE} tuned.yaml absent --jobs 1")
        assert (ran.status, ran.err) == (2, "error: absent: there is no such bag\n")
        assert "it is unchanged" in ran.out
        assert params.load(tmp_path / "tuned.yaml") == params.load(tmp_path / "params.yaml")


def test_an_edited_record_is_not_replaced(run, tmp_path):
    run(f"{TUNE} tuned.yaml")
    edit_json(tmp_path / "tuned.tuning.json", note="approved")
    assert "tuned.tuning.json has been edited" in run(f"{TUNE} tuned.yaml").err
    assert "approved" in (tmp_path / "tuned.tuning.json").read_text()


def test_a_damaged_record_is_refused_in_one_line(run, tmp_path):
    assert run(f"{TUNE} tuned.yaml").status == 0
    whole = (path := tmp_path / "tuned.tuning.json").read_text()
    for damaged in (whole[:-9], whole.replace('"after"', '"later"'), json.dumps(json.loads(whole) | {"policy": 3})):
        path.write_text(damaged)
        ran = run("replay drive.mcap --params tuned.yaml --out out")
        assert (ran.status, ran.err) == (2, "error: tuned.tuning.json: is damaged. Tune again, or remove it\n")


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (f"{TUNE} params.yaml", "is the file that --params names"),
        (f"{TUNE} mine.yaml", "mine.tuning.html exists and is not from an earlier tune"),
        (f"{TUNE} new.yaml --min-availability 92", "such as 0.92, not 92"),
        (f"{TUNE} new.yaml --min-availability nan", "such as 0.92, not nan"),
        (f"{TUNE} new.yaml ./drive.mcap", "a bag is given twice"),
        (f"{TUNE} new.yaml --truth /labels", "no labels on /labels"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(run, tmp_path, line, problem):
    (tmp_path / "mine.tuning.html").write_text("<p>Mine")
    before, ran = contents(tmp_path), run(line)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert problem in ran.err
    assert contents(tmp_path) == before
