"""A whole table at once, for the batch learners."""

import os
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import polars as pl

from streamlearn.recordings.formats.grid import Lines
from streamlearn.recordings.formats.source import Source
from streamlearn.recordings.options import ReadOptions
from streamlearn.recordings.tables.reader import TableReader
from streamlearn.recordings.tables.rows import joined


@dataclass(frozen=True)
class Table:
    """Features and outcomes are integers (as narrow as fit), Float64, Boolean, Enum or String.

    Unknown cells are null. Dates and ids other than the round are not in the frame; `notes` says so.
    """

    name: str
    frame: pl.DataFrame
    features: list[str]  # every column but the next three
    outcome: str
    round: str | None
    stream: str | None
    lines: Lines
    notes: list[str]


def read_table(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    options = options or ReadOptions()
    with ExitStack() as cleanup:
        source = Source(path, options, cleanup)
        reader = TableReader(source, options, "examples")
        layout = reader.layout
        outcome = layout.outcome or "outcome"
        parts: defaultdict[str, list[pl.Series]] = defaultdict(list)
        lines = []
        for rows in reader.batches():
            lines.append(rows.lines)
            for name, keys in ((layout.round, rows.rounds), (layout.stream, rows.streams)):
                if name and keys is not None:
                    parts[name].append(keys)
            for name, column in {**rows.advice, **rows.features, outcome: rows.outcomes}.items():
                parts[name].append(_compact(column))
    frame = pl.DataFrame({name: joined(columns) for name, columns in parts.items()})
    features = [*layout.experts, *layout.features]
    return Table(
        source.name,
        frame,
        features,
        outcome,
        layout.round,
        layout.stream,
        np.concatenate(lines),
        source.notes,
    )


def _compact(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Int64:
        return column.shrink_dtype()
    if isinstance(column.dtype, pl.Enum):
        words = column.dtype.categories.to_list()
        if {"true", "false"}.intersection(words) and set(column.unique()) <= {"true", "false", None}:
            return column.to_physical() == (words.index("true") if "true" in words else len(words))
    return column
