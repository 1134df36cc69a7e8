"""The one rule: never go faster than can stop within the clear distance, and never slow down without a reason."""

import math

from hypothesis import example, given
from hypothesis import strategies as st

from tests.safety_rules.strategies import (
    ALONE,
    POLICY,
    VEHICLE,
    WITH_CAMERA,
    Rig,
    busy_scenes,
    codes,
    is_nominal,
    is_stopped,
    modes,
    rigs,
    scenes,
    stopping_distance,
    stories,
    tenths,
)
from tests.story import Sensor
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import Mode


@given(stories)
def test_when_cautious_the_limit_stops_within_the_clear_distance_or_is_a_creep(story):
    for status in story.play().statuses:
        if not is_nominal(status) and status.speed_limit > POLICY.creep_speed:
            assert stopping_distance(status.speed_limit) <= status.clear_distance + 0.01


@given(stories)
def test_nominal_means_that_the_vehicle_can_stop_within_the_clear_distance(story):
    trip = story.play()
    for status, speed in zip(trip.statuses, trip.speeds, strict=True):
        assert not is_nominal(status) or stopping_distance(speed) <= status.clear_distance + VEHICLE.margin


@given(rigs(beside=[ALONE, WITH_CAMERA]), scenes, tenths(0.3, 0.9))
def test_a_short_range_slows_the_vehicle_to_what_stops_within_it(rig, scene, share):
    sight = share * stopping_distance(rig.speed)
    lidar, bumper = rig.sensors["lidar"], VEHICLE.front if rig.speed > 0 else VEHICLE.rear
    reach = sight + bumper - abs(lidar.mount[0])
    trip = rig.with_lidar(reach=reach, settings=lidar.settings | {"range": reach}).start(scene).run(3)
    trip.obeys = True
    assert modes(trip.during(5)) == {Mode.DEFENSIVE}
    assert Cause.SHORT_SIGHT in trip.codes
    assert trip.last.clear_distance <= sight
    assert 0 < abs(trip.speed) <= POLICY.creep_speed + 1e-6 or 0 < stopping_distance(trip.speed) <= sight


@given(rigs(), scenes, tenths(0, 6), tenths(-0.9, 0.9))
@example(Rig({"lidar": Sensor(score=0.6)}, 8), "empty", 4, 0)
@example(Rig({"lidar": Sensor(score=0.45)}, 8), "empty", 4, 0)
@example(Rig({"lidar": Sensor(rate=5, lag=0.01, view=70, score=0.6)}, 12.2), "traffic", 5.8, -0.8)
def test_a_vehicle_that_obeys_comes_to_rest_short_of_a_lost_person(rig, scene, spare, left):
    trip = rig.cruise(scene, obeys=True)
    # It takes half a second, and two frames at least, to tell a lost person from a missed frame.
    person = trip.lose_person(stopping_distance(rig.speed, rig.age + 0.5) + spare, left)
    assert trip.seconds_until(lambda _: abs(trip.speed) < 0.1, patience=20) < math.inf
    assert trip.run(1).gap_to(person) > 0
    assert not is_nominal(trip.last)


@given(rigs(beside=[ALONE]), tenths(0.5, 0.9))
@example(Rig({"lidar": Sensor()}, 8), 0.5)
def test_a_lost_person_is_a_hazard_though_their_score_was_far_below_the_cars(rig, score):
    trip = rig.cruise("traffic", obeys=True)
    gap = stopping_distance(rig.speed, rig.age + 0.5) + 3
    person = trip.person(gap + 4 * abs(rig.speed), scores={"lidar": score})
    trip.run(4)
    person.missed = True
    assert trip.seconds_until(lambda _: abs(trip.speed) < 0.1, patience=20) < math.inf
    assert trip.gap_to(person) > 0


@given(rigs(beside=[WITH_CAMERA], directions=[1]), busy_scenes, tenths(-0.5, 0.5))
def test_a_vehicle_that_obeys_comes_to_rest_short_of_a_person_whom_only_the_camera_sees(rig, scene, left):
    trip = rig.cruise(scene, obeys=True)
    person = trip.person(stopping_distance(rig.speed, rig.age + 1.5), left, only=("camera",))
    assert trip.seconds_until(lambda _: abs(trip.speed) < 0.1, patience=15) < math.inf
    assert trip.gap_to(person) > 0
    assert any(Cause.CAMERA_ONLY_OBJECT in codes(status) for status in trip.statuses)


@given(rigs(), scenes)
def test_a_sound_rig_on_a_harmless_road_is_never_slowed(rig, scene):
    statuses = rig.start(scene).run(4).during(8)
    assert modes(statuses) == {Mode.NOMINAL}
    assert min(status.speed_limit for status in statuses) >= abs(rig.speed)


@given(rigs())
@example(Rig({"lidar": Sensor()}, -2))
def test_traffic_that_keeps_pace_on_both_sides_does_not_contradict_the_vehicles_speed(rig):
    trip = rig.start()
    for gap, left in ((8, 4), (13, -4), (18, 4), (23, -4)):
        trip.car(gap, left, speed=rig.speed)
    assert modes(trip.run(4).during(2)) == {Mode.NOMINAL}


@given(rigs(), scenes, st.sampled_from(["car ahead", "person ahead", "pavement", "oncoming"]), tenths(8, 25))
def test_a_sound_published_object_is_the_planners_business(rig, scene, what, gap):
    trip = rig.cruise(scene)
    if what == "car ahead":
        trip.car(gap, speed=rig.speed)
    elif what == "person ahead":
        trip.person(gap + 4 * abs(rig.speed))
    elif what == "pavement":
        trip.person(gap + 2 * abs(rig.speed), 2.5)
    else:
        trip.car(gap + 60, 2.5, speed=-8 * trip.direction)
    assert modes(trip.during(4)) == {Mode.NOMINAL}


@given(rigs(), scenes, tenths(5, 20), tenths(7, 12), st.integers(1, 4))
def test_people_who_go_indoors_beside_the_road_slow_nothing(rig, scene, gap, left, count):
    trip = rig.cruise(scene)
    people = [trip.person(gap + 2 * abs(rig.speed) + 0.9 * number, left) for number in range(count)]
    trip.run(2)
    for person in people:
        person.missed = True
    assert modes(trip.during(4)) == {Mode.NOMINAL}


@given(rigs(beside=[ALONE]), tenths(0.2, 0.8) | tenths(1.6, 3))
def test_a_stop_is_an_emergency_only_if_comfortable_braking_would_not_end_short_of_what_was_last_seen(rig, share):
    trip, speed = rig.with_lidar(reach=500, settings={}).cruise(), abs(rig.speed)
    comfortable = speed * (VEHICLE.reaction_time + 1) + speed**2 / (2 * VEHICLE.comfortable_deceleration)
    trip.person(share * comfortable + speed * (2 + rig.stop_timeout))
    trip.run(2).fail("silent").seconds_until(is_stopped)
    assert (trip.last.mode, trip.last.emergency) == (Mode.SAFE_STOP, share < 1)


@given(rigs(beside=[ALONE]), st.booleans())
def test_a_stop_that_the_vehicle_ignores_becomes_an_emergency(rig, obeys):
    trip = rig.with_lidar(settings={}).cruise(obeys=obeys).fail("silent")
    trip.seconds_until(is_stopped)
    assert not trip.last.emergency
    assert trip.run(VEHICLE.reaction_time + 2.5).last.emergency != obeys
