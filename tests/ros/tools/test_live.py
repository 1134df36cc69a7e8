import json
import os

import pytest

from tests.ros.rig import Clock
from uncertainty_monitor.offline.simulate.campaign import for_simulator
from uncertainty_monitor.offline.simulate.files import write_parameters

#: Both sources of this scenario fall silent, so the node must stop the vehicle, be reset and let it go on.
SEED, OUTAGE = 1, 41

pytestmark = pytest.mark.slow


def simulate(rig, *options):
    out = rig.folder / "out"
    process = rig.spawn(
        "uncertainty-monitor", "simulate", "--live", f"--seed={SEED}", f"--only={OUTAGE}", "--out", out, *options
    )
    rig.until(lambda: process.poll() is not None)
    return process, out / f"scenario_{OUTAGE}.json"


def start(rig, *settings):
    rig.start(*settings, params=write_parameters(rig.folder, for_simulator(None)))
    return f"--domain={os.environ['ROS_DOMAIN_ID']}"


def test_a_running_node_stops_the_simulated_vehicle_and_lets_it_arrive(rig):
    process, figures = simulate(rig, start(rig, "use_sim_time:=true"))
    assert process.returncode == 0, rig.output(process)
    (driven,) = json.loads(figures.read_text())["scenarios"]
    assert "SAFE_STOP" in [change["mode"] for change in driven["changes"]]
    assert driven["monitor"]["arrived"]
    assert driven["monitor"]["seconds"] > 20
    assert any(status.latched for status in rig.statuses)


def test_by_default_nothing_reaches_the_users_domain(rig):
    clocks = rig.listen(Clock, "/clock")
    process, figures = simulate(rig)
    assert process.returncode == 0, rig.output(process)
    assert json.loads(figures.read_text())["live"]
    assert clocks == rig.statuses == []


def test_a_node_on_real_time_is_sent_nothing(rig):
    clocks = rig.listen(Clock, "/clock")
    process, figures = simulate(rig, start(rig))
    assert "not set up for the simulator" in rig.output(process)
    assert not clocks
    assert not figures.exists()
