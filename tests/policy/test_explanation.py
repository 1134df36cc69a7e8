"""A status that a program can read."""

import re
from pathlib import Path

import pytest

from tests.story import SECOND, Drive, Sensor
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import SAFE_STOP


def troubled():
    """A lost person, a failed source, stale motion, a stop, and the way back from all of them."""
    drive = Drive()
    drive.add_traffic()
    person = drive.add_pedestrian(50)
    drive.run(2)
    person.missed = True
    drive.run(1).blind("radar")
    drive.run(1.5).ego_silent = True
    drive.run(1).sensors["lidar"].silent = drive.sensors["radar"].silent = True
    drive.run(1).sensors.update(lidar=Sensor(), radar=Sensor())
    drive.ego_silent = False
    assert drive.run(4).reset()
    return drive.run(3)


def test_the_codes_are_the_messages_constants():
    text = (Path(__file__).parents[2] / "msg/Cause.msg").read_text("utf-8")
    constants = {name: int(code) for name, code in re.findall(r"^uint16 (\w+)=(\d+)", text, re.MULTILINE)}
    assert constants == {cause.name: cause.code for cause in Cause}


def test_every_cause_has_a_code_and_none_quotes_another():
    statuses = troubled().statuses
    texts = {text for status in statuses for text in status.causes}
    assert all(len(status.details) == len(status.causes) >= bool(status.mode) for status in statuses)
    assert len({detail.code for status in statuses for detail in status.details}) >= 8
    assert not [(one, other) for one in texts for other in texts if one in other and not other.startswith(one)]


def test_the_causes_name_exactly_the_sources_whose_entries_are_unhealthy():
    for status in (status for status in troubled().statuses if status.mode):
        causes = zip(status.details, status.causes, strict=True)
        named = {detail.source: text for detail, text in causes if detail.code == Cause.SOURCE_UNHEALTHY.code}
        assert named == {each.name: f"{each.name} is {each.reason}" for each in status.sources if not each.healthy}


def test_a_cause_keeps_its_object_and_its_start_while_its_words_change():
    drive = Drive({"lidar": Sensor()})
    person = drive.add_pedestrian(50)
    (identity,) = drive.run(2).ids
    person.missed, began = True, drive.now
    began += round(drive.seconds_until_cause(Cause.LOST_OBJECT) * SECOND)
    words = drive.causes
    assert drive.run(1).detail(Cause.LOST_OBJECT) == (Cause.LOST_OBJECT.code, "lidar", identity, began)
    assert drive.causes != words


def test_a_cause_that_returns_has_a_new_start():
    drive, starts = Drive().run(2), []
    for _ in range(2):
        drive.ego_silent = True
        starts.append(drive.run(0.7).detail(Cause.EGO_STALE).since)
        drive.ego_silent = False
        drive.run(0.3)
    assert starts[1] - starts[0] == SECOND


def test_the_status_says_whether_reset_would_be_accepted():
    drive = Drive({"lidar": Sensor()}).run(2)
    assert not drive.last.can_reset
    drive.sensors["lidar"].silent = True
    assert (drive.run(1).last.mode, drive.last.can_reset, drive.reset()) == (SAFE_STOP, False, False)
    drive.sensors["lidar"].silent = False
    assert (drive.run(1).last.can_reset, drive.reset(), drive.last.can_reset) == (True, True, False)


@pytest.mark.parametrize("outage", [1, 5])
def test_reset_is_refused_while_the_only_source_is_on_probation(outage):
    drive = Drive({"lidar": Sensor()}).run(2)
    drive.sensors["lidar"].silent = True
    drive.run(outage).sensors["lidar"].silent = False
    assert (drive.run(0.2).source("lidar").healthy, drive.last.can_reset, drive.reset()) == (False, False, False)
