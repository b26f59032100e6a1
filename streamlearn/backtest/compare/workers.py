"""Doing a comparison's jobs on this machine."""

import atexit
import logging
import multiprocessing
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, Protocol

from streamlearn.backtest.compare.cluster import ClusterWorkers
from streamlearn.backtest.compare.inputs import OpenInputs
from streamlearn.backtest.compare.jobs import Findings, Job
from streamlearn.compiled import loop
from streamlearn.errors import Compiling, StreamlearnError
from streamlearn.learner.model.method import load_loop

# Seconds of work left, at the pace so far, past which a pool pays: each process must read the file.
_POOL_SECONDS = 4.0


class Workers(Protocol):
    count: int

    def run(self, jobs: Sequence[Job]) -> Iterator[Findings]:
        """Each job's findings, in the jobs' order."""


class LocalWorkers:
    """Without a `count`: every core, once the work has shown itself to be worth a pool.

    Rules that are not compiled yet are compiled side by side, while the other jobs go on.
    """

    def __init__(self, count: int | None = None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.count = count or cores or 1
        self._eager = count is not None
        self._pool: ProcessPoolExecutor | None = None
        self._inputs, self._lacks_a_rule = OpenInputs(), False
        self._compiling: dict[tuple[str, str, bool], Future[None]] = {}

    def run(self, jobs: Sequence[Job]) -> Iterator[Findings]:
        try:
            yield from self._run(jobs)
        except BrokenExecutor:
            raise StreamlearnError("a worker process died, perhaps out of memory; try fewer --jobs") from None

    def _run(self, jobs: Sequence[Job]) -> Iterator[Findings]:
        found: list[Findings | Future[Findings] | None] = []  # None waits for its rule to be compiled
        worth_a_pool, spent, given = self._eager, 0.0, 0
        for done, job in enumerate(jobs):
            if worth_a_pool and self.count > 1 and len(jobs) - done > 1:
                found += [self._started_pool().submit(_in_worker, one) for one in jobs[done:]]
                break
            began = time.monotonic()
            found.append(self._try_here(job, has_company=self.count > 1 and len(jobs) > 1))
            spent += time.monotonic() - began
            left = spent / (done + 1) * (len(jobs) - done - 1)
            worth_a_pool = spent > _POOL_SECONDS / 4 and left > _POOL_SECONDS
            if given == done and isinstance(findings := found[done], Findings):
                given += 1
                yield findings
        for job, one in zip(jobs[given:], found[given:], strict=True):
            if one is None:
                wait(self._compiling.values())  # one that has failed is compiled here after all
            yield one.result() if isinstance(one, Future) else one or job(self._inputs)

    def _try_here(self, job: Job, has_company: bool) -> Findings | None:
        loop.compile_elsewhere = self._compile if has_company else None
        self._lacks_a_rule = False
        try:
            findings = job(self._inputs)
            return None if self._lacks_a_rule else findings  # the engine puts off a deadline, and goes on
        except Compiling:
            return None
        finally:
            loop.compile_elsewhere = None

    def _compile(self, *which: Any) -> None:
        self._lacks_a_rule = True
        if which not in self._compiling:
            self._compiling[which] = self._started_pool().submit(load_loop, *which)
        raise Compiling

    def _started_pool(self) -> ProcessPoolExecutor:
        if self._pool is None:
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the processes already fill the cores
            # A fork would inherit the locks of Polars's threads, but not the threads.
            self._pool = ProcessPoolExecutor(self.count, multiprocessing.get_context("spawn"), _start_logging)
        return self._pool

    def close(self) -> None:
        self._inputs.close()
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)


def _start_logging() -> None:
    logging.basicConfig(format="streamlearn: %(message)s")


@cache
def _workers_inputs() -> OpenInputs:
    atexit.register((inputs := OpenInputs()).close)
    return inputs


def _in_worker(job: Job) -> Findings:
    return job(_workers_inputs())


@contextmanager
def open_workers(count: int | None, scheduler: str | None) -> Iterator[Workers]:
    workers = ClusterWorkers(scheduler) if scheduler else LocalWorkers(count)
    try:
        yield workers
    finally:
        workers.close()
