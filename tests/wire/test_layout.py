import pytest
from rosbags.typesys import get_types_from_msg

from tests.wire.examples import (
    DETECTED,
    EGO_TYPES,
    PREDICTED,
    STORE,
    TF,
    TRACKED,
    VISION_2D,
    VISION_3D,
    YOLO,
    YOLO_STAND_IN,
    layout,
)
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.wire import Kind, ObjectReader, bundled, kind_of, layout_of, motion_reader

ORIGINAL_HASHES = {
    VISION_2D: "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
    VISION_3D: "793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018",
    TF: "e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087",
    DETECTED: "2facd6b15786cbd1f720cdd23d22e6d60d2e7e83b8dff8fd401330e24edb187b",
    TRACKED: "3559bd4e62ce8a4d96e32720c02bbe656cc090bb2b3f3f91f52a7c3ab095417a",
    PREDICTED: "b63151309c3323bb6e3f09c54b3358aa53a8e66937a1cde15c5d5ede1ef80a08",
    EGO_TYPES[3]: "9052adda949c32f4a98500abc1fb5bd23f2560e321eebdfbb25318d6108d4ce4",
    "autoware_internal_planning_msgs/msg/VelocityLimit": (
        "98f406dd5780bc61c99dcefe954fdcc4d2724f23431b8e3f1581f3a6670c4b90"
    ),
    "autoware_internal_planning_msgs/msg/VelocityLimitClearCommand": (
        "a7230f0f633ee4ef8633139542edbd20262ff8dc77cc95ac80a06cca9ec99de2"
    ),
    "nav2_msgs/msg/SpeedLimit": "83d8e4e842559f4d9a988b19d31b162216ec738536389f98438d1a166f91845a",
}
#: Of the definitions in tier4/autoware_auto_msgs at 1e8b6d2.
AUTO_HASHES = {
    DETECTED: "54428a0ec8d3548343f709655a5c092dd2ba6d881048597c2abf3b4a7e4bd222",
    TRACKED: "8bdc61ac417a7cbc25092249b2dd59c0de689f8162d678120c985341728bb7ad",
    PREDICTED: "3dd99e3937fe0d967c7ee0389f893c34dd5a50ffb09eba154c0ad546f587b745",
    EGO_TYPES[3]: "59d51dbc0fde504134542f399d815261abd570bf1526c8c753b7617e0ad7f587",
}


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """An empty install folder, as the only one."""
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    layout_of.cache_clear()
    yield tmp_path
    layout_of.cache_clear()


@pytest.mark.usefixtures("workspace")
@pytest.mark.parametrize(("type_name", "digest"), ORIGINAL_HASHES.items())
def test_a_bundled_layout_equals_the_original(type_name, digest):
    assert layout_of(type_name).type_hash == f"RIHS01_{digest}"
    assert layout_of(type_name, bundled()[type_name]).type_hash == f"RIHS01_{digest}"


@pytest.mark.parametrize("type_name", bundled())
def test_a_layouts_text_holds_all_of_it(type_name):
    found = layout_of(type_name)
    assert get_types_from_msg(found.text, type_name).keys() == found.definitions.keys()
    assert {layout_of(type_name, "# A comment changes nothing.\n" + found.text)} == {found}


def test_yolo_msgs_is_not_bundled_but_is_found_where_it_is_installed(workspace):
    with pytest.raises(InputError, match="Source a workspace that has yolo_msgs"):
        layout_of(YOLO)
    (workspace / "share/yolo_msgs/msg").mkdir(parents=True)
    for name, text in YOLO_STAND_IN.items():
        (workspace / f"share/{name}.msg").write_text(text)
    assert layout_of(YOLO).type_hash == STORE.hash_rihs01(YOLO)


def test_the_bag_outranks_the_installed_package_and_that_the_bundle(workspace):
    name = EGO_TYPES[3]
    (workspace / "share" / name).parent.mkdir(parents=True)
    (workspace / f"share/{name}.msg").write_text("float32 installed")
    assert layout_of(name).text == "float32 installed\n"
    assert layout_of(name, "float32 recorded").text == "float32 recorded\n"


def test_a_bags_definition_may_be_idl():
    name = "autoware_auto_vehicle_msgs/msg/VelocityReport"
    fields = "std_msgs::msg::Header header; float longitudinal_velocity; float lateral_velocity; float heading_rate;"
    idl = f"module autoware_auto_vehicle_msgs {{ module msg {{ struct VelocityReport {{ {fields} }}; }}; }};"
    text = f'{"=" * 80}\nIDL: {name}\n#include "std_msgs/msg/Header.idl"\n{idl}\n'
    assert layout_of(name, text) == layout_of(name)


@pytest.mark.usefixtures("workspace")
@pytest.mark.parametrize(("type_name", "digest"), AUTO_HASHES.items())
def test_a_layout_of_autoware_auto_equals_that_of_its_idl(type_name, digest):
    assert layout_of(type_name.replace("autoware_", "autoware_auto_")).type_hash == f"RIHS01_{digest}"


def test_an_installed_package_may_be_idl_with_annotations_constants_and_bounds(workspace):
    name = "autoware_auto_perception_msgs/msg/PredictedPath"
    expected = layout_of(name)
    (workspace / "share" / name).parent.mkdir(parents=True)
    (workspace / f"share/{name}.idl").write_text("""
        #include "geometry_msgs/msg/Pose.idl"
        module autoware_auto_perception_msgs { module msg {
          module PredictedPath_Constants { /** One. */ const uint8 INSTALLED=1; };
          struct PredictedPath {
            @verbatim (language="comment", text=" Where" "\\n" " it goes.")
            sequence<geometry_msgs::msg::Pose, 100> path;
            builtin_interfaces::msg::Duration time_step;
            @range (min=0.0, max=1.0) float confidence;
          };
        }; };""")
    layout_of.cache_clear()
    assert layout_of(name) == expected
    assert "INSTALLED" in layout_of(name).text


@pytest.mark.parametrize("definition", ["! nonsense", "Detection3DArray[] detections"])
def test_a_broken_definition_gets_one_line(definition):
    with pytest.raises(InputError, match=r"^the definition of \S+ cannot be read[^\n]*$"):
        layout_of(VISION_3D, definition)


@pytest.mark.parametrize(
    ("type_name", "current", "older"),
    [
        pytest.param(VISION_3D, "vision_msgs/ObjectHypothesis hypothesis", "string id\nfloat64 score", id="foxy"),
        pytest.param(VISION_2D, "vision_msgs/Pose2D center", "geometry_msgs/Pose2D center", id="galactic"),
        pytest.param(VISION_3D, "string class_id", "int64 class_id", id="numbered classes"),
        pytest.param(VISION_3D, "builtin_interfaces/Time stamp", "uint32 seq\ntime stamp", id="ros 1 header"),
        pytest.param(VISION_3D, "Detection3D[] detections", "Detection3D detections", id="no sequence"),
    ],
)
def test_an_older_layout_is_refused(type_name, current, older):
    with pytest.raises(InputError, match="older layout"):
        ObjectReader(layout_of(type_name, layout(type_name).text.replace(current, older)))


def test_a_type_is_read_only_for_what_it_carries():
    assert [kind_of(name) for name in (YOLO, EGO_TYPES[0], TF, "std_msgs/msg/String")] == [
        Kind.OBJECTS,
        Kind.MOTION,
        Kind.TRANSFORMS,
        None,
    ]
    with pytest.raises(InputError, match="reads objects from"):
        ObjectReader(layout(EGO_TYPES[0]))
    with pytest.raises(InputError, match="reads motion from"):
        motion_reader(layout(VISION_3D))
