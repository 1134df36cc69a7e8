"""Processes that do one job at a time, so that a crash costs that job alone."""

from __future__ import annotations

import gc
import multiprocessing
import os
import pickle
import signal
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from threading import RLock, Thread
from typing import TypeVar

from pebble import ProcessExpired, ProcessPool

from uncertainty_monitor.errors import InputError

T = TypeVar("T")
R = TypeVar("R")


class JobError(InputError):
    """A job failed for a reason that is not known to lie in its input, such as a full disk or a crash."""


def attempt(job: Callable[[T], R], item: T) -> R | InputError:
    """The job's result, or one line on why there is none."""
    try:
        return job(item)
    except InputError as error:
        return InputError(str(error))  # Without its traceback, which holds on to all that the job had read.
    except Exception as error:  # noqa: BLE001 (the other items go on, and this one is reported)
        return JobError(f"{type(error).__name__}: {error}")


class WorkerPool:
    """A Pebble pool that starts on first use. Pebble replaces a process that dies, and fails only its job."""

    def __init__(self) -> None:
        self._pool: ProcessPool | None = None
        self._size, self._lock = 0, RLock()

    def submit(self, size: int, folder: str, job: bytes, item: bytes) -> Future[bytes]:
        """Run a pickled job in the working directory `folder`, in a pool of at least `size` processes."""
        with self._lock:
            if not (self._pool and self._pool.active and self._size >= size):
                self.close()
                # A fork would inherit the locks of the parent's threads, OpenMP's among them.
                self._pool = ProcessPool(size, initializer=_prepare, context=multiprocessing.get_context("spawn"))
                self._size = size
            return self._pool.schedule(_run, (folder, job, item))

    def close(self) -> None:
        """End the processes once their jobs are done, without waiting for that."""
        with self._lock:
            if self._pool:
                self._pool.close()  # type: ignore[no-untyped-call]
                Thread(target=self._pool.join, daemon=True).start()
            self._pool = None

    def kill(self) -> None:
        """End the processes now."""
        if self._pool:
            self._pool.stop()  # type: ignore[no-untyped-call]
            self._pool.join()


def answer_of(future: Future[bytes]) -> bytes:
    """Wait for a job's pickled result, which is a JobError if its process died."""
    try:
        return future.result()
    except ProcessExpired as death:
        how = signal.strsignal(-death.exitcode) if death.exitcode < 0 else f"exit status {death.exitcode}"
        return pickle.dumps(JobError(f"the process that worked on it died ({how})"))


def _prepare() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Pebble's handler would wait for compiled code to return.
    Thread(target=_end_with_parent, daemon=True).start()
    # Going through a bag makes millions of tuples and next to no cycles.
    gc.set_threshold(100_000)


def _end_with_parent() -> None:
    """Even in the middle of a job, whose bag a cluster has by then given to another."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(folder: str, job: bytes, item: bytes) -> bytes:
    # A cluster's machine may lack the folder, and still see every absolute path.
    with suppress(FileNotFoundError, PermissionError):
        os.chdir(folder)
    answer = attempt(lambda data: pickle.dumps(pickle.loads(job)(pickle.loads(data))), item)  # noqa: S301 (our own)
    return answer if isinstance(answer, bytes) else pickle.dumps(answer)
