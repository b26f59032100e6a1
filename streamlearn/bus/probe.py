"""Listen briefly to the mapped topics, to show how the daemon would read them."""

import asyncio
from typing import NamedTuple

from streamlearn.bus.link import Link
from streamlearn.bus.packets import RETAINED
from streamlearn.engine.checked_settings import CheckedSettings
from streamlearn.engine.readings import Feed
from streamlearn.errors import Rejected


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
                if flags & RETAINED:
                    read_as += " (retained: of unknown age, so not used)"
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


def _reading(feed: Feed, payload: bytes) -> tuple[str, bool]:
    try:
        value = feed.read(payload)
    except Rejected as refusal:
        return f"unusable: {refusal.detail}", True
    if value is None:
        return f"asleep: no value at {feed.source.path}" if feed.source.path else "asleep", False
    return repr(value), False
