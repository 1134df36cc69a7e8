"""An install of the real cache around a few tiny loops, which compile in a moment."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[1]

MONITOR = """
from uncertainty_monitor import constants
from uncertainty_monitor.compiled import compiled

def loop(offset):
    def add():
        return constants.gain + offset
    add.__qualname__ = f"add_{offset}"
    return compiled(add)

loops = [loop(offset) for offset in range(constants.count)]

def compile_now():
    return [loop() for loop in loops]
"""

START = """
import json
from uncertainty_monitor import monitor
values = monitor.compile_now()
print(json.dumps([values, sum(len(loop.stats.cache_misses) for loop in monitor.loops)]))
"""


class Start(NamedTuple):
    values: list
    compiled: int
    stderr: str


def bound_by_permissions():
    """What to put before a command, so that it cannot write to a read-only folder even as root."""
    if os.geteuid():
        return []
    prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    if not shutil.which("setpriv") or subprocess.run([*prefix, "true"], check=False).returncode:
        pytest.skip("root cannot give up its right to write everywhere")
    return prefix


class Install:
    """`site` holds the package, and `home` is its user's."""

    def __init__(self, folder):
        self.site, self.home = folder / "site", folder / "home"
        self.package = self.site / "uncertainty_monitor"
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.home), "PYTHONPATH": str(self.site)}
        self.prefix = []
        self.home.mkdir(parents=True)
        (self.package / "ros").mkdir(parents=True)
        for name in ("code_cache.py", "compiled.py", "ros/warm_up.py"):
            shutil.copy(ROOT / "uncertainty_monitor" / name, self.package / name)
        (self.package / "__init__.py").touch()
        (self.package / "monitor.py").write_text(MONITOR)
        self.edit()

    def edit(self, gain=1, count=1):
        """Set what the first loop returns, and how many loops a start runs."""
        (self.package / "constants.py").write_text(f"gain, count = {gain}, {count}\n")

    def make_read_only(self, *folders):
        self.prefix = bound_by_permissions()
        subprocess.run(["chmod", "-R", "a-w", *folders], check=True)

    def run(self, *command):
        result = subprocess.run(
            [*self.prefix, *command], env=self.environment, cwd=self.home, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stderr
        return result

    def start(self, first=""):
        """Run the loops in a new process, after the code in `first`."""
        result = self.run(sys.executable, "-B", "-c", first + START)
        return Start(*json.loads(result.stdout.splitlines()[-1]), result.stderr)


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())
