import json
import math
from dataclasses import replace
from itertools import count, pairwise

import numpy as np
import pytest

from tests.offline.recordings import contents, edit_json
from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.cli.simulate import simulate
from uncertainty_monitor.config.params import load
from uncertainty_monitor.config.schema import Vehicle, parse
from uncertainty_monitor.detections import Label
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.offline.inject.injection import Injection
from uncertainty_monitor.offline.replay.drive import drive
from uncertainty_monitor.offline.simulate import campaign, catalogue
from uncertainty_monitor.offline.simulate.catalogue import LIDAR, STEREO, trip
from uncertainty_monitor.offline.simulate.loop import RUN_UP, ModeStep, TripOutcome, drive_trip, oscillates
from uncertainty_monitor.offline.simulate.scenario import EPOCH_NS
from uncertainty_monitor.offline.simulate.supervisors import Monitored, Watchdog
from uncertainty_monitor.offline.simulate.world.road import Bend
from uncertainty_monitor.offline.simulate.world.vehicle import Chassis
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import Mode
from uncertainty_monitor.stopping import stopping_distance

CONFIG, VEHICLE = campaign.for_simulator(None), Vehicle()
CLEAR, PEDESTRIAN, STOPPED_CAR = (trip(1, number, VEHICLE) for number in range(3))
TOPICS = [LIDAR.topic, STEREO.topic]
TRIPS = [trip(0, number, VEHICLE) for number in range(60)]


def changed(original, **changes):
    return original._replace(scenario=replace(original.scenario, **changes))


def with_fault(original, kind, source, seconds=20):
    return changed(original, faults=(Injection(kind, source, 3.0, seconds),))


def monitored(this, config=CONFIG):
    return drive_trip(this, config.vehicle, Monitored(config, None, this.scenario.types()))


def watched(this, *, every=False):
    return drive_trip(this, VEHICLE, Watchdog(TOPICS, every=every))


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        ("", False),
        ("D0 N1", False),
        ("D0 S0.5 D1.5 N2.5", False),
        ("D0 N1 D2 N3", True),
        ("D0 N1 D2 N3.1", False),
        ("D0 N1 D5 N6 D10", True),
        ("D0 N1 D5 N6 D10.1", False),
        ("D0 S20 D22 S24 D26 S28 D30", True),
        ("D0 N1 S40 D41 N42 D44 N45 S49", True),
    ],
)
def test_oscillation_is_the_mode_turning_back_and_forth(story, expected):
    modes = {mode.name[0]: mode for mode in Mode}
    assert oscillates([ModeStep(float(step[1:]), modes[step[0]], "") for step in story.split()]) is expected


def test_a_supervisor_with_no_dwell_is_caught_oscillating_on_a_loose_cable():
    gaps = tuple(Injection("silent", "all", 3 + 1.5 * number, 0.8) for number in range(3))
    assert oscillates(watched(changed(CLEAR, faults=gaps)).changes)
    assert not oscillates(watched(changed(CLEAR, faults=gaps[:1])).changes)


def test_the_vehicle_stops_in_the_distance_that_the_monitor_counts_on():
    chassis, speeds = Chassis(VEHICLE, 10.0, 0.05), []
    for _ in range(400):
        chassis.follow(10.0, limit=0.0)
        speeds.append(chassis.speed)
    assert speeds[8] == 10.0
    assert sum(speeds) * 0.05 == pytest.approx(
        stopping_distance(10.0, VEHICLE.reaction_time, VEHICLE.deceleration), abs=0.5
    )


@pytest.mark.parametrize("this", [PEDESTRIAN, STOPPED_CAR], ids=["pedestrian", "stopped car"])
def test_a_hazard_is_hit_only_by_a_planner_that_is_not_told_of_it(this):
    assert watched(this).arrived
    assert monitored(this).arrived
    assert watched(with_fault(this, "blind", "all")).impact_speed > 5


def test_the_monitor_or_a_second_source_saves_a_vehicle_whose_best_source_is_blind():
    this = with_fault(STOPPED_CAR, "blind", "lidar")
    assert watched(this).impact_speed
    assert watched(this, every=True).arrived
    assert monitored(this).arrived


@pytest.mark.parametrize("kind", ["silent", "late"])
def test_the_watchdog_falls_back_on_the_other_source_and_stops_with_none(kind):
    assert watched(with_fault(STOPPED_CAR, kind, "lidar"))[1:] == (True, 0, ())
    stopped = watched(with_fault(STOPPED_CAR, kind, "all", seconds=8))
    assert stopped.arrived
    assert [change.mode for change in stopped.changes] == [Mode.SAFE_STOP, Mode.NOMINAL]


@pytest.mark.parametrize("curvature", [1 / 40, -1 / 40])
def test_in_a_bend_the_planner_brakes_for_a_car_in_its_lane_and_for_none_that_is_parked(curvature):
    sensors = tuple(replace(sensor, ghosts=0.0, ghosts_shared=0.0) for sensor in catalogue.SENSORS)
    bend = Bend(STOPPED_CAR.scenario.lead.x - 45, 60.0, curvature)
    this = changed(STOPPED_CAR, sensors=sensors, bends=(bend,))
    assert watched(this).arrived
    assert watched(with_fault(this, "blind", "all")).impact_speed
    assert watched(changed(this, lead=None)).seconds == pytest.approx(this.length / this.scenario.speed)


@pytest.mark.parametrize("this", [each for each in TRIPS if each.kind == "lost"], ids=lambda each: each.number)
def test_a_lost_hazard_is_hit_by_a_vehicle_that_drives_on_and_clears_the_road_for_one_that_waits(this):
    assert watched(changed(this, lead_lost_after=math.inf), every=True).arrived
    assert watched(this, every=True).impact_speed
    cue = this.scenario.lead.cue / this.scenario.speed
    assert watched(changed(this, faults=(Injection("silent", "all", cue - 2, 15.0),))).arrived


@pytest.mark.parametrize("label", [Label.PEDESTRIAN, Label.CAR], ids=["person", "car"])
@pytest.mark.parametrize("bend", [False, True], ids=["straight", "with bends"])
def test_the_vehicle_stops_short_of_a_lost_hazard_that_both_watchdogs_hit(label, bend):
    trips = (trip(0, number, VEHICLE) for number in count())
    lost = (each for each in trips if each.kind == "lost")
    this = next(each for each in lost if each.scenario.lead.label is label and bool(each.scenario.bends) is bend)
    supervisor, statuses = Monitored(CONFIG, None, this.scenario.types()), []
    take = supervisor.status
    supervisor.status = lambda status: (statuses.append(status), take(status))
    outcome = drive_trip(this, VEHICLE, supervisor)
    assert watched(this).impact_speed
    assert watched(this, every=True).impact_speed
    assert (outcome.impact_speed, outcome.arrived) == (0, True)
    halted = (status for status in statuses if status.ready and not status.speed_limit)
    assert Cause.LOST_OBJECT.code in {detail.code for status in halted for detail in status.details}


def test_the_summary_counts_collisions_that_only_the_monitor_has_and_the_share_of_trips_that_it_slows():
    fine, hit = (
        TripOutcome(15.0, arrived=True, impact_speed=0.0, changes=()),
        TripOutcome(9.0, arrived=False, impact_speed=3.0, changes=()),
    )
    slowed = fine._replace(changes=(ModeStep(3.0, Mode.DEFENSIVE, ""),))
    stories = (hit, fine, fine), (hit, hit, fine), (fine, hit, hit), (slowed, fine, fine)
    summary = campaign.summarise(
        [campaign.Result(CLEAR, dict(zip(campaign.SUPERVISORS, each, strict=True))) for each in stories]
    )
    assert summary["figures"]["all"]["collisions_only_with_monitor"] == 1
    assert [each["collided_only_with_monitor"] for each in summary["scenarios"]] == [True, False, False, False]
    assert summary["figures"]["fault_free"]["intervened_share"] == 0.25


@pytest.mark.parametrize(
    ("change", "kept"),
    [({}, True), ({"sources.lidar.topic": "/top/objects"}, False), ({"sources.stereo.classes": ["car"]}, False)],
)
def test_a_model_stays_if_it_was_fitted_to_the_simulators_detectors_whatever_their_views(change, kept):
    sources = {
        f"sources.{name}.{key}": value
        for name in ("lidar", "stereo")
        for key, value in {"topic": f"/{name}/objects", "range": 60.0, "field_of_view": 90.0}.items()
    }
    config = campaign.for_simulator(parse(sources | {"model": "fitted.json"} | change))
    assert (config.model, config.sources) == ("fitted.json" if kept else "", CONFIG.sources)


def test_the_vehicle_obeys_the_users_policy():
    users = parse({"sources.a.topic": "/a", "policy.defensive_share": 0.3, "outputs": ["autoware"]})
    config, this = campaign.for_simulator(users), with_fault(CLEAR, "silent", "lidar", seconds=8)
    assert config.outputs == ()
    assert monitored(this, config).seconds > monitored(this).seconds + 1


def test_the_detectors_err_as_often_and_for_as_long_as_they_state():
    world, missed, ghosts = CLEAR.scenario.world(), [], []
    wanted, unoccluded = world.around(40)["index"], replace(LIDAR, height=math.inf)
    for frame in range(4000):
        world.time, world.actors["vx"] = frame * LIDAR.period, 0
        boxes = unoccluded.detect(world, seed=3)
        missed.append(~np.isin(wanted, boxes["index"]))
        ghosts.append(np.count_nonzero(boxes["index"] < 0))
    missed = np.array(missed)
    assert missed.mean() == pytest.approx(LIDAR.misses_aside, rel=0.2)
    assert missed[1:][missed[:-1]].mean() == pytest.approx(LIDAR.misses_last, abs=0.06)
    assert np.mean(ghosts) == pytest.approx(LIDAR.ghosts, rel=0.1)


def test_every_kind_of_scenario_runs_and_one_alone_goes_as_it_did_among_the_others(tmp_path, capsys):
    simulate(out=tmp_path, scenarios=len(catalogue.KINDS), seed=1, jobs=1)
    summary = json.loads((tmp_path / "simulation.json").read_text())
    assert summary["simulated"]
    assert list(summary["figures"]) == [*catalogue.KINDS, "fault_free", "all"]
    said = capsys.readouterr().out
    assert said.startswith("Simulated figures")
    assert f"with neither watchdog: {summary['figures']['all']['collisions_only_with_monitor']}" in said
    assert f"left NOMINAL: {summary['figures']['fault_free']['intervened_share']:.1%}" in said
    simulate(out=tmp_path, only=7, seed=1)
    assert json.loads((tmp_path / "scenario_7.json").read_text())["scenarios"] == [summary["scenarios"][7]]


def test_one_scenario_alone_replaces_no_file_of_a_campaign(tmp_path):
    simulate(out=tmp_path, scenarios=1, jobs=1)
    before = contents(tmp_path)
    simulate(out=tmp_path, only=next(each.number for each in TRIPS if each.scenario.plan_topic))
    assert {name: contents(tmp_path)[name] for name in before} == before


def test_a_campaigns_edited_figures_are_not_replaced(tmp_path):
    simulate(out=tmp_path, scenarios=1, jobs=1)
    edit_json(tmp_path / "simulation.json", note="approved")
    with pytest.raises(InputError, match="has been edited"):
        simulate(out=tmp_path, scenarios=1, jobs=1)


@pytest.mark.parametrize("plan", ["", "/plan"])
def test_a_scenarios_bag_replays_to_the_same_decisions(tmp_path, plan):
    number = next(each.number for each in TRIPS if each.kind in ("silent", "late") and each.scenario.plan_topic == plan)
    simulate(out=tmp_path, only=number)
    assert load(tmp_path / "simulation.yaml").trajectory.topic == plan
    (driven,) = json.loads((tmp_path / f"scenario_{number}.json").read_text())["scenarios"]
    statuses, outlet = [], Monitored(CONFIG, None, {})
    outlet.status = statuses.append
    with Bag(tmp_path / f"scenario_{number}") as bag:
        assert bag.has("/plan") == bag.has("/tf") == bool(plan)
        drive(bag, load(tmp_path / f"scenario_{number}.yaml"), outlet)
    replayed = [
        (after.mode.name, (after.stamp - EPOCH_NS) / 1e9)
        for before, after in pairwise(statuses)
        if after.mode != before.mode and after.stamp - EPOCH_NS > RUN_UP * 1e9
    ]
    assert replayed
    assert replayed == [(change["mode"], pytest.approx(change["time"], abs=0.06)) for change in driven["changes"]]


@pytest.mark.parametrize(
    "name", ["simulation.json", "simulation.yaml", "scenario_0", "scenario_0.json", "scenario_0.yaml"]
)
def test_what_is_not_a_simulations_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="not an earlier simulation's"):
        simulate(out=tmp_path, only=None if name == "simulation.json" else 0)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_vehicle_that_does_not_fit_the_street_is_refused():
    with pytest.raises(InputError, match="max_speed is 1e"):
        campaign.for_simulator(parse({"sources.a.topic": "/a", "vehicle.max_speed": 1e9}))
