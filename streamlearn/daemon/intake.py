"""Hands payloads to the engine, each stream's in order.

A payload that needs a rule still being compiled waits in the store, and so does all that follows it on its
stream. They are acknowledged like any other, so the broker's window stays open for the other streams.
"""

import time

from streamlearn.daemon.compiler import Compiler
from streamlearn.daemon.crash_guard import CrashGuard
from streamlearn.engine.engine import Engine
from streamlearn.store.queue import Queue

_COUNT = 4  # bytes before a waiting payload, for how many of its messages are done
_READ_AT_ONCE = 2**16  # bytes


class Intake:
    def __init__(self, engine: Engine, waiting: Queue, compiler: Compiler, guard: CrashGuard) -> None:
        self._engine = engine
        self._waiting, self._compiler, self._guard = waiting, compiler, guard
        # For each waiting stream, how many rules had been compiled when it last tried.
        self._tried_at = dict.fromkeys(waiting.topics(), -1)

    def receive(self, name: str, payload: bytes, now: float, suspect: bool) -> None:
        """`suspect`: it may be what the last run died of."""
        done: int | None = 0
        if name not in self._tried_at:
            done = (
                self._guarded(name, payload, now, 0) if suspect else self._engine.receive(name, payload, now)
            )
            if done is None:
                return
            self._tried_at[name] = self._compiler.finished
        self._waiting.put(name, (done or 0).to_bytes(_COUNT) + payload)

    def can_catch_up(self) -> bool:
        return any(tried < self._compiler.finished for tried in self._tried_at.values())

    def catch_up(self, now: float, until: float) -> int:
        """Take waiting payloads, and count them. Call with nothing uncommitted."""
        taken = 0
        for name in [name for name, tried in self._tried_at.items() if tried < self._compiler.finished]:
            taken += self._catch_up(name, now, until)
            if time.monotonic() >= until:
                break
        return taken

    def _catch_up(self, name: str, now: float, until: float) -> int:
        tried, taken, last = self._tried_at.pop(name), 0, -1
        while items := self._waiting.read(_READ_AT_ONCE, name, after=last):
            for last, _, item in items:
                if taken and time.monotonic() >= until:
                    self._tried_at[name] = tried  # at the back, so that streams take turns
                    return taken
                done = self._guarded(name, item[_COUNT:], now, int.from_bytes(item[:_COUNT]))
                if done is not None:
                    self._waiting.replace(last, name, done.to_bytes(_COUNT) + item[_COUNT:])
                    self._tried_at[name] = self._compiler.finished
                    return taken
                self._waiting.remove(last)
                taken += 1
        return taken

    def _guarded(self, name: str, payload: bytes, now: float, done: int) -> int | None:
        with self._guard.holding(payload) as harmless:
            if harmless:
                return self._engine.receive(name, payload, now, done)
        self._engine.set_aside(name, payload, SystemError("the process died; see last-crash.log"), None)
        return None
