"""The first rounds of a recording with times, for a second pass whose cost is bounded."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import islice

import polars as pl

from streamlearn.recordings.messages.files import MessageFile
from streamlearn.recordings.messages.times import MessageAtLine
from streamlearn.recordings.recording import OPENING_CELLS, Recording
from streamlearn.recordings.tables.reader import TableReader
from streamlearn.recordings.tables.rows import Rows
from streamlearn.recordings.time_order import are_undated

_MOST_MESSAGES = 10_000


class Opening(Recording):
    """Empty unless every round has a time, and comes with its outcome."""

    def __init__(self, whole: Recording) -> None:
        vars(self).update(vars(whole))
        self._first_lines: list[MessageAtLine] = []
        self._keeps_in = None
        if isinstance(reader := self._reader, MessageFile):
            if self.settings is None and any('"time"' in line for line in self._source.first_lines()):
                self._first_lines = _whole_rounds(whole.messages())
        elif reader.layout.time and not reader.layout.issued and not self._first_rows:
            next(whole._rows(reader), None)
            self._first_rows = whole._first_rows

    def pace(self) -> tuple[timedelta, timedelta] | None:
        """The usual time between a stream's rounds, and the longest time that a stream lasts."""
        parts = [
            pl.DataFrame({"stream": "" if rows.streams is None else rows.streams, "time": rows.times})
            for rows in self._first_rows
        ]
        if self._first_lines:
            rounds = [(one.stream, one.time) for _, one in self._first_lines]
            frame = pl.DataFrame(rounds, ["stream", "time"], orient="row")
            parts = [frame.with_columns((pl.col("time") * 1e6).cast(pl.Int64).cast(pl.Datetime("us")))]
        if not parts or (times := pl.concat(parts))["time"].has_nulls() or are_undated(times["time"]):
            return None
        time = pl.col("time")
        # Rounds of one time are as one only where they are kept from each other's outcomes.
        are_tied = any(rows.hidden is not None for rows in self._first_rows)
        step, span = (
            (times.unique(maintain_order=True) if are_tied else times)
            .select(step=time.diff().over("stream").median(), span=(time - time.min()).over("stream").max())
            .row(0)
        )
        return None if step is None else (step, span)

    def _rows(self, reader: TableReader) -> Iterator[Rows]:
        return iter(self._first_rows)

    def _lines(self, reader: MessageFile) -> Iterator[MessageAtLine]:
        return iter(self._first_lines)


def _whole_rounds(lines: Iterator[MessageAtLine]) -> list[MessageAtLine]:
    """None at all where outcomes have lines of their own: then the recording says when they came."""
    kept, room = [], OPENING_CELLS // 4
    for line, message in islice(lines, _MOST_MESSAGES):
        if not message.advice or message.time is None:
            return []
        if (room := room - len(message.advice)) < 0:
            break
        kept.append((line, message))
    return kept
