"""`/metrics`. A scrape shares the event loop with predictions, so it works in short slices.

Each stream is read at one instant, between turns; different streams may be read at different ones.
"""

import asyncio
import platform
import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, islice

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from streamlearn import __version__
from streamlearn.daemon.reply_topics import BAD_REPLY_TOPIC
from streamlearn.daemon.service import Service
from streamlearn.daemon.stream_metrics import StreamSeries
from streamlearn.engine.answers import REASONS
from streamlearn.errors import StreamlearnError

_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SLICE = 0.0005  # seconds; a prediction may need a few passes of the loop, and waits a slice at each
_CHUNK = 2**16  # characters
_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)


class ProcessingTimes:
    """A histogram that counts a whole group of messages in one step, which prometheus_client's cannot."""

    def __init__(self) -> None:
        self._counts = [0] * (len(_BUCKETS) + 1)
        self._sum = 0.0

    def observe(self, seconds: float, messages: int) -> None:
        self._counts[bisect_left(_BUCKETS, seconds)] += messages
        self._sum += seconds * messages

    def family(self) -> Metric:
        buckets = list(zip([*map(str, _BUCKETS), "+Inf"], accumulate(self._counts), strict=True))
        meaning = "Time from taking a message to committing and answering it."
        return HistogramMetricFamily("streamlearn_processing_seconds", meaning, buckets, self._sum)


class DaemonCollector(Collector):
    """The metrics that belong to no stream."""

    def __init__(self, service: Service, processing: ProcessingTimes) -> None:
        self._service, self._processing = service, processing

    def collect(self) -> Iterator[Metric]:
        service, counters = self._service, self._service.engine.counters
        build = GaugeMetricFamily(
            "streamlearn_build_info", "Always 1; the labels give the versions.", labels=["version", "python"]
        )
        build.add_metric([__version__, platform.python_version()], 1)
        yield build
        rejected = CounterMetricFamily(
            "streamlearn_rejected", "Rejections, and notices about accepted messages.", labels=["reason"]
        )
        for reason, count in (dict.fromkeys((*REASONS, BAD_REPLY_TOPIC), 0) | counters.rejected).items():
            rejected.add_metric([reason], count)
        yield rejected
        yield _counter("duplicates", "Resent advice or outcomes, which changed nothing.", counters.duplicates)
        expired = counters.rejected.get("expired", 0)
        yield _counter("expired_rounds", "Rounds dropped because too many were waiting.", expired)
        yield self._processing.family()
        streams = len(service.engine.streams)
        yield _gauge("streams", "Streams held.", streams)
        left_out = max(streams - service.settings.metrics_streams, 0)
        yield _gauge("streams_left_out", "Streams beyond the metrics_streams setting.", left_out)
        yield from self._broker()
        yield from self._store()

    def _broker(self) -> Iterator[Metric]:
        service = self._service
        yield _gauge("broker_connected", "1 while connected and subscribed.", service.link.ready)
        lost = service.engine.counters.sessions_lost
        yield _counter("broker_sessions_lost", "Times the broker forgot our session and its queue.", lost)
        meaning = "When the daemon last found its session lost; 0 for never."
        yield _gauge("broker_last_session_loss_timestamp_seconds", meaning, service.losses.session_lost_at)
        meaning = "When the daemon last found that the broker had dropped messages; 0 for never."
        yield _gauge("broker_last_drop_timestamp_seconds", meaning, service.losses.dropped_at)
        meaning = "Streams with predictions that the broker refused, kept to be tried again."
        yield _gauge("streams_refused", meaning, len(service.refusals.parked))
        if service.session.broker_dropped is not None:
            meaning = "Messages the broker says it dropped, for any of its clients."
            yield _counter("broker_dropped_messages", meaning, service.session.broker_dropped)

    def _store(self) -> Iterator[Metric]:
        store = self._service.store
        yield _gauge("store_writable", "0 while commits fail.", not self._service.disk_trouble)
        yield _gauge("journal_bytes", "About how much the journal holds.", store.size())
        yield _gauge("journal_capacity_bytes", "The journal_size setting.", store.capacity)
        with suppress(StreamlearnError):  # a failing disk must not hide the metrics that tell of it
            oldest = store.reach()
            reach = 0.0 if oldest is None else _since(oldest)
            yield _gauge("journal_reach_seconds", "The age of the journal's oldest entry.", reach)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"streamlearn_{name}", meaning, value)


def _counter(name: str, meaning: str, value: float) -> Metric:
    return CounterMetricFamily(f"streamlearn_{name}", meaning, value)


def _since(moment: float) -> float:
    return max(time.time() - moment, 0.0)


async def read_streams(service: Service, started: float) -> StreamSeries:
    """The oldest streams, so that the choice holds from scrape to scrape and across restarts."""
    streams, settings = service.engine.streams, service.settings
    series, pause_at = StreamSeries(settings.metrics_experts), 0.0
    for name in list(islice(streams, min(settings.metrics_streams, len(streams)))):
        if time.monotonic() >= pause_at:
            await asyncio.sleep(0)
            pause_at = time.monotonic() + _SLICE
        if stream := streams.get(name):
            series.add(stream, _since(stream.last_input or started))
    return series


def _chunks(pieces: Iterable[str]) -> Iterator[bytes]:
    held, size = [], 0
    for piece in pieces:
        held.append(piece)
        size += len(piece)
        if size >= _CHUNK:
            yield "".join(held).encode()
            held, size = [], 0
    yield "".join(held).encode()


def handler(service: Service) -> Handler:
    processing, registry, started = ProcessingTimes(), CollectorRegistry(), time.time()
    service.on_processed = processing.observe
    registry.register(DaemonCollector(service, processing))
    ProcessCollector(registry=registry)
    one_at_a_time = asyncio.Lock()  # or a prediction would wait for a slice of each scrape

    async def scrape(request: web.Request) -> web.StreamResponse:
        async with one_at_a_time:
            series = await read_streams(service, started)
        daemon_wide = generate_latest(registry)
        response = web.StreamResponse(headers={"Content-Type": _CONTENT_TYPE})
        with suppress(ConnectionError):  # the scraper gave up
            await response.prepare(request)
            if request.method != "HEAD":
                await response.write(daemon_wide)
                for chunk in _chunks(series.pieces()):
                    await response.write(chunk)
                    await asyncio.sleep(0)
        return response

    return scrape
