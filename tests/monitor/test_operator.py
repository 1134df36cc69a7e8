from pathlib import Path

from tests.story import SECOND, Drive, Sensor, camera
from uncertainty_monitor.config import params
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import DEFENSIVE, NOMINAL, SAFE_STOP

SOURCE_FAULTS = params.load(Path(__file__).parents[2] / "params/source_faults.yaml").policy


def take_out(drive, name, *, back=False):
    assert drive.monitor.set_in_service(name, drive.now, in_service=back)[0]
    return drive


def test_a_dead_camera_that_is_taken_out_no_longer_slows_the_vehicle_and_counts_again_when_it_is_back():
    drive = Drive({"lidar": Sensor(), "camera": camera()}).run(2)
    drive.sensors["camera"].silent = True
    assert drive.run(1).last.mode is DEFENSIVE
    assert take_out(drive, "camera").last.out_of_service == ("camera",)
    assert (drive.run(2).last.mode, drive.source("camera").reason.startswith("out of service")) == (NOMINAL, True)
    assert take_out(drive, "camera", back=True).run(0.1).last.mode is DEFENSIVE
    drive.sensors["camera"].silent = False
    assert (drive.run(12).last.mode, drive.source("camera").healthy) == (NOMINAL, True)


def test_a_source_that_is_out_of_service_adds_no_object_and_stays_out_in_a_new_run():
    drive = take_out(Drive().run(2), "radar")
    drive.add_car(30, only=("radar",))
    assert drive.run(2).labels == []
    drive.monitor.tick(drive.now - SECOND)
    assert drive.last.out_of_service == ("radar",)


def test_taking_out_the_last_source_that_covers_the_path_stops_the_vehicle():
    rear = Sensor(view=90, frame="rear", mount=(0, 0, 3.14), settings={"field_of_view": 90})
    drive = take_out(Drive({"front": Sensor(), "rear": rear}).run(2), "front")
    assert drive.seconds_until_cause(Cause.PERCEPTION_LOST) <= 0.55
    assert not drive.run(1).reset()
    assert take_out(drive, "front", back=True).run(1).reset()


def test_taking_out_the_far_sighted_source_slows_the_vehicle_to_the_others_range():
    drive = Drive({"lidar": Sensor(), "sonar": Sensor(reach=15, settings={"range": 15})}).run(2)
    assert take_out(drive, "lidar").run(3).codes[0] is Cause.SHORT_SIGHT


def test_the_status_says_since_when_the_mode_has_stood_and_what_reset_waits_for():
    drive = Drive({"lidar": Sensor()}).run(2)
    drive.sensors["lidar"].silent = True
    drive.run(3)
    stopped = next(status for status in drive.since(3) if status.mode is SAFE_STOP)
    assert (drive.last.mode_since, drive.last.reset_refusal) == (stopped.stamp, drive.monitor.reset(drive.now)[1])
    drive.sensors["lidar"].silent = False
    assert (drive.run(1).last.mode_since, drive.last.reset_refusal, drive.last.can_reset) == (stopped.stamp, "", True)


def test_the_shipped_set_for_source_faults_drives_past_a_lost_object_and_stops_for_a_dead_source():
    usual, faults_alone = Drive({"lidar": Sensor()}), Drive({"lidar": Sensor()})
    faults_alone.monitor.retune(SOURCE_FAULTS)
    for drive, mode in ((usual, DEFENSIVE), (faults_alone, NOMINAL)):
        drive.add_car(70, left=4)
        person = drive.add_pedestrian(50)
        drive.run(2)
        person.missed = True
        assert drive.run(1.5).last.mode is mode
        drive.sensors["lidar"].silent = True
        assert drive.run(1).last.mode is SAFE_STOP
