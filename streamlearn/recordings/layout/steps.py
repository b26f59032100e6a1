"""Sorts a table with issue and target times into curves, their steps, and the targets' outcomes.

The rows of a curve may lie anywhere in the file, so the table is held whole.
"""

from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from streamlearn.recordings.formats.grid import Grid
from streamlearn.recordings.formats.source import Source
from streamlearn.recordings.layout.names import check_globs, listed
from streamlearn.recordings.layout.quantile_rows import with_levels_read
from streamlearn.recordings.layout.roles import Layout
from streamlearn.recordings.options import ReadOptions
from streamlearn.recordings.tables.rows import Rows, joined
from streamlearn.recordings.time_order import are_undated, may_come_twice

_NO_CURVES = "--issued none plays each row as a round"
_CURVE = ["issued", "stream"]
_TIME, _ISSUED, _LINE = pl.col("time"), pl.col("issued"), pl.col("line")


class Steps(NamedTuple):
    curves: pl.DataFrame  # stream, issued, round, line, targets, and how many cells it has; by issue time
    cells: pl.DataFrame  # curve, expert, step, advice and perhaps level; in the order of the curves
    outcomes: pl.DataFrame  # stream, time, target, line and outcome; by time
    lag: timedelta


def sorted_steps(grid: Grid, layout: Layout, options: ReadOptions, batches: Iterable[Rows]) -> Steps:
    source = grid.source
    rows, advice = _whole(batches, options.stream)
    rows = _with_ids(source, layout, rows, advice)
    _check_distinct(source, rows, advice, layout)
    cells = _cells(grid, layout, options, rows, advice).drop_nulls("advice")
    if not cells["advice"].unique().cast(pl.String).cast(pl.Float64, strict=False).count():
        raise source.error(
            "a table with issue and target times holds curves, which need numbers for advice; "
            "for labels pass --issued none, and the schedule as --delay"
        )
    outcomes = _outcomes(source, rows)
    place_of = np.full(len(rows), -1, np.int32)  # of each row that has advice, among those
    place_of[cells["row"].to_numpy()] = 0
    rows = rows.select(*_CURVE, "time", "round", "target", "line", "row").filter(place_of == 0)
    places = _places(rows.select(*_CURVE, "time", "target").unique())
    targets = _with_gaps_filled(places, layout).sort("step").group_by(_CURVE).agg(targets="target")
    curves = rows.group_by(_CURVE).agg(pl.col("round").first(), _LINE.min()).join(targets, on=_CURVE)
    curves = curves.sort(_CURVE).with_row_index("curve")
    steps = places.join(curves.select(*_CURVE, "curve"), on=_CURVE)
    placed = rows.join(steps, on=[*_CURVE, "target"]).select("row", "curve", pl.col("step").cast(pl.Int32))
    place_of[placed["row"].to_numpy()] = np.arange(len(placed))
    cells = cells.drop("row").hstack(placed.drop("row")[place_of[cells["row"].to_numpy()]])
    cells = cells[cells["curve"].to_numpy().argsort(kind="stable")]
    lag = _lag(source, options, places)
    _check_times(source, lag, places, cells)
    curves = curves.select("stream", "issued", "round", "line", "targets", cells["curve"].unique_counts())
    outcomes = outcomes.join(places, on=["stream", "target"], how="semi")
    return Steps(curves, cells, outcomes.sort("time", "stream", "target"), lag)


def _whole(batches: Iterable[Rows], default_stream: str) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    whole = Rows.whole(list(batches))
    streams = default_stream if whole.streams is None else whole.streams
    columns = {"issued": whole.issued, "time": whole.times, "outcome": whole.outcomes, "line": whole.lines}
    return pl.DataFrame({**columns, "stream": streams}).with_row_index("row"), whole.advice


def _with_ids(
    source: Source, layout: Layout, rows: pl.DataFrame, advice: dict[str, pl.Series]
) -> pl.DataFrame:
    """With `round` and `target` spelt as a live sender would, however the file has them."""
    assert layout.issued and layout.time
    for column, found in (("issued", layout.issued), ("time", layout.time)):
        for line in rows.filter(pl.col(column).is_null())["line"].head(1):
            raise source.error(f"column {found.names[0]!r} has no time that can be read; correct it", line)
    if layout.issued.parser.zoned != layout.time.parser.zoned:
        raise source.error(
            f"only one of {layout.issued.names[0]!r} and {layout.time.names[0]!r} says its time zone, "
            "so they cannot be compared; write both with a zone, or both without"
        )
    rows = rows.with_columns(
        round=layout.issued.spelt(rows["issued"]), target=layout.time.spelt(rows["time"])
    )
    if layout.time.parser.zoned or layout.time.counts:
        return rows
    cell = [*_CURVE, "time", *_row_names(layout, advice)]
    again = may_come_twice(_TIME) & (_TIME.dt.hour() > 0) & (pl.int_range(pl.len()).over(cell) == 1)
    return rows.with_columns(target=pl.when(again).then(pl.col("target") + "#2").otherwise("target"))


def _row_names(layout: Layout, advice: dict[str, pl.Series]) -> list[pl.Series]:
    """What tells apart the rows of one step."""
    return [
        advice[name].alias(name) for name in ("expert", "level") if layout.expert_names and name in advice
    ]


def _check_distinct(source: Source, rows: pl.DataFrame, advice: dict[str, pl.Series], layout: Layout) -> None:
    names = _row_names(layout, advice)
    cell = [*_CURVE, "target", *(one.name for one in names)]
    again = rows.with_columns(names).drop_nulls(cell).with_columns(first=_LINE.first().over(cell))
    for row in again.filter(pl.col("first") != _LINE).head(1).iter_rows(named=True):
        flags = "--stream-column" if layout.expert_names else "--stream-column, or --expert-column"
        raise source.error(
            f"the forecast issued {row['round']} for {row['target']} is also on {source.at(row['first'])}; "
            f"remove one, or tell them apart with {flags}",
            row["line"],
        )


def _cells(
    grid: Grid, layout: Layout, options: ReadOptions, rows: pl.DataFrame, advice: dict[str, pl.Series]
) -> pl.DataFrame:
    """A `row`, an `expert`, `advice` and perhaps a `level`: narrow, since there are many."""
    if layout.expert_names:
        experts = advice["expert"].unique(maintain_order=True).to_list()
        check_globs(grid, options, experts)
        experts = [name for name in experts if options.selects(name)]
        grid.source.note(f"the experts are {listed(experts)}")
        cells = rows.with_columns(**advice).filter(pl.col("expert").is_in(experts))
        cells = with_levels_read(grid.source, cells) if layout.levels else cells
        return cells.select("row", *advice).cast({"expert": pl.Enum(sorted(experts))})
    columns = [layout.intervals.get(name, (name, None)) for name in advice]
    names = pl.Enum(sorted({expert for expert, _ in columns}))
    parts = [
        rows.select("row", expert=pl.lit(expert, names), **({"level": pl.lit(level)} if level else {}))
        for expert, level in columns
    ]
    return pl.concat(parts).with_columns(advice=joined(list(advice.values())))


def _outcomes(source: Source, rows: pl.DataFrame) -> pl.DataFrame:
    key, outcome = ["stream", "target"], pl.col("outcome")
    told = rows.drop_nulls("outcome").with_columns(
        first=_LINE.first().over(key), known=outcome.first().over(key)
    )
    for row in told.filter(pl.col("known") != outcome).head(1).iter_rows(named=True):
        raise source.error(
            f"target {row['target']} has the outcome {row['outcome']!r} here and {row['known']!r} on "
            f"{source.at(row['first'])}; correct one",
            row["line"],
        )
    return told.filter(pl.col("first") == _LINE).select(*key, "time", "line", "outcome")


def _places(steps: pl.DataFrame) -> pl.DataFrame:
    """Each target's step in its curve.

    Where a stream's curves all keep to the lead times of its usual one, a step is a lead time, even in a
    curve that skips some. Months and days of 25 hours keep to none, and are counted as they come.
    """
    steps = steps.sort("time", "target").with_columns(
        length=pl.len().over(_CURVE),
        place=pl.int_range(pl.len()).over(_CURVE),
        lead=(_TIME - _ISSUED).rank("dense").over("stream") - 1,
    )
    place, lead = pl.col("place"), pl.col("lead").cast(pl.Int64)
    repeats = pl.struct(*_CURVE, "time").is_duplicated().any().over(_CURVE)
    is_regular = (lead.max() < pl.col("length").mode().max()).over("stream") & ~repeats
    return steps.select(*_CURVE, "time", "target", step=pl.when(is_regular).then(lead).otherwise(place))


def _with_gaps_filled(places: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """A step that everyone skipped still needs its target."""
    assert layout.time
    leads = places.sort(_CURVE).group_by("stream", "step").agg(lead=(_TIME - _ISSUED).max())
    gaps = (
        places.group_by(_CURVE)
        .agg(step=pl.int_range(pl.col("step").max()))
        .explode("step")
        .join(places, on=[*_CURVE, "step"], how="anti")
        .join(leads, on=["stream", "step"])
        .with_columns(time=_ISSUED + pl.col("lead"))
    )
    if not len(gaps):
        return places
    targets = layout.time.spelt(pl.concat([places["time"], gaps["time"]]))[len(places) :]
    return pl.concat([places, gaps.with_columns(target=targets).select(places.columns)])


def _lag(source: Source, options: ReadOptions, steps: pl.DataFrame) -> timedelta:
    """A forecast that is issued during a day cannot know how that day turns out."""

    def at_midnight(time: pl.Expr) -> pl.Expr:
        return (time.dt.truncate("1d") == time).all()

    are_days = steps.select(at_midnight(_TIME) & ~at_midnight(_ISSUED)).item()
    if options.lag is None and are_days and not are_undated(steps["time"]):
        source.note(
            "the targets are days, so each outcome counts as known at its day's end (--lag 0: its start)"
        )
        return timedelta(days=1)
    return options.lag_time()


def _share_a_curve(cells: pl.DataFrame) -> bool:
    curves, experts = cells["curve"], cells["expert"]
    return ((curves[1:] == curves[:-1]) & (experts[1:] != experts[:-1])).any()


def _check_times(source: Source, lag: timedelta, steps: pl.DataFrame, cells: pl.DataFrame) -> None:
    if not steps.select((_ISSUED - lag <= _TIME).any()).item():
        raise source.error(f"every target is before its issue time, so nothing could be scored; {_NO_CURVES}")
    if lag and are_undated(steps["time"]):
        raise source.error("--lag is a duration, and the target times are no dates; write them as dates")
    if steps["issued"].n_unique() == 1:
        source.note(f"there is only one issue time, so no prediction has learnt anything; {_NO_CURVES}")
    if cells["expert"].n_unique() > 1 and not _share_a_curve(cells):
        source.note("no two experts share an issue time, so nothing is combined; give them a common one")
