import os
import socket
import sys
from pathlib import Path

import pytest

from tests.offline.batch.jobs import obey
from tests.offline.recordings import CLEAR, contents, simulated, write_mcap
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.offline.batch import cluster
from uncertainty_monitor.offline.batch.runner import BatchRunner, JobError
from uncertainty_monitor.offline.inject.injection import parse
from uncertainty_monitor.offline.replay.run import replay


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """A scheduler and two worker processes, on loopback."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=str(tmp_path_factory.mktemp("dask")),
    ) as started:
        yield started


@pytest.fixture(params=["here", "cluster"])
def runner(request):
    with (
        BatchRunner(jobs=2)
        if request.param == "here"
        else BatchRunner(request.getfixturevalue("dask").scheduler_address) as made
    ):
        yield made


def test_a_bad_item_costs_only_itself_and_the_runner_goes_on(runner):
    shares = []
    first, crashed, refused, raised, last = runner.map(obey, ["a", "crash", "refuse", "raise", "b"], shares.append)
    assert (first, last, shares) == ("a", "b", [0.2, 0.4, 0.6, 0.8, 1])
    assert (type(crashed), str(crashed)) == (JobError, "the process that worked on it died (Killed)")
    assert (type(refused), str(refused)) == (InputError, "refused")
    assert (type(raised), str(raised)) == (JobError, "KeyError: 'raise'")
    assert runner.map(obey, ["c", "d"]) == ["c", "d"]


def test_one_item_or_one_job_starts_no_process():
    with BatchRunner() as runner, BatchRunner(jobs=1) as serial:
        assert runner.map(obey, ["pid"]) + serial.map(obey, ["pid", "pid"]) == [os.getpid()] * 3
        assert str(runner.map(Path.read_text, [Path("absent")])[0]).startswith("absent: FileNotFoundError")


def test_an_interrupt_ends_the_jobs_that_are_running():
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), BatchRunner(jobs=2) as runner:
        runner.map(obey, ["hang", "a", "hang", "hang"], interrupt)


def test_a_replay_is_the_same_byte_for_byte_wherever_it_runs(dask, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bad.mcap").write_text("no bag")
    bags = [write_mcap(Path("a.mcap"), simulated()), Path("bad.mcap"), write_mcap(Path("b.mcap"), simulated()[9:])]
    ways = {"serial": {"jobs": 1}, "cores": {"jobs": 2}, "cluster": {"cluster": dask.scheduler_address}}
    for name, way in ways.items():
        outcome = replay(bags, CLEAR.config(), Path(name), faults=[parse("radar:ghosts@1+1")], **way)
        assert (len(outcome.replayed), len(outcome.failures)) == (2, 1)
    assert contents(Path("serial")) == contents(Path("cores")) == contents(Path("cluster"))


def test_workers_that_cannot_see_a_file_are_named(dask, tmp_path):
    with (tmp_path / "bag").open("w") as file, BatchRunner(dask.scheduler_address) as runner:
        ours_alone = Path(f"/proc/self/fdinfo/{(descriptor := os.dup2(file.fileno(), 900))}")
        with pytest.raises(InputError, match=f"the worker tcp://127.0.0.1:.* cannot see {ours_alone}"):
            runner.map(obey, [ours_alone])
        os.close(descriptor)


def test_workers_of_another_version_are_refused(dask, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "99.0")
    with pytest.raises(InputError, match=r"has uncertainty-monitor .*, and this is 99\.0"):
        BatchRunner(dask.scheduler_address)


def test_a_cluster_that_is_not_there_is_one_clear_error(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "TIMEOUT", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot reach the cluster at 127"):
            BatchRunner(f"127.0.0.1:{deaf.getsockname()[1]}")


@pytest.mark.parametrize("address", ["foo://127.0.0.1:1", "127.0.0.1:port", "127.0.0.1"])
def test_a_malformed_address_is_one_clear_error(address):
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="Give the address of a Dask scheduler"):
        BatchRunner(address)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="`cluster` extra"):
        BatchRunner("127.0.0.1:1")
