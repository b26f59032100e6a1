"""Doing a comparison's jobs on Dask.

A file travels as a task that yields its bytes. The scheduler keeps that task, so it can give the file to
another worker when one dies; scattered data would be lost with it.
"""

import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from streamlearn.backtest.compare.jobs import Findings, Job
from streamlearn.errors import StreamlearnError

MOST_BYTES_SENT = 256 << 20  # in all; the files past that are read from a folder that the workers share
_WORKER_PATIENCE = 60  # seconds


class ClusterWorkers:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client, comm
        except ImportError:
            raise StreamlearnError("--scheduler needs Dask: pip install 'streamlearn[cluster]'") from None
        for name in ("distributed", "distributed.client"):  # they log tracebacks of what is raised anyway
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._address = address
        try:
            comm.resolve_address(address)  # a client that fails on a malformed address stalls at exit
            self._client = Client(address, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise StreamlearnError(f"cannot reach the Dask scheduler at {address}: {_cause(error)}") from None
        try:
            self._client.wait_for_workers(1, timeout=_WORKER_PATIENCE)
        except TimeoutError:
            self.close()
            raise StreamlearnError(f"the Dask scheduler at {address} has no workers") from None
        self.count: int = max(sum(self._client.nthreads().values()), 1)
        self._sent: dict[str, Any] = {}
        self._room = MOST_BYTES_SENT

    def run(self, jobs: Sequence[Job]) -> Iterator[Findings]:
        try:
            for future in [self._submit(job) for job in jobs]:
                yield future.result()
        except StreamlearnError:
            raise
        except Exception as error:
            raise StreamlearnError(
                f"the cluster at {self._address} failed ({_cause(error)}); "
                "the scheduler and every worker must be running, with this version of streamlearn"
            ) from None

    def _submit(self, job: Job) -> Any:
        paths = [path for path in job.input.paths() if self._send(path)]
        job = replace(
            job, input=job.input.moved({p: os.path.abspath(p) for p in job.input.paths() if p not in paths})
        )
        return self._client.submit(partial(run_job, job, paths), *map(self._sent.get, paths), pure=False)

    def _send(self, path: str) -> bool:
        if path not in self._sent and os.path.isfile(path) and (size := os.path.getsize(path)) <= self._room:
            self._room -= size
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._sent[path] = self._client.submit(bytes, Path(path).read_bytes(), pure=False)
        return path in self._sent

    def close(self) -> None:
        self._client.close()


def run_job(job: Job, paths: list[str], *contents: bytes) -> Findings:
    """On a worker. `contents` are those of the files at `paths` on the user's machine."""
    if missing := [path for path in job.input.paths() if path not in paths and not os.path.exists(path)]:
        raise StreamlearnError(
            f"a worker cannot see {missing[0]}; past {MOST_BYTES_SENT >> 20} MB in all, "
            "files must be at the same path on every worker"
        )
    with TemporaryDirectory(prefix="streamlearn-") as folder:
        copies = {path: f"{folder}/{number}-{Path(path).name}" for number, path in enumerate(paths)}
        for copy, content in zip(copies.values(), contents, strict=True):
            Path(copy).write_bytes(content)
        return replace(job, input=job.input.moved(copies))()


def _cause(error: Exception) -> str:
    return next(iter(str(error).splitlines()), type(error).__name__)
