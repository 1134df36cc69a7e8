import sys
from typing import NamedTuple

import pytest

from tests.offline.recordings import CLEAR, simulated, write_mcap
from uncertainty_monitor.cli import main
from uncertainty_monitor.config.params import dump


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs the command line in a folder that holds drive.mcap and params.yaml."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    write_mcap(tmp_path / "drive.mcap", simulated())
    (tmp_path / "params.yaml").write_text(dump(CLEAR.config()), "utf-8")

    def command(line, *more):
        monkeypatch.setattr(sys, "argv", ["uncertainty-monitor", *line.split(), *map(str, more)])
        with pytest.raises(SystemExit) as raised:
            main()
        return Ran(raised.value.code, *capsys.readouterr())

    return command
