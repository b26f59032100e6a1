"""A table's steps as the messages that a live stream would have got.

Each issue time is a curve, and each target's outcome comes after every curve issued by its time plus the lag.
"""

from collections.abc import Iterator
from heapq import merge
from operator import itemgetter
from typing import Any

import polars as pl

from streamlearn.messages import Recorded
from streamlearn.recordings.formats.source import Source
from streamlearn.recordings.layout.steps import Steps
from streamlearn.recordings.messages.times import MessageAtLine
from streamlearn.recordings.tables.rows import values_of

Timed = tuple[Any, MessageAtLine]


def curve_messages(source: Source, steps: Steps) -> Iterator[MessageAtLine]:
    # Of two at one time, `merge` takes the curve first.
    in_order = merge(_curves(source, steps), _outcomes(steps), key=itemgetter(0))
    return map(itemgetter(1), in_order)


def _curves(source: Source, steps: Steps) -> Iterator[Timed]:
    start = 0
    for stream, issued, round, line, targets, count in steps.curves.iter_rows():
        cells = steps.cells.slice(start, count)
        start += count
        source.progress = start / len(steps.cells)
        advice: dict[str, list[Any]] = {
            name: [None] * len(targets) for name in cells["expert"].unique(maintain_order=True)
        }
        said = (cells["expert"].to_list(), cells["step"].to_list(), values_of(cells["advice"]))
        levels = cells["level"].cast(pl.String).to_list() if "level" in cells.columns else [None] * count
        for level, expert, step, value in zip(levels, *said, strict=True):
            if level is None:
                advice[expert][step] = value
            elif (quantiles := advice[expert][step]) is None:
                advice[expert][step] = {level: value}
            else:
                quantiles[level] = value
        yield issued, (line, Recorded(round, advice, targets=targets, stream=stream))


def _outcomes(steps: Steps) -> Iterator[Timed]:
    known = steps.outcomes.with_columns(pl.col("time") + steps.lag)
    for part in known.iter_slices():
        rows = part.select("stream", "time", "target", "line").iter_rows()
        for (stream, time, target, line), outcome in zip(rows, values_of(part["outcome"]), strict=True):
            yield time, (line, Recorded(outcome=outcome, target=target, stream=stream))
