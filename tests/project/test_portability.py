"""What fails only on another ROS distribution or install than the one that the tests run on."""

import ast
import os
import re
import shutil
import sys
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@cache
def code():
    """By file, without comments."""
    paths = [*ROOT.glob("uncertainty_monitor/ros/**/*.py"), *ROOT.glob("launch/*.py")]
    paths += [ROOT / "uncertainty_monitor/estimate/images.py"]
    return {str(path.relative_to(ROOT)): ast.unparse(ast.parse(path.read_text("utf-8"))) for path in paths}


@pytest.mark.parametrize(
    "pattern",
    [
        pytest.param(r"\.warn\(", id="warn is gone after Kilted"),
        pytest.param(r"(from|import) rclpy\.event_handler", id="Humble has no event_handler"),
        pytest.param(r"with rclpy\.init\(", id="init is no context manager before Kilted"),
        pytest.param(r"MultiThreadedExecutor", id="the multi-threaded executor starves timers"),
        pytest.param(r"(from|import) cv_bridge", id="numpy 2 breaks apt's cv_bridge"),
    ],
)
def test_the_nodes_avoid(pattern):
    assert "uncertainty_monitor/ros/monitor/node.py" in code()
    assert not [name for name, text in code().items() if re.search(pattern, text)]


def test_numpy_has_no_upper_bound():
    (numpy,) = re.findall(r'^ +"(numpy\b.*)",$', (ROOT / "pyproject.toml").read_text("utf-8"), re.MULTILINE)
    assert re.fullmatch(r"numpy>=[\d.]+", numpy)


@pytest.mark.parametrize("name", ["monitor_node", "estimator_node", "recorder_node"])
def test_a_built_program_is_executable_and_runs_on_the_python_that_built_it(name):
    pytest.importorskip("uncertainty_monitor.msg", reason="needs the built package: run under scripts/with-ros")
    prefix = Path(shutil.which(name)).parents[1]
    program = prefix / "lib/uncertainty_monitor" / name
    assert os.access(program, os.X_OK)
    assert Path(program.read_text().splitlines()[0].removeprefix("#!")).parent.samefile(Path(sys.executable).parent)
