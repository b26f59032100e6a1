"""Turns a long table, with one row for each expert in each round, into a wide one.

The rows of a round may lie anywhere in the file, so the table is held whole.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from streamlearn.recordings.formats.grid import Grid
from streamlearn.recordings.formats.source import Source
from streamlearn.recordings.layout.names import check_globs, listed
from streamlearn.recordings.layout.quantile_rows import quantile_columns, with_levels_read
from streamlearn.recordings.layout.roles import Layout
from streamlearn.recordings.options import ReadOptions
from streamlearn.recordings.rows import Rows, joined
from streamlearn.recordings.time_order import TIED, Timeline, may_come_twice
from streamlearn.recordings.timed_rows import order_of

BATCH_CELLS = 2 << 20
_KEYS = ["stream", "round"]


def widened(grid: Grid, layout: Layout, options: ReadOptions, batches: Iterable[Rows]) -> Iterator[Rows]:
    """`batches` have these columns of advice: `expert`, `advice` and perhaps `level`."""
    parts = list(batches)
    has_streams, has_times = parts[0].streams is not None, parts[0].times is not None
    features = {name: f"feature {name}" for name in parts[0].features}
    columns = [_columns(rows) for rows in parts]
    long = pl.DataFrame({name: joined([part[name] for part in columns]) for name in columns[0]})
    del parts, columns
    if layout.levels:
        long = with_levels_read(grid.source, long)
    if layout.time and layout.named_by_time:
        long = _one_id_a_time(long, repeats=layout.round_is_guessed and not layout.time.parser.zoned)
    _check_consistent(grid.source, long)
    experts = long["expert"].unique(maintain_order=True).to_list()
    check_globs(grid, options, experts)
    experts = [name for name in experts if options.selects(name)]
    grid.source.note(f"the experts are {listed(experts)}")

    shared = pl.exclude(*_cell(long), "advice").drop_nulls().first()
    rounds = long.group_by(_KEYS, maintain_order=True).agg(shared)
    hidden = None
    if layout.time is None:
        rounds = _in_order(grid.source, long, rounds)
    else:
        order = order_of(
            grid.source, layout.time, rounds["time"], rounds["stream"], rounds["line"].to_numpy()
        )
        rounds = rounds if order is None else rounds[order]
        steps = Timeline(layout.time.parser.zoned).follow(rounds["time"], rounds["stream"])
        if layout.round_is_guessed and steps.hidden.any():
            hidden = steps.hidden
            grid.source.note(TIED)
    cells = (
        long.with_row_index("row")
        .select(*_KEYS, "row", column=pl.col("expert").cast(pl.Enum(experts), strict=False).to_physical())
        .drop_nulls("column")
        .join(rounds.select(_KEYS).with_row_index("position"), on=_KEYS)
        .sort("position")
    )
    position, column, row = (cells[name].to_numpy() for name in ("position", "column", "row"))
    advice = long["advice"].extend_constant(None, 1).rechunk()  # sleepers point at the extra null
    step = max(1, BATCH_CELLS // len(experts) // (long["level"].n_unique() if layout.levels else 1))
    for start in range(0, len(rounds), step):
        batch = rounds.slice(start, step)
        inside = slice(*position.searchsorted([start, start + step]))
        by_expert, quantiles = {}, None
        if layout.levels:
            said = long.select("level", "advice")[row[inside]]
            said = said.with_columns(position=position[inside] - start, column=column[inside])
            quantiles = quantile_columns(experts, len(batch), said)
        else:
            sources = np.full((len(experts), len(batch)), len(long))
            sources[column[inside], position[inside] - start] = row[inside]
            by_expert = {name: advice.gather(rows) for name, rows in zip(experts, sources, strict=True)}
        grid.source.progress = (start + len(batch)) / len(rounds)
        yield Rows(
            by_expert,
            batch["outcome"],
            batch["round"],
            batch["stream"] if has_streams else None,
            batch["line"].to_numpy(),
            {name: batch[held_as] for name, held_as in features.items()},
            batch["time"] if has_times else None,
            None if hidden is None else hidden[start : start + step],
            quantiles,
            batch.get_column("written", default=None),
        )


def _cell(long: pl.DataFrame) -> list[str]:
    """The columns that tell one row from another."""
    return [name for name in (*_KEYS, "expert", "level") if name in long.columns]


def _columns(rows: Rows) -> dict[str, pl.Series]:
    return {
        **rows.advice,
        **{f"feature {name}": column for name, column in rows.features.items()},
        **({} if rows.times is None else {"time": rows.times}),
        **({} if rows.written_times is None else {"written": rows.written_times}),
        "stream": pl.zeros(len(rows), pl.Int8, eager=True) if rows.streams is None else rows.streams,
        "round": rows.rounds,
        "outcome": rows.outcomes,
        "line": pl.Series(rows.lines),
    }


def _one_id_a_time(long: pl.DataFrame, repeats: bool) -> pl.DataFrame:
    """Experts may spell one instant differently. With `repeats`, autumn's hour may come twice for each."""
    time, round_ = pl.col("time"), pl.col("round")
    long = long.with_columns(
        pl.when(time.is_null()).then(round_).otherwise(round_.first().over("stream", "time"))
    )
    again = may_come_twice(time) & (time.dt.hour() > 0) & (pl.int_range(pl.len()).over(_cell(long)) == 1)
    if not repeats or long["round"].dtype != pl.String:
        return long
    return long.with_columns(round=pl.when(again).then(round_ + "#2").otherwise(round_))


def _check_consistent(source: Source, long: pl.DataFrame) -> None:
    again = long.drop_nulls(_cell(long)).with_columns(first=pl.col("line").first().over(_cell(long)))
    for row in again.filter(pl.col("first") != pl.col("line")).head(1).iter_rows(named=True):
        raise source.error(
            f"expert {row['expert']!r} already has advice for round {row['round']!r} on "
            f"{source.at(row['first'])}; remove one, or tell them apart with --stream-column",
            row["line"],
        )
    told = long.drop_nulls("outcome").with_columns(
        first=pl.col("line").first().over(_KEYS), known=pl.col("outcome").first().over(_KEYS)
    )
    for row in told.filter(pl.col("known") != pl.col("outcome")).head(1).iter_rows(named=True):
        raise source.error(
            f"round {row['round']!r} has the outcome {row['outcome']!r} here and {row['known']!r} on "
            f"{source.at(row['first'])}; correct one",
            row["line"],
        )


def _in_order(source: Source, long: pl.DataFrame, rounds: pl.DataFrame) -> pl.DataFrame:
    """In a file sorted by expert, a round that the first expert slept through would otherwise come last."""
    runs = long.select(pl.struct(_KEYS).rle_id().max() + 1).item()
    if runs == len(rounds):
        return rounds
    ids = rounds["round"]
    if ids.dtype == pl.Int64 or ids.str.contains(r"^\d{4}-\d\d").all():
        return rounds.sort("round", maintain_order=True)
    source.note("the rows of a round are scattered; rounds are taken in the order in which they first appear")
    return rounds
