"""Rules compile in a child process: it takes many seconds, and over 100 MB that are never given back."""

import asyncio
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self, TypeVar

import structlog

from streamlearn.engine.plan import Plan
from streamlearn.errors import Compiling
from streamlearn.learner.recipe import possible_kinds, rule_for
from streamlearn.messages import Kind
from streamlearn.rules import kernel
from streamlearn.rules.rule import Rule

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
        kernel.compile_elsewhere = self._request
        return self

    async def __aexit__(self, *_: object) -> None:
        jobs = list(self.jobs.values())
        for job in jobs:
            job.cancel()
        await asyncio.gather(*jobs, return_exceptions=True)
        kernel.compile_elsewhere = None

    async def patiently(self, attempt: Callable[[], T]) -> T:
        """Try again after each rule that it needs."""
        while True:
            try:
                return attempt()
            except Compiling:
                await asyncio.wait(self.jobs.values(), return_when=asyncio.FIRST_COMPLETED)

    def _request(self, rule: Rule, kind: Kind) -> None:
        what = f"the rule {rule.name} for {kind} streams"
        if what in self._tried or threading.current_thread() is not self._thread:
            return  # and so the caller compiles it
        if what not in self.jobs:
            self.jobs[what] = asyncio.create_task(self._compile(what, rule, kind))
        raise Compiling

    async def _compile(self, what: str, rule: Rule, kind: Kind) -> None:
        try:
            async with self._one_at_a_time:
                if cause := await _run_child(rule.name, kind):
                    log.warning("the compiler's process failed; compiling here", what=what, cause=cause)
                # A thread, because if the child could not fill the cache this compiles once more.
                with suppress(Exception):  # whoever needs the rule meets the same error, and reports it
                    await asyncio.to_thread(kernel.kernel_for, rule, kind)
        finally:
            self._tried.add(what)
            self.finished += 1
            del self.jobs[what]


async def _run_child(rule: str, kind: Kind) -> str:
    """Returns what went wrong, if anything."""
    code = f"from streamlearn import Learner; Learner(rule={rule!r}).new_book({kind!r}, False)"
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


def load_likely_rules(plan: Plan) -> None:
    """So that the first round does not wait for the compiler."""
    for section in (plan.settings.defaults, *map(plan.settings.for_stream, plan.settings.streams)):
        kinds = possible_kinds(section.learning())
        kind = "number" if section.outcome and "number" in kinds else kinds[0]
        if rule := rule_for(section.learning(), kind):
            kernel.kernel_for(rule, kind)
