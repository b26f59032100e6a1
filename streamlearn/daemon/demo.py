"""The demo: an embedded broker, the real daemon and simulated streams, all on loopback."""

import asyncio
import logging
import socket
import tempfile
import warnings
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from pathlib import Path

from amqtt.broker import Broker
from msgspec.structs import replace

from streamlearn.bus.link import Link
from streamlearn.bus.publisher import Pace, Publisher
from streamlearn.bus.signals import race, stop_event
from streamlearn.daemon.main import daemon
from streamlearn.messages import Recorded, Summary
from streamlearn.settings import Settings, StreamSettings, overlay
from streamlearn.simulations import simulate

STREAM = "market"
# Each stream's scenario, and the settings that make it what it is.
_STREAMS = {
    STREAM: ("market", StreamSettings(rule="auto")),
    "market-rwm": ("market", StreamSettings(rule="rwm")),
    "load": ("load", StreamSettings(quantiles=(0.1, 0.9))),
}
_ROUNDS = 3_000
Summaries = dict[str, Summary]


@asynccontextmanager
async def embedded_broker() -> AsyncIterator[str]:
    """An MQTT 3.1.1 broker on a free port; gives its URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    anyone = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    with warnings.catch_warnings(action="ignore"):
        broker = Broker({"listeners": {"default": {"type": "tcp", "bind": address}}, "plugins": anyone})
    await broker.start()
    try:
        yield f"mqtt://{address}"
    finally:
        await broker.shutdown()


def _rounds(count: int) -> Iterator[Recorded]:
    """The streams take turns."""
    for turn in zip(*(simulate(scenario, count) for scenario, _ in _STREAMS.values()), strict=True):
        yield from (replace(line, stream=name) for name, line in zip(_STREAMS, turn, strict=True))


async def run_demo(
    settings: Settings,
    rounds: int | None,
    rate: float | None,
    announce: Callable[[str, str], None],
    watch: Callable[[Summaries], None],
) -> Summaries:
    """Without `rounds`, it keeps serving after the feed has ended. The user's settings are the market's."""
    stop, pace = stop_event(), Pace(rate and rate * len(_STREAMS))
    streams = {name: its for name, (_, its) in _STREAMS.items()}
    streams[STREAM] = overlay(streams[STREAM], settings.defaults)
    settings = replace(settings, defaults=StreamSettings(seed=settings.defaults.seed), streams=streams)
    with tempfile.TemporaryDirectory(prefix="streamlearn-demo-") as state_dir:
        async with (
            embedded_broker() as url,
            daemon(replace(settings, broker=url), Path(state_dir), ask_first=False) as (service, page),
        ):

            def summaries() -> Summaries:
                return {name: stream.core.summary() for name, stream in service.engine.streams.items()}

            async def feed() -> None:
                while service.trouble():
                    await asyncio.sleep(0.02)
                announce(url, page)
                publisher = Publisher(Link.passing(service.settings), settings.prefix, pace)
                await publisher.run(_rounds(rounds or _ROUNDS))
                if rounds is None:
                    await stop.wait()

            async def keep_watching() -> None:
                while not stop.is_set():
                    watch(summaries())
                    await asyncio.sleep(0.1)

            async def perform() -> None:
                await race(feed(), keep_watching())
                stop.set()
                await asyncio.Future()  # until the service has stopped

            await race(service.run(stop), perform())
            return summaries()
