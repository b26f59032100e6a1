"""Opens a recording of any format."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from itertools import chain
from typing import IO, Any

from streamlearn.learner.bulk.schedule import Schedule
from streamlearn.recordings.chunk import Chunk, Irregular
from streamlearn.recordings.formats.grid import name_key
from streamlearn.recordings.formats.source import Source
from streamlearn.recordings.held_back import NEEDS_TIMES, SettingsOf, held_back, hidden_by_time, with_hidden
from streamlearn.recordings.messages.files import MessageFile
from streamlearn.recordings.messages.regular_lines import RegularLines
from streamlearn.recordings.messages.times import MessageAtLine, without_stray_times
from streamlearn.recordings.options import ReadOptions
from streamlearn.recordings.shelf import Shelf
from streamlearn.recordings.tables.curve_chunks import curve_chunks
from streamlearn.recordings.tables.curve_messages import curve_messages
from streamlearn.recordings.tables.reader import TableReader
from streamlearn.recordings.tables.rows import Rows

_AT_ONCE = Schedule()
_TABLE_OPTIONS = "outcome round_column stream_column expert_column advice_column issued target".split()  # noqa: SIM905
OPENING_CELLS = 1_000_000


class Recording:
    """Each call of `chunks` or `messages` is a new pass from the start."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.name = source.name
        self.notes = source.notes  # what was assumed or left out; it may grow during a pass
        self.settings: dict[str, Any] | None = None
        self._source = source
        self._options = options
        self._first_rows: list[Rows] = []  # of a table with times, for `Opening`
        self._reader: MessageFile | TableReader
        self._keeps_in: IO[bytes] | None = None
        self._kept: dict[tuple[Schedule, int], Shelf | None] = {}  # None where it is irregular
        self.is_table = source.format not in ("json", "topics")
        if not self.is_table:
            self._refuse_table_options()
            self._reader = MessageFile(source, options)
            self.settings = self._reader.settings
        else:
            self._reader = TableReader(source, options, "rounds")
        if options.lag is not None and self._curves() is None:
            raise source.error("--lag needs a table with an issue time and a target time; try --delay")
        source.progress = 0.0

    def _curves(self) -> TableReader | None:
        return self._reader if isinstance(self._reader, TableReader) and self._reader.layout.issued else None

    @property
    def lag(self) -> timedelta | None:
        """Where issue and target times give the schedule."""
        return reader.steps.lag if (reader := self._curves()) else None

    @property
    def progress(self) -> float:
        """How much of the current pass has been read, from 0 to 1."""
        return self._source.progress

    def keep_chunks(self, file: IO[bytes]) -> None:
        """Once it has been read through, its chunks come from this temporary file."""
        self._keeps_in = file

    def chunks(self, schedule: Schedule = _AT_ONCE, most_early: int = 0) -> Iterator[Chunk]:
        """Rounds as columns. Raises `Irregular`, at any point, if the file holds anything else.

        The schedule's durations become `Columns.hidden`. Counting rounds is left to whoever plays them.
        At most `most_early` outcomes may come before their advice.
        """
        if self._keeps_in is None:
            yield from self._read_chunks(schedule, most_early)
        elif (key := (schedule, most_early)) not in self._kept:
            shelf = Shelf(self._keeps_in)
            try:
                for chunk in self._read_chunks(schedule, most_early):
                    shelf.append(chunk)
                    yield chunk
            except Irregular:
                self._kept[key] = None
                raise
            self._kept[key] = shelf
        elif (kept := self._kept[key]) is None:
            raise Irregular
        else:
            yield from kept

    def _read_chunks(self, schedule: Schedule, most_early: int) -> Iterator[Chunk]:
        self._source.progress = 0.0
        if isinstance(self._reader, MessageFile):
            if not self._reader.is_json_lines or schedule.is_timed:
                raise Irregular
            for chunk in RegularLines(self._source, self._options, self._reader).chunks(most_early):
                if chunk.columns.arrivals is not None and schedule != _AT_ONCE:
                    raise Irregular
                yield chunk
        elif self._reader.layout.features or (self._reader.layout.issued and schedule != _AT_ONCE):
            raise Irregular
        elif self._reader.layout.issued:
            yield from curve_chunks(self._source, self._reader.steps)
        else:
            batches = self._scheduled_rows(self._reader, schedule)
            yield from _read_ahead(
                Chunk(rows.columns(), rows.rounds, rows.streams, rows.lines, rows.times) for rows in batches
            )

    def messages(
        self, schedule: Schedule = _AT_ONCE, settings: SettingsOf | None = None
    ) -> Iterator[MessageAtLine]:
        """Each message with its line. `stream` is always set, and `time` is Unix seconds or None.

        `settings` tell the shadows, whose messages the schedule does not count.
        """
        source, reader = self._source, self._reader
        source.progress = 0.0
        if isinstance(reader, MessageFile):
            lines = self._lines(reader)
            hidden = hidden_by_time(source, schedule, self._options.timezone) if schedule.is_timed else None
            return lines if schedule == _AT_ONCE else held_back(lines, schedule, hidden, settings)
        if reader.layout.issued is None:
            return self._table_messages(reader, schedule)
        if schedule != _AT_ONCE:
            raise source.error(
                "its issue and target times give the schedule; hold outcomes back with --lag, "
                "not --delay or --block, or pass --issued none"
            )
        return curve_messages(source, reader.steps)

    def _lines(self, reader: MessageFile) -> Iterator[MessageAtLine]:
        return without_stray_times(reader.entries(), self.notes)

    def _rows(self, reader: TableReader) -> Iterator[Rows]:
        self._first_rows, room = [], OPENING_CELLS if reader.layout.time else 0
        for rows in reader.batches():
            if (fitting := room // rows.width()) > 0:
                self._first_rows.append(rows.head(fitting))
                room -= len(rows) * rows.width()
            yield rows

    def _scheduled_rows(self, reader: TableReader, schedule: Schedule) -> Iterator[Rows]:
        if not schedule.is_timed:
            return self._rows(reader)
        if (time := reader.layout.time) is None:
            raise self._source.error(
                f"{NEEDS_TIMES}; name them with --time-column, or give a number of rounds"
            )
        return with_hidden(self._source, time, self._rows(reader), schedule, self._options.timezone)

    def _table_messages(self, reader: TableReader, schedule: Schedule) -> Iterator[MessageAtLine]:
        # Only a column so named sets the clock: a table of last year's days is not to be paced by them.
        names = reader.layout.time.date if reader.layout.time else []
        timed = any(name_key(name) in ("time", "timestamp") for name in names)
        batches = self._scheduled_rows(reader, schedule)
        hidden: deque[int] = deque()

        def lines_of(rows: Rows) -> Iterator[MessageAtLine]:
            hidden.extend(() if rows.hidden is None else rows.hidden.tolist())
            return zip(rows.lines.tolist(), rows.messages(self._options.stream, timed), strict=True)

        first = [lines_of(rows) for rows in filter(None, [next(batches, None)])]
        lines = without_stray_times(chain.from_iterable(chain(first, map(lines_of, batches))), self.notes)
        if hidden:
            lines = held_back(lines, schedule, lambda line, message: hidden.popleft())
        elif schedule != _AT_ONCE:
            lines = held_back(lines, schedule, None)
        yield from lines

    def _refuse_table_options(self) -> None:
        if self._options.outcomes:
            raise self._source.error("--outcomes is for tables; put the outcomes among the messages")
        for name in _TABLE_OPTIONS:
            if getattr(self._options, name):
                self._source.note(f"--{name.replace('_', '-')} is for tables, and does nothing here")


def _read_ahead(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Polars releases the GIL, so the next chunk is parsed while the caller works on this one."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = reader.submit(next, chunks, None)
            yield chunk


@contextmanager
def open_recording(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Iterator[Recording]:
    """`-` is standard input, and a folder is a forecast hub."""
    options = options or ReadOptions()
    with ExitStack() as cleanup:
        yield Recording(Source(path, options, cleanup), options)
