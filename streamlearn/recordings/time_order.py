"""Puts rounds in time order, and finds those of one time, which must not see each other's outcomes."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn.recordings.formats.times import TIME

SORTED = (
    "the rounds are not in time order, and are played by their times "
    "(--time-column none keeps the file's order)"
)
TIED = "rounds of one time are predicted together, before their outcomes (--stream-column parts series)"


class Steps(NamedTuple):
    goes_back: bool
    hidden: NDArray[np.int64]  # for each round, how many of its stream's rounds before it share its time


class Timeline:
    """Follows each stream's times from batch to batch, keeping one row for each stream."""

    def __init__(self, zoned: bool) -> None:
        self._zoned = zoned
        self._latest = pl.DataFrame(schema={"stream": pl.String, "time": TIME, "hidden": pl.Int64})

    def follow(self, times: pl.Series, streams: pl.Series | None) -> Steps:
        def by_stream(value: pl.Expr) -> pl.Expr:
            return value if streams is None else value.over("stream")

        stream = pl.lit("") if streams is None else streams.cast(pl.String)
        new = times.to_frame("time").select(stream=stream, time="time", hidden=pl.lit(0, pl.Int64))
        time, before, place = pl.col("time"), pl.col("before"), pl.col("place")
        start = pl.when((time > before).fill_null(True)).then(place - pl.col("hidden")).forward_fill()
        rows = (
            pl.concat([self._latest, new])
            .with_columns(
                before=by_stream(time.cum_max().forward_fill().shift()),
                place=by_stream(pl.int_range(pl.len())),
            )
            .with_columns(hidden=place - by_stream(start))
        )
        steps = rows.slice(len(self._latest))
        last = rows[-1:] if streams is None else rows.unique("stream", keep="last")
        self._latest = last.select("stream", pl.max_horizontal(time, before), "hidden")
        back = steps.filter(time < before)
        if not self._zoned:
            back = back.filter(~(may_come_twice(time) & (before - time < timedelta(hours=1))))
        return Steps(len(back) > 0, steps["hidden"].to_numpy())


def may_come_twice(time: pl.Expr) -> pl.Expr:
    """Clocks go back early on a Sunday in autumn, north or south."""
    return (time.dt.weekday() == 7) & (time.dt.hour() < 4) & time.dt.month().is_in([4, 10, 11])


def survey(batches: Iterable[tuple[pl.Series, pl.Series | None]], zoned: bool) -> tuple[bool, bool]:
    """Whether times and their streams are in order and, if so, whether some rounds share a time."""
    timeline, tied = Timeline(zoned), False
    for times, streams in batches:
        steps = timeline.follow(times, streams)
        if steps.goes_back:
            return False, False
        tied = tied or bool(steps.hidden.any())
    return True, tied


def time_order(times: pl.Series, streams: pl.Series | None, zoned: bool) -> NDArray[np.integer] | None:
    """The rows in time order; None if they are already. A missing time raises ValueError with its row."""
    if not Timeline(zoned).follow(times, streams).goes_back:
        return None
    if times.has_nulls():
        raise ValueError(times.is_null().arg_true()[0])
    # Newest first is undone exactly, so rounds of one time are as they were before it was turned round.
    if not Timeline(zoned).follow(times.reverse(), None if streams is None else streams.reverse()).goes_back:
        return np.arange(len(times))[::-1].copy()
    return np.argsort(times.to_numpy(), kind="stable")


def passes_midnight(times: pl.Series) -> bool:
    """Times of day that run on into the next one. Without dates, only their own order tells."""
    if not (times.is_between(datetime(1969, 12, 31), datetime(1970, 1, 2, 2))).all():
        return False
    steps = times.drop_nulls().unique(maintain_order=True).diff()
    falls = steps.filter(steps < timedelta(0))
    starts_again = times.drop_nulls().diff() <= timedelta(hours=-18)
    return bool(starts_again.any()) and bool((falls <= timedelta(hours=-18)).all())


def are_undated(times: pl.Series) -> bool:
    """Times of day, and small numbers such as a spreadsheet's days, are parsed to the first days of 1970."""
    return times.is_between(datetime(1969, 12, 31), datetime(1970, 2, 1)).all()


def told_apart(rounds: pl.Series, hidden: NDArray[np.int64]) -> pl.Series:
    """The second round of 2025-01-31 is 2025-01-31#2."""
    later = pl.Series(hidden > 0)
    text = rounds.cast(pl.String)
    return (text + "#" + pl.Series(hidden + 1).cast(pl.String)).zip_with(later, text)
