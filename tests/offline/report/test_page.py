import pickle

from tests.offline.replay.test_timeline import status, timeline_of
from tests.offline.report.pages import WatchedDrive, drives_in, replayed, write
from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.offline.report import page, report_of
from uncertainty_monitor.offline.report.figures import by_cause, differences
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import Mode

NOMINAL, DEFENSIVE, SAFE_STOP = Mode


def modes(*each):
    return timeline_of([status(n, mode) for n, mode in enumerate(each)])


def test_an_hour_stays_small_and_keeps_its_worst_moment_at_its_time(tmp_path):
    hour = [status(n / 20) for n in range(72_000)]
    hour[40_001] = status(40_001 / 20, DEFENSIVE, risk=0.9)
    results = replayed({"hour": timeline_of(hour)})
    ((chart,),) = drives_in(write(tmp_path, results))
    assert len(pickle.dumps(results)) < 100_000
    assert len(chart["seconds"]) < 2100
    assert chart["seconds"][chart["risk"].index(0.9)] == 2000.05
    assert [state for _, state, _ in chart["changes"]] == ["NOMINAL", "DEFENSIVE", "NOMINAL"]


def test_the_timeline_shows_the_shortest_clear_distance_and_a_gap_where_nothing_bounds_it(tmp_path):
    statuses = [status(n / 20) for n in range(8000)]
    statuses[4001:4003] = [statuses[4001]._replace(clear_distance=30), statuses[4002]._replace(clear_distance=12.5)]
    ((chart,),) = drives_in(write(tmp_path, replayed({"drive": timeline_of(statuses)})))
    assert set(chart["clear"]) == {None, 12.5}


def test_a_step_up_is_an_intervention_and_a_step_down_is_not():
    report = report_of(modes(NOMINAL, DEFENSIVE, SAFE_STOP, DEFENSIVE, NOMINAL, SAFE_STOP, SAFE_STOP))
    assert [each[:3] for each in report.interventions] == [(1, 3, DEFENSIVE), (2, 1, SAFE_STOP), (5, 1, SAFE_STOP)]


def test_starting_is_no_intervention_until_something_calls_for_one():
    waiting = (Cause.RECOVERING,)
    start = [status(0, SAFE_STOP, ready=False), status(1, DEFENSIVE, causes=waiting)]
    assert not report_of(timeline_of([*start, status(2)])).interventions
    slowing = next(cause for cause in Cause if cause.mode is DEFENSIVE)
    held = [status(n, DEFENSIVE, causes=(slowing,)) for n in (2, 3)]
    report = report_of(timeline_of([*start, *held, status(4)]))
    assert [each[:3] for each in report.interventions] == [(2, 2, DEFENSIVE)]
    assert by_cause([report]) == [(slowing.name.lower().replace("_", " "), 1)]


def test_a_crowded_page_lists_every_intervention_and_pictures_the_stops_first(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MOST_MOMENTS", 2)
    drive = WatchedDrive().run(2)
    for sensor in drive.sensors.values():
        sensor.silent = True
    timeline = drive.run(1).timeline
    for (side,) in drives_in(write(tmp_path, replayed({"one": timeline, "two": timeline}))):
        assert [mode for _, mode, _ in side["interventions"]] == ["DEFENSIVE", "SAFE_STOP"]
        assert list(side["moments"]) == ["1"]


def test_two_sets_are_totalled_over_the_drives_that_both_replayed(tmp_path):
    calm, stopped = modes(NOMINAL, NOMINAL, NOMINAL), modes(NOMINAL, SAFE_STOP, SAFE_STOP)
    report = write(tmp_path, replayed({"lost": stopped, "both": calm}), compared=replayed({"both": stopped}))
    text = report.read_text("utf-8")
    assert [len(sides) for sides in drives_in(report)] == [1, 2]
    assert "totals: lost</p>" in text
    assert text.index("<b>100.0%</b>") < text.index("<b>50.0%</b>")


def test_models_differ_by_their_content_and_not_by_their_path(tmp_path):
    runs = []
    for name, content in ("a", "same"), ("b", "same"), ("c", "other"):
        (tmp_path / name).write_text(content)
        runs.append(replayed({}, parse({"sources.lidar.topic": "/lidar", "model": name}, tmp_path)).run)
    assert differences(runs[0], runs[1]) == []
    assert [row["name"] for row in differences(runs[0], runs[2])] == ["model"]
