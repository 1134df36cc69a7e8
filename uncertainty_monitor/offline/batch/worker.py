"""Processes that do one job at a time, so that a crash costs that job alone."""

from __future__ import annotations

import gc
import multiprocessing
import os
import pickle
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from threading import Lock, Thread
from typing import TypeVar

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


class Crew:
    """As many processes as there are threads that call `run` at once. They are kept for later jobs."""

    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._lock, self._disbanded = Lock(), False

    def run(self, folder: str, job: bytes, item: bytes) -> bytes:
        """`attempt`, in the working directory `folder`. The job, the item and the answer are pickled."""
        with self._lock:
            if self._disbanded:
                return pickle.dumps(JobError("the work was called off"))
            self._idle = [worker for worker in self._idle if worker.process.is_alive()]
            worker = self._idle.pop() if self._idle else _Worker()
            self._busy.add(worker)
        try:
            worker.pipe.send((folder, job, item))
            return worker.pipe.recv_bytes()
        except (EOFError, OSError):
            worker.process.join()
            code = worker.process.exitcode or 0
            how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            return pickle.dumps(JobError(f"the process that worked on it died ({how})"))
        finally:
            with self._lock:
                self._busy.remove(worker)
                self._idle.append(worker)

    def dismiss(self, *, for_good: bool = False) -> None:
        """End the idle processes. If it is for good, end the busy ones too, and start no more."""
        with self._lock:
            self._disbanded = for_good
            for worker in (*self._idle, *(self._busy if for_good else ())):
                worker.process.terminate()
                worker.process.join()
            self._idle.clear()


class _Worker:
    def __init__(self) -> None:
        # A fork would inherit the locks of the parent's threads, OpenMP's among them.
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs,), daemon=True)
        with theirs:
            self.process.start()


def _serve(pipe: Connection) -> None:
    """Answer until the parent is gone. Ctrl-C is the parent's to act on."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_end_with_parent, daemon=True).start()
    # Going through a bag makes millions of tuples and next to no cycles.
    gc.set_threshold(100_000)
    with suppress(EOFError, ConnectionError):
        while True:
            answer = attempt(_unpack_and_run, pipe.recv())
            pipe.send_bytes(answer if isinstance(answer, bytes) else pickle.dumps(answer))


def _end_with_parent() -> None:
    """Even in the middle of a job, whose bag a cluster has by then given to another."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _unpack_and_run(order: tuple[str, bytes, bytes]) -> bytes:
    folder, job, item = order
    # A cluster's machine may lack the folder, and still see every absolute path.
    with suppress(FileNotFoundError, PermissionError):
        os.chdir(folder)
    return pickle.dumps(pickle.loads(job)(pickle.loads(item)))  # noqa: S301 (from our own parent)
