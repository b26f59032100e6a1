"""What the adapter relies on in aiomqtt and paho. These fail if an upgrade moves it."""

import asyncio
import random
from unittest.mock import ANY

import aiomqtt
import pytest

from streamlearn.bus import packets
from streamlearn.bus.broker import Broker
from streamlearn.bus.link import Link
from streamlearn.bus.sender import Outgoing
from streamlearn.bus.signals import race
from streamlearn.settings import Settings


def test_the_private_names_that_the_adapter_uses_exist():
    async def look():
        client = aiomqtt.Client("127.0.0.1")
        assert all(
            hasattr(client, name)
            for name in ("_loop", "_connected", "_disconnected", "_on_connect", "_on_disconnect")
        )
        used = (
            "_sock_recv",
            "_sock_send",
            "_packet_read",
            "_packet_queue",
            "_loop_rc_handle",
            "loop_read",
            "loop_misc",
        )
        assert all(callable(getattr(client._client, name)) for name in used)

    asyncio.run(look())


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_only_what_was_not_acknowledged_comes_again(broker, protocol):
    address = Broker.from_settings(Settings(broker=broker.url, protocol=protocol))

    async def visit(send, expect, acknowledge):
        link, heard = Link(address, "tester", 1_000, persistent=True), []

        async def work():
            for payload in send:
                link.sender.publish(Outgoing(b"t", payload))
            await link.drain(10)
            while len(heard) < expect:
                heard.extend(
                    (payload, bool(flags & packets.REDELIVERED)) for _, payload, _, flags, _ in link.take()
                )
                await asyncio.sleep(0.01)
            if acknowledge:
                link.acknowledge()
                await link.drain(10)
            heard.append(link.connection.session_present)

        await race(link.while_connected(["t"], work), asyncio.sleep(20))
        return heard

    assert asyncio.run(visit([b"1", b"2"], 2, False)) == [(b"1", False), (b"2", False), False]
    assert asyncio.run(visit([], 2, True)) == [(b"1", True), (b"2", True), True]
    assert asyncio.run(visit([b"3"], 1, True)) == [(b"3", False), True]


@pytest.mark.parametrize("version_5", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_packets_are_read_the_same_however_the_bytes_are_cut(version_5, seed):
    rng = random.Random(seed)
    payloads = [rng.randbytes(size) for size in (0, 1, 120, 127, 128, 16_384, 400_000, 5)]
    stream = b"".join(packets.publish(b"a/b", p, i + 1, False, version_5) for i, p in enumerate(payloads))
    stream += packets.acknowledgements([513]) + b"\x40\x03\x00\x07\x87" + b"\xd0\x00\xe0\x00"
    reader, at = packets.Reader(version_5, largest=20_000), 0
    while at < len(stream):
        step = rng.choice([1, 2, 3, 100, 30_000]) if seed else len(stream)
        reader.feed(stream[at : at + step])
        at += step
    assert [(d[0], d[1][:20_001], d[2]) for d in reader.deliveries] == [
        (b"a/b", payload[:20_001], i + 1) for i, payload in enumerate(payloads)
    ]
    assert len(reader.deliveries[6][1]) < 300_000
    assert (reader.confirmations, reader.pongs, reader.others) == ([(513, 0), (7, 0x87)], 1, [b"\xe0\x00"])


def test_properties_on_a_delivery_are_skipped():
    reader = packets.Reader(True, 100)
    reader.feed(b"\x30\x08\x00\x01t\x02\x01\x01hi")
    assert reader.deliveries == [(b"t", b"hi", 0, 0x30, ANY)]


def test_a_probe_of_the_broker_does_not_hide_a_lost_session(broker):
    async def session_present():
        link = Link(
            Broker.from_settings(Settings(broker=broker.url, protocol="3.1.1")), "tester", 1_000, True
        )
        await link._try_without_retain()
        found = []

        async def look():
            found.append(link.connection.session_present)

        await link.while_connected(["t"], look)
        return found

    assert [asyncio.run(session_present()) for _ in range(2)] == [[False], [True]]
