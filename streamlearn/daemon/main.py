"""Starting, reloading and stopping the daemon."""

import asyncio
import gc
import signal
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import structlog
from msgspec.structs import replace

from streamlearn import __version__
from streamlearn.bus.broker import Broker
from streamlearn.bus.signals import race, stop_event
from streamlearn.daemon.compiler import Compiler, load_likely_rules
from streamlearn.daemon.crash_guard import guarding
from streamlearn.daemon.service import Service
from streamlearn.daemon.web import Site
from streamlearn.engine.checked_settings import check_settings
from streamlearn.engine.engine import Engine
from streamlearn.errors import StreamlearnError
from streamlearn.settings import Settings
from streamlearn.store.store import Store

log = structlog.get_logger()
HISTORY_POINTS = 128
_REMARK_PAUSE = 1.0  # seconds in which repeats of a remark are only added up
_RELOADED = ("defaults", "streams", "limits", "journal_size", "metrics_streams", "metrics_experts")


@asynccontextmanager
async def daemon(settings: Settings, state_dir: Path) -> AsyncIterator[tuple[Service, str]]:
    """A service ready to run, and the URL of its HTTP server, which answers from the start."""
    checked, broker = check_settings(settings), Broker.from_settings(settings)
    async with AsyncExitStack() as stack:
        compiler = await stack.enter_async_context(Compiler())
        site = Site(compiler, str(broker), settings.prefix)
        url = await stack.enter_async_context(site.serving(settings.listen))
        store = stack.enter_context(Store.open(state_dir))
        guard = stack.enter_context(guarding(state_dir))
        options = store.identity.seed, HISTORY_POINTS, settings.metrics_streams, _REMARK_PAUSE
        engine = await compiler.patiently(lambda: Engine(store, *options))
        await compiler.patiently(lambda: load_likely_rules(checked))
        await compiler.patiently(lambda: engine.configure(checked, time.time()))
        service = Service(store, engine, broker, guard, compiler)
        gc.freeze()  # or each full collection would walk all of Numba, and stall a prediction
        site.show(service)
        stack.callback(site.show, None)  # before the store closes
        yield service, url


async def run(settings: Settings, state_dir: Path, read_settings: Callable[[], Settings]) -> None:
    """Serve until SIGTERM or Ctrl-C. SIGHUP reads the settings again."""
    stop, hangup, started = stop_event(), asyncio.Event(), asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hangup.set)

    async def reload_on_hangup(service: Service) -> None:
        while await hangup.wait():
            hangup.clear()
            await _reload(service, read_settings)

    async def serve() -> None:
        async with daemon(settings, state_dir) as (service, url):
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


async def _reload(service: Service, read_settings: Callable[[], Settings]) -> None:
    """The old settings keep running while any rule that the new ones need is compiled."""
    try:
        fresh = read_settings()
        merged = replace(service.settings, **{name: getattr(fresh, name) for name in _RELOADED})
        checked = check_settings(merged)
        await service.compiler.patiently(lambda: load_likely_rules(checked))
        await service.compiler.patiently(lambda: service.reconfigure(checked))
    except StreamlearnError as error:
        log.error("settings not reloaded; the old ones keep running", cause=str(error))
        return
    waiting = [name for name in Settings.__struct_fields__ if getattr(fresh, name) != getattr(merged, name)]
    log.info("settings reloaded", **({"need_a_restart": waiting} if waiting else {}))
