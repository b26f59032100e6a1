"""Keeps two daemons from serving one stream, by asking on `<prefix>/daemons` who is there.

A daemon asks before it starts, and again at every connection. An older one that shares a stream with it
answers, and it leaves. Only an answer to this very process counts, so nothing that a dead daemon left on the
broker, retained or queued, can turn anyone away.
"""

import asyncio
import os
import secrets
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import msgspec
import structlog
from msgspec import Struct
from msgspec.structs import replace

from streamlearn.bus.broker import Broker
from streamlearn.bus.link import Link
from streamlearn.bus.sender import Outgoing
from streamlearn.errors import BrokerError, StreamlearnError
from streamlearn.settings import Settings

log = structlog.get_logger()
_TO_CONNECT, _TO_ANSWER = 3.0, 0.4  # seconds; a later answer is heard at the first connection
_NOT_STARTED = 1e18  # younger than any daemon, whatever the clocks say
_LARGEST = 2**20  # bytes


class AlreadyServed(StreamlearnError):
    """Another daemon serves a stream that this one would."""


class Call(Struct):
    process: str  # random
    since: float
    client_id: str
    host: str
    pid: int
    subtrees: list[str]
    answers: str | None = None  # the process that asked; None in a question


class RollCall:
    def __init__(self, settings: Settings, client_id: str) -> None:
        self.topic = f"{settings.prefix}/daemons"
        self.allowed = True  # until the broker says otherwise
        where = socket.gethostname(), os.getpid()
        self._me = Call(secrets.token_hex(8), time.time(), client_id, *where, settings.subtrees)

    def question(self) -> Outgoing:
        return self._outgoing(self._me)

    def hear(self, payload: bytes) -> list[Outgoing]:
        """What to say to that. Raises `AlreadyServed` if it tells us to leave."""
        try:
            me, other = self._me, msgspec.json.decode(payload, type=Call)
        except (ValueError, RecursionError, msgspec.DecodeError):
            return []
        shared = [theirs for theirs in other.subtrees if any(overlap(theirs, our) for our in me.subtrees)]
        if other.process == me.process or not shared or other.answers not in (None, me.process):
            return []
        if other.answers:
            raise AlreadyServed(
                f"the daemon {other.client_id} (process {other.pid} on {other.host}) already serves "
                f"{shared[0]!r}; stop it, give each its own --streams, or use --standby on its --state-dir"
            )
        if (me.since, me.process) > (other.since, other.process):
            return [self.question()]
        return [self._outgoing(replace(me, answers=other.process))]

    @asynccontextmanager
    async def before_starting(self, broker: Broker) -> AsyncIterator[None]:
        """Ask, and let the caller get ready while the answers come in.

        It takes a connection of its own, since a copy of a running daemon's store has that one's client id.
        """
        link, asked = Link(broker, f"{self._me.client_id}-asking", _LARGEST), asyncio.Event()
        refusals: list[str] = []
        link.sender.on_refused = lambda _, __, cause: refusals.append(cause)

        async def ask() -> None:
            link.sender.publish(self._outgoing(replace(self._me, since=_NOT_STARTED)))
            await link.drain(_TO_CONNECT)
            asked.set()
            await asyncio.sleep(0 if refusals else _TO_ANSWER)

        async def call() -> None:
            try:
                with suppress(BrokerError):  # once could be a cut
                    return await link.while_connected([self.topic], ask)
                if link.was_let_in:  # if not, the session will say why
                    await link.while_connected([self.topic], ask)
            except BrokerError as error:
                refusals.append(str(error))
            finally:
                asked.set()

        calling = asyncio.create_task(call())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(asked.wait(), _TO_CONNECT)
            yield
            await asyncio.wait([calling], timeout=_TO_ANSWER)
        finally:
            calling.cancel()
            await asyncio.wait([calling])
        heard = [payload for _, payload, *_ in link.take()]  # our own question, at least
        for payload in heard:
            self.hear(payload)
        self.allowed = not refusals
        if link.was_let_in and not heard:
            cause = refusals[0] if refusals else "nothing came back"
            log.warning(f"a second daemon would go unnoticed; allow {self.topic} in the ACL", cause=cause)

    def _outgoing(self, call: Call) -> Outgoing:
        return Outgoing(self.topic.encode(), msgspec.json.encode(call))


def overlap(first: str, second: str) -> bool:
    """Whether some topic matches both filters."""
    ones, others = first.split("/"), second.split("/")
    for one, other in zip(ones, others, strict=False):
        if "#" in (one, other):
            return True
        if one != other and "+" not in (one, other):
            return False
    return ones[len(others) :] + others[len(ones) :] in ([], ["#"])
