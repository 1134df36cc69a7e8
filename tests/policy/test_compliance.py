import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.story import SECOND, Drive, Sensor
from uncertainty_monitor.config.schema import Vehicle
from uncertainty_monitor.policy.braking import Compliance
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import DEFENSIVE, SAFE_STOP

STEP = 0.05
spells = st.tuples(st.floats(0, 15) | st.just(math.inf), st.integers(1, 60))


def capped(**options):
    drive = Drive(**options).run(2)
    drive.sensors["radar"].silent = True
    return drive


def test_a_vehicle_that_does_not_keep_to_its_limit_is_stopped_and_may_be_reset_once_it_has_slowed():
    drive = capped(commanding=True)
    assert 2 < drive.seconds_until_cause(Cause.LIMIT_IGNORED) < 5
    assert (drive.last.mode, drive.last.latched, drive.run(2).reset()) == (SAFE_STOP, True, False)
    drive.speed = 0.0
    assert drive.run(0.5).reset()


@pytest.mark.parametrize("options", [{"obeys": True}, {"commanding": False}], ids=["obeys", "is not commanded"])
def test_no_other_vehicle_is(options):
    assert capped(**options).run(1).modes_over(10) == {DEFENSIVE}


@pytest.mark.parametrize(("speed", "braking"), [(3, 0), (4.17, 0), (4.17, 1), (6, 0), (8, 1)])
def test_a_vehicle_that_brakes_too_softly_for_a_lost_person_is_stopped_before_it_reaches_them(speed, braking):
    drive = Drive({"lidar": Sensor()}, speed=speed, commanding=True)
    person = drive.add_pedestrian(4 + 4 * speed + speed**2 / 5)
    drive.add_car(75, left=4)
    drive.run(2)
    person.missed = True
    while drive.last.mode is not SAFE_STOP and drive.gap_to(person) > 0 and drive.speed > 0:
        drive.speed -= (
            braking * STEP * (drive.last.mode is DEFENSIVE and drive.now - drive.last.mode_since > SECOND / 2)
        )
        drive.run(STEP)
    assert (drive.codes[0], drive.last.emergency) == (Cause.LIMIT_IGNORED, True)


@given(spells=st.lists(spells, max_size=8), reaction=st.sampled_from([0.0, 0.5, 1.0, 2.0]), brakes=st.floats(0.5, 6))
def test_a_vehicle_that_reacts_and_brakes_as_counted_on_follows_any_limit(spells, reaction, brakes):
    compliance, speed = Compliance(Vehicle(reaction_time=reaction, deceleration=brakes)), 14.0
    limits = [limit for limit, steps in spells for _ in range(steps)]
    late = [math.inf] * round(reaction / STEP) + limits
    assert not compliance.find(math.inf, speed, 0.0, 0)
    for step, (limit, felt) in enumerate(zip(limits, late, strict=False), 1):
        speed = max(min(felt, speed + 2 * STEP, 20), speed - brakes * STEP)
        assert not compliance.find(limit, speed, 0.0, round(step * STEP * SECOND))


@pytest.mark.parametrize("fall", [0.5, 1.0, 3.0])
def test_a_vehicle_whose_speed_trails_off_towards_rest_beside_a_hazard_keeps_to_its_limit(fall):
    compliance, speed = Compliance(Vehicle()), 1.5
    limits = [1.5] * 40 + [max(1.5 - fall * STEP * step, 0) for step in range(200)]
    for step, (limit, felt) in enumerate(zip(limits, [1.5] * 10 + limits, strict=False)):
        speed += (felt - speed) * STEP / 0.5
        assert not compliance.find(limit, speed, 0.0, round(step * STEP * SECOND))


def test_one_wild_reading_of_the_speed_stops_nothing():
    compliance = Compliance(Vehicle())
    speeds = [1.5] * 100 + [9.0, math.nan] + [1.5] * 100
    assert not any(compliance.find(1.5, speed, math.inf, step * SECOND // 20) for step, speed in enumerate(speeds))
