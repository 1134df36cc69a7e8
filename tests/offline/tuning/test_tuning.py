import shutil
from dataclasses import replace

import numpy as np
import pytest

from tests.offline.recordings import MISCALIBRATED
from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.config.schema import PolicySettings
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.offline.batch.runner import BatchRunner
from uncertainty_monitor.offline.inject.injection import Injection
from uncertainty_monitor.offline.replay.drive import drive
from uncertainty_monitor.offline.replay.truth import TRUTH_TOPIC
from uncertainty_monitor.offline.simulate import record

pytest.importorskip("optuna")

from uncertainty_monitor.offline.fitting.calibrate import calibrate
from uncertainty_monitor.offline.tuning import bound, logged_drive
from uncertainty_monitor.offline.tuning.policy_log import LoggingPolicy, PolicyScore
from uncertainty_monitor.offline.tuning.search import best, pareto_front, search
from uncertainty_monitor.offline.tuning.tune import Goal, tune

CONFIG = MISCALIBRATED.config()
TUNED = {"defensive_threshold", "nominal_threshold", "object_threshold", "fringe"}


class Modes:
    def __init__(self):
        self.at = {}

    def status(self, status):
        self.at[status.stamp] = status.mode

    def objects(self, *_):
        pass

    diagnostics = objects


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("drive") / "bag" for _ in range(2)]
    for seed, path in enumerate(paths):
        record(replace(MISCALIBRATED, seed=seed), path)
    return paths


def tuned(bags, goal, config=CONFIG):
    return tune(bags, config, goal, BatchRunner(jobs=1), lambda _: None)


@pytest.mark.parametrize("threshold", [0.1, 0.3, 0.9])
def test_a_log_gives_the_very_modes_that_a_replay_does_with_any_policy(bags, threshold):
    policy = PolicySettings(defensive_threshold=threshold, nominal_threshold=threshold / 2, recovery_dwell=0.2)
    config, faults = CONFIG.model_copy(update={"policy": policy}), [Injection("silent", "all", 4, 1)]
    replayed, recording = Modes(), LoggingPolicy(CONFIG)
    with Bag(bags[0]) as bag:
        drive(bag, config, replayed, faults=faults)
        drive(bag, CONFIG, Modes(), faults=faults, attach=lambda monitor: monitor.decide_with(lambda _: recording))
    logged = dict(zip((decision[4] for decision in recording.log.decisions), recording.log.modes(config), strict=True))
    assert replayed.at.items() <= logged.items()
    assert len(set(replayed.at.values())) >= 2


def test_a_drive_that_the_model_knows_is_seen_through_the_fold_that_does_not(bags, monkeypatch, tmp_path):
    model = calibrate(bags, CONFIG, TRUTH_TOPIC, BatchRunner(jobs=1), lambda _: None).model
    record(replace(MISCALIBRATED, seed=9), tmp_path / "new")
    used = []
    monkeypatch.setattr(
        logged_drive, "drive", lambda *given, **more: used.append(more["model"]) or drive(*given, **more)
    )
    for path in (*bags, tmp_path / "new"):
        logged_drive.log_drive(CONFIG, model, TRUTH_TOPIC, path)
    assert used == [model.folds[0].model, model.folds[1].model, model]
    assert used[0] != used[1]


@pytest.mark.parametrize("truth", ["", TRUTH_TOPIC])
def test_less_availability_buys_fewer_unwarned_errors_and_nothing_else_moves(bags, truth):
    lenient, wary = (tuned(bags, Goal(availability, truth, 30)) for availability in (0.5, 0.01))
    assert wary.record["after"]["unwarned"] < lenient.record["after"]["unwarned"]
    assert lenient.record["after"]["availability"] >= 0.5
    for result in (lenient, wary):
        assert result.config.model_dump(exclude={"policy": TUNED}) == CONFIG.model_dump(exclude={"policy": TUNED})


def test_an_availability_that_failing_sources_rule_out_is_refused(tmp_path):
    record(replace(MISCALIBRATED, faults=(Injection("silent", "radar", 3, 5),)), tmp_path / "bag")
    with pytest.raises(InputError, match=r"no policy assures an availability of 0\.9 on new drives"):
        tuned([tmp_path / "bag"], Goal(0.9, TRUTH_TOPIC, 2))


def trade(*costs):
    """Drives on which a lower threshold warns of more errors, and costs each its own share of the distance."""
    return lambda policies: [
        [
            PolicyScore(
                1000, 1000 * (1 - cost * (1 - policy.defensive_threshold)), 50, int(50 * policy.defensive_threshold)
            )
            for cost in costs
        ]
        for policy in policies
    ]


def test_the_search_spends_the_availability_but_keeps_a_margin_where_drives_differ():
    alike, unlike = (search(PolicySettings(), trade(*costs), 0.9, 80) for costs in ((0.2,) * 4, (0.1, 0.3) * 2))
    assert 0.9 <= best(alike, 0.9).overall.availability < 0.91
    assert best(unlike, 0.9).overall.availability > 0.94
    assert (
        np.diff([(trial.overall.availability, trial.overall.unwarned) for trial in pareto_front(alike)], axis=0) > 0
    ).all()


def test_without_evidence_for_a_change_the_policy_stays():
    trials = search(PolicySettings(), lambda policies: [[PolicyScore(100, 100)] for _ in policies], 0.9, 20)
    assert best(trials, 0.9).policy == PolicySettings()


@pytest.mark.parametrize(("risk", "drives"), [(0.05, 59), (0.01, 299)])
def test_a_bound_takes_the_textbook_number_of_faultless_drives(risk, drives):
    assert bound.drives_needed(risk) == drives
    assert [bound.passed([[0] * count], risk) for count in (drives - 1, drives)] == [0, 1]


def test_a_false_bound_is_seldom_proved_and_testing_ends_at_the_first_failure():
    random = np.random.default_rng(0)
    proved = [np.mean([bound.passed([random.random(150) < rate], 0.1) for _ in range(300)]) for rate in (0.1, 0.02)]
    assert proved[0] <= bound.DELTA
    assert proved[1] > 0.9
    assert bound.passed([[0] * 99, [1] * 99, [0] * 99], 0.1) == 1


def test_with_enough_drives_half_are_kept_from_the_search_to_prove_the_bound(bags):
    assert "at least 56 more" in tuned(bags, Goal(0.9, TRUTH_TOPIC, 2), relaxed()).record["bound"]
    assert (
        "on 1 drives kept from the search, proves" in tuned(bags, Goal(0.01, TRUTH_TOPIC, 2), relaxed()).record["bound"]
    )


def test_neither_a_copy_nor_a_parked_bag_counts_towards_the_bound(bags, tmp_path):
    shutil.copytree(bags[0], tmp_path / "copy")
    record(replace(MISCALIBRATED, seed=5, seconds=3, speed=0), tmp_path / "parked")
    found = tuned([bags[0], tmp_path / "copy", tmp_path / "parked"], Goal(0.01, TRUTH_TOPIC, 2), relaxed())
    assert "at least 1 more" in found.record["bound"]


def test_availability_is_not_bought_by_switching_the_check_off(bags):
    wary = relaxed().model_copy(update={"policy": PolicySettings(defensive_threshold=0.02, nominal_threshold=0.01)})
    with pytest.raises(InputError, match="only by switching off the check"):
        tuned(bags, Goal(0.9, TRUTH_TOPIC, 2), wary)


def relaxed():
    policy = PolicySettings(defensive_threshold=1, nominal_threshold=0.95, object_threshold=0.5, fringe=1)
    return CONFIG.model_copy(update={"sources": {"lidar": CONFIG.sources["lidar"]}, "policy": policy})
