"""Listen briefly to the mapped topics, to show how the daemon would read them."""

import asyncio
import time
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from streamlearn.bus.link import Link
from streamlearn.bus.packets import RETAINED
from streamlearn.engine.checked_settings import CheckedSettings
from streamlearn.engine.feeds.readings import Feed, Said
from streamlearn.engine.feeds.series import Series
from streamlearn.engine.feeds.timetable import Timetable
from streamlearn.errors import Rejected

_STEPS_SHOWN = 4


class Finding(NamedTuple):
    stream: str
    feeds: str
    topic: str
    payload: str
    read_as: str
    unusable: bool = False


async def listen(checked: CheckedSettings, seconds: float) -> tuple[str, list[Finding]]:
    """The broker's address, and the latest from each topic."""
    link, router = Link.passing(checked.settings), checked.router
    heard: dict[Feed, dict[str, Finding]] = {feed: {} for feed in router.feeds}

    def on_activity() -> None:
        for name, payload, _, flags, _ in link.take():
            topic = name.decode()
            for feed, expert in router.route(topic):
                read_as, unusable = _reading(feed, payload)
                if read_as is None and topic in heard[feed]:
                    continue
                read_as = read_as or f"says nothing: no value at {feed.source.values or feed.source.path}"
                if flags & RETAINED:
                    read_as += " (retained)" if expert else " (retained, so it scores nothing)"
                text = payload[:80].decode(errors="replace")
                heard[feed][topic] = Finding(
                    feed.stream, expert or "the outcome", topic, text, read_as, unusable
                )
        link.acknowledge()
        link.flush()

    link.on_activity = on_activity
    if heard:
        await link.while_connected(router.filters(), lambda: asyncio.sleep(seconds))
    findings: list[Finding] = []
    for feed, found in heard.items():
        silence = Finding(
            feed.stream, feed.expert or "the outcome", feed.topic, "", f"nothing in {seconds:g} s"
        )
        findings += found.values() or [silence]
    return str(link.broker), findings


def _reading(feed: Feed, payload: bytes) -> tuple[str | None, bool]:
    try:
        value = feed.read(payload)
    except Rejected as refusal:
        return f"unusable: {refusal.detail}", True
    if isinstance(value, Series):
        return _series(feed, value, time.time()), False
    return None if value is Said.NOTHING else "asleep" if value is None else repr(value), False


def _series(feed: Feed, series: Series, now: float) -> str:
    """Its extent and spacing, and the advice that it makes at the next tick."""

    def shown(moment: float) -> str:
        return datetime.fromtimestamp(moment / 1000, feed.zone).isoformat(" ", "seconds")

    timetable = Timetable(feed.settings, now)
    tick = timetable.after(int(now * 1000))
    targets = timetable.targets_of(tick)[:_STEPS_SHOWN]
    values = series.resampled([tick, *targets], feed.settings.aggregate())
    gaps = [later - earlier for earlier, later in pairwise(series.times)]
    what = f"{len(series.values):,} {'periods' if series.has_periods() else 'instants'}"
    spacing = (
        f", {'mostly ' * (len(set(gaps)) > 1)}every {timedelta(milliseconds=median_low(gaps))}"
        if gaps
        else ""
    )
    coming = ", ".join("asleep" if value is None else f"{value:g}" for value in values)
    extent = f"from {shown(series.times[0])} to {shown(series.times[-1])}"
    return f"{what}{spacing}, {extent}; next, from the step ending {shown(targets[0])}: {coming}"
