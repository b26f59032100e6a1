"""Opens a recording of any format."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

from streamlearn.messages import Recorded
from streamlearn.recordings.chunk import Chunk, Irregular
from streamlearn.recordings.formats.grid import name_key
from streamlearn.recordings.formats.message_files import MessageFile
from streamlearn.recordings.formats.message_times import without_stray_times
from streamlearn.recordings.formats.regular_lines import RegularLines
from streamlearn.recordings.formats.source import Source
from streamlearn.recordings.options import ReadOptions
from streamlearn.recordings.table_reader import TableReader
from streamlearn.recordings.timed_rows import as_messages


class Recording:
    """Each call of `chunks` or `messages` is a new pass from the start."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.name = source.name
        self.notes = source.notes  # what was assumed or left out; it may grow during a pass
        self.settings: dict[str, Any] | None = None
        self._source = source
        self._options = options
        self._reader: MessageFile | TableReader
        self.is_table = source.format not in ("json", "topics")
        if not self.is_table:
            self._refuse_table_options()
            self._reader = MessageFile(source, options)
            self.settings = self._reader.settings
        else:
            self._reader = TableReader(source, options, "rounds")
        source.progress = 0.0

    @property
    def progress(self) -> float:
        """How much of the current pass has been read, from 0 to 1."""
        return self._source.progress

    def chunks(self) -> Iterator[Chunk]:
        """Whole rounds as columns. Raises `Irregular`, at any point, if the file holds anything else."""
        self._source.progress = 0.0
        if isinstance(self._reader, MessageFile):
            if not self._reader.is_json_lines:
                raise Irregular
            yield from RegularLines(self._source, self._options).chunks()
        elif self._reader.layout.features:
            raise Irregular
        else:
            batches = self._reader.batches()
            yield from _read_ahead(
                Chunk(rows.columns(), rows.rounds, rows.streams, rows.lines, rows.times) for rows in batches
            )

    def messages(self) -> Iterator[tuple[int, Recorded]]:
        """Each message with its line. `stream` is always set, and `time` is Unix seconds or None."""
        self._source.progress = 0.0
        reader = self._reader
        if isinstance(reader, MessageFile):
            return without_stray_times(reader.entries(), self.notes)
        # Only a column so named sets the clock: a table of last year's days is not to be paced by them.
        names = reader.layout.time.date if reader.layout.time else []
        timed = any(name_key(name) in ("time", "timestamp") for name in names)
        return without_stray_times(as_messages(reader.batches(), self._options.stream, timed), self.notes)

    def _refuse_table_options(self) -> None:
        if self._options.outcomes:
            raise self._source.error("--outcomes is for tables; put the outcomes among the messages")
        for name in ("outcome", "round_column", "stream_column"):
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
    """`-` is standard input."""
    options = options or ReadOptions()
    with ExitStack() as cleanup:
        yield Recording(Source(path, options, cleanup), options)
