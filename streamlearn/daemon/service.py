"""The daemon's loop. A turn takes what has arrived, commits it with its answers, and then lets both be known.

A turn is short and never yields to the event loop, so whatever else runs there sees only committed state,
unless the disk is failing. Then the commit is tried until it succeeds, and nothing more is taken meanwhile.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf

import structlog

from streamlearn.bus.broker import Broker
from streamlearn.bus.receipts import Receipts
from streamlearn.bus.roll_call import AlreadyServed, RollCall
from streamlearn.bus.sender import Outgoing
from streamlearn.bus.session import Session
from streamlearn.bus.signals import race
from streamlearn.daemon.compiler import Compiler
from streamlearn.daemon.crash_guard import CrashGuard
from streamlearn.daemon.home_assistant import HomeAssistant
from streamlearn.daemon.intake import Intake
from streamlearn.daemon.losses import Losses
from streamlearn.daemon.outlet import Outlet
from streamlearn.daemon.refusals import Refusals
from streamlearn.daemon.replies import Replies
from streamlearn.daemon.states import States
from streamlearn.engine.checked_settings import CheckedSettings
from streamlearn.engine.engine import Engine
from streamlearn.messages import Rejection
from streamlearn.store.database import CannotWrite
from streamlearn.store.store import Store

log = structlog.get_logger()
STALL_SECONDS = 60.0
_TICK, _STATES_PER_TICK = 0.05, 10  # 200 states a second
_TURN = 0.025  # seconds, after which a turn takes no further payload
_SLICE = 0.01  # seconds of rebuilding in a turn
_BUSY = 10_000  # unconfirmed messages; beyond it, states wait
_GRACE, _LONGEST_GRACE = 0.25, 2.0  # seconds for queued senders to be heard before overdue deadlines are met
_AWAY = 10.0  # a pause this long is time spent down


class Service:
    def __init__(
        self,
        store: Store,
        engine: Engine,
        broker: Broker,
        guard: CrashGuard,
        compiler: Compiler,
        roll_call: RollCall,
    ) -> None:
        self.store, self.engine, self.compiler = store, engine, compiler
        self.settings = settings = engine.settings
        outbox, receipts, parked, postponed = map(store.queue, ("outbox", "receipts", "parked", "postponed"))
        stored = {id: payload for id, _, payload in receipts.read(inf)}
        self.session = Session(broker, settings, store.identity, Receipts(receipts, stored), roll_call, self)
        self.link = self.session.link
        self.refusals = Refusals(self.link.sender, parked, settings.prefix)
        self.outlet = Outlet(outbox, settings.prefix, self.refusals.publish)
        self.losses = store.remembered("losses", Losses)
        self.disk_trouble = ""
        self.on_processed: Callable[[float, int], None] | None = None  # seconds, for that many messages
        self._replies = Replies(engine, self.outlet, store.queue("askers"))
        self._intake = Intake(engine, postponed, compiler, guard, self._replies)
        self._home_assistant = None
        if settings.home_assistant:
            self._home_assistant = home = HomeAssistant(engine, self.session.status_topic)
            self.session.follow(home.filters, home.hear)
        self._states = States(self.engine, settings.prefix, self._home_assistant)
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._timer: asyncio.TimerHandle | None = None
        self._awake_at = self._resumed_at = self._patient_until = self._retry_at = self._rebuilt_at = 0.0
        self._progress_at = time.monotonic()
        self._ticking = self._stopping = False

    def trouble(self) -> str:
        """Why the daemon is not ready; empty when it is."""
        return self.disk_trouble or self.session.trouble() or self.refusals.trouble()

    def is_stalled(self) -> bool:
        return time.monotonic() - self._progress_at > STALL_SECONDS

    async def run(self, stop: asyncio.Event) -> None:
        async def until_stopped() -> None:
            await stop.wait()
            await self._say_goodbye()

        async def until_failed() -> None:
            try:
                await self._failure
            except AlreadyServed:
                self._say(b"offline")
                await self.link.drain(3.0)
                raise

        self.session.map_topics(self.engine.checked.router.filters())
        try:
            await race(self.session.run(), self._tick(), until_stopped(), until_failed())
        finally:
            self._stopping = True
            self._retry_at = inf

    def reconfigure(self, checked: CheckedSettings) -> None:
        """Changes nothing if it raises: `SettingsError` when a stream cannot follow, or `Compiling`."""
        self.turn()  # a tick that is due belongs to the old settings
        self.engine.configure(checked, time.time())
        self.settings = checked.settings
        self.session.map_topics(checked.router.filters())
        if self._home_assistant:
            self._home_assistant.announce_again()
        self.turn()

    def on_activity(self) -> None:
        if self.session.has_input() or self.session.has_readings() or not self._ticking:
            self.turn()
        else:  # only confirmations, which can wait for the next commit
            self.outlet.publish()
            self.link.flush()

    def on_ready(self) -> None:
        self._say(b"online")
        self.engine.changed.update(dict.fromkeys(self.engine.streams))  # it may have lost what it retained
        if self._home_assistant:
            self._home_assistant.announce_again()

    def on_session_lost(self) -> None:
        self.engine.counters.sessions_lost += 1
        self.losses.session_lost_at = time.time()

    def on_dropped(self, count: float) -> None:
        self.losses.hear_dropped(count, time.time())

    def on_passed_over(self, stream: str, rejection: Rejection) -> None:
        self.engine.counters.count(rejection.reason)
        self.outlet.report(stream, rejection, time.time())

    def publish(self, messages: list[Outgoing]) -> None:
        self.refusals.publish(messages)

    def _say(self, status: bytes) -> None:
        self.publish([Outgoing(self.session.status_topic.encode(), status, retain=True)])

    async def _tick(self) -> None:
        sender, confirmed = self.link.sender, 0
        while True:
            await asyncio.sleep(_TICK)
            self.turn()
            has_work = self.disk_trouble or self.session.has_input() or sender.in_flight()
            if not has_work or sender.confirmed > confirmed:
                self._progress_at, confirmed = time.monotonic(), sender.confirmed
            if self.disk_trouble:
                continue
            self.session.settle()
            if self.link.ready and sender.backlog() < _BUSY:
                self.refusals.retry()
                self.refusals.publish(self._states.due(time.monotonic(), _STATES_PER_TICK))
                self.link.flush()

    async def _say_goodbye(self) -> None:
        self._stopping = True
        if not self.disk_trouble:
            self.refusals.publish(self._states.due(time.monotonic() + 1.0, most=200))
            self.session.settle()
        self._say(b"offline")
        await self.link.drain(3.0)
        self.engine.save(everything=True)
        with suppress(CannotWrite):  # what it holds was never acknowledged
            self.engine.commit()

    def turn(self) -> None:
        """An error that the engine lets through ends the daemon, with nothing more committed."""
        try:
            self._turn()
        except Exception as error:
            self._retry_at = inf
            if not self._failure.done():
                self._failure.set_exception(error)

    def _turn(self) -> None:
        started, taken, rebuilding = time.monotonic(), 0, False
        if started < self._retry_at:
            return
        if self.disk_trouble or self._stopping:
            self.session.put_off_readings()
        else:
            now = time.time()
            taken = self._take_inputs(started, now)
            taken += self._keep_time(started, now, busy=taken > 0)
            if rebuilding := bool(self.engine.stale) and not (taken and self._rebuilt_at > started - _TICK):
                self._rebuild()
        if self._commit() and (taken or rebuilding):
            self._progress_at = time.monotonic()
            if self.on_processed and taken:
                self.on_processed(self._progress_at - started, taken)
            if self.session.has_input() or self.engine.stale or self._intake.ready():
                self._wake_in(0)

    def _rebuild(self) -> None:
        """One slice. While there is input, most turns go without."""
        until = time.monotonic() + _SLICE
        self.engine.rebuild(lambda: time.monotonic() > until)
        self._rebuilt_at = time.monotonic()

    def _commit(self) -> bool:
        self.outlet.before_commit()
        self.session.before_commit()
        try:
            self.engine.commit()
        except CannotWrite as error:
            if not self.disk_trouble:
                log.error("nothing is acknowledged until the store can be written", cause=str(error))
            self.disk_trouble, self._retry_at = str(error), time.monotonic() + 0.5
            return False
        if self.disk_trouble:
            log.info("the store can be written again")
            self.disk_trouble = ""
        self.outlet.after_commit()
        self.session.after_commit()
        return True

    def _take_inputs(self, started: float, now: float) -> int:
        taken = self._intake.catch_up(now, until=started + _TURN)
        receive, until = self._intake.receive, time.monotonic() + _TURN
        for name, payload, tried_before, asker in self.session.inputs():
            receive(name, payload, now, tried_before, asker)
            taken += 1
            if time.monotonic() > until:
                break
        self._replies.collect(now)
        return taken

    def _keep_time(self, clock: float, now: float, busy: bool) -> int:
        """Take readings, and meet deadlines and ticks, but only while every sender can be heard."""
        engine, ticking = self.engine, not self.session.trouble()
        if ticking and (not self._ticking or abs(now - self._awake_at) > _AWAY):
            engine.resume(now)
            self._resumed_at, self._patient_until = clock, clock + _GRACE
        self._ticking, self._awake_at = ticking, now
        if not ticking:
            self.session.put_off_readings()
            return 0
        readings = self.session.readings()
        for topic, payload, retained in readings:
            engine.observe(topic, payload, now, retained)
        if engine.due() < now:
            if clock >= self._patient_until:
                engine.advance(now)
            elif busy:  # the backlog is still coming in
                self._patient_until = min(clock + _GRACE, self._resumed_at + _LONGEST_GRACE)
        self._replies.collect(now)
        if 0 <= (delay := engine.due() - now) < _TICK:
            self._wake_in(delay)
        return len(readings)

    def _wake_in(self, delay: float) -> None:
        """Take a turn sooner than the next tick would."""
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(delay, self.turn)
