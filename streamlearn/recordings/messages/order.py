"""Files of whole rounds that were saved newest first, or in no order.

A recording's order is that of arrival, so a few times that step back are left as they are.
"""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from streamlearn.messages import Recorded
from streamlearn.recordings.formats.source import Source
from streamlearn.recordings.formats.times import TimeParser
from streamlearn.recordings.messages.times import MessageAtLine
from streamlearn.recordings.options import ReadOptions
from streamlearn.recordings.time_order import SORTED, passes_midnight, time_order


def is_shuffled(first: Sequence[Recorded], options: ReadOptions) -> bool:
    is_whole = all(one.advice for one in first) and any(one.outcome is not None for one in first)
    if not is_whole or (options.time_column or "").casefold() == "none":
        return False
    try:
        times = _times(first, options)
    except ValueError:  # day and month in doubt, which the whole file may settle
        return True
    if times is None or times.has_nulls() or passes_midnight(times):
        return False
    rows = pl.DataFrame({"time": times.cast(pl.Int64), "stream": [one.stream for one in first]})
    steps = rows.select(pl.col("time").diff().over("stream").sign()).to_series()
    falls = (steps < 0).sum()
    return falls > (steps > 0).sum() or (falls > 2 and 4 * falls > len(steps))


def in_time_order(
    source: Source, options: ReadOptions, entries: Iterable[MessageAtLine]
) -> Iterator[MessageAtLine]:
    """Holds the file whole."""
    held = list(entries)
    messages = [message for _, message in held]
    try:
        times = _times(messages, options)
    except ValueError as doubt:
        raise source.error(f"{doubt}; pass --date-order dmy or mdy") from None
    if times is None or times.has_nulls():
        raise source.error(
            "is not in time order, and some rounds have no time; sort it, or pass --time-column none"
        )
    order = time_order(times, pl.Series([message.stream for message in messages]), zoned=True)
    if order is not None:
        source.note(SORTED)
    yield from held if order is None else map(held.__getitem__, order.tolist())


def _times(messages: Sequence[Recorded], options: ReadOptions) -> pl.Series | None:
    parser = TimeParser(options.date_order)
    if all(message.time is not None for message in messages):
        return parser.parse(pl.Series([message.time for message in messages], dtype=pl.Float64))
    if not all(isinstance(message.round, str) and not message.round.isdigit() for message in messages):
        return None
    ids = pl.Series([message.round for message in messages])
    parser.settle([ids])
    return parser.parse(ids)
