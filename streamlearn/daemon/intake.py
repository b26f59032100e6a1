"""Hands payloads to the engine, each stream's in order.

A payload that needs a rule still being compiled, or a stream still being rebuilt, waits in the store, and so
does all that follows it on its stream. They are acknowledged like any other, so the broker's window stays
open for the other streams.
"""

import time
from functools import partial

import msgspec

from streamlearn.bus.properties import Asker
from streamlearn.daemon.compiler import Compiler
from streamlearn.daemon.crash_guard import CrashGuard
from streamlearn.daemon.replies import Replies
from streamlearn.engine.engine import Engine
from streamlearn.messages import Message
from streamlearn.store.queue import Queue

# A waiting payload, how many of its messages are done, and who asks.
_encode, _decode = msgspec.msgpack.encode, msgspec.msgpack.Decoder(tuple[bytes, int, Asker | None]).decode
_READ_AT_ONCE = 2**16  # bytes


class Intake:
    def __init__(
        self, engine: Engine, waiting: Queue, compiler: Compiler, guard: CrashGuard, replies: Replies
    ) -> None:
        self._engine, self._replies = engine, replies
        self._waiting, self._compiler, self._guard = waiting, compiler, guard
        # For each waiting stream, how many rules had been compiled when it last tried.
        self._tried_at = dict.fromkeys(waiting.topics(), -1)

    def receive(self, name: str, payload: bytes, now: float, suspect: bool, asker: Asker | None) -> None:
        """`suspect`: it may be what the last run died of."""
        done: int | None = 0
        if name not in self._tried_at:
            if suspect or asker or name in self._replies.waiting:
                done = self._take(name, payload, now, 0, asker, suspect)
            else:
                done = self._engine.receive(name, payload, now)
            if done is None:
                return
            self._wait(name)
        self._waiting.put(name, _encode((payload, done, asker)))

    def _wait(self, name: str) -> None:
        self._tried_at[name] = -1 if name in self._engine.stale else self._compiler.finished

    def ready(self) -> list[str]:
        """The waiting streams that are worth another try."""
        finished, stale = self._compiler.finished, self._engine.stale
        return [name for name, tried in self._tried_at.items() if tried < finished and name not in stale]

    def catch_up(self, now: float, until: float) -> int:
        """Take waiting payloads, and count them. Call with nothing uncommitted."""
        taken = 0
        for name in self.ready():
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
                payload, done_before, asker = _decode(item)
                done = self._take(name, payload, now, done_before, asker, suspect=True)
                if done is not None:
                    self._waiting.replace(last, name, _encode((payload, done, asker)))
                    self._wait(name)
                    return taken
                self._waiting.remove(last)
                taken += 1
        return taken

    def _take(
        self, name: str, payload: bytes, now: float, done: int, asker: Asker | None, suspect: bool
    ) -> int | None:
        receive = partial(self._guarded if suspect else self._engine.receive, name, payload, now, done)
        if asker or name in self._replies.waiting:
            return self._replies.around(receive, name, asker, now)
        return receive()

    def _guarded(
        self, name: str, payload: bytes, now: float, done: int, heard: list[Message] | None = None
    ) -> int | None:
        with self._guard.holding(payload) as harmless:
            if harmless:
                return self._engine.receive(name, payload, now, done, heard)
        self._engine.set_aside(name, payload, SystemError("the process died; see last-crash.log"), None)
        return None
