from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from uncertainty_monitor.config.params import dump, load
from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.offline.reference import generated

ROOT = Path(__file__).parents[2]
LIDAR = "sources: {lidar: {topic: /lidar}}"


def section(key, *lines):
    return "".join(f"{line}\n" for line in [f"{key}:", "  ros__parameters:", *(f"    {line}" for line in lines)])


def ours(*lines):
    return section("uncertainty_monitor", LIDAR, *lines)


@pytest.fixture
def loaded(tmp_path):
    def load_text(text, node=""):
        (tmp_path / "params.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(tmp_path / "params.yaml", node)

    return load_text


@pytest.mark.parametrize("two", ["2", "2.0", "2.", "+2", "2e0", "2000e-3", "'2'", '"2.0"', "0x2"])
def test_a_number_may_be_spelt_in_any_way(loaded, two):
    assert loaded(ours(f"vehicle.width: {two}")).vehicle.width == 2.0


@pytest.mark.parametrize("off", ["false", "False", "no", "OFF", "n", "'false'"])
def test_a_switch_may_be_spelt_in_any_way(loaded, off):
    assert not loaded(ours(f"policy: {{latch: {off}}}")).policy.latch


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ours(),
        ours().replace("\n", "\r\n"),
        "---\n" + ours() + "---\n",
        section("/**", LIDAR),
        section("/*", LIDAR),
        section("/uncertainty_monitor", LIDAR),
        section("/**/uncertainty_monitor", LIDAR),
        section("/*/uncertainty_monitor", LIDAR),
        section("/robot/uncertainty_monitor", LIDAR),
        f"robot: {{uncertainty_monitor: {{ros__parameters: {{{LIDAR}}}}}}}",
        section("planner", "vehicle.width: 9", "sources: 1", "sources: 2") + ours(),
        section("uncertainty_monitor", "sources.lidar.topic: /lidar"),
        section("uncertainty_monitor", "sources:", "  lidar.topic: /lidar"),
        section("/**", "sources.lidar.topic:\t/lidar\t# on the roof"),
        ours("use_sim_time: true", "qos_overrides./tf.subscription.depth: 9") + section("/**", "wheel_base: 2.7"),
        section("/**", "width: 640", "timeout: 1") + ours(),
        ours("# Note:\xa0a comment may hold anything"),
        ours("sources.lidar.classes: []"),
        ours('sources.lidar.classes: [""]'),
    ],
)
def test_files_that_say_the_same_give_the_same(loaded, text):
    assert loaded(text) == parse({"sources.lidar.topic": "/lidar"})


def test_names_that_look_the_same_are_the_same(loaded):
    def named(name):
        return loaded(ours(f"sources.lidar.sensor: {name}", f"sources.lidar.class_map.{name}: car"))

    assert named("Ku\u0308hler\xa0Wagen") == named("Kühler Wagen")


def test_a_later_key_overrides_an_earlier_one(loaded):
    vehicle = loaded(section("/**", "vehicle: {width: 1, front: 1}") + ours("vehicle.width: 2")).vehicle
    assert (vehicle.width, vehicle.front) == (2, 1)


def test_a_repeated_key_keeps_its_first_place_as_in_ros(loaded):
    text = section("/**", "vehicle.width: 1") + ours("vehicle.width: 2") + section("/**", "vehicle.width: 3")
    assert loaded(text).vehicle.width == 2


def test_a_file_for_several_robots_needs_the_nodes_name(loaded):
    fleet = section("/**", LIDAR) + "".join(
        section(f"/r{n}/uncertainty_monitor", f"vehicle.width: {n}") for n in (1, 2)
    )
    assert loaded(fleet, "/r2/uncertainty_monitor").vehicle.width == 2
    with pytest.raises(InputError, match="Choose one with --node"):
        loaded(fleet)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "no key matches the node /uncertainty_monitor"),
        (section("monitor", LIDAR), "no key matches the node /uncertainty_monitor. The file's keys are: /monitor"),
        (section("/**", "use_sim_time: true"), "no sources are configured"),
        (f"uncertainty_monitor:\n  {LIDAR}", "line 2: a value outside ros__parameters"),
        (f"ros__parameters:\n  {LIDAR}", "line 1: ros__parameters needs a node's name"),
        (ours("policy.stop_dwel: 1"), "unknown parameter policy.stop_dwel. Did you mean policy.stop_dwell?"),
        (ours("vehicle.width: 1", "vehicle: {width: 2}"), "line 5: vehicle.width is already set on line 4"),
        (ours("vehicle.width: 1,9"), "vehicle.width is '1,9'"),
        (ours("vehicle.width: .nan"), "vehicle.width is nan"),
        (ours("ego:", "\ttopic: /odom"), r"line 5: not YAML: found character '\t'"),
        (ours("ego.topic:", "vehicle.width: 2"), "ego.topic has no value"),
        (ours("ego: {topic: /odom"), "not YAML"),
        (ours("vehicle: {front: &half 1, rear: *half}"), "line 4: ROS refuses aliases"),
        (ours("sources.lidar.classes: [car, 1]"), "line 4: sources.lidar.classes mixes types"),
        (section("/**", "sources: [{topic: /lidar}]"), "line 3: sources is a list of mappings"),
        (ours("Ego.topic: /odom"), "unknown parameter Ego. Did you mean ego?"),
        (ours("POLICY.latch: false"), "Did you mean policy?"),
        (ours("\u200bego.topic: /odom"), "unknown parameter '\\u200bego'"),
        (ours("vehicle: {front: 1}", "width: 3"), "line 5: width is outside its group, and would be ignored"),
        (ours("limits: {defensive_speed: 2.0}"), "limits.defensive_speed would be ignored. Put it under policy"),
        (ours("colour: red"), "line 4: the monitor has no 'colour'"),
        (ours("ego.topic:\xa0/odom"), "line 4: has a no-break space"),
        (ours("\xa0\xa0ego.topic: /odom"), "line 4: has a no-break space"),
        (ours("vehicle.frame: \u201cbase_link\u201d"), "has typographic quotes"),
        (ours() + section("/**", "shadow:true"), "line 6: ros__parameters holds a value"),
        (ours("[shadow]: true"), "line 4: a name is in brackets"),
        (f"```yaml\n{ours()}```", "line 1: not YAML: found character '`'"),
        pytest.param(ours("vehicle.width: " + "9" * 5000), "vehicle.width is inf", id="long"),
        pytest.param(ours("deep: " + "{a: " * 600 + "1" + "}" * 600), "nested more than 50 deep", id="deep"),
        (ours("# Fahrzeuggröße").encode("latin-1"), "is not UTF-8 text"),
    ],
)
def test_a_bad_file_gets_one_line_that_starts_with_its_name(loaded, tmp_path, text, problem):
    with pytest.raises(InputError) as raised:
        loaded(text)
    (line,) = str(raised.value).splitlines()
    assert line.startswith(f"{tmp_path / 'params.yaml'}: ")
    assert problem in line


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.yaml: No such file"):
        load(tmp_path / "absent.yaml")


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(
    text=st.text(min_size=1), name=st.sampled_from(["lidar", "on", "007", "front camera"]), width=st.floats(1e-9, 1e9)
)
def test_what_is_dumped_loads_as_it_was(loaded, text, name, width):
    source = {"topic": "/a", "sensor": text, "classes": ["car"], "class_map.0": "pedestrian"}
    config = parse({f"sources.{name}.{key}": value for key, value in source.items()} | {"vehicle.width": width})
    assert loaded(dump(config, [text])) == config


def test_a_dump_has_no_empty_list_or_mapping_for_ros_to_refuse():
    lines = dump(parse({"sources.a.topic": "/a", "sources.b.topic": "/b"})).splitlines()
    assert not [line for line in lines if line.endswith(("[]", "{}", "null"))]


@pytest.mark.parametrize("path", generated(), ids=str)
def test_the_generated_files_are_current(path):
    assert (ROOT / path).read_text("utf-8") == generated()[path], "Run: python -m uncertainty_monitor.offline.reference"


@pytest.mark.parametrize("path", sorted(ROOT.glob("params/*.yaml")), ids=lambda path: path.name)
def test_every_shipped_file_loads(path):
    assert load(path).sources
