"""Structured logs on standard error: readable on a terminal, JSON otherwise, and never a flood."""

import io
import logging
import os
import sys
import time
from collections import Counter
from contextlib import suppress
from typing import TextIO, cast

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

_LINES_PER_WINDOW, _WINDOW_SECONDS = 10, 10.0


class Throttle:
    """Lets a few lines of each sort through in every window; the next one says how many were held back."""

    def __init__(self) -> None:
        self._window = 0.0
        self._seen: Counter[object] = Counter()
        self._held: Counter[object] = Counter()

    def allows(self, sort: object) -> int | None:
        """None to hold the line back; else how many were held back before it."""
        if (now := time.monotonic()) - self._window > _WINDOW_SECONDS:
            self._window = now
            self._seen.clear()
        self._seen[sort] += 1
        if self._seen[sort] > _LINES_PER_WINDOW:
            self._held[sort] += 1
            return None
        return self._held.pop(sort, 0)


class _Stderr(io.TextIOBase):
    """A log on a full disk loses lines; it must not stop the daemon."""

    def write(self, text: str) -> int:
        with suppress(OSError):
            os.write(2, text.encode(errors="backslashreplace"))
        return len(text)


def configure(level: str, format: str) -> None:
    throttle, stderr = Throttle(), cast(TextIO, _Stderr())

    def limit(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
        held = throttle.allows((event["event"], event.get("reason")))
        if held is None:
            raise structlog.DropEvent
        return {**event, "similar_lines_left_out": held} if held else event

    shared: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso", utc=True),
    ]
    renderer: Processor = structlog.processors.JSONRenderer()
    if format == "console" or (format == "auto" and sys.stderr.isatty()):
        renderer = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), repr_native_str=True)
    structlog.configure(
        processors=[limit, *shared, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(stderr),
    )
    handler = logging.StreamHandler(stderr)
    finish: list[Processor] = [structlog.stdlib.ProcessorFormatter.remove_processors_meta]
    finish += structlog.processors.format_exc_info, renderer
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processors=finish, foreign_pre_chain=shared))
    handler.addFilter(lambda record: throttle.allows((record.name, record.lineno)) is not None)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("streamlearn").setLevel(level.upper())
