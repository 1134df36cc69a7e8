import numpy as np
import pytest
from rosbags.typesys import Stores, get_typestore

from uncertainty_monitor.clips.settings import Triggers
from uncertainty_monitor.clips.triggers import ModeTrigger, SceneTriggers, Trigger
from uncertainty_monitor.clock import SECOND
from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.monitor import Monitor
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import DEFENSIVE, NOMINAL, SAFE_STOP, CauseDetail, Status
from uncertainty_monitor.wire import layout_of

LAYOUT = layout_of("uncertainty_monitor/msg/UncertainDetections")
STORE = get_typestore(Stores.EMPTY)
STORE.register(LAYOUT.definitions)


def fired_by(*statuses):
    events = []
    watch = ModeTrigger(Triggers(), events.append)
    for mode, ready, *causes in statuses:
        details = tuple(CauseDetail(cause.code, "", 0, 1) for cause in causes)
        watch.take(Status(1, mode, ready, False, 0, 0, "", ("any words",) * len(causes), (), details=details), 1)
    return [event.trigger for event in events]


def test_start_up_and_recovery_are_no_triggers_but_each_escalation_is():
    start = (SAFE_STOP, False), (SAFE_STOP, True), (DEFENSIVE, True), (NOMINAL, True)
    assert fired_by(*start) == []
    assert fired_by(*start, (DEFENSIVE, True), *start[1:]) == [Trigger.MODE, Trigger.SAFE_STOP]


def test_the_monitors_exit_makes_no_clip_that_is_kept_for_ever():
    assert fired_by((NOMINAL, True), (SAFE_STOP, True, Cause.SHUT_DOWN)) == [Trigger.MODE]
    assert fired_by((NOMINAL, True), (SAFE_STOP, True, Cause.PERCEPTION_LOST)) == [Trigger.SAFE_STOP]


@pytest.mark.parametrize(("ids", "objects"), [([7], 1), ([7, 7, 8], 2), ([7, 0], 0), ([], 0)])
def test_a_slow_down_is_about_objects_only_if_each_of_its_causes_names_one(ids, objects):
    events = []
    watch, details = ModeTrigger(Triggers(), events.append), tuple(CauseDetail(999, "", each, 1) for each in ids)
    for mode in (NOMINAL, DEFENSIVE):
        watch.take(Status(1, mode, True, False, 0, 0, "", ("any words",) * len(ids), (), details=details), 1)
    assert [event.objects for event in events] == [objects]


def cars(frame, count=5, epistemic=0.0, failure=0.0):
    kinds = STORE.types
    stamp = kinds["builtin_interfaces/msg/Time"](*divmod(frame * SECOND // 10, SECOND))
    boxes = [(15 + 0.01 * (frame % 7), 6 * car - 12, 0.75, 4.4, 1.8, 1.5, 0) for car in range(count)]
    message = kinds[LAYOUT.name](
        header=kinds["std_msgs/msg/Header"](stamp, "base_link"),
        box_type=7,
        label=["car"] * count,
        score=np.full(count, 0.9, "f4"),
        aleatoric=np.zeros(count, "f4"),
        epistemic=np.full(count, epistemic, "f4"),
        box=np.array(boxes, "f4").ravel(),
        box_covariance=np.zeros(0, "f4"),
        id=np.zeros(0, "u8"),
        failure=failure,
    )
    return bytes(STORE.serialize_cdr(message, LAYOUT.name))


@pytest.mark.parametrize(
    ("lidar", "radar", "expected"),
    [
        ({}, {}, set()),
        ({"epistemic": 0.9}, {"epistemic": 0.9}, {Trigger.UNCERTAIN}),
        ({"count": 2}, {"count": 2}, {Trigger.FLICKER}),
        ({}, {"count": 1}, {Trigger.DISAGREEMENT}),
        ({}, {"failure": 0.95}, {Trigger.FAILURE}),
    ],
)
def test_each_kind_of_trouble_fires_its_own_trigger(lidar, radar, expected):
    view = {"range": 60, "field_of_view": 180}
    config = parse({f"sources.{n}.{k}": v for n in ("lidar", "radar") for k, v in (view | {"topic": f"/{n}"}).items()})
    events = []
    watch = SceneTriggers(Triggers(), list(config.sources), events.append)
    watch.attach(monitor := Monitor(config, watch))
    handlers = [monitor.connect(topic, LAYOUT) for topic in ("/lidar", "/radar")]
    for frame in range(10, 43):
        monitor.tick(frame * SECOND // 10)
        for handler, trouble in zip(handlers, (lidar, radar), strict=True):
            handler(cars(frame, **trouble if frame >= 40 else {}), frame * SECOND // 10)
    assert {event.trigger for event in events} == expected
