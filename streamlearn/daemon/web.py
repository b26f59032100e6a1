"""The daemon's HTTP server."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from streamlearn.daemon import metrics, page
from streamlearn.daemon.compiler import Compiler
from streamlearn.daemon.service import Service
from streamlearn.errors import SettingsError, StreamlearnError


class Site:
    """It answers before there is a service to show, since starting may take a compilation."""

    def __init__(self, compiler: Compiler, broker: str, prefix: str) -> None:
        self._page = page.Page(compiler, broker, prefix)
        self._service: Service | None = None
        self._scrape: Handler = self._ready

    def show(self, service: Service | None) -> None:
        self._service = self._page.service = service
        self._scrape = metrics.handler(service) if service else self._ready

    async def _healthy(self, _: web.Request) -> web.Response:
        if self._service and self._service.is_stalled():
            cause = self._service.trouble() or "the broker confirms nothing"
            return web.Response(text=f"there is work and no progress: {cause}\n", status=503)
        return web.Response(text="ok\n")

    async def _ready(self, _: web.Request) -> web.Response:
        trouble = self._page.trouble()
        return web.Response(text=f"{trouble or 'ready'}\n", status=503 if trouble else 200)

    async def _metrics(self, request: web.Request) -> web.StreamResponse:
        return await self._scrape(request)

    @asynccontextmanager
    async def serving(self, listen: str, patience: float = 0.0) -> AsyncIterator[str]:
        """Serve on HOST:PORT, and give the URL. Wait `patience` seconds for the port to be free."""
        app = web.Application()
        app.add_routes([web.get("/healthz", self._healthy), web.get("/readyz", self._ready)])
        app.add_routes([web.get("/metrics", self._metrics), *self._page.routes()])
        host, port = address_of(listen)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1.0)
        await runner.setup()
        try:
            try:
                await _listen(runner, host, port, time.monotonic() + patience)
            except OSError as error:
                raise StreamlearnError(
                    f"cannot listen on {listen}: {error.strerror}; change --listen"
                ) from None
            yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()


async def _listen(runner: web.AppRunner, host: str, port: int, until: float) -> None:
    while True:
        site = web.TCPSite(runner, host, port)
        try:
            return await site.start()
        except OSError:
            await site.stop()
            if time.monotonic() >= until:
                raise
        await asyncio.sleep(0.02)


def address_of(listen: str) -> tuple[str, int]:
    try:
        address = urlsplit(f"//:{listen}" if listen.isdigit() else f"//{listen}")
        if address.port is not None:
            return address.hostname or "127.0.0.1", address.port
    except ValueError:
        pass
    raise SettingsError(f"listen is HOST:PORT, such as 127.0.0.1:9807, not {listen!r}")
