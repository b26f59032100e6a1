"""Doing a comparison's jobs on this machine."""

import atexit
import logging
import multiprocessing
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Protocol

from streamlearn.backtest.compare.cluster import ClusterWorkers
from streamlearn.backtest.compare.compilers import Compilers
from streamlearn.backtest.compare.inputs import OpenInputs
from streamlearn.backtest.compare.jobs import Findings, Job
from streamlearn.errors import StreamlearnError

# Seconds of work left, at the pace so far, past which a pool pays: each process must read the file.
_POOL_SECONDS = 4.0


class Workers(Protocol):
    count: int

    def run(self, jobs: Sequence[Job]) -> Iterator[Findings]:
        """Each job's findings, in the jobs' order."""


class LocalWorkers:
    """Without a `count`: every core, once the work has shown itself to be worth a pool."""

    def __init__(self, count: int | None = None, every_rule: bool = True) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.count = count or cores or 1
        self._eager = count is not None
        self._pool: ProcessPoolExecutor | None = None
        self._inputs = OpenInputs()
        self._compilers = (
            Compilers(lambda: _pool_of(self.count - 1)) if every_rule and self.count > 1 else None
        )

    def run(self, jobs: Sequence[Job]) -> Iterator[Findings]:
        worth_a_pool, began = self._eager or self._pool is not None, time.monotonic()
        for done, job in enumerate(jobs):
            is_compiling = self._compilers is not None and self._compilers.are_busy()
            if worth_a_pool and self.count > 1 and len(jobs) - done > 1 and not is_compiling:
                yield from self._in_pool(jobs[done:])
                return
            with self._compilers or nullcontext():
                findings = job(self._inputs)
            yield findings
            began = time.monotonic() if is_compiling else began  # which says nothing of the pace
            spent = time.monotonic() - began
            left = spent / (done + 1) * (len(jobs) - done - 1)
            worth_a_pool = self._eager or (spent > _POOL_SECONDS / 4 and left > _POOL_SECONDS)

    def _in_pool(self, jobs: Sequence[Job]) -> Iterator[Findings]:
        self._pool = self._pool or _pool_of(self.count)
        try:
            for future in [self._pool.submit(_in_worker, job) for job in jobs]:
                yield future.result()
        except BrokenExecutor:
            raise StreamlearnError("a worker process died, perhaps out of memory; try fewer --jobs") from None

    def close(self) -> None:
        self._inputs.close()
        if self._compilers:
            self._compilers.close()
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)


def _pool_of(count: int) -> ProcessPoolExecutor:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the processes already fill the cores
    # A fork would inherit the locks of Polars's threads, but not the threads.
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_logging)


def _start_logging() -> None:
    logging.basicConfig(format="streamlearn: %(message)s")


@cache
def _workers_inputs() -> OpenInputs:
    atexit.register((inputs := OpenInputs()).close)
    return inputs


def _in_worker(job: Job) -> Findings:
    return job(_workers_inputs())


@contextmanager
def open_workers(count: int | None, scheduler: str | None, every_rule: bool) -> Iterator[Workers]:
    workers = ClusterWorkers(scheduler) if scheduler else LocalWorkers(count, every_rule)
    try:
        yield workers
    finally:
        workers.close()
