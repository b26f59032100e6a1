"""A comparison that must compile one rule will need the others too, so other processes start on those."""

from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from contextlib import suppress

from streamlearn.compiled import loop
from streamlearn.learner.model.method import RULE_NAMES, load_loop


class Compilers:
    """They listen while entered. They start from the last rule, and this process from the first."""

    def __init__(self, start_pool: Callable[[], Executor]) -> None:
        self._start_pool = start_pool
        self._pool: Executor | None = None
        self._tasks: dict[tuple[str, bool], dict[str, Future[None]]] = {}  # by kind and curves, then by rule

    def __enter__(self) -> None:
        loop.compile_elsewhere = self._need

    def __exit__(self, *_: object) -> None:
        loop.compile_elsewhere = None

    def _need(self, rule: str, kind: str, curves: bool) -> None:
        if (kind, curves) not in self._tasks:
            self._pool = pool = self._pool or self._start_pool()
            tasks = self._tasks[kind, curves] = {}
            with suppress(BrokenExecutor):  # what they do not compile is compiled here
                for name in reversed(RULE_NAMES):
                    if name != rule:
                        tasks[name] = pool.submit(load_loop, name, kind, curves)
        elif (task := self._tasks[kind, curves].get(rule)) and not task.cancel():
            wait([task])

    def are_busy(self) -> bool:
        return not all(task.done() for tasks in self._tasks.values() for task in tasks.values())

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)
