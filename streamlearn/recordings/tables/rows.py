"""Cleaned rows of a table, and their two outward forms: columns, or messages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn.kinds.columns import EXACT, Columns
from streamlearn.messages import Recorded, Value
from streamlearn.recordings.formats.grid import Lines


@dataclass(frozen=True)
class Rows:
    """Kept apart, rather than in one frame, since an expert may have any name."""

    advice: dict[str, pl.Series]
    outcomes: pl.Series
    rounds: pl.Series
    streams: pl.Series | None
    lines: Lines
    features: dict[str, pl.Series]
    times: pl.Series | None = None  # as `TimeParser` gives them
    hidden: NDArray[np.int64] | None = None  # as in `Columns`
    quantiles: Columns | None = None  # in the place of `advice`
    written_times: pl.Series | None = None  # where they say their zone: a struct of their columns
    issued: pl.Series | None = None  # in a table of curves, whose `times` are the targets'

    def __len__(self) -> int:
        return len(self.lines)

    def width(self) -> int:
        """Cells in a row."""
        return 1 + (
            len(self.advice) + len(self.features) if self.quantiles is None else self.quantiles.advice[0].size
        )

    def head(self, count: int) -> "Rows":
        if count >= len(self):
            return self
        rows = np.arange(count)
        hidden = None if self.hidden is None else self.hidden[rows]
        return replace(self.take(rows), hidden=hidden, quantiles=self.quantiles and self.quantiles.take(rows))

    @classmethod
    def whole(cls, parts: Sequence[Self]) -> Self:
        def of(name: str) -> pl.Series:
            return joined([getattr(part, name) for part in parts])

        first = parts[0]
        return cls(
            {name: joined([part.advice[name] for part in parts]) for name in first.advice},
            of("outcomes"),
            of("rounds"),
            None if first.streams is None else of("streams"),
            np.concatenate([part.lines for part in parts]),
            {name: joined([part.features[name] for part in parts]) for name in first.features},
            None if first.times is None else of("times"),
            written_times=None if first.written_times is None else of("written_times"),
            issued=None if first.issued is None else of("issued"),
        )

    def take(self, rows: NDArray[np.integer]) -> "Rows":
        return Rows(
            {name: column.gather(rows) for name, column in self.advice.items()},
            self.outcomes.gather(rows),
            self.rounds.gather(rows),
            None if self.streams is None else self.streams.gather(rows),
            self.lines[rows],
            {name: column.gather(rows) for name, column in self.features.items()},
            None if self.times is None else self.times.gather(rows),
            written_times=None if self.written_times is None else self.written_times.gather(rows),
        )

    def columns(self) -> Columns:
        columns = columns_from_series(list(self.advice), [*self.advice.values(), self.outcomes])
        if (given := self.quantiles) is not None:
            columns = replace(columns, experts=given.experts, advice=given.advice, levels=given.levels)
        return replace(columns, hidden=self.hidden)

    def messages(self, default_stream: str, timed: bool) -> Iterator[Recorded]:
        columns = self.columns()
        names = list(self.features)
        features = zip(*map(values_of, self.features.values()), strict=True) if names else repeat(())
        streams = repeat(default_stream) if self.streams is None else self.streams
        times = self.times.dt.epoch("us") / 1e6 if timed and self.times is not None else repeat(None)
        for row, (round_, stream, time, inputs) in enumerate(
            zip(self.rounds, streams, times, features, strict=False)
        ):
            given = dict(zip(names, inputs, strict=True)) if names else None
            yield Recorded(round_, *columns.row(row), features=given, stream=stream, time=time)


def columns_from_series(experts: Sequence[str], columns: Sequence[pl.Series]) -> Columns:
    """From clean columns: one for each expert, then the outcomes."""
    filled = {index: column for index, column in enumerate(columns) if column.null_count() < len(column)}
    types = {column.dtype for column in filled.values()}
    spellings = None
    decimal = any(dtype.is_float() for dtype in types)
    if not all(dtype.is_numeric() for dtype in types) or any(map(_exceeds_floats, filled.values())):
        shared = dict(zip(filled, in_one_enum(list(filled.values())), strict=True))
        words = next(iter(shared.values())).dtype
        assert isinstance(words, pl.Enum)
        spellings = [value_of(word) for word in words.categories.to_list()]
        decimal = any(isinstance(value, float) for value in spellings)
        filled = {index: column.to_physical() for index, column in shared.items()}
    cells = np.empty((len(columns[0]), len(columns)), order="F")
    for index in range(len(columns)):
        if index not in filled:
            cells[:, index] = np.nan
            continue
        start = 0
        for part in filled[index].get_chunks():  # saves polars a copy to join them
            cells[start : start + len(part), index] = part.to_numpy()
            start += len(part)
    return Columns(experts, cells[:, :-1], cells[:, -1], spellings, decimal)


def _exceeds_floats(column: pl.Series) -> bool:
    """Two such integers may be different labels, and the same float."""
    return column.dtype.is_integer() and not column.is_between(-EXACT, EXACT).all()


def in_one_enum(columns: Sequence[pl.Series]) -> Sequence[pl.Series]:
    if isinstance(columns[0].dtype, pl.Enum) and all(each.dtype == columns[0].dtype for each in columns):
        return columns
    text = pl.concat(column.cast(pl.String) for column in columns)
    coded = text.cast(pl.Enum(text.drop_nulls().unique(maintain_order=True)))
    starts = np.cumsum([0, *map(len, columns)]).tolist()
    return [coded.slice(start, len(column)) for start, column in zip(starts, columns, strict=False)]


def joined(parts: Sequence[pl.Series], dtype: pl.DataType | None = None) -> pl.Series:
    """One column from its batches, in the narrowest type that holds them all."""
    dtype = dtype or common_type(parts)
    return pl.concat(
        part.cast(dtype)
        if part.null_count() < len(part)
        else pl.Series(part.name, dtype=dtype).clear(len(part))
        for part in parts
    )


def common_type(parts: Sequence[pl.Series]) -> pl.DataType:
    types = {part.dtype for part in parts if part.null_count() < len(part)} or {parts[0].dtype}
    if len(types) == 1:
        return types.pop()
    if all(each.is_numeric() for each in types):
        return pl.Float64() if any(each.is_float() for each in types) else pl.Int64()
    return pl.String()


def value_of(text: str) -> Value:
    if text in ("true", "false"):
        return text == "true"
    if "_" not in text and text.isascii():  # Python alone takes 1_000 for a number
        try:
            return int(text) if text.lstrip("+-").isdigit() else float(text)
        except ValueError:
            pass
    return text


def values_of(column: pl.Series) -> list[Value | None]:
    if column.dtype.is_numeric():
        return column.to_list()
    return [None if cell is None else value_of(cell) for cell in column.to_list()]
