import math

import pytest

from tests.offline.recordings import SECOND, START
from uncertainty_monitor.offline.replay.timeline import Timeline
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import CauseDetail, Mode, SourceStatus, Status


def status(seconds, mode=Mode.NOMINAL, *, ready=True, risk=0.0, reason="", causes=(), name="lidar"):
    source = SourceStatus(name, healthy=not reason, trust=0.9, reason=reason, lag=0.0, invalid=int(seconds))
    stamp, texts = START + round(seconds * SECOND), ("any words",) * len(causes)
    details = tuple(CauseDetail(cause.code, "", 0, stamp) for cause in causes)
    return Status(stamp, mode, ready, False, risk, math.inf, name, texts, (source,), details=details)


def timeline_of(statuses, speeds=None):
    timeline = Timeline([source.name for source in statuses[0].sources])
    for each, speed in zip(statuses, speeds or [10.0] * len(statuses), strict=True):
        timeline.record(each, speed)
    return timeline


def test_time_and_distance_are_shared_among_the_modes_and_the_start_is_no_stop():
    modes = [Mode.NOMINAL, Mode.DEFENSIVE, Mode.SAFE_STOP, Mode.SAFE_STOP]
    statuses = [status(0, Mode.SAFE_STOP, ready=False), *(status(n + 1, mode) for n, mode in enumerate(modes))]
    summary = timeline_of(statuses, [math.nan, 6, -3, 1, 50]).summary()
    assert (summary["duration"], summary["distance"], summary["safe_stops"]) == (4, 10, 1)
    assert summary["time_share"] == {"NOT_READY": 0.25, "NOMINAL": 0.25, "DEFENSIVE": 0.25, "SAFE_STOP": 0.25}
    assert summary["distance_share"] == {"NOT_READY": 0, "NOMINAL": 0.6, "DEFENSIVE": 0.3, "SAFE_STOP": 0.1}


def test_an_unknown_speed_gives_no_distance():
    summary = timeline_of([status(0), status(1)], [math.nan] * 2).summary()
    assert summary["distance"] is summary["distance_share"]["NOMINAL"] is None


@pytest.mark.parametrize("jump", [-100, 10**9])
def test_a_jump_of_the_clock_is_not_time_driven(jump):
    assert timeline_of([status(0), status(1), status(jump), status(jump + 1)]).duration == 2


def test_invalid_input_is_summed_over_the_runs_of_a_clock_that_goes_back():
    assert timeline_of([status(5), status(1), status(2)]).summary()["sources"]["lidar"]["invalid"] == 5 + 2


def test_each_outage_of_a_source_is_listed_with_its_reason():
    reasons = ["", "silent", "silent for long", "", "late"]
    (lidar,) = timeline_of([status(n, reason=reason) for n, reason in enumerate(reasons)]).summary()["sources"].values()
    assert (lidar["healthy_share"], lidar["invalid"], lidar["fault_at_end"]) == (0.5, 4, "late")
    assert lidar["outages"] == [
        {"start": 1, "end": 3, "reason": "silent"},
        {"start": 4, "end": None, "reason": "late"},
    ]


def test_each_change_of_mode_has_the_codes_of_its_causes():
    stop = status(1, Mode.SAFE_STOP, causes=(Cause.LATCHED, Cause.PERCEPTION_LOST))
    changes = timeline_of([status(0), stop]).summary()["mode_changes"]
    assert [change["codes"] for change in changes] == [(), (Cause.LATCHED.code, Cause.PERCEPTION_LOST.code)]
