"""Doing a comparison's jobs on this machine."""

import logging
import multiprocessing
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Protocol

from streamlearn.backtest.cluster import ClusterWorkers
from streamlearn.backtest.jobs import Findings, Job
from streamlearn.errors import StreamlearnError

# A pool pays for itself past either of these; each of its processes must import Numba and Polars.
_POOL_BYTES = 256 << 20  # to read, over all jobs
_POOL_SECONDS = 4.0  # of work left, at the pace so far


class Workers(Protocol):
    count: int

    def run(self, jobs: Sequence[Job]) -> Iterator[Findings]:
        """Each job's findings, in the jobs' order."""


class LocalWorkers:
    """Without a `count`: every core, once the work has shown itself to be worth a pool."""

    def __init__(self, count: int | None = None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.count = count or cores or 1
        self._eager = count is not None
        self._pool: ProcessPoolExecutor | None = None

    def run(self, jobs: Sequence[Job]) -> Iterator[Findings]:
        size = sum(os.path.getsize(job.input.path) for job in jobs)
        worth_a_pool, began = self._eager or self._pool is not None or size > _POOL_BYTES, time.monotonic()
        for done, job in enumerate(jobs):
            if worth_a_pool and self.count > 1 and len(jobs) - done > 1:
                yield from self._in_pool(jobs[done:])
                return
            yield job()
            spent = time.monotonic() - began
            left = spent / (done + 1) * (len(jobs) - done - 1)
            worth_a_pool = spent > _POOL_SECONDS / 4 and left > _POOL_SECONDS

    def _in_pool(self, jobs: Sequence[Job]) -> Iterator[Findings]:
        if self._pool is None:
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the processes already fill the cores
            # A fork would inherit the locks of Polars's threads, but not the threads.
            self._pool = ProcessPoolExecutor(self.count, multiprocessing.get_context("spawn"), _start_logging)
        try:
            for future in [self._pool.submit(job) for job in jobs]:
                yield future.result()
        except BrokenExecutor:
            raise StreamlearnError("a worker process died, perhaps out of memory; try fewer --jobs") from None

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)


def _start_logging() -> None:
    logging.basicConfig(format="streamlearn: %(message)s")


@contextmanager
def open_workers(count: int | None, scheduler: str | None) -> Iterator[Workers]:
    workers = ClusterWorkers(scheduler) if scheduler else LocalWorkers(count)
    try:
        yield workers
    finally:
        workers.close()
