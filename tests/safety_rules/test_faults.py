"""Safety rules 1 to 4 and 9: input that is missing or broken, escalation, recovery and the latch."""

import math
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from tests.safety_rules.strategies import (
    ALONE,
    FAULTS,
    HEARTBEAT,
    PAIR,
    POLICY,
    WITH_CAMERA,
    Rig,
    busy_scenes,
    codes,
    delivery_faults,
    faults,
    is_nominal,
    is_stopped,
    modes,
    rigs,
    scenes,
    sensors_3d,
    stories,
    tenths,
)
from tests.story import SECOND, Sensor, twist
from uncertainty_monitor.belief.scene import Scene
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import Mode


@given(rigs(), scenes, delivery_faults, tenths(0, 4))
def test_1_before_healthy_input_it_is_an_unlatched_stop(rig, scene, fault, seconds):
    trip = rig.start(scene).fail(fault).run(seconds)
    assert {(each.mode, each.ready, each.latched, each.speed_limit) for each in trip.statuses} == {
        (Mode.SAFE_STOP, False, False, 0)
    }
    assert 0.4 <= trip.fail(None).seconds_until(lambda status: status.ready) < 5
    assert trip.seconds_until(is_nominal) < math.inf


@given(rigs(), scenes)
def test_1_stale_ego_motion_is_a_named_cause_and_is_never_taken_for_rest(rig, scene):
    trip = rig.cruise(scene)
    person = trip.lose_person(4 + 2.5 * abs(rig.speed))
    trip.ego_silent = True
    assert Cause.EGO_STALE in trip.run(0.6).codes
    assert trip.run(1 + rig.age).last.clear_distance <= max(trip.gap_to(person), 0) + 1


@given(rigs(), st.sampled_from([0, -1, 3.6]))
def test_1_a_speed_that_the_standing_objects_contradict_is_a_named_cause(rig, factor):
    # Reversing while the twist says rest looks just like waiting while traffic passes on both sides.
    assume(factor or rig.speed > 0)
    trip = replace(rig, ego=True).start("parked")
    trip.edit_ego = lambda pose, speed, yaw_rate: (pose, factor * speed, yaw_rate)
    assert trip.seconds_until(lambda status: Cause.EGO_CONTRADICTED in codes(status), patience=6) < math.inf


@given(rigs(), scenes)
def test_1_a_missing_transform_is_a_named_cause_and_shows_nothing_to_be_clear(rig, scene):
    unplaced = {
        name: sensor if name == "camera" else replace(sensor, frame=name) for name, sensor in rig.sensors.items()
    }
    trip = replace(rig, sensors=unplaced).start(scene, tf=False).run(4)
    assert Cause.NO_TRANSFORM in trip.codes
    assert max(status.clear_distance for status in trip.statuses) == 0
    assert max(status.speed_limit for status in trip.statuses) <= POLICY.creep_speed


@given(rigs(), scenes, tenths(1.1, 9), st.booleans())
def test_1_old_data_is_a_named_cause(rig, scene, age, from_the_start):
    trip = rig.start(scene) if from_the_start else rig.cruise(scene)
    for sensor in trip.sensors.values():
        sensor.lag = age
    assert modes(trip.run(age + 1).during(2)) == {Mode.SAFE_STOP}
    assert {detail.source for detail in trip.last.details if detail.code == Cause.SOURCE_UNHEALTHY.code} == set(
        rig.sensors
    )


@given(rigs(), busy_scenes, st.sampled_from(["nan", "malformed", "ego", "exception"]), tenths(0, 2.5))
def test_2_broken_input_improves_neither_risk_nor_limit(rig, scene, what, wait):
    trip = rig.cruise(scene, obeys=True)
    person = trip.lose_person(3 + 2 * abs(rig.speed))
    trip.run(1.5)
    person.missed = False  # So that the risk is falling, or the limit rising.
    before, first = trip.run(wait).next_status(), len(trip.statuses)
    with pytest.MonkeyPatch.context() as patch:
        if what == "nan":
            trip.send("/lidar", trip.message("lidar", FAULTS["nan"]["edit"]))
        elif what == "malformed":
            trip.send("/lidar", trip.message("lidar")[:-9])
        elif what == "ego":
            trip.send("/ego", twist(trip.now, math.nan)[: 20 if rig.ego == "odometry" else None])
        else:
            patch.setattr(Scene, "observe", lambda *_: 1 / 0)
            trip.send("/lidar", trip.run(1e-6).message("lidar"))
        after = trip.run(HEARTBEAT).statuses[first]
    assert after.risk >= before.risk
    assert after.speed_limit <= before.speed_limit


@given(rigs(beside=[ALONE, WITH_CAMERA]), busy_scenes, tenths(1, 1.5) | tenths(3, 4))
def test_2_if_fusion_fails_the_trusted_sources_objects_go_out_unchanged(rig, scene, seconds):
    trip = rig.cruise(scene)
    first = len(trip.frames)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Scene, "fuse", lambda *_: 1 / 0)
        trip.run(seconds)
    frames = [frame for _, frame in trip.frames[first:]]
    assert len(frames) >= (seconds - rig.age) * rig.sensors["lidar"].rate - 1
    assert all(frame.data == trip.sent["lidar", frame.stamp] for frame in frames)
    assert (Cause.MONITOR_BROKEN if seconds > 2 else Cause.MONITOR_ERROR) in trip.codes


@given(rigs(), scenes, delivery_faults)
def test_3_losing_every_source_escalates_on_time(rig, scene, fault):
    trip = rig.cruise(scene).fail(fault)
    assert not is_nominal(trip.run(rig.age + rig.stop_timeout / 2 + HEARTBEAT).last)
    assert is_stopped(trip.run(rig.stop_timeout / 2).last)


@given(rigs(), scenes, tenths(0.2, 2), tenths(0.1, 0.3))
@example(Rig({"lidar": Sensor()}, 10), "empty", 2.0, 0.1)
def test_3_stalls_of_the_monitor_do_not_put_off_a_stop(rig, scene, stall, between):
    trip = rig.cruise(scene).fail("silent").run(rig.age)
    due = trip.now + rig.stop_timeout * SECOND
    while trip.now < due:
        trip.stall(stall)
        trip.run(between)
    # After a stall, input may still be in the queue. A quarter of a second shows that there is none.
    assert is_stopped(trip.run(max(0.25 + HEARTBEAT - between, 0)).last)


@given(rigs(), scenes, tenths(0.2, 2))
def test_3_a_stall_alone_stops_nothing(rig, scene, stall):
    trip = rig.cruise(scene)
    trip.stall(stall)
    assert Mode.SAFE_STOP not in modes(trip.during(3))
    assert is_nominal(trip.last)


@given(stories)
def test_3_recovery_is_one_step_at_a_time_after_a_dwell(story):
    trip = story.play().fail(None).run(3)
    for index, (last, status) in enumerate(pairwise(trip.statuses), 1):
        if status.mode < last.mode and last.ready and index not in trip.resets:
            assert (status.mode, last.latched) == (last.mode - 1, False)
            since = status.stamp - (POLICY.recovery_dwell - HEARTBEAT) * SECOND
            dwell = [each for each in trip.statuses[:index] if each.stamp > since]
            assert modes(dwell) <= {last.mode}
            assert all(cause.mode < last.mode for each in dwell for cause in codes(each))


@given(rigs(), scenes, faults, st.sampled_from(["lidar", "radar", "camera"]), tenths(0.3, 5))
def test_3_a_source_that_has_been_sound_for_five_seconds_has_its_vote_again(rig, scene, fault, name, seconds):
    trip = rig.cruise(scene, obeys=True)
    trip.fail(fault, name if name in rig.sensors else "lidar").run(seconds)
    trip.fail(None).run(5 + (FAULTS["late"]["lag"] if fault == "late" else rig.age))
    assert [source.name for source in trip.last.sources if not source.healthy] == []


@given(rigs(), scenes, delivery_faults, tenths(0, 3))
def test_4_a_stop_holds_until_a_reset_that_no_fault_refuses(rig, scene, fault, seconds):
    trip = rig.cruise(scene, obeys=True).fail(fault).run(rig.age + rig.stop_timeout + 0.1)
    assert not trip.reset()
    assert {(each.mode, each.latched) for each in trip.fail(None).during(6 + seconds)} == {(Mode.SAFE_STOP, True)}
    assert trip.reset()
    assert trip.last.mode is Mode.DEFENSIVE


@given(rigs(), scenes, delivery_faults, st.sampled_from([{"shadow": True}, {"policy__latch": False}]))
def test_4_in_shadow_or_without_the_latch_a_stop_shows_and_ends_only_after_its_fault(rig, scene, fault, options):
    trip = rig.cruise(scene, **options).fail(fault).run(rig.age + rig.stop_timeout + 0.1)
    assert modes(trip.during(2)) == {Mode.SAFE_STOP}
    assert trip.fail(None).seconds_until(is_nominal, patience=15) < math.inf


@given(rigs(), st.sampled_from(["blind", "dim"]))
def test_4_only_at_rest_does_reset_accept_sources_that_cannot_see_and_then_at_a_creep(rig, fault):
    trip = rig.cruise("traffic").fail(fault)
    assert trip.seconds_until(is_stopped, patience=5) < math.inf
    assert not trip.reset()
    trip.obeys = True
    assert trip.run(4).reset()
    assert max(status.speed_limit for status in trip.during(3)) <= POLICY.creep_speed


@st.composite
def rigs_that_also_look_back(draw):
    rig = draw(rigs(beside=[ALONE, WITH_CAMERA]))
    back = draw(sensors_3d("back", -1))
    mount = (0.0, 0.0, math.pi if rig.speed > 0 else 0.0)
    back = replace(back, frame="back", mount=mount, view=120, settings=back.settings | {"field_of_view": 120})
    return replace(rig, sensors=rig.sensors | {"back": back})


@given(rigs_that_also_look_back(), scenes, delivery_faults)
def test_9_the_vehicle_stops_when_the_path_loses_its_last_source_whatever_else_lives(rig, scene, fault):
    trip = rig.cruise(scene).fail(fault, "lidar").run(rig.age + rig.stop_timeout + HEARTBEAT)
    assert Cause.PERCEPTION_LOST in trip.codes
    assert trip.source("back").healthy
    assert modes(trip.during(2)) == {Mode.SAFE_STOP}


@given(rigs(beside=[PAIR]), scenes, delivery_faults)
def test_9_a_source_that_still_covers_the_path_keeps_the_vehicle_going(rig, scene, fault):
    # A view that is unset is no longer taken on trust once the lidar is lost, so the radar states its own.
    radar = rig.sensors["radar"]
    radar = replace(radar, settings=radar.settings | {"field_of_view": radar.view})
    rig = replace(rig, sensors=rig.sensors | {"radar": radar})
    trip = rig.cruise(scene, obeys=True).fail(fault, "lidar")
    assert Mode.SAFE_STOP not in modes(trip.during(4))
    assert Cause.NO_SECOND_OPINION in trip.codes
    assert trip.last.speed_limit >= POLICY.creep_speed


@given(rigs(beside=[ALONE, WITH_CAMERA], directions=[1]), scenes, st.sampled_from([70, 120, 180]), st.booleans())
def test_9_where_no_source_has_ever_covered_the_path_the_vehicle_creeps(rig, scene, view, drives_forward_first):
    rig = rig.with_lidar(view=view, frame="base_link", mount=(0, 0, 0), settings={"field_of_view": view})
    trip = rig.start(scene, speed=rig.speed * drives_forward_first).run(4)
    trip.cruise, trip.obeys = -3.0, True
    assert Mode.SAFE_STOP not in modes(trip.during(6))
    assert Cause.PATH_UNSEEN in trip.codes
    assert trip.speed == pytest.approx(-POLICY.creep_speed)


@given(rigs(beside=[PAIR]), delivery_faults, tenths(10, 20))
def test_9_an_unset_range_is_trusted_until_a_source_that_had_shown_more_is_lost(rig, fault, reach):
    unset = {name: replace(sensor, settings={}) for name, sensor in rig.sensors.items()}
    unset["radar"].reach = reach
    trip = replace(rig, sensors=unset).cruise("parked")
    assert trip.last.clear_distance == math.inf
    trip.fail(fault, "lidar").run(rig.age + rig.stop_timeout)
    assert max(status.clear_distance for status in trip.during(2)) <= reach
