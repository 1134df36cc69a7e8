import os
import subprocess
import sys

import pytest

from tests.installs import bound_by_permissions, files_in

pytest.importorskip("rclpy")

NODE = """
from uncertainty_monitor.ros.session import ros_node
with ros_node("any", ["any", "--ros-args", "-r", "__node:=renamed"]) as node:
    node.get_logger().info("running")
"""


def run_node(**folders):
    environment = {name: value for name, value in os.environ.items() if name not in {"HOME", "ROS_HOME", "ROS_LOG_DIR"}}
    command = [*bound_by_permissions(), sys.executable, "-c", NODE]
    result = subprocess.run(command, env=environment | folders, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "[renamed]: running" in result.stderr
    return result.stderr


@pytest.mark.usefixtures("domain")
@pytest.mark.parametrize("names", [["HOME"], ["ROS_LOG_DIR"], []], ids=["home", "log folder", "no home"])
def test_a_node_that_cannot_write_its_log_file_starts_and_says_so(tmp_path, names):
    tmp_path.chmod(0o555)
    assert "no log file is kept" in run_node(**dict.fromkeys(names, tmp_path))


@pytest.mark.usefixtures("domain")
def test_a_node_keeps_its_log_file_where_it_can(tmp_path):
    assert "no log file" not in run_node(HOME=tmp_path)
    (log,) = files_in(tmp_path / ".ros/log")
    assert "running" in log.read_text()
