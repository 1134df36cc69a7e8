import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_a_wheel_holds_every_file_of_the_package(tmp_path):
    pytest.importorskip("setuptools", minversion="64")
    subprocess.run([sys.executable, "setup.py", "--quiet", "build_py", "--build-lib", tmp_path], cwd=ROOT, check=True)
    assert files_under(tmp_path / "uncertainty_monitor") == files_under(ROOT / "uncertainty_monitor")


def test_other_nodes_need_none_of_our_libraries_to_import_the_package_that_holds_the_messages():
    subprocess.run([sys.executable, "-E", "-S", "-c", "import uncertainty_monitor"], cwd=ROOT, check=True)


def files_under(folder):
    """Links are followed, which `rglob` does not do."""
    if folder.is_file():
        return {folder.name}
    children = [child for child in folder.iterdir() if child.name != "__pycache__"]
    return {f"{folder.name}/{name}" for child in children for name in files_under(child)}
