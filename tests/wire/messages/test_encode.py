import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.wire.examples import (
    DIAGNOSTICS,
    FIRST_STATUS,
    STATUS,
    STORE,
    as_first_recorded,
    decode,
    encode,
    examples,
    layout,
    plain,
    statuses,
)
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import CauseDetail, Mode, SourceStatus, Status
from uncertainty_monitor.wire import encode_diagnostics, encode_status, layout_of
from uncertainty_monitor.wire.messages.upgrade import is_upgradable, upgrade_status

LIDAR, RADAR = SourceStatus("lidar", True, 0.9, "", 0.05, 0), SourceStatus("radar", False, 0, "is silent", 0.4, 3)
SLOWED = Status(0, Mode.DEFENSIVE, True, False, 0.25, 3, "lidar", ("fog", "radar is silent"), (LIDAR, RADAR))


def time(nanoseconds):
    return {"sec": nanoseconds // 10**9, "nanosec": nanoseconds % 10**9}


def entries(status):
    message = decode(encode_diagnostics(status, "uncertainty_monitor"), DIAGNOSTICS)
    return [(e.name, e.level, e.message, {pair.key: pair.value for pair in e.values}) for e in message.status]


@examples
@given(status=statuses)
def test_rosbags_reads_the_status_back(status):
    expected = status._asdict() | {"causes": list(status.causes), "sources": [s._asdict() for s in status.sources]}
    expected["header"] = {"stamp": time(status.stamp), "frame_id": ""}
    expected["details"] = [each._asdict() | {"since": time(each.since)} for each in status.details]
    expected |= {"mode_since": time(status.mode_since), "out_of_service": list(status.out_of_service)}
    del expected["stamp"]
    assert plain(decode(encode_status(status), STATUS)) == expected


@examples
@given(status=statuses, node=st.sampled_from(["a", "ab", "/robot/monitor"]))
def test_diagnostics_are_the_bytes_that_rosbags_would_write(status, node):
    data = encode_diagnostics(status, node)
    message = decode(data, DIAGNOSTICS)
    assert encode(message) == data
    assert message.header.stamp.sec * 10**9 + message.header.stamp.nanosec == status.stamp
    assert len(message.status) == 2 + len(status.sources)


def test_diagnostics_tell_of_the_monitor_and_each_source():
    assert entries(SLOWED._replace(clear_distance=12.34)) == [
        (
            "uncertainty_monitor: monitor",
            0,
            "fog; radar is silent",
            {"mode": "DEFENSIVE", "risk": "0.25", "speed_limit": "3.00", "clear_distance": "12.3"},
        ),
        ("uncertainty_monitor: emergency", 0, "no emergency", {"mode": "DEFENSIVE"}),
        ("uncertainty_monitor: source lidar", 0, "healthy", {"trust": "0.90", "lag": "0.050", "invalid": "0"}),
        ("uncertainty_monitor: source radar", 1, "is silent", {"trust": "0.00", "lag": "0.400", "invalid": "3"}),
    ]


@pytest.mark.parametrize(("mode", "level"), [(Mode.NOMINAL, 0), (Mode.DEFENSIVE, 0), (Mode.SAFE_STOP, 2)])
def test_only_a_safe_stop_makes_autoware_stop(mode, level):
    assert entries(SLOWED._replace(mode=mode, speed_limit=math.inf))[0][1] == level


@pytest.mark.parametrize(
    ("emergency", "shadow", "levels"),
    [(False, False, [2, 0]), (True, False, [2, 2]), (False, True, [0, 0]), (True, True, [0, 0])],
)
def test_only_an_emergency_asks_for_an_emergency_stop_and_shadow_mode_asks_for_nothing(emergency, shadow, levels):
    stop = SLOWED._replace(mode=Mode.SAFE_STOP, emergency=emergency, shadow=shadow)
    assert [level for _, level, _, _ in entries(stop)[:2]] == levels


def test_an_invalid_count_saturates():
    status = SLOWED._replace(sources=(RADAR._replace(invalid=2**40),))
    assert decode(encode_status(status), STATUS).sources[0].invalid == 2**32 - 1


def test_the_constants_of_the_message_are_the_causes_and_their_codes():
    constants, _ = STORE.fielddefs["uncertainty_monitor/msg/Cause"]
    assert sorted(constants) == sorted((name, "uint16", cause.code) for name, cause in Cause.__members__.items())
    assert [Cause.of(cause.code) for cause in Cause] == list(Cause)
    assert Cause.of(0) is None


@examples
@given(status=statuses)
def test_a_status_of_the_first_version_is_upgraded_with_its_new_fields_marked_unknown(status):
    unknown = (CauseDetail(0, "", 0, 0),) * len(status.causes)
    expected = Status(*status[:12], clear_distance=math.nan, details=unknown)
    assert upgrade_status(as_first_recorded(status)) == encode_status(expected)


@pytest.mark.parametrize("data", [encode_status(SLOWED), as_first_recorded(SLOWED)[:-4], b"", b"\xff" * 80])
def test_a_status_that_is_current_or_broken_is_not_upgraded(data):
    assert upgrade_status(data) == data


def test_only_the_first_versions_layout_is_upgradable():
    altered = layout_of(STATUS, FIRST_STATUS.replace("float32 risk", "float64 risk"))
    assert is_upgradable(layout_of(STATUS, FIRST_STATUS))
    assert not any(map(is_upgradable, (layout(STATUS), altered)))
