"""The live page, and the JSON that it polls.

Handlers share the event loop with predictions, so their work comes in small pieces with a pause after each.
"""

import asyncio
import time
from typing import Any

import msgspec
from aiohttp import web

from streamlearn.daemon.compiler import Compiler
from streamlearn.daemon.service import Service
from streamlearn.engine.engine import Engine
from streamlearn.messages import Rejection
from streamlearn.report.document import document
from streamlearn.report.views import row, stream_view

_NAMES_AT_A_TIME = 2_000
_MOST_ROWS = 100
_MOST_EXPERTS = 500
_LONGEST_TEXT = 500
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


class Page:
    def __init__(self, compiler: Compiler, broker: str, prefix: str) -> None:
        self.service: Service | None = None  # until the daemon has started
        self._compiler, self._broker, self._prefix = compiler, broker, prefix
        self._document = document("live", "streamlearn", "The same figures are at /metrics.")

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/", self._show_page), web.get("/live.json", self._show_status)]

    def trouble(self) -> str:
        if self.service:
            return self.service.trouble()
        return ", ".join(["starting", *(f"compiling {what}" for what in self._compiler.jobs)])

    async def _show_page(self, _: web.Request) -> web.Response:
        return web.Response(body=self._document, content_type="text/html", charset="utf-8", headers=_HEADERS)

    async def _show_status(self, request: web.Request) -> web.Response:
        offset, count = _whole_number(request, "offset", 0), _whole_number(request, "count", 20)
        status: dict[str, Any] = {
            "broker": self._broker,
            "connected": bool(self.service and self.service.link.ready),
            "trouble": self.trouble(),
            "compiling": list(self._compiler.jobs),
            "topic": f"{self._prefix}/rounds/<stream>",
        }
        if service := self.service:
            query, count = request.query.get("query", ""), min(max(count, 1), _MOST_ROWS)
            status["listing"] = await _listing(service.engine, query, offset, count)
            now, recent = time.time(), service.outlet.recent_rejections
            status["rejections"] = [_rejection(now, *each) for each in reversed(recent)]
            status |= _chosen(service.engine, request.query.get("stream"), now)
        body = msgspec.json.encode(status)
        return web.Response(body=body, content_type="application/json", headers=_HEADERS)


def _whole_number(request: web.Request, name: str, default: int) -> int:
    text = request.query.get(name, str(default))
    if not text.isdecimal() or len(text) > 9:
        raise web.HTTPBadRequest(text=f"{name} is a whole number of up to 9 digits\n")
    return int(text)


async def _listing(engine: Engine, query: str, offset: int, count: int) -> dict[str, Any]:
    """One page of the streams whose names hold `query`, oldest first: sorting them all would be a stall."""
    found = names = list(engine.streams)
    if query := query.lower():
        found = []
        for start in range(0, len(names), _NAMES_AT_A_TIME):
            found += [name for name in names[start : start + _NAMES_AT_A_TIME] if query in name.lower()]
            await asyncio.sleep(0)
    offset = offset if offset < len(found) else 0
    rows = []
    for name in found[offset : offset + count]:
        if stream := engine.streams.get(name):  # it may have gone during a pause
            rows.append(row(name, stream.core.summary()))
        await asyncio.sleep(0)
    return {"rows": rows, "offset": offset, "matched": len(found), "total": len(names)}


def _chosen(engine: Engine, name: str | None, now: float) -> dict[str, Any]:
    """The named stream, or else the oldest."""
    stream = engine.streams.get(name) if name else next(iter(engine.streams.values()), None)
    if stream is None:
        return {"view": None, "idle": None}
    trace = stream.core.trace(engine.history_points)
    return {
        "view": stream_view(stream.name, stream.core.summary(), trace, _MOST_EXPERTS),
        "idle": now - stream.last_input if stream.last_input else None,
    }


def _rejection(now: float, when: float, stream: str, rejection: Rejection) -> dict[str, Any]:
    return {
        "age": now - when,  # the reader's clock may not agree with ours
        "stream": stream,
        "reason": rejection.reason,
        "detail": rejection.detail[:_LONGEST_TEXT],
        "round": None if rejection.round is None else str(rejection.round),  # a script rounds long integers
        "expert": rejection.expert,
        "accepted": rejection.accepted,
    }
