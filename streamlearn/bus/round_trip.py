"""Proves that a daemon with these settings would be let in, and would get its rounds.

A broker may grant a subscription and then deliver nothing, so only a message that arrives is proof.
"""

import asyncio
import re
import secrets
from contextlib import suppress

from streamlearn import topics
from streamlearn.bus.broker import Broker
from streamlearn.bus.link import Link
from streamlearn.bus.sender import Outgoing
from streamlearn.errors import BrokerError
from streamlearn.settings import Settings

PROBE = b"[\t \t]"  # daemons pass over it; to any other reader it is an empty batch
_PATIENCE = 3.0  # seconds, at least


async def prove_round_trip(settings: Settings, seconds: float) -> None:
    """Under the daemon's own client id this would throw a running daemon off, so that gets a suffix."""
    broker = Broker.from_settings(settings)
    client_id = f"{settings.client_id or f'streamlearn-{secrets.token_hex(5)}'}-check"
    lasting = Link(broker, client_id, 0, persistent=True)
    lasting.will = f"{settings.prefix}/status/{client_id}", b"offline"
    await lasting.knock()

    link = Link(broker, client_id, 0)  # its clean start ends the session that was just made
    probes = {one: re.sub("[+#]", "streamlearn-check", one) for one in settings.round_topics()}
    refused: dict[str, str] = {}
    link.sender.on_refused = lambda probe, _, cause: refused.update({probe.topic.decode(): cause})
    all_heard = asyncio.Event()

    def on_activity() -> None:
        for topic, *_ in link.take():  # anyone's round is as good as our probe
            for pattern in [one for one in probes if topics.matches(one, topic.decode())]:
                del probes[pattern]
        link.acknowledge()
        link.flush()
        if not probes:
            all_heard.set()

    async def send_and_wait() -> None:
        link.sender.queue += [Outgoing(topic.encode(), PROBE) for topic in probes.values()]
        link.flush()
        with suppress(TimeoutError):
            await asyncio.wait_for(all_heard.wait(), max(seconds, _PATIENCE))

    link.on_activity = on_activity
    await link.while_connected(list(probes), send_and_wait)
    for pattern, topic in probes.items():
        if topic in refused:
            raise BrokerError(
                f"cannot prove that {pattern} can be read: no round came, and the broker refused a probe "
                f"({refused[topic]}); let this user write {topic}, or send a round while this listens"
            )
        raise BrokerError(
            f"a probe sent to {topic} did not come back; "
            f"the broker's ACL must let this user read {pattern}, and write that one topic"
        )
