"""The live page's list of streams. It shares the event loop with predictions, so it works in small pieces."""

import asyncio
import heapq
import time
from collections.abc import Mapping
from math import inf, isclose
from typing import Any, Literal

from msgspec import Struct

from streamlearn.engine.stream import Stream
from streamlearn.report.views import Row, folded

_NAMES_AT_A_TIME = 1_000
_KEPT_FOR = 200  # times as long as an order took to find


class Order(Struct, frozen=True):
    """Which streams, and how they are sorted; by default, oldest first."""

    query: str = ""
    sort: Literal["", "name", "rounds", "margin"] = ""
    descending: bool = False
    only: Literal["", "better", "worse"] = ""


class Listing:
    def __init__(self) -> None:
        self._found: dict[Order, tuple[float, list[str]]] = {}  # each with the time until which it stands

    async def page(
        self, streams: Mapping[str, Stream], order: Order, offset: int, count: int, follow: str = ""
    ) -> dict[str, Any]:
        """At `offset`, or where the stream `follow` is."""
        found = await self._names(streams, order)
        if follow in found:
            offset = found.index(follow) // count * count
        offset = offset if offset < len(found) else 0
        names = (name for name in found[offset : offset + count] if name in streams)  # some may have gone
        rows = [Row(name, *streams[name].core.losses()) for name in names]
        return {"rows": rows, "offset": offset, "matched": len(found), "total": len(streams)}

    async def _names(self, streams: Mapping[str, Stream], order: Order) -> list[str]:
        if order == Order():
            return list(streams)
        started = time.monotonic()
        self._found = {one: kept for one, kept in self._found.items() if kept[0] > started}
        if order in self._found:
            return self._found[order][1]
        names, pieces, worked = list(streams), [], 0.0
        for start in range(0, len(names), _NAMES_AT_A_TIME):
            before = time.process_time()
            pieces.append(_sorted(streams, names[start : start + _NAMES_AT_A_TIME], order))
            worked += time.process_time() - before
            await asyncio.sleep(0)
        found: list[str] = []
        for _, name in heapq.merge(*pieces, key=lambda pair: pair[0], reverse=order.descending):
            found.append(name)
            if not len(found) % _NAMES_AT_A_TIME:
                await asyncio.sleep(0)
        self._found[order] = started + _KEPT_FOR * worked, found
        return found


def _sorted(streams: Mapping[str, Stream], names: list[str], order: Order) -> list[tuple[Any, str]]:
    query, keyed = folded(order.query), list[tuple[Any, str]]()
    for name in names:
        if name in streams and query in folded(name):
            scored = order.only or order.sort in ("rounds", "margin")
            rounds, ours, plain = streams[name].core.losses() if scored else (0, 0.0, 0.0)
            margin = 0.0 if isclose(ours, plain) else ours / plain - 1 if plain else inf
            if {"": True, "better": margin < 0, "worse": margin > 0}[order.only]:
                keyed.append(
                    ({"": 0, "name": name.lower(), "rounds": rounds, "margin": margin}[order.sort], name)
                )
    return sorted(keyed, key=lambda pair: pair[0], reverse=order.descending)
