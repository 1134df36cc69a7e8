import struct

import pytest

from tests.offline.recordings import CDR, OBJECTS, SECOND, START, write_mcap
from tests.wire.examples import PATH, TRAJECTORY, encode, plan
from uncertainty_monitor.bags.bag import Bag
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.offline.survey.run import survey

BOXES, CAMERA = "vision_msgs/msg/Detection2DArray", "sensor_msgs/msg/CameraInfo"
DETECTED, TRACKED = (f"autoware_perception_msgs/msg/{name}Objects" for name in ("Detected", "Tracked"))
ODOMETRY, TWIST = "nav_msgs/msg/Odometry", "geometry_msgs/msg/TwistStamped"
AUTOWARE = "/perception/object_recognition"
EMPTY_FRAME = CDR + struct.pack("<iII4sI", 1, 0, 4, b"cam", 0)


@pytest.fixture
def surveyed(tmp_path):
    def survey_of(types):
        with Bag(write_mcap(tmp_path / "a.mcap", [(topic, START, EMPTY_FRAME) for topic in types], types)) as bag:
            return survey(bag)

    return survey_of


def topics(config):
    return {name: source.topic for name, source in config.sources.items()}


def test_detectors_are_chosen_and_what_follows_from_them_is_left_out_with_a_note(surveyed):
    detectors = {name: f"{AUTOWARE}/detection/{name}/objects" for name in ("centerpoint", "clustering")}
    others = [
        "/ground_truth/objects",
        f"{AUTOWARE}/detection/objects",
        f"{AUTOWARE}/detection/detection_by_tracker/objects",
    ]
    config, notes = surveyed(
        dict.fromkeys([*detectors.values(), *others, "/uncertainty_monitor/objects"], DETECTED) | {"/objects": TRACKED}
    )
    assert topics(config) == detectors
    assert all(f"Left out {topic}:" in " ".join(notes) for topic in [*others, "/objects"])


def test_a_tracker_is_the_source_when_nothing_else_places_objects_in_space(surveyed):
    assert set(surveyed({"/tracker/objects": TRACKED, "/yolo/detections": BOXES}).config.sources) == {"tracker", "yolo"}


def test_sources_whose_names_would_be_alike_are_told_apart(surveyed):
    config, _ = surveyed({"/detections": OBJECTS, "/objects": OBJECTS})
    assert topics(config) == {"detector": "/detections", "detector_2": "/objects"}


def test_each_camera_gets_its_own_camera_info(surveyed):
    names = ("front", "rear")
    config, _ = surveyed({f"/{n}/boxes": BOXES for n in names} | {f"/{n}/camera_info": CAMERA for n in names})
    assert [source.camera_info for source in config.sources.values()] == ["/front/camera_info", "/rear/camera_info"]


@pytest.mark.parametrize(
    ("motion", "chosen"),
    [
        ({"/cmd_vel": TWIST}, ""),
        ({"/cmd_vel": TWIST, "/vehicle/twist": TWIST}, "/vehicle/twist"),
        ({"/twist": TWIST, "/odom": ODOMETRY, "/odometry/filtered": ODOMETRY}, "/odometry/filtered"),
    ],
)
def test_the_ego_topic_is_the_best_measurement_and_never_a_command(surveyed, motion, chosen):
    assert surveyed({"/objects": OBJECTS} | motion).config.ego.topic == chosen


@pytest.mark.parametrize(
    ("paths", "chosen"),
    [
        (dict.fromkeys(["/local_plan", "/plan", "/plan_smoothed", "/slam/path"], PATH), "/plan"),
        (dict.fromkeys(["/r1/local_plan", "/r1/plan"], PATH), "/r1/plan"),
        (
            dict.fromkeys(["/planning/smoother/out", "/planning/scenario_planning/trajectory"], TRAJECTORY),
            "/planning/scenario_planning/trajectory",
        ),
        ({"/control/predicted_trajectory": TRAJECTORY, "/planning/debug/trajectory": TRAJECTORY}, ""),
        (dict.fromkeys(["/gt/plan", "/odom_path", "/lio_sam/mapping/path", "/trajectory"], PATH), ""),
    ],
)
def test_the_trajectory_is_the_planners_last_and_never_a_trail_or_labels(surveyed, paths, chosen):
    assert surveyed({"/objects": OBJECTS} | paths).config.trajectory.topic == chosen


@pytest.mark.parametrize(
    ("topic", "extent", "objection"),
    [
        ("/path", lambda driven: range(driven, 30), ""),
        ("/plan", lambda driven: range(driven, driven + 10), ""),
        ("/plan", lambda driven: range(driven + 1), "it grows from a fixed start"),
        ("/path", lambda driven: range(driven - 10, driven), "neither its name nor its points"),
    ],
)
def test_a_path_is_judged_by_how_it_changes_as_the_vehicle_drives(tmp_path, topic, extent, objection):
    paths = [(topic, START + n * SECOND, encode(plan([(x, 0) for x in extent(n)]))) for n in range(10)]
    types = {"/objects": OBJECTS, topic: PATH}
    with Bag(write_mcap(tmp_path / "a.mcap", [("/objects", START, EMPTY_FRAME), *paths], types)) as bag:
        config, notes = survey(bag)
    assert config.trajectory.topic == ("" if objection else topic)
    assert (f"{topic} is not taken for trajectory.topic: {objection}" in " ".join(notes)) == bool(objection)


def test_a_bag_without_perception_gets_a_list_of_its_topics(surveyed):
    with pytest.raises(InputError, match=r"no perception topic found.*/odom \(nav_msgs/msg/Odometry\)"):
        surveyed({"/odom": ODOMETRY})
