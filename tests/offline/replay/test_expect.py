from dataclasses import replace
from xml.etree import ElementTree as ET

import pytest

from tests.offline.recordings import CLEAR, simulated, write_mcap
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.offline.inject.injection import parse
from uncertainty_monitor.offline.replay import expect
from uncertainty_monitor.offline.replay.run import replay
from uncertainty_monitor.offline.replay.truth import TRUTH_TOPIC
from uncertainty_monitor.offline.replay.verdicts import evaluate, write_junit


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """Six seconds, in which every source dies at 4 s."""
    folder = tmp_path_factory.mktemp("expect")
    bag = write_mcap(folder / "0012.mcap", simulated(replace(CLEAR, seconds=6, labelled=True)))
    outcome = replay([bag], CLEAR.config(), folder / "out", truth=TRUTH_TOPIC, faults=[parse("all:silent@4")])
    return outcome.replayed[0].summary


@pytest.fixture
def load(tmp_path):
    def loaded(text, labelled=True):
        (tmp_path / "expect.yaml").write_text(text)
        return expect.load(tmp_path / "expect.yaml", ["0012", "other"], ["lidar", "radar"], labelled=labelled)

    return loaded


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("min_availability: 0.2", "held"),
        ("min_availability: 0.9", "broken"),
        ("max_safe_stops: 1", "held"),
        ("max_safe_stops: 0", "broken"),
        ("max_interventions: 1", "held"),
        ("max_interventions: 0", "broken"),
        ("{bags: [0012], max_safe_stops: 0}", "broken"),
        ("stays: [{mode: NOMINAL, from: 3, to: 4}]", "held"),
        ("stays: [{mode: NOMINAL, from: 3, to: 5}]", "broken"),
        ("stays: [{mode: SAFE_STOP, from: 0, to: 0.2}]", "broken"),
        ("stays: [{mode: SAFE_STOP, from: 5, to: 7}]", "error"),
        ("reaches: [{mode: SAFE_STOP, from: 4, to: 4.7}]", "held"),
        ("reaches: [{mode: SAFE_STOP, from: 0, to: 4.2}]", "broken"),
        ("unhealthy: [{source: lidar, after: 4, within: 0.3}]", "held"),
        ("unhealthy: [{source: lidar, after: 4, within: 0.1}]", "broken"),
        ("unhealthy: [{source: lidar, after: 5, within: 0.5}]", "error"),
        ("unhealthy: [{source: lidar, after: 0, within: 0.5}]", "error"),
        ("unhealthy: [{source: lidar, after: 4, within: 9}]", "error"),
    ],
)
def test_each_expectation_can_hold_and_break(drive, load, text, verdict):
    assert [each.verdict for each in evaluate(load(text), "0012", drive)] == [verdict]


@pytest.mark.parametrize("figure", ["misses", "ghosts", "unwarned"])
def test_errors_are_bounded_by_their_own_counts(drive, load, figure):
    erring = drive | {"truth": drive["truth"] | {figure: 1000}}
    entries = load(f"[max_{figure}: 1000, max_{figure}: 999]")
    assert [each.verdict for each in evaluate(entries, "0012", erring)] == ["held", "broken"]


def test_an_entry_for_named_bags_leaves_the_others_alone(drive, load):
    assert not list(evaluate(load("{bags: [other], max_safe_stops: 0}"), "0012", drive))


@pytest.mark.parametrize("flaw", [{"partial": True}, {"became_ready": False}, {"truth": {"frames": 0}}])
def test_a_drive_that_cannot_tell_never_passes(drive, load, flaw):
    assert [each.verdict for each in evaluate(load("max_ghosts: 1000"), "0012", drive | flaw)] == ["error"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "expects nothing"),
        ("bags: [other]", "expects nothing"),
        ("max_safe_stop: 0", "entry 1: unknown key max_safe_stop. Did you mean max_safe_stops?"),
        ("max_safe_stops:", "has no value"),
        ("{bags: [], max_safe_stops: 0}", "has no value"),
        ("max_safe_stops: 0\nmax_safe_stops: 9", "duplicate key"),
        ("min_availability: 90", "less than or equal to 1"),
        ("{bags: [12], max_safe_stops: 0}", "no bag is named 12. There are: 0012, other"),
        ("stays: [{mode: NOMINAL, form: 1, to: 2}]", "Did you mean from?"),
        ("stays: [{mode: NOMINAL, from: 2, to: 1}]", "later than from"),
        ("stays: {mode: NOMINAL, from: 1, to: 2}", "must be a list"),
        ("unhealthy: [{source: sonar, after: 1, within: 1}]", "no source is named sonar"),
        ("max_unwarned: 0", "needs labels"),
        ("stays: [", "not YAML"),
        ("stays:\n\t- mode: NOMINAL", "line 2: not YAML: found character"),
        ("max_safe_stops:\xa00", "line 1: has a no-break space"),
        pytest.param("#" * 2**21, "larger than the limit", id="huge"),
    ],
)
def test_a_slip_in_the_file_is_an_error(load, text, problem):
    with pytest.raises(InputError) as raised:
        load(text, labelled=False)
    assert problem in str(raised.value)


def test_junit_counts_each_verdict_and_keeps_text_as_text(drive, load, tmp_path):
    entries = load("{max_safe_stops: 0, max_interventions: 1}")
    verdicts = [*evaluate(entries, "0012", drive), *evaluate(entries, "<a>\x1b", InputError("no such bag"))]
    write_junit(tmp_path / "junit.xml", verdicts, ["all:silent@4"])
    root = ET.parse(tmp_path / "junit.xml").getroot()  # noqa: S314
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "2"]
    assert [suite.get("name") for suite in root] == ["0012", "<a>\ufffd"]
    assert root.find(".//failure").get("message") == "counted 1"
    assert root.find(".//property").get("value") == "all:silent@4"
