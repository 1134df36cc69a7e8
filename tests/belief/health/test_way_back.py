"""Each fault of a lidar or a camera, where those are the only sources, and the way back from it."""

from dataclasses import replace

import pytest

from tests.belief.health.faults import (
    beside_in_the_image,
    blamed,
    blind,
    drifting,
    flickering,
    frozen,
    ghosting,
    moved,
    not_finite,
)
from tests.story import Drive, Sensor, camera
from uncertainty_monitor.status import Mode


def lidar_and_camera_among_parked_cars():
    drive = Drive({"lidar": Sensor(), "camera": camera(rate=15)}, speed=6.0, obeys=True, policy__latch=False)
    drive.park_cars()
    return drive.run(4)


FAULTS = {
    "silent": lambda: {"silent": True},
    "late": lambda: {"clock_offset": -2.0},
    "malformed": lambda: {"corrupt": lambda data: data[:20]},
    "NaN": lambda: {"edit": not_finite},
    "frozen": lambda: {"edit": frozen()},
    "blind": lambda: {"edit": blind},
    "flickering": lambda: {"edit": flickering(together=False)},
    "drifting": lambda: {"edit": drifting},
}
FAULTS_OF = {
    "lidar": FAULTS
    | {
        "offset": lambda: {"edit": moved(3j)},
        "turned": lambda: {"edit": moved(degrees=8)},
        "short-sighted": lambda: {"reach": 15},
        "ghosting": lambda: {"edit": ghosting},
    },
    "camera": FAULTS | {"offset": lambda: {"edit": beside_in_the_image}},
}


@pytest.mark.parametrize("seconds", [0.7, 6])
@pytest.mark.parametrize(("name", "fault"), [(name, fault) for name in FAULTS_OF for fault in FAULTS_OF[name]])
def test_a_lidar_and_a_camera_are_both_healthy_five_seconds_after_any_fault_and_the_caution_ends(name, fault, seconds):
    drive = lidar_and_camera_among_parked_cars()
    sound = drive.sensors[name]
    drive.sensors[name] = replace(sound, **FAULTS_OF[name][fault]())
    drive.run(seconds).sensors[name] = sound
    assert not blamed(drive.run(6).since(1))
    assert drive.run(14).last.mode is Mode.NOMINAL


@pytest.mark.parametrize(("name", "fault"), [(name, fault) for name in FAULTS_OF for fault in FAULTS_OF[name]])
def test_of_a_lidar_and_a_camera_the_sound_one_is_never_blamed(name, fault):
    drive = lidar_and_camera_among_parked_cars()
    drive.sensors[name] = replace(drive.sensors[name], **FAULTS_OF[name][fault]())
    assert blamed(drive.run(6).since(6)) <= {name}


@pytest.mark.parametrize("fault", FAULTS_OF["camera"])
def test_no_fault_of_the_camera_stops_the_vehicle(fault):
    drive = lidar_and_camera_among_parked_cars()
    drive.sensors["camera"] = replace(drive.sensors["camera"], **FAULTS_OF["camera"][fault]())
    assert Mode.SAFE_STOP not in drive.modes_over(6)


def test_a_short_offset_of_the_only_lidar_does_not_stop_the_vehicle():
    drive = Drive({"lidar": Sensor(), "camera": camera()}, obeys=True)
    drive.park_cars()
    drive.run(6).sensors["lidar"].edit = moved(2.5j)
    drive.run(0.7).sensors["lidar"].edit = None
    assert Mode.SAFE_STOP not in drive.modes_over(5)
    assert drive.run(12).last.mode is Mode.NOMINAL
