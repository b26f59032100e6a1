"""Starting, reloading and stopping the daemon."""

import asyncio
import gc
import signal
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from pathlib import Path

import structlog
from msgspec.structs import replace

from streamlearn import __version__
from streamlearn.bus.broker import Broker
from streamlearn.bus.roll_call import RollCall
from streamlearn.bus.signals import race, stop_event
from streamlearn.daemon.compiler import Compiler, load_likely_rules
from streamlearn.daemon.crash_guard import guarding
from streamlearn.daemon.service import Service
from streamlearn.daemon.standby import stand_by
from streamlearn.daemon.web import Site, address_of
from streamlearn.engine.checked_settings import CheckedSettings, check_settings
from streamlearn.engine.engine import Engine
from streamlearn.errors import StreamlearnError
from streamlearn.learner.history.history import LIVE_POINTS
from streamlearn.settings import Settings
from streamlearn.store.store import Store

log = structlog.get_logger()
_REMARK_PAUSE = 1.0  # seconds in which repeats of a remark are only added up
_PORT_PATIENCE = 10.0  # seconds; a daemon that stops lets go of the directory before the port
_RELOADED = (
    "defaults",
    "streams",
    "limits",
    "journal_size",
    "metrics_streams",
    "metrics_experts",
    "reply_topics",
)


@asynccontextmanager
async def daemon(
    settings: Settings,
    state_dir: Path,
    standby: Callable[[], Settings] | None = None,
    ask_first: bool = True,
) -> AsyncIterator[tuple[Service, str]]:
    """A service ready to run, and the URL of its HTTP server, which answers while the rules load.

    With `standby`, which reads the settings again at the takeover, it first waits for the directory.
    """
    checked, broker = check_settings(settings), Broker.from_settings(settings)
    async with AsyncExitStack() as stack:
        compiler = await stack.enter_async_context(Compiler())
        site, lock = Site(compiler, str(broker), settings.prefix), None
        if standby:
            address_of(settings.listen)  # a slip must show now
            lock = await stand_by(checked, state_dir, compiler)
            stack.callback(lock.close)
        url = await stack.enter_async_context(site.serving(settings.listen, _PORT_PATIENCE if standby else 0))
        store = stack.enter_context(Store.open(state_dir, lock))
        guard = stack.enter_context(guarding(state_dir))
        options = store.identity.seed, LIVE_POINTS, settings.metrics_streams, _REMARK_PAUSE
        roll_call = RollCall(settings, settings.client_id or store.identity.client_id)
        async with roll_call.before_starting(broker) if ask_first else nullcontext():
            engine = await compiler.patiently(lambda: Engine(store, *options, in_slices=True))

            def configure(checked: CheckedSettings) -> None:
                engine.configure(checked, time.time())

            # The other daemon may have reloaded while we stood by.
            if not (standby and await _reload(settings, standby, compiler, configure)):
                await _adopt(checked, compiler, configure)
        service = Service(store, engine, broker, guard, compiler, roll_call)
        gc.freeze()  # or each full collection would walk all of Numba, and stall a prediction
        site.show(service)
        stack.callback(site.show, None)  # before the store closes
        yield service, url


async def run(
    settings: Settings,
    state_dir: Path,
    read_settings: Callable[[], Settings],
    standby: bool = False,
    ask_first: bool = True,
) -> None:
    """Serve until SIGTERM or Ctrl-C. SIGHUP reads the settings again."""
    stop, hangup, started = stop_event(), asyncio.Event(), asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hangup.set)

    async def reload_on_hangup(service: Service) -> None:
        while await hangup.wait():
            hangup.clear()
            await _reload(service.settings, read_settings, service.compiler, service.reconfigure)

    async def serve() -> None:
        async with daemon(settings, state_dir, read_settings if standby else None, ask_first) as (
            service,
            url,
        ):
            started.set()
            streams = len(service.engine.streams)
            log.info("started", version=__version__, http=url, state_dir=str(state_dir), streams=streams)
            await race(service.run(stop), reload_on_hangup(service))

    async def stopped_while_starting() -> None:
        await stop.wait()
        if started.is_set():
            await asyncio.Future()  # the service stops by itself

    await race(serve(), stopped_while_starting())
    log.info("stopped")


async def _adopt(
    checked: CheckedSettings, compiler: Compiler, configure: Callable[[CheckedSettings], None]
) -> None:
    await compiler.patiently(lambda: load_likely_rules(checked))
    await compiler.patiently(lambda: configure(checked))


async def _reload(
    old: Settings,
    read_settings: Callable[[], Settings],
    compiler: Compiler,
    configure: Callable[[CheckedSettings], None],
) -> bool:
    """The old settings keep running while any rule that the new ones need is compiled."""
    try:
        fresh = read_settings()
        merged = replace(old, **{name: getattr(fresh, name) for name in _RELOADED})
        await _adopt(check_settings(merged), compiler, configure)
    except StreamlearnError as error:
        log.error("settings not reloaded; the old ones keep running", cause=str(error))
        return False
    waiting = [name for name in Settings.__struct_fields__ if getattr(fresh, name) != getattr(merged, name)]
    log.info("settings reloaded", **({"need_a_restart": waiting} if waiting else {}))
    return True
