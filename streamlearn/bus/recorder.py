"""Write what passes on the bus as a recording, with the time each message was received."""

import asyncio
import math
import time
from typing import BinaryIO

import msgspec
import structlog
from msgspec.structs import asdict

from streamlearn.bus.client import Connection
from streamlearn.bus.link import Link
from streamlearn.bus.packets import RETAINED
from streamlearn.bus.signals import race, stop_event
from streamlearn.engine.decoding import Decoder, Malformed
from streamlearn.errors import BrokerError, Rejected, StreamlearnError
from streamlearn.messages import Recorded
from streamlearn.settings import Settings

log = structlog.get_logger()


class Recorder:
    def __init__(self, link: Link, settings: Settings, file: BinaryIO, most: int | None) -> None:
        self._link, self._file, self._most = link, file, most
        self._root = f"{settings.prefix}/rounds/"
        self._decode = Decoder(settings.limits)
        self.lines = self.skipped = 0
        self.finished: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        link.on_activity = self._on_activity

    def _on_activity(self) -> None:
        now, lines = time.time(), []
        for topic, payload, _, flags, _ in self._link.take():
            lines += self._lines(topic.decode(), payload, now, bool(flags & RETAINED))
        if self.finished.done():
            return
        lines = lines[: None if self._most is None else self._most - self.lines]
        try:
            self._file.write(msgspec.json.Encoder().encode_lines(lines))
            self._file.flush()
        except OSError as error:
            self.finished.set_exception(StreamlearnError(f"cannot write the recording: {error.strerror}"))
            return
        self.lines += len(lines)
        self._link.acknowledge()
        self._link.flush()
        if self.lines == self._most:
            self.finished.set_result(None)

    def _lines(self, topic: str, payload: bytes, now: float, retained: bool) -> list[Recorded]:
        if not topic.startswith(self._root):
            return [
                Recorded(time=now, topic=topic, payload=payload.decode(errors="replace"), retained=retained)
            ]
        if retained:  # the daemon passes over such a round
            return []
        try:
            decoded = self._decode(payload)
        except Rejected as refusal:
            decoded = Malformed(detail=refusal.detail)
        lines = []
        for message in decoded if isinstance(decoded, list) else [decoded]:
            if isinstance(message, Malformed):
                self.skipped += 1
                log.warning("not a message, so left out", topic=topic, detail=message.detail)
            else:
                lines.append(Recorded(**asdict(message), stream=topic.removeprefix(self._root), time=now))
        return lines


async def record_bus(settings: Settings, file: BinaryIO, most: int | None, seconds: float | None) -> None:
    """Once connected, it reconnects by itself; a broker that was never there is an error."""
    link, filters = Link.passing(settings), settings.round_topics() + settings.mapped_topics()
    recorder, started = Recorder(link, settings, file, most), asyncio.Event()

    async def on_connect(connection: Connection) -> None:
        await connection.subscribe_all(filters, qos=1)
        log.info("recording again, after a gap" if started.is_set() else "recording", topics=filters)
        started.set()

    async def stay_connected() -> None:
        try:
            await link.run_once(on_connect)
        except BrokerError:
            if not started.is_set():
                raise
        await link.run(on_connect)

    await race(stay_connected(), recorder.finished, stop_event().wait(), asyncio.sleep(seconds or math.inf))
    log.info("recorded", lines=recorder.lines, left_out=recorder.skipped)
