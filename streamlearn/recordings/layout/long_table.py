"""Turns a long table, with one row for each expert in each round, into a wide one.

The rows of a round may lie anywhere in the file, so a large table is sorted into piles on disk: first by
round, to gather each round, and then by the rounds' order. Only a row for each round is held throughout.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from math import ceil
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn.recordings.formats.grid import Grid, Lines
from streamlearn.recordings.formats.repeated_ids import Hashes, round_hashes
from streamlearn.recordings.formats.source import Source
from streamlearn.recordings.layout.names import check_globs, listed
from streamlearn.recordings.layout.piles import Piles, piles
from streamlearn.recordings.layout.quantile_rows import quantile_columns, with_levels_read
from streamlearn.recordings.layout.roles import Layout
from streamlearn.recordings.options import ReadOptions
from streamlearn.recordings.tables.rows import Rows
from streamlearn.recordings.tables.timed_rows import order_of
from streamlearn.recordings.time_order import TIED, Timeline, may_come_twice

BATCH_CELLS = 2 << 20
PILE_ROWS = 500_000
_KEYS, _LINE = ["stream", "round"], pl.col("line")


def widened(grid: Grid, layout: Layout, options: ReadOptions, batches: Iterable[Rows]) -> Iterator[Rows]:
    """`batches` have these columns of advice: `expert`, `advice` and perhaps `level`."""
    source, batches, first = grid.source, iter(batches), list[Rows]()
    for rows in batches:
        first.append(rows)
        if sum(map(len, first)) > PILE_ROWS:
            break
    count = ceil(1 / (source.progress or 1 / 64)) if sum(map(len, first)) > PILE_ROWS else 1
    has_streams, features = first[0].streams is not None, list(first[0].features)
    with piles(count > 1) as by_position:
        with piles(count > 1) as by_round:
            for rows in chain(first, batches):
                by_round.add(pl.DataFrame(_columns(rows)), _hashes(layout, rows) % count)
            with piles(count > 1) as cells:
                rounds, experts, levels = _gathered(source, layout, by_round, cells)
                check_globs(grid, options, experts)
                experts = [name for name in experts if options.selects(name)]
                source.note(f"the experts are {listed(experts)}")
                rounds, hidden = _in_order(source, layout, rounds)
                step = max(1, BATCH_CELLS // len(experts) // levels)
                stretch = step * max(len(rounds) // count // step, 1)
                _place(cells, rounds["number"].to_numpy(), experts, stretch, by_position)
        for start in range(0, len(rounds), step):
            if start % stretch == 0:
                near = by_position.take(start // stretch).sort("position")
            batch = rounds.slice(start, step)
            said = near[slice(*near["position"].to_numpy().searchsorted([start, start + step]))]
            said = said.with_columns(pl.col("position") - start)
            source.progress = (start + len(batch)) / len(rounds)
            yield Rows(
                {} if levels > 1 else _by_expert(experts, len(batch), said),
                batch["outcome"],
                batch["round"],
                batch["stream"] if has_streams else None,
                batch["line"].to_numpy(),
                {name: batch[f"feature {name}"] for name in features},
                batch.get_column("time", default=None),
                None if hidden is None else hidden[start : start + step],
                quantile_columns(experts, len(batch), said) if levels > 1 else None,
                batch.get_column("written", default=None),
            )


def _hashes(layout: Layout, rows: Rows) -> Hashes:
    """Alike for the rows of a round, even where they spell its time differently."""
    hashes = round_hashes(rows.rounds, rows.streams)
    if layout.named_by_time and rows.times is not None:
        by_time = round_hashes(rows.times.cast(pl.Int64).fill_null(0), rows.streams)
        hashes = np.where(rows.times.is_null().to_numpy(), hashes, by_time)
    return hashes >> np.uint64(32)  # the low bits of evenly spaced ids are alike


def _gathered(
    source: Source, layout: Layout, by_round: Piles, cells: Piles
) -> tuple[pl.DataFrame, list[str], int]:
    """A numbered row for each round, the experts, and the count of levels. The advice goes to `cells`."""
    rounds, experts, levels, count = [], [], set[float](), 0
    for pile in by_round.numbers():
        long = by_round.take(pile)
        if layout.levels:
            long = with_levels_read(source, long)
            levels.update(long["level"].unique())
        if layout.time and layout.named_by_time:
            long = _one_id_a_time(long, repeats=layout.round_is_guessed and not layout.time.parser.zoned)
        long = long.with_columns(number=_LINE.first().over(_KEYS).rank("dense") - 1 + count)
        _check_consistent(source, long)
        own = [name for name in ("number", "expert", "advice", "level") if name in long.columns]
        shared = pl.exclude(*own).drop_nulls().first()
        rounds.append(long.group_by("number").agg(shared, last=_LINE.last()))
        experts.append(long.group_by("expert").agg(_LINE.first()))
        cells.add(long[own], np.full(len(long), pile))
        count += len(rounds[-1])
    return (
        pl.concat(rounds),
        pl.concat(experts).sort("line")["expert"].unique(maintain_order=True).to_list(),
        len(levels) or 1,
    )


def _place(cells: Piles, numbers: NDArray[Any], experts: list[str], stretch: int, by_position: Piles) -> None:
    """Pile the advice by its place in the wide table. `numbers` are those of the rounds, in their order."""
    positions = np.empty(len(numbers), np.int64)
    positions[numbers] = np.arange(len(numbers))
    column = pl.col("expert").cast(pl.Enum(experts), strict=False).to_physical()
    for said in map(cells.take, cells.numbers()):
        said = said.with_columns(position=positions[said["number"].to_numpy()], column=column)
        said = said.drop("number", "expert").drop_nulls("column")
        by_position.add(said, said["position"].to_numpy() // stretch)


def _by_expert(experts: list[str], rounds: int, cells: pl.DataFrame) -> dict[str, pl.Series]:
    sources = np.full((len(experts), rounds), len(cells))  # sleepers point at an extra null
    sources[cells["column"].to_numpy(), cells["position"].to_numpy()] = np.arange(len(cells))
    advice = cells["advice"].extend_constant(None, 1).rechunk()
    return {name: advice.gather(rows) for name, rows in zip(experts, sources, strict=True)}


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
    cell = ["number", *_cell(long)[len(_KEYS) :]]
    again = long.drop_nulls(cell).with_columns(first=_LINE.first().over(cell))
    for row in again.filter(pl.col("first") != _LINE).head(1).iter_rows(named=True):
        raise source.error(
            f"expert {row['expert']!r} already has advice for round {row['round']!r} on "
            f"{source.at(row['first'])}; remove one, or tell them apart with --stream-column",
            row["line"],
        )
    told = long.drop_nulls("outcome").with_columns(
        first=_LINE.first().over("number"), known=pl.col("outcome").first().over("number")
    )
    for row in told.filter(pl.col("known") != pl.col("outcome")).head(1).iter_rows(named=True):
        raise source.error(
            f"round {row['round']!r} has the outcome {row['outcome']!r} here and {row['known']!r} on "
            f"{source.at(row['first'])}; correct one",
            row["line"],
        )


def _in_order(source: Source, layout: Layout, rounds: pl.DataFrame) -> tuple[pl.DataFrame, Lines | None]:
    """With how many outcomes each may not see, where some share a time."""
    rounds = rounds.sort("line")
    if layout.time is None:
        return _by_id(source, rounds), None
    order = order_of(source, layout.time, rounds["time"], rounds["stream"], rounds["line"].to_numpy())
    rounds = rounds if order is None else rounds[order]
    hidden = Timeline(layout.time.parser.zoned).follow(rounds["time"], rounds["stream"]).hidden
    if not (layout.round_is_guessed and hidden.any()):
        return rounds, None
    source.note(TIED)
    return rounds, hidden


def _by_id(source: Source, rounds: pl.DataFrame) -> pl.DataFrame:
    """In a file sorted by expert, a round that the first expert slept through would otherwise come last."""
    if (rounds["last"][:-1] < rounds["line"][1:]).all():
        return rounds
    ids = rounds["round"]
    if ids.dtype == pl.Int64 or ids.str.contains(r"^\d{4}-\d\d").all():
        return rounds.sort("round", maintain_order=True)
    source.note("the rows of a round are scattered; rounds are taken in the order in which they first appear")
    return rounds
