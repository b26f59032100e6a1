"""The daemon's loop. A turn takes what has arrived, commits it, publishes the answers, and acknowledges.

A turn never yields to the event loop, so whatever else runs there sees only committed state, unless the disk
is failing. Then the turn is tried again until its commit succeeds, and nothing more is taken meanwhile.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import structlog

from streamlearn.bus.broker import Broker
from streamlearn.bus.client import Connection
from streamlearn.bus.link import Link, Outgoing
from streamlearn.bus.packets import REDELIVERED, RETAINED, Delivery
from streamlearn.bus.signals import race
from streamlearn.daemon.crash_guard import CrashGuard
from streamlearn.daemon.outlet import STATE_TICK, Outlet
from streamlearn.engine.plan import Plan
from streamlearn.messages import Rejection
from streamlearn.settings import size_in_bytes
from streamlearn.store.database import CannotWrite
from streamlearn.store.store import Store

log = structlog.get_logger()
_DROPPED = "$SYS/broker/publish/messages/dropped"
_LONGEST_BACKLOG = 10_000  # unconfirmed answers; beyond it, input waits
_GRACE, _LONGEST_GRACE = 0.25, 2.0  # seconds for queued senders to be heard before overdue deadlines are met
_AWAY = 10.0  # a pause this long is time spent down


class Service:
    def __init__(self, store: Store, broker: Broker, guard: CrashGuard) -> None:
        self.store, self.engine = store, store.engine
        self.settings = settings = store.engine.plan.settings
        client_id, largest = (
            settings.client_id or store.identity.client_id,
            size_in_bytes(settings.limits.payload),
        )
        self.link = Link(broker, client_id, largest, persistent=True)
        # Mapped topics come over a session of their own that the broker forgets, so none is ever stale.
        self.readings = Link(broker, f"{client_id}-readings", largest)
        self.outlet = Outlet(self.link, store, settings.prefix)
        self.disk_trouble = ""
        self.broker_dropped: float | None = None  # the broker's own count, where it tells
        self.on_processed: Callable[[float, int], None] | None = None  # seconds, for that many messages
        self.failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._guard = guard
        self._status = f"{settings.prefix}/status/{client_id}"
        self.link.will = self._status, b"offline"
        self.link.on_activity = self.readings.on_activity = self.turn
        self._stream_of = lru_cache(maxsize=250_000)(self._find_stream)
        self._timer: asyncio.TimerHandle | None = None
        self._listener: asyncio.Task[None] | None = None
        self._awake_at = self._resumed_at = self._patient_until = self._retry_at = 0.0
        self._ticking = self._stopping = False

    def trouble(self) -> str:
        """Why the daemon is not ready; empty when it is."""
        readings = self._listener is not None and not self.readings.ready and self.readings.trouble
        link = not self.link.ready and (self.link.trouble or "not connected")
        return self.disk_trouble or link or readings or self.outlet.refusal

    async def run(self, stop: asyncio.Event) -> None:
        async def until_stopped() -> None:
            await stop.wait()
            await self._say_goodbye()

        self._listen()
        try:
            await race(self.link.run(self._on_connect), self._tick(), until_stopped(), self.failure)
        finally:
            self._stopping = True
            if self._listener:
                self._listener.cancel()
                await asyncio.wait([self._listener])

    def reconfigure(self, plan: Plan) -> None:
        """Raises `SettingsError`, and changes nothing, if a stream cannot follow."""
        self.turn()  # a tick that is due belongs to the old settings
        before = self.engine.plan.router.filters()
        self.store.configure(plan, time.time())
        self.settings = plan.settings
        if plan.router.filters() != before:
            self._listen()
        self.turn()

    def _listen(self) -> None:
        previous, filters = self._listener, self.engine.plan.router.filters()

        async def listen() -> None:
            if previous:
                await asyncio.wait([previous])
            await self.readings.run(lambda connection: connection.subscribe_all(filters, qos=0))

        if previous:
            previous.cancel()
        self._listener = asyncio.create_task(listen()) if filters else None

    async def _on_connect(self, connection: Connection) -> None:
        identity, wanted = self.store.identity, self.settings.round_topics()
        if identity.session == self.link.client_id and not connection.session_present:
            self.engine.counters.sessions_lost += 1
            log.warning("the broker lost our session, and what was queued in it; senders can safely resend")
        stats = [_DROPPED] * self.settings.broker_stats
        if stale := [old for old in identity.subscriptions if old not in wanted + stats]:
            await connection.unsubscribe(stale)
        identity.session, identity.subscriptions = self.link.client_id, wanted + stats
        self.turn()
        await connection.subscribe_all(wanted, qos=1)
        await connection.subscribe_all(stats, qos=0, required=False)
        self.link.publish(Outgoing(self._status.encode(), b"online", retain=True))
        self.engine.changed.update(dict.fromkeys(self.engine.streams))  # it may have lost what it retained
        log.info("subscribed", broker=str(self.link.broker), topics=wanted, client_id=self.link.client_id)

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(STATE_TICK)
            self.outlet.retry_refused(time.monotonic())
            self.turn()
            if self.link.ready and not self.disk_trouble and self.link.backlog() < _LONGEST_BACKLOG:
                self.outlet.publish_states(time.monotonic())
                self.link.flush()

    async def _say_goodbye(self) -> None:
        self._stopping = True
        if not self.disk_trouble:
            self.outlet.publish_states(time.monotonic() + 1.0, most=200)
        self.link.publish(Outgoing(self._status.encode(), b"offline", retain=True))
        await self.link.drain(3.0)
        self.store.save_all()
        with suppress(CannotWrite):  # what it holds was never acknowledged
            self.store.commit()

    def turn(self) -> None:
        try:
            self._turn()
        except Exception as error:
            self._stopping = True
            if not self.failure.done():
                self.failure.set_exception(error)

    def _turn(self) -> None:
        started, taken = time.monotonic(), 0
        if self.failure.done() or started < self._retry_at:
            return
        blocked = self.disk_trouble or self.link.backlog() + len(self.outlet.refused) > _LONGEST_BACKLOG
        if not blocked and not self._stopping:
            taken = self._take(started)
        else:
            self.readings.take()  # of no use by the time we could stamp them
        try:
            self.store.commit()
        except CannotWrite as error:
            if not self.disk_trouble:
                log.error("nothing is acknowledged until the store can be written", cause=str(error))
            self.disk_trouble, self._retry_at = str(error), started + 0.5
            return
        if self.disk_trouble:
            log.info("the store can be written again")
            self.disk_trouble = ""
        self.outlet.release()
        self.link.acknowledge()
        self.link.flush()
        if taken and self.on_processed:
            self.on_processed(time.monotonic() - started, taken)

    def _take(self, clock: float) -> int:
        engine, now, deliveries = self.engine, time.time(), self.link.take()
        if deliveries:
            self._receive(deliveries, now)
            self.outlet.hold(engine.take_answers(), now)
        ticking = self.link.ready and (self._listener is None or self.readings.ready)
        if ticking and (not self._ticking or abs(now - self._awake_at) > _AWAY):
            engine.resume(now)
            self._resumed_at, self._patient_until = clock, clock + _GRACE
        self._ticking, self._awake_at = ticking, now
        if not ticking:
            return len(deliveries)
        readings = self.readings.take()
        for topic, payload, _, flags in readings:
            if not flags & RETAINED:
                engine.observe(topic.decode(errors="replace"), payload, now)
        if engine.due() < now:
            if clock >= self._patient_until:
                engine.advance(now)
            elif deliveries:  # the backlog is still coming in
                self._patient_until = min(clock + _GRACE, self._resumed_at + _LONGEST_GRACE)
        if engine.answers:
            self.outlet.hold(engine.take_answers(), now, promised=True)
        self._wake_for(engine.due() - now)
        return len(deliveries) + len(readings)

    def _wake_for(self, delay: float) -> None:
        """Meet a deadline sooner than the next tick would."""
        if 0 <= delay < STATE_TICK and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(delay, self._on_timer)

    def _on_timer(self) -> None:
        self._timer = None
        self.turn()

    def _receive(self, deliveries: list[Delivery], now: float) -> None:
        engine = self.engine
        for topic, payload, _, flags in deliveries:
            name = self._stream_of(topic)
            if name is None or flags & RETAINED:
                self._pass_over(topic.decode(errors="replace"), name, payload, now)
            elif not flags & REDELIVERED:
                engine.receive(name, payload, now)
            else:
                with self._guard.holding(payload) as harmless:
                    if harmless:
                        engine.receive(name, payload, now)
                    else:
                        engine.set_aside(
                            name, payload, SystemError("the process died; see last-crash.log"), None
                        )

    def _find_stream(self, topic: bytes) -> str | None:
        root, text = f"{self.settings.prefix}/rounds/", topic.decode(errors="replace")
        name = text[len(root) :]
        return name if f"{text}/".startswith(root) and self.settings.serves(name) else None

    def _pass_over(self, topic: str, name: str | None, payload: bytes, now: float) -> None:
        if topic == _DROPPED:
            with suppress(ValueError):
                self.broker_dropped = float(payload)
            return
        rejection = Rejection(
            "retained", "a retained message is old news; publish rounds without retain", None
        )
        if name is None:
            rejection = Rejection(
                "not_served", "queued for a subscription that the settings no longer name", None
            )
        self.engine.count(rejection.reason)
        self.outlet.report(topic if name is None else name, rejection, now)
