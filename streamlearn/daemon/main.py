"""Starting, reloading and stopping the daemon."""

import asyncio
import gc
import signal
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import structlog
from msgspec.structs import replace

from streamlearn import __version__
from streamlearn.bus.broker import Broker
from streamlearn.bus.signals import stop_event
from streamlearn.daemon.crash_guard import guarding
from streamlearn.daemon.service import Service
from streamlearn.daemon.web import serving
from streamlearn.engine.plan import Plan, make_plan
from streamlearn.errors import SettingsError
from streamlearn.learner.recipe import possible_kinds, rule_for
from streamlearn.messages import Kind
from streamlearn.rules import kernel
from streamlearn.rules.rule import Rule
from streamlearn.settings import Settings
from streamlearn.store.store import Store

log = structlog.get_logger()
HISTORY_POINTS = 128
_RELOADED = ("defaults", "streams", "limits", "journal_size", "metrics_streams", "metrics_experts")


@asynccontextmanager
async def daemon(settings: Settings, state_dir: Path) -> AsyncIterator[tuple[Service, str]]:
    """A service ready to run, and the URL of its HTTP server."""
    kernel.compile_elsewhere = _compile_in_a_child
    plan, broker = make_plan(settings), Broker.from_settings(settings)
    with Store.open(state_dir, HISTORY_POINTS) as store, guarding(state_dir) as guard:
        store.engine.history_streams = settings.metrics_streams
        store.configure(plan, time.time())
        service = Service(store, broker, guard)
        async with serving(service, settings.listen) as url:
            _load_likely_rules(plan)
            gc.freeze()  # or each full collection would walk all of Numba, and stall a prediction
            yield service, url


def _compile_in_a_child(rule: Rule, kind: Kind) -> None:
    """The compiler takes over 100 MB, and never gives them back."""
    code = f"from streamlearn import Learner; Learner(rule={rule.name!r}).new_book({kind!r}, False)"
    subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, check=False)


def _load_likely_rules(plan: Plan) -> None:
    """So that the first round does not wait for the compiler."""
    for section in (plan.settings.defaults, *map(plan.settings.for_stream, plan.settings.streams)):
        kinds = possible_kinds(section.learning())
        kind = "number" if section.outcome and "number" in kinds else kinds[0]
        if rule := rule_for(section.learning(), kind):
            kernel.kernel_for(rule, kind)


async def run(settings: Settings, state_dir: Path, read_settings: Callable[[], Settings]) -> None:
    """Serve until SIGTERM or Ctrl-C. SIGHUP reads the settings again."""
    loop, stop, hangups = asyncio.get_running_loop(), stop_event(), asyncio.Event()
    loop.add_signal_handler(signal.SIGHUP, hangups.set)
    async with daemon(settings, state_dir) as (service, url):
        log.info(
            "started",
            version=__version__,
            http=url,
            state_dir=str(state_dir),
            streams=len(service.engine.streams),
        )
        loop.add_signal_handler(signal.SIGHUP, _reload, service, read_settings)
        if hangups.is_set():
            _reload(service, read_settings)
        await service.run(stop)
    log.info("stopped")


def _reload(service: Service, read_settings: Callable[[], Settings]) -> None:
    try:
        fresh = read_settings()
        merged = replace(service.settings, **{name: getattr(fresh, name) for name in _RELOADED})
        service.reconfigure(make_plan(merged))
    except SettingsError as error:
        log.error("settings not reloaded; the old ones keep running", cause=str(error))
        return
    waiting = [name for name in Settings.__struct_fields__ if getattr(fresh, name) != getattr(merged, name)]
    log.info("settings reloaded", **({"need_a_restart": waiting} if waiting else {}))
