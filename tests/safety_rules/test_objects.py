"""Safety rules 5 to 8: what is published, what is lost, and what vanishes."""

import math
from dataclasses import replace
from itertools import count, pairwise

from hypothesis import example, given
from hypothesis import strategies as st

from tests.safety_rules.strategies import (
    ALL,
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
    is_nominal,
    is_stopped,
    modes,
    rigs,
    scenes,
    stopping_distance,
    stories,
    tenths,
)
from tests.story import UNCERTAIN, Sensor
from uncertainty_monitor.detections import Label
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import Mode

scores = st.integers(2, 99).map(lambda percent: percent / 100)
shares = tenths(0, 1)


def people_in(frames):
    return [(frame.rows["label"] == Label.PEDESTRIAN).sum() for _, frame in frames]


@given(rigs(beside=[WITH_CAMERA, PAIR, ALL]), scenes, delivery_faults, tenths(5, 20), tenths(-3, 3), scores)
def test_5_failed_sources_veto_nothing(rig, scene, fault, gap, left, score):
    trip = rig.cruise(scene)
    trip.fail(fault, *(rig.sensors.keys() - {"lidar"})).run(rig.age + rig.stop_timeout)
    trip.person(gap, left, speed=rig.speed, only=("lidar",), scores={"lidar": score})
    first = len(trip.run(rig.age + HEARTBEAT).frames)
    assert min(people_in(trip.run(2).frames[first:])) >= 1


@given(rigs(beside=[ALONE]), st.dictionaries(st.tuples(st.integers(5, 12), st.integers(-2, 2)), scores, min_size=1))
def test_5_a_lone_sources_objects_are_never_withheld(rig, people):
    trip = rig.start()
    for (row, column), score in people.items():
        trip.person(2 * row, 2 * column, speed=rig.speed, scores={"lidar": score})
    assert min(people_in(trip.run(2).frames)) >= len(people)


@given(rigs(beside=[WITH_CAMERA, PAIR, ALL]), busy_scenes, tenths(0.3, 0.9), tenths(-1, 1))
def test_5_a_person_on_the_path_whom_one_source_is_sure_of_is_published_or_slowed_for(rig, scene, share, left):
    trip = rig.cruise(scene)
    trip.person(max(share * stopping_distance(rig.speed), 3), left, speed=rig.speed, only=("lidar",))
    trip.run(2 * rig.age + HEARTBEAT)
    for _ in range(30):
        assert "pedestrian" in trip.run(0.1).labels or not is_nominal(trip.last)


@given(stories)
def test_5_objects_go_out_in_every_mode_with_rising_stamps(story):
    trip = story.play().fail(None).run(2)
    first = len(trip.frames)
    assert len(trip.run(1.5).frames) > first
    assert all(earlier.stamp < later.stamp for (_, earlier), (_, later) in pairwise(trip.frames))


def after_one_frame(rig, history, column, value):
    """A person has had these scores, and then the lidar's last frame states this value of them."""
    lidar = rig.sensors["lidar"]
    trip = rig.with_lidar(type_name=UNCERTAIN).start("traffic", arbitration__lead="lidar")
    gap = max(stopping_distance(rig.speed) / 2, 3)
    trip.person(gap, 0.5, speed=rig.speed, scores=dict(zip(("lidar", "radar", "camera"), history, strict=True)))
    numbers, last = count(1), 3 * lidar.rate // lidar.burst * lidar.burst

    def edit(rows):
        if next(numbers) == last:
            rows[column][rows["label"] == Label.PEDESTRIAN] = value
            trip.sensors["lidar"].silent = True
        return rows

    trip.sensors["lidar"].edit = edit
    return trip.run(lidar.phase + (last - 1) / lidar.rate + lidar.lag + 0.16)


score_histories = st.tuples(scores, scores, scores)


@given(rigs(), score_histories, st.tuples(scores, scores).map(sorted))
def test_6_a_higher_score_never_makes_an_object_less_likely(rig, history, pair):
    lower, higher = (after_one_frame(rig, history, "score", score).rows for score in pair)
    lower, higher = (rows["score"][rows["label"] == Label.PEDESTRIAN].sum() for rows in (lower, higher))
    assert higher >= lower - 1e-6


@given(
    rigs(),
    score_histories,
    st.sampled_from(["epistemic", "aleatoric", "variance"]),
    st.tuples(shares, shares).map(sorted),
)
def test_6_more_stated_uncertainty_neither_lowers_the_risk_nor_lengthens_the_clear_distance(rig, history, kind, pair):
    less, more = (after_one_frame(rig, history, kind, value).last for value in pair)
    assert more.risk >= less.risk - 1e-3
    # A stated variance moves the filtered place, by less than the detections' noise.
    assert more.clear_distance <= less.clear_distance + 0.1


@given(rigs(), st.tuples(tenths(5, 60), tenths(5, 60)).map(sorted))
def test_6_a_shorter_range_neither_lowers_the_risk_nor_lengthens_the_clear_distance(rig, ranges):
    stated = rig.sensors["lidar"].settings
    near, far = (rig.with_lidar(settings=stated | {"range": each}).start().run(3).last for each in ranges)
    assert near.risk >= far.risk
    assert near.clear_distance <= far.clear_distance


@given(rigs(beside=[WITH_CAMERA, PAIR, ALL]), busy_scenes, st.sampled_from(["lidar", "radar", "camera"]))
def test_6_losing_a_source_does_not_lengthen_the_clear_distance_past_a_lost_person(rig, scene, name):
    trip = rig.cruise(scene, obeys=True)
    person = trip.lose_person(stopping_distance(rig.speed, rig.age + 0.5))
    trip.run(1.5 + rig.age).fail("silent", name if name in rig.sensors else "lidar")
    for _ in range(20):
        assert trip.run(0.1).last.clear_distance <= trip.gap_to(person) + 1


@given(rigs(), scenes, tenths(0, 5))
def test_7_a_lost_person_ends_the_clear_distance_until_found(rig, scene, spare):
    trip = rig.cruise(scene, obeys=True)
    person = trip.lose_person(stopping_distance(rig.speed, rig.age + 0.5) + spare)
    trip.run(1 + rig.age)
    for _ in range(20):
        assert trip.run(0.1).last.clear_distance <= trip.gap_to(person) + 1
    person.missed = False
    trip.run(1.5 + rig.age)
    assert not {Cause.LOST_OBJECT, Cause.HELD_AT_REST} & set(trip.codes)


@given(rigs(), scenes)
@example(Rig({"lidar": Sensor()}, 3), "traffic")
def test_7_after_a_hold_at_rest_the_vehicle_creeps_past_a_lost_person_and_drives_on(rig, scene):
    trip = rig.cruise(scene, obeys=True)
    person = trip.lose_person(stopping_distance(rig.speed, rig.age + 0.5))
    assert trip.seconds_until(lambda status: Cause.HELD_AT_REST in codes(status), patience=15) < math.inf
    waited = trip.seconds_until(lambda status: status.speed_limit >= POLICY.creep_speed)
    assert POLICY.hold_time < waited < POLICY.hold_time + 2
    first = len(trip.speeds)
    assert trip.approach(person, 0).gap_to(person) <= 0
    assert max(trip.speeds[first:], default=0) <= POLICY.creep_speed + 1e-6
    assert trip.seconds_until(is_nominal) < math.inf


@given(rigs(), scenes, st.sampled_from(["ego", "stall", *FAULTS]), tenths(0.5, 15))
@example(Rig({"lidar": Sensor()}, 8), "empty", "ego", 6)
@example(Rig({"lidar": Sensor()}, 8), "empty", "stall", 12)
def test_7_whatever_fails_meanwhile_the_vehicle_reaches_a_lost_person_at_no_more_than_a_creep(
    rig, scene, what, seconds
):
    trip = rig.cruise(scene, obeys=True, policy__latch=False)
    person = trip.lose_person(stopping_distance(rig.speed, rig.age + 0.5) + 3)
    trip.run(1 + rig.age)
    trip.cruise = 0.0  # The planner waits until the failure is over.
    trip.ego_silent = what == "ego"
    if what == "stall":
        trip.stall(seconds)
    else:
        trip.fail(what).run(seconds)
    trip.ego_silent = False
    trip.fail(None).run(3)
    trip.cruise = rig.speed
    for _ in range(300):
        if trip.run(0.1).gap_to(person) <= 0.5:
            break
    assert abs(trip.speed) <= POLICY.creep_speed + 0.01


@given(rigs(beside=[WITH_CAMERA], directions=[1]), busy_scenes, delivery_faults)
def test_7_a_person_whom_only_the_camera_saw_stays_a_hazard_when_the_camera_fails(rig, scene, fault):
    trip = rig.cruise(scene, obeys=True)
    person = trip.person(stopping_distance(rig.speed, rig.age + 1.5), only=("camera",))
    assert trip.seconds_until(lambda status: Cause.CAMERA_ONLY_OBJECT in codes(status)) < math.inf
    trip.run(0.5).fail(fault, "camera")
    assert trip.approach(person, 0).gap_to(person) > 0


@given(rigs(), scenes, tenths(0, 3))
def test_7_a_lost_car_is_a_hazard_like_a_lost_person(rig, scene, spare):
    trip = rig.cruise(scene, obeys=True)
    # The planner has a car's predicted place for a second before it counts as lost.
    car = trip.car(stopping_distance(rig.speed, rig.age + 2.5) + 2 + spare)
    trip.run(1.5)
    car.missed = True
    assert trip.approach(car, 0).gap_to(car) > 0


@given(rigs(), scenes, tenths(1, 2), st.sampled_from([-1, 1]), st.booleans())
def test_7_a_lost_person_is_a_hazard_if_walking_towards_the_path_and_none_if_walking_away(
    rig, scene, pace, side, towards
):
    trip, speed = rig.cruise(scene), abs(rig.speed)
    # Lost 3 m from the middle of the path, which takes them into it as the vehicle arrives, or well away.
    gap, leftward = max(speed * 3 / pace, 6), side * pace * (-1 if towards else 1)
    person = trip.person(gap + 1.5 * speed, side * 3 - 1.5 * leftward, leftward=leftward)
    trip.run(1.5)
    person.missed = True
    assert any(Cause.LOST_OBJECT in codes(status) for status in trip.during(gap / speed)) == towards


@given(rigs(), tenths(3, 8), st.integers(1, 4), st.sampled_from([0, 1.8]))
@example(Rig({"lidar": Sensor(), "radar": Sensor(view=120)}, 5), 4, 4, 0)
def test_7_objects_that_leave_the_view_are_not_lost(rig, left, cars, pace):
    # Being overtaken in reverse looks just like a twist of the wrong sign, unless a pose bears the twist out.
    trip, speed = replace(rig, ego="odometry" if rig.speed < 0 else rig.ego).cruise(), abs(rig.speed)
    for number in range(cars):
        trip.car(15 + number // 2 * 6, left * (-1) ** number, speed=pace * rig.speed)
    assert modes(trip.during(min(70 / speed, 15))) == {Mode.NOMINAL}


@given(rigs(), st.integers(0, 3), tenths(1, 6))
def test_8_when_all_that_was_ahead_vanishes_the_sources_are_blind_whatever_remains_behind(rig, behind, seconds):
    trip = rig.start("traffic", policy__latch=False)
    ahead = list(trip.things)
    for number in range(behind):
        trip.car(-15 - 6 * number, 4, speed=rig.speed)
    trip.run(4)
    for car in ahead:
        car.missed = True
    assert Cause.SCENE_VANISHED in trip.run(rig.age + 2 * rig.period + 0.2).codes
    assert trip.seconds_until(is_stopped) <= POLICY.stop_dwell + HEARTBEAT
    assert Mode.NOMINAL not in modes(trip.during(seconds))
    for car in ahead:
        car.missed = False
    assert trip.seconds_until(is_nominal, patience=12) < math.inf


@given(rigs(), st.integers(1, 6), tenths(4, 10), tenths(0, 1.2))
def test_8_a_group_that_goes_out_of_sight_counts_as_one_and_stops_nothing(rig, size, gap, left):
    trip = replace(rig, speed=math.copysign(1, rig.speed)).cruise(obeys=True)
    group = [trip.person(gap + 2 + number // 2 * 0.9, left - number % 2 * 0.9) for number in range(size)]
    trip.run(2)
    for person in group:
        person.missed = True
    assert not any(Cause.SCENE_VANISHED in codes(status) or is_stopped(status) for status in trip.during(5))
