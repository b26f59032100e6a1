"""Rules compile in a child process: it takes many seconds, and over 100 MB that are never given back."""

import asyncio
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, TypeVar

import structlog

from streamlearn.compiled import loop
from streamlearn.engine.checked_settings import CheckedSettings
from streamlearn.errors import Compiling
from streamlearn.kinds.inference import likeliest
from streamlearn.learner.model.method import load_loop, possible_kinds

log = structlog.get_logger()
T = TypeVar("T")
_PATIENCE = 300.0  # seconds for a child


class Compiler:
    """While it is entered, whatever needs a loop that is not in the cache gets `Compiling`."""

    def __init__(self) -> None:
        self.jobs: dict[str, asyncio.Task[None]] = {}  # by what they compile
        self.finished = 0
        self._tried: set[str] = set()
        self._one_at_a_time = asyncio.Lock()
        self._thread = threading.current_thread()

    async def __aenter__(self) -> Self:
        loop.compile_elsewhere = self._request
        return self

    async def __aexit__(self, *_: object) -> None:
        jobs = list(self.jobs.values())
        for job in jobs:
            job.cancel()
        await asyncio.gather(*jobs, return_exceptions=True)
        loop.compile_elsewhere = None

    async def patiently(self, attempt: Callable[[], T]) -> T:
        """Try again after each rule that it needs."""
        while True:
            try:
                return attempt()
            except Compiling:
                await asyncio.wait(self.jobs.values(), return_when=asyncio.FIRST_COMPLETED)

    def _request(self, rule: str, kind: str, curves: bool) -> None:
        what = loop.loop_title(rule, kind, curves)
        if what in self._tried or threading.current_thread() is not self._thread:
            return  # and so the caller compiles it
        if what not in self.jobs:
            log.warning(f"compiling {what}; this happens once")
            self.jobs[what] = asyncio.create_task(self._compile(what, rule, kind, curves))
        raise Compiling

    async def _compile(self, what: str, *which: Any) -> None:
        try:
            async with self._one_at_a_time:
                if cause := await _run_child(*which):
                    log.warning("the compiler's process failed; compiling here", what=what, cause=cause)
                # A thread, because if the child could not fill the cache this compiles once more.
                with suppress(Exception):  # whoever needs the rule meets the same error, and reports it
                    await asyncio.to_thread(load_loop, *which)
        finally:
            self._tried.add(what)
            self.finished += 1
            del self.jobs[what]


async def _run_child(*which: object) -> str:
    """Returns what went wrong, if anything."""
    code = f"from {load_loop.__module__} import load_loop; load_loop{which!r}"
    try:
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-c", code, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
    except OSError as error:
        return str(error)
    try:
        _, errors = await asyncio.wait_for(child.communicate(), _PATIENCE)
    except TimeoutError:
        return f"not done after {_PATIENCE:g} s"
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
    return f"status {child.returncode}: {errors[-300:].decode(errors='replace')}" if child.returncode else ""


def load_likely_rules(checked: CheckedSettings) -> None:
    """So that the first round does not wait for the compiler."""
    for section in (checked.settings.defaults, *map(checked.settings.for_stream, checked.settings.streams)):
        kind = likeliest(possible_kinds(section.learning()), from_sensors=bool(section.outcome))
        load_loop(section.rule or kind.default_rule, kind.name)
