"""The live page, and the JSON that it polls."""

import asyncio
import heapq
import time
from typing import Annotated, Any

import msgspec
from aiohttp import web
from msgspec import Meta

from streamlearn.daemon.compiler import Compiler
from streamlearn.daemon.losses import Losses
from streamlearn.daemon.page_listing import Listing, Order
from streamlearn.daemon.service import Service
from streamlearn.engine.stream import Stream
from streamlearn.report.document import document
from streamlearn.report.views import stream_view
from streamlearn.store.export import explain_round
from streamlearn.store.journal import StreamJournal

_MOST_EXPERTS, _MOST_WAITING = 500, 10
_PAUSE = 50  # times as long as a stream's view took: the page asks no sooner
_WARNS_FOR = 86_400  # seconds after a loss
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


class Asked(Order, frozen=True):
    offset: Annotated[int, Meta(ge=0)] = 0
    count: Annotated[int, Meta(ge=1, le=100)] = 20
    follow: bool = False  # list the page that has the stream
    stream: str = ""  # or else the oldest
    round: str = ""  # or else the newest
    expert: str = ""  # a search


class Page:
    def __init__(self, compiler: Compiler, broker: str, prefix: str) -> None:
        self.service: Service | None = None  # until the daemon has started
        self._compiler, self._broker, self._prefix = compiler, broker, prefix
        self._listing = Listing()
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
        try:
            asked = msgspec.convert(dict(request.query), Asked, strict=False)
        except msgspec.ValidationError as error:
            raise web.HTTPBadRequest(text=f"{error}\n") from None
        status: dict[str, Any] = {
            "broker": self._broker,
            "connected": bool(self.service and self.service.link.ready),
            "trouble": self.trouble(),
            "compiling": list(self._compiler.jobs),
            "topic": f"{self._prefix}/rounds/<stream>",
        }
        if service := self.service:
            streams = service.engine.streams
            order = Order(asked.query, asked.sort, asked.descending, asked.only)
            follow = asked.stream * asked.follow
            status["listing"] = await self._listing.page(streams, order, asked.offset, asked.count, follow)
            status["rejections"] = service.outlet.recent_rejections.latest_first()
            status["losses"] = _warnings(service.losses)
            await asyncio.sleep(0)  # predictions share the event loop
            stream = streams.get(asked.stream) if asked.stream else next(iter(streams.values()), None)
            if stream and self.service:  # else the store may have closed
                status |= _chosen(stream, service.engine.history_points, asked)
        body = msgspec.json.encode(status)
        return web.Response(body=body, content_type="application/json", headers=_HEADERS)


def _warnings(losses: Losses) -> list[tuple[float, str]]:
    found = (
        (losses.session_lost_at, "the broker had lost our session, and whatever was queued in it."),
        (losses.dropped_at, "the broker had dropped messages, perhaps ours."),
    )
    since = time.time() - _WARNS_FOR
    return [(when, f"{what} Senders can safely resend.") for when, what in found if when > since]


def _chosen(stream: Stream, points: int, asked: Asked) -> dict[str, Any]:
    started, core = time.thread_time(), stream.core
    view = stream_view(stream.name, core.summary(), core.trace(points), _MOST_EXPERTS, query=asked.expert)
    waiting = core.newest_open(_MOST_WAITING)
    newest = waiting or (view.rounds.ids[-1:] if view.rounds else [])
    key = asked.round or next(iter(newest), None)
    return {
        "view": view,
        "idle": time.time() - stream.last_input if stream.last_input else None,
        "round": _told(stream, key, _MOST_EXPERTS) if key else None,
        "waiting": [told for one in waiting if (told := _told(stream, one, 0))],
        "pause": _PAUSE * (time.thread_time() - started),
    }


def _told(stream: Stream, key: str, most_experts: int) -> dict[str, Any] | None:
    """A round as the journal has it, with its heaviest experts."""
    assert isinstance(stream.archive, StreamJournal)
    if (told := explain_round(stream.archive, key)) is None:
        return None
    advice, weights = told.pop("advice"), told.pop("weights")
    heaviest = heapq.nlargest(most_experts, advice, key=lambda name: abs(weights.get(name, 0)))
    return told | {"id": key, "experts": [(name, advice[name], weights.get(name)) for name in heaviest]}
