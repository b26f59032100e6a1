"""The daemon's HTTP server."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from aiohttp import web

from streamlearn.daemon import metrics, page
from streamlearn.daemon.service import Service
from streamlearn.errors import SettingsError, StreamlearnError


@asynccontextmanager
async def serving(service: Service, listen: str) -> AsyncIterator[str]:
    """Serve on HOST:PORT, and give the URL."""

    async def healthy(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        trouble = service.trouble()
        return web.Response(text=f"{trouble or 'ready'}\n", status=503 if trouble else 200)

    app = web.Application()
    app.add_routes([web.get("/healthz", healthy), web.get("/readyz", ready)])
    app.add_routes([*metrics.routes(service), *page.routes(service)])
    host, port = _address(listen)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1.0)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise StreamlearnError(f"cannot listen on {listen}: {error.strerror}; change --listen") from None
        yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def _address(listen: str) -> tuple[str, int]:
    try:
        address = urlsplit(f"//:{listen}" if listen.isdigit() else f"//{listen}")
        if address.port is not None:
            return address.hostname or "127.0.0.1", address.port
    except ValueError:
        pass
    raise SettingsError(f"listen is HOST:PORT, such as 127.0.0.1:9807, not {listen!r}")
