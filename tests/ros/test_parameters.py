import shutil
from pathlib import Path
from unittest.mock import Mock

import pytest

from tests.offline.recordings import MISCALIBRATED, STORED_MODEL
from tests.ros.rig import GIVE_UP
from uncertainty_monitor.config import params
from uncertainty_monitor.config.schema import parse

pytest.importorskip("rclpy")

from rcl_interfaces.srv import GetParameters, ListParameters, SetParameters
from rclpy.parameter import Parameter, parameter_value_to_python

from uncertainty_monitor.ros import parameters

SHIPPED = sorted(Path(__file__).parents[2].glob("params/*.yaml"))
LIDAR = "sources: {lidar: {topic: /lidar}}"


def in_force(rig):
    names = rig.call(ListParameters, "list_parameters").result.names
    values = rig.call(GetParameters, "get_parameters", names=names).values
    return dict(zip(names, map(parameter_value_to_python, values), strict=True))


def write(folder, body, key="uncertainty_monitor"):
    path = folder / "params.yaml"
    path.write_text(f"{key}:\n  ros__parameters: {{{body}}}\n")
    return path


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.name)
def test_a_shipped_file_means_the_same_to_the_node_as_to_the_commands(rig, path):
    rig.start(params=path)
    assert parse(in_force(rig)) == params.load(path)


def test_a_generated_file_means_the_same_to_the_node(rig, tmp_path):
    source = {"topic": "/yolo", "classes": ["car", "person"], "class_map.0": "person", "class_map.traffic cone": "cone"}
    config = parse({f"sources.camera.{name}": value for name, value in source.items()} | {"vehicle.margin": 1e-7})
    path = tmp_path / "generated.yaml"
    path.write_text(params.dump(config))
    rig.start(params=path)
    assert parse(in_force(rig)) == config


def test_a_file_as_people_write_it_loads_and_shows_its_defaults_and_is_fixed_but_for_the_policy(rig, tmp_path):
    lines = ["/**:", "  ros__parameters:", "    sources.lidar: {topic: /lidar, classes: [], range: '80'}"]
    lines += ["    vehicle: {width: 2, margin: 1e-3}", "    wheel_radius: 0.3", ""]
    path = tmp_path / "windows.yaml"
    path.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    rig.start(params=path)
    before = in_force(rig)
    assert parse(before) == params.load(path)
    assert (before["vehicle.width"], before["sources.lidar.range"], before["policy.latch"]) == (2.0, 80.0, True)

    changes = [Parameter("vehicle.width", value=3.0), Parameter("use_sim_time", value=True)]
    answer = rig.call(SetParameters, "set_parameters", parameters=[change.to_parameter_msg() for change in changes])
    assert [(result.successful, "restart" in result.reason) for result in answer.results] == [(False, True)] * 2
    assert in_force(rig) == before


@pytest.mark.parametrize("name", ["failure", "student", "metaseg"])
def test_what_was_fitted_for_the_estimator_is_found_beside_its_parameter_file(name, tmp_path, monkeypatch):
    (fitted := tmp_path / "fitted.safetensors").touch()
    monkeypatch.setattr("sys.argv", ["estimator_node", "--params-file", str(tmp_path / "camera.yaml")])
    monkeypatch.setattr(parameters, "_given", lambda _: {"model": "model.onnx", name: fitted.name})
    assert getattr(parameters.configure_estimator(Mock()), name) == str(fitted)


def test_a_model_is_found_beside_its_parameter_file_from_another_folder(rig, tmp_path):
    beside = shutil.copy(STORED_MODEL, tmp_path)
    path = tmp_path / "fitted.yaml"
    path.write_text(params.dump(MISCALIBRATED.config().model_copy(update={"model": STORED_MODEL.name})))
    assert Path.cwd() != tmp_path
    rig.start(params=path)
    assert in_force(rig)["model"] == beside


@pytest.mark.parametrize(
    ("key", "body", "expected"),
    [
        ("uncertainty_monitor", LIDAR, "no sources are configured for /car/uncertainty_monitor"),
        ("/**", LIDAR + ", policy: {stop_dwel: 1}", "Did you mean policy.stop_dwell?"),
        ("/**", LIDAR + ", use_sim_time: 'maybe'", "use_sim_time"),
        ("/**", LIDAR + f", model: '{STORED_MODEL}'", "was fitted to lidar, radar, but the sources are lidar"),
        ("/**", LIDAR + ", mixed: [1, a]", "line 2: mixed mixes types"),
        ("/car/uncertainty_monitor", LIDAR + ", latch: false", "Indent it under policy"),
        ("/**", "sources: {lidar: {topic: '/no spaces'}}", "'/no spaces' is not a topic name"),
        ("/**", "sources: {echo: {topic: /car/uncertainty_monitor/objects}}", "the monitor's own output"),
    ],
)
def test_a_bad_parameter_gets_one_line_and_a_failing_exit(rig, tmp_path, key, body, expected):
    path = write(tmp_path, body, key)
    node = rig.spawn("monitor_node", "--ros-args", "--params-file", path, "--remap", "__ns:=/car")
    assert node.wait(GIVE_UP) == 1
    (line,) = [line for line in rig.output(node).splitlines() if not line.startswith("[")]  # ROS's log is in brackets.
    assert expected in line
