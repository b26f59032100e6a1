"""A table's steps as columns, with each outcome where `curve_messages.py` would have put its message."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from streamlearn.kinds.columns import Columns
from streamlearn.recordings.chunk import Chunk, Irregular
from streamlearn.recordings.formats.grid import Lines
from streamlearn.recordings.formats.source import Source
from streamlearn.recordings.layout.quantile_rows import quantile_columns
from streamlearn.recordings.layout.steps import Steps

BATCH_CELLS = 1 << 20
_SPARSEST = 16  # cells of the columns for each value of advice


def curve_chunks(source: Source, steps: Steps) -> Iterator[Chunk]:
    """Every curve has a row for each step of the longest so far, which must be the same in all streams."""
    curves, cells = steps.curves, steps.cells
    if not (cells["advice"].dtype.is_numeric() and steps.outcomes["outcome"].dtype.is_numeric()):
        raise Irregular
    longest = pl.col("targets").list.len().cum_max()
    lengths, own_lengths = curves.select(all=longest, own=longest.over("stream")).to_numpy().T.astype(int)
    experts = cells["expert"].dtype.categories.to_list()  # type: ignore[attr-defined]
    width = len(experts) * (cells["level"].n_unique() if "level" in cells.columns else 1)
    if (lengths != own_lengths).any() or lengths.sum() * width > max(_SPARSEST * len(cells), 4 << 20):
        raise Irregular
    turns, settled = _turns(steps)
    is_first = np.diff(np.cumsum(lengths * width) // BATCH_CELLS, prepend=-1) | np.diff(lengths, prepend=0)
    for start, stop in pairwise([*np.flatnonzero(is_first).tolist(), len(curves)]):
        length = int(lengths[start])
        position = ((pl.col("curve").cast(pl.Int64) - start) * length + pl.col("step")).alias("position")
        said, told = (
            one[
                slice(*one["curve"].to_numpy().searchsorted(np.array([start, stop], np.uint32)))
            ].with_columns(position)
            for one in (cells, settled)
        )
        columns = _advice(experts, (stop - start) * length, said)
        arrivals, rows = np.column_stack([turns[start:stop].repeat(length)] * 2), told["position"].to_numpy()
        columns.outcomes[rows], arrivals[rows, 1] = told["outcome"].to_numpy(), told["turn"].to_numpy()
        each = curves.select("round", "stream", "line")[np.arange(start, stop).repeat(length)]
        source.progress = stop / len(curves)
        yield Chunk(
            replace(columns, arrivals=arrivals, steps=length),
            each["round"],
            each["stream"],
            each["line"].to_numpy(),
            targets=curves["targets"][start:stop],
        )


def _turns(steps: Steps) -> tuple[Lines, pl.DataFrame]:
    """Each curve's place among the messages, and each step that has an outcome, with that and its place."""
    issued = steps.curves["issued"].to_numpy()
    known = (steps.outcomes["time"] + steps.lag).to_numpy()
    turns = np.arange(len(issued)) + known.searchsorted(issued)
    outcomes = steps.outcomes.with_columns(turn=np.arange(len(known)) + issued.searchsorted(known, "right"))
    settled = (
        steps.curves.select("stream", target="targets")
        .with_row_index("curve")
        .with_columns(step=pl.int_ranges(pl.col("target").list.len()))
        .explode("target", "step")
        .join(outcomes, on=["stream", "target"])
    )
    if (settled["turn"].to_numpy() < turns[settled["curve"].to_numpy()]).any():  # hindsight
        raise Irregular
    return turns, settled.select("curve", "step", "outcome", "turn").sort("curve")


def _advice(experts: list[str], rows: int, cells: pl.DataFrame) -> Columns:
    cells = cells.with_columns(column=pl.col("expert").to_physical())
    if "level" in cells.columns:
        return quantile_columns(experts, rows, cells)
    advice = np.full((rows, len(experts)), np.nan)
    advice[cells["position"].to_numpy(), cells["column"].to_numpy()] = cells["advice"].to_numpy()
    return Columns(experts, advice, np.full(rows, np.nan))
