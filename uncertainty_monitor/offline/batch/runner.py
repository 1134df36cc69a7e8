"""One job over many items: on this machine's cores or on a Dask cluster, through the same code."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from uncertainty_monitor.errors import InputError
from uncertainty_monitor.offline.batch.cluster import Cluster
from uncertainty_monitor.offline.batch.worker import JobError, WorkerPool, answer_of, attempt

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["BatchRunner", "JobError"]

T = TypeVar("T")
R = TypeVar("R")
#: Seconds without a result, after which a cluster is asked whether it still has workers.
_POLL_SECONDS = 5.0


class BatchRunner:
    """A context manager. Its processes start when first needed, and serve every later `map`.

    `cluster` is a Dask scheduler's address. Without one, `jobs` processes work here, and 0 means one for each core.
    """

    def __init__(self, cluster: str = "", jobs: int = 0) -> None:
        if cluster and jobs:
            raise InputError("--jobs is for this machine, and a cluster's workers set their own. Give only one of them")
        self._jobs, self._pool = jobs, WorkerPool()
        self._cluster = Cluster(cluster) if cluster else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.kill()
        if self._cluster:
            self._cluster.close()

    def works_here(self, count: int) -> bool:
        """Whether this many items are done in the calling process, where a job need not pickle."""
        return not self._cluster and (count <= 1 or self._jobs == 1)

    def check_shared(self, paths: Sequence[Path]) -> None:
        """InputError if a cluster's worker cannot see one of the paths that exist here."""
        if self._cluster:
            self._cluster.check_shared(paths)

    def map(
        self, job: Callable[[T], R], items: Sequence[T], progress: Callable[[float], None] | None = None
    ) -> list[R | InputError]:
        """Each item's result in order, or why it has none. `progress` takes the share of the items that is done.

        Whatever the job raises, and the death of its process, costs only that item. All but an InputError of the job's
        own become a JobError, which names the item if that is a path. A cluster may start a job a second time.
        """
        self.check_shared([item for item in items if isinstance(item, Path)])
        here = enumerate(attempt(job, item) for item in items)
        results: dict[int, R | InputError] = {}
        for place, result in here if self.works_here(len(items)) else self._distribute(job, items):
            named = isinstance(result, JobError) and isinstance(items[place], Path)
            results[place] = JobError(f"{items[place]}: {result}") if named else result
            if progress:
                progress(len(results) / len(items))
        return [results[place] for place in range(len(items))]

    def _distribute(self, job: Callable[[T], R], items: Sequence[T]) -> Iterator[tuple[int, R | InputError]]:
        """Each item's place and result, as they finish."""
        cluster, order = self._cluster, (str(Path.cwd()), pickle.dumps(job))
        size = min(self._jobs or len(os.sched_getaffinity(0)), len(items))
        submit = cluster.submit if cluster else partial(self._pool.submit, size)
        places = {submit(*order, pickle.dumps(item)): place for place, item in enumerate(items)}
        try:
            while places:
                done, _ = wait(places, _POLL_SECONDS, FIRST_COMPLETED)
                yield from ((places.pop(future), _result(future)) for future in done)
                if cluster and not done:
                    cluster.check_alive()
        except InputError as lost:
            yield from ((place, JobError(str(lost))) for place in places.values())
        finally:
            for future in places:
                future.cancel()


def _result(future: Future[bytes]) -> Any:
    try:
        return pickle.loads(answer_of(future))  # noqa: S301 (from our own worker)
    except Exception as error:  # noqa: BLE001 (the executor's own, such as a worker that it lost)
        return JobError(f"no worker finished it: {type(error).__name__}: {error}")
