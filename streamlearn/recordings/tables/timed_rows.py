"""A table's rows by their times: sorted, and marked where they share one."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn.recordings.formats.grid import Lines
from streamlearn.recordings.formats.source import Source
from streamlearn.recordings.layout.time_columns import TimeColumns
from streamlearn.recordings.tables.rows import Rows
from streamlearn.recordings.time_order import SORTED, TIED, Timeline, time_order, told_apart

BATCH_CELLS = 2 << 20


def order_of(
    source: Source, columns: TimeColumns, times: pl.Series, streams: pl.Series | None, lines: Lines
) -> NDArray[np.integer] | None:
    """The rows in time order, with a note; None if they are already."""
    try:
        order = time_order(times, streams, columns.parser.zoned)
    except ValueError as error:
        cause = f"the rows must be sorted by {columns.names[0]!r}, and this one has no time that can be read"
        raise source.error(
            f"{cause}; correct it, or pass --time-column none", int(lines[error.args[0]])
        ) from None
    if order is not None:
        source.note(SORTED)
    return order


def sorted_by_time(source: Source, columns: TimeColumns, batches: Iterable[Rows]) -> Iterator[Rows]:
    """Holds the table whole."""
    whole = Rows.whole(list(batches))
    assert whole.times is not None
    order = order_of(source, columns, whole.times, whole.streams, whole.lines)
    order = np.arange(len(whole)) if order is None else order
    step = max(1, BATCH_CELLS // (len(whole.advice) + 1))
    for start in range(0, len(order), step):
        source.progress = min((start + step) / len(order), 1)
        yield whole.take(order[start : start + step])


def with_ties(source: Source, columns: TimeColumns, batches: Iterable[Rows], rename: bool) -> Iterator[Rows]:
    """With `rename`, the ids are the times, and must be told apart."""
    timeline = Timeline(columns.parser.zoned)
    for rows in batches:
        assert rows.times is not None
        hidden = timeline.follow(rows.times, rows.streams).hidden
        if hidden.any():
            source.note(TIED)
            rows = replace(rows, rounds=told_apart(rows.rounds, hidden)) if rename else rows
        yield replace(rows, hidden=hidden)
