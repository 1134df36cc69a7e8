"""Safety rules 10 to 13, and what a program may rely on in the status."""

import math
from itertools import pairwise

from hypothesis import example, given
from hypothesis import strategies as st

from tests.safety_rules.strategies import (
    HEARTBEAT,
    PAIR,
    POLICY,
    WITH_CAMERA,
    Rig,
    Story,
    codes,
    histories,
    is_nominal,
    is_stopped,
    modes,
    rigs,
    scenes,
    stopping_distance,
    stories,
    tenths,
)
from tests.story import SECOND, Sensor
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import Mode

TWO_RATES = Rig({"lidar": Sensor(), "radar": Sensor(rate=16, phase=0.013)}, 8)
#: Causes that can stand for several sources at once, or for one and then another.
OF_ONE_SOURCE = {
    Cause.SOURCE_UNHEALTHY,
    Cause.SOURCES_DISAGREE,
    Cause.NO_SECOND_OPINION,
    Cause.OBJECTS_WITH_NAN,
    Cause.NO_TRANSFORM,
    Cause.TRANSFORM_STALE,
    Cause.SHORT_SIGHT,
    Cause.LOW_RATE,
    Cause.RECOVERING,
    Cause.RELAPSED,
}


@given(stories)
def test_10_caution_never_allows_more_than_the_speed_before_it(story):
    trip = story.play()
    for status in trip.statuses:
        assert is_nominal(status) or status.speed_limit <= max(abs(story.rig.speed), POLICY.creep_speed) + 0.1
        assert (status.speed_limit == 0) >= is_stopped(status)


@given(rigs(), scenes, tenths(0.2, 1))
def test_10_a_cap_starts_from_the_last_known_speed(rig, scene, share):
    trip = rig.cruise(scene, obeys=True)
    trip.cruise = share * rig.speed
    trip.run(3).ego_silent = True
    known = abs(trip.speed)
    assert max(status.speed_limit for status in trip.run(0.6).during(3)) <= max(known, POLICY.creep_speed) + 1e-6
    assert trip.last.speed_limit <= max(POLICY.defensive_share * known, POLICY.creep_speed) + 1e-6


@given(rigs(), scenes, tenths(0, 3))
def test_10_slowing_down_does_not_end_the_caution_that_caused_it(rig, scene, spare):
    trip = rig.cruise(scene, obeys=True)
    trip.lose_person(stopping_distance(rig.speed, rig.age + 0.5) + spare)
    assert trip.seconds_until(lambda status: not is_nominal(status)) < math.inf
    trip.cruise = 0.0  # The planner stops too, well short of them.
    assert modes(trip.during(8)) == {Mode.DEFENSIVE}


@given(
    rigs(beside=[WITH_CAMERA, PAIR], directions=[1]),
    st.lists(st.tuples(tenths(1.5, 4), tenths(0.1, 4)), min_size=2, max_size=4),
)
def test_10_the_cap_never_compounds(rig, spells):
    trip, (other,) = rig.cruise(obeys=True), rig.sensors.keys() - {"lidar"}
    first = len(trip.statuses)
    for failed, sound in spells:
        trip.fail("silent", other).run(failed).fail(None).run(sound)
    least = min(status.speed_limit for status in trip.statuses[first:])
    assert max(POLICY.defensive_share * rig.speed, POLICY.creep_speed) - 0.01 <= least < rig.speed


@given(stories)
def test_11_every_mode_but_nominal_names_its_causes_once_each_by_code_and_in_words(story):
    for status in story.play().statuses:
        assert len(status.causes) == len({detail[:3] for detail in status.details}) == len(status.details)
        assert all(status.causes)
        assert status.causes or is_nominal(status)
        assert all(cause.mode <= status.mode for cause in codes(status))
        held = codes(status) & {Cause.LATCHED, Cause.RECOVERING, Cause.RELAPSED}
        assert is_nominal(status) or held or any(cause.mode is status.mode for cause in codes(status))
        assert not codes(status) & {Cause.MONITOR_ERROR, Cause.MONITOR_BROKEN}


@given(stories, histories)
def test_12_the_same_past_gives_the_same_output_whatever_follows(story, later):
    one, other = story.play(), story.play().live_through(later[:2])
    assert repr(one.statuses) == repr(other.statuses[: len(one.statuses)])
    sent, also_sent = ([(at, frame.data) for at, frame in trip.frames] for trip in (one, other))
    assert sent == also_sent[: len(sent)]


@given(stories)
def test_13_status_and_diagnostics_are_heartbeats_and_a_clean_exit_ends_with_a_stop(story):
    trip = story.start().live_through([event for event in story.events if event[0][0] != "stall"])
    trip.monitor.shut_down()
    for sent, longest in ((trip.statuses, HEARTBEAT), (trip.diagnosed, 0.5)):
        assert max(later.stamp - earlier.stamp for earlier, later in pairwise(sent)) <= longest * SECOND
        assert (sent[-1].mode, sent[-1].speed_limit) == (Mode.SAFE_STOP, 0)
        assert Cause.SHUT_DOWN in codes(sent[-1])


def beginnings(status):
    return {
        (detail.code, detail.object_id, detail.source * (Cause.of(detail.code) in OF_ONE_SOURCE)): detail.since
        for detail in status.details
    }


@given(stories)
@example(Story(TWO_RATES, "traffic", [(("fault", "nan", ("lidar", "radar")), 2), (("fault", None, ()), 2)]))
def test_a_cause_keeps_the_time_at_which_it_began_for_as_long_as_it_stands(story):
    for last, status in pairwise(story.play().statuses):
        before = beginnings(last)
        for cause, since in beginnings(status).items():
            assert since == before[cause] if cause in before else last.stamp <= since <= status.stamp


@given(stories)
def test_can_reset_tells_what_reset_then_does(story):
    trip = story.start()
    for event in story.events:
        before = trip.live_through([event]).next_status()
        accepted, after = trip.reset(), trip.last
        if is_stopped(before):
            assert before.can_reset == accepted == (not is_stopped(after))
        else:
            assert accepted
            assert before.can_reset == (Cause.HELD_AT_REST in codes(before))


@given(stories)
def test_no_cause_contradicts_the_sources_entries(story):
    for status in story.play().statuses:
        healthy = {source.name for source in status.sources if source.healthy}
        named = {cause: {each.source for each in status.details if each.code == cause.code} for cause in codes(status)}
        assert all(source.healthy != bool(source.reason) for source in status.sources)
        assert status.trusted_source in {"", *healthy}
        if status.causes:
            assert named.get(Cause.SOURCE_UNHEALTHY, set()) == story.rig.sensors.keys() - healthy
        assert not named.get(Cause.NO_SECOND_OPINION, set()) & healthy
        assert named.get(Cause.SOURCES_DISAGREE, set()) <= healthy
        for cause in (Cause.PERCEPTION_INTERRUPTED, Cause.PERCEPTION_LOST):
            # A healthy source whose transform has stopped covers nothing, and that is named beside it.
            assert not named.get(cause, set()) & healthy - named.get(Cause.TRANSFORM_STALE, set())
        assert (Cause.NOT_READY in named) != status.ready
