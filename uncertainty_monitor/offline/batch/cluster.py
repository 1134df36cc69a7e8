"""Running jobs on a Dask cluster, with checks that its workers have the same code and files."""

from __future__ import annotations

import multiprocessing
import os
import pickle
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from uncertainty_monitor import __version__
from uncertainty_monitor.code_cache import source_digest
from uncertainty_monitor.errors import InputError
from uncertainty_monitor.extras import needing
from uncertainty_monitor.offline.batch.worker import JobError, WorkerPool, answer_of

#: Seconds to wait for the scheduler, and for a first worker.
TIMEOUT = 15.0
#: On a Dask worker, the processes that do its jobs. In its own threads they would share one interpreter lock, and a
#: bag that crashes it would be handed on to the next worker, and the next.
_POOL = WorkerPool()


class Cluster:
    """A connection to a scheduler whose workers run the same code."""

    def __init__(self, address: str) -> None:
        with needing("cluster"):
            dask = import_module("distributed")
        self._name, self._version = f"the cluster at {address}", source_version()
        try:
            dask.comm.get_address_host_port(address)  # A client that meets a malformed address cannot be closed.
            self._client = dask.Client(address, timeout=TIMEOUT, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"cannot reach {self._name}: {error}. Give the address of a Dask scheduler") from None
        try:
            self.check_alive()
            self._check_versions()
        except BaseException:
            self._client.close()
            raise
        self._executor: Executor = self._client.get_executor(pure=False)

    def submit(self, folder: str, job: bytes, item: bytes) -> Future[bytes]:
        """`WorkerPool.submit`, on one of the workers."""
        return self._executor.submit(_run, self._version, folder, job, item)

    def close(self) -> None:
        """End the workers' job processes, and disconnect."""
        with suppress(InputError):
            self._ask(_close_pool)
        self._client.close()

    def check_alive(self) -> None:
        """InputError if nothing is there to do the work."""
        try:
            self._client.wait_for_workers(1, timeout=TIMEOUT)
        except Exception as error:  # noqa: BLE001 (Dask has many, and its own TimeoutError)
            raise InputError(f"{self._name} has no workers that answer: {error}") from None

    def check_shared(self, paths: Sequence[Path]) -> None:
        """InputError if a worker lacks one of these files or folders."""
        for worker, absent in self._ask(_absent, [str(path.absolute()) for path in paths if path.exists()]).items():
            if absent:
                raise InputError(
                    f"the worker {worker} cannot see {absent[0]}. "
                    "Put the bags and the output on a file system that every worker has at the same path"
                )

    def _check_versions(self) -> None:
        for worker, theirs in self._ask(source_version).items():
            if theirs != self._version:
                raise InputError(f"the worker {worker} {_differs(theirs, self._version)}")

    def _ask(self, question: Callable[..., Any], *arguments: object) -> dict[str, Any]:
        try:
            return dict(self._client.run(question, *arguments))
        except Exception as error:  # noqa: BLE001 (whatever a worker raised)
            raise InputError(
                f"the workers of {self._name} cannot run this: {type(error).__name__}: {error}. "
                f"Install uncertainty-monitor {__version__} on each"
            ) from None


def source_version() -> str:
    """The version, and a digest of the source, since two checkouts of one version may decide differently."""
    return f"{__version__} ({source_digest()[:8]})"


def _differs(theirs: str, ours: str) -> str:
    return f"has uncertainty-monitor {theirs}, and this is {ours}. Install the same on both"


def _run(wanted: str, folder: str, job: bytes, item: bytes) -> bytes:
    if (found := source_version()) != wanted:  # This worker joined after the check.
        return pickle.dumps(JobError(f"its worker {_differs(found, wanted)}"))
    # A nanny's worker is marked as a daemon, which may have no children lest they outlive it. Ours end with it.
    multiprocessing.current_process().daemon = False
    threads = import_module("distributed").get_worker().state.nthreads
    return answer_of(_POOL.submit(threads, folder, job, item))


def _absent(paths: list[str]) -> list[str]:
    return [path for path in paths if not os.access(path, os.R_OK)]


def _close_pool() -> None:
    _POOL.close()
