"""Many rounds at once: the form in which tables and arrays reach a stream."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import isnan, nan
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn.kinds.values import LARGEST_CLASS_ID
from streamlearn.messages import Value

Row = tuple[dict[str, Any], Any]  # advice and an outcome, as a live message would have them
Namer = Callable[[NDArray[np.int64]], tuple[list[Any], list[str] | None]]  # rows' ids, and any times
EXACT = 2**53  # floats hold every integer up to here


@dataclass(frozen=True)
class Columns:
    """Rounds in order. NaN is a sleeper in `advice`, and no outcome in `outcomes`.

    Cells are the numbers themselves or, when there are `spellings`, positions in that list. Advice with a
    third axis has `labels` for it, and then an outcome is a position among those. Or it has ascending
    `levels`, and then only the outcomes may be spelt.
    """

    experts: Sequence[str]
    advice: NDArray[Any]  # rounds × experts (× labels), in any memory order
    outcomes: NDArray[np.float64]
    spellings: Sequence[Value] | None = None
    decimal: bool = True  # False when the numbers were written without a decimal point
    labels: Sequence[Value] = ()
    levels: Sequence[float] = ()
    original: Callable[[int], Row] | None = None  # where a row has an order and spellings of its own
    # For each round, how many of those just before it must still keep their outcomes hidden.
    hidden: NDArray[np.int64] | None = None
    steps: int = 0  # unless 0, each so many rows are the steps of one curve
    namer: Namer | None = None  # for a history; it is given once the rows are final

    def __len__(self) -> int:
        return len(self.outcomes)

    def take(self, rows: NDArray[np.integer]) -> Self:
        whole = self.original
        original = whole and (lambda row: whole(int(rows[row])))
        hidden = None if self.hidden is None else self.hidden[rows]
        return replace(
            self, advice=self.advice[rows], outcomes=self.outcomes[rows], original=original, hidden=hidden
        )

    def value(self, cell: float) -> Value:
        if self.spellings is not None:
            return self.spellings[int(cell)]
        return cell if self.decimal or not isinstance(cell, float) or cell % 1 != 0 else int(cell)

    def row(self, row: int) -> Row:
        if self.original:
            return self.original(row)
        cells, outcome = zip(self.experts, self.advice[row].tolist(), strict=True), float(self.outcomes[row])
        if self.levels:
            happened = None if isnan(outcome) else self.value(outcome)
            named = list(map(repr, self.levels))
            quantiles = {n: {k: x for k, x in zip(named, row, strict=True) if x == x} for n, row in cells}
            return {n: one for n, one in quantiles.items() if one}, happened
        if self.labels:
            given = ((name, shares) for name, shares in cells if not all(map(isnan, shares)))
            advice = {name: dict(zip(self.labels, shares, strict=True)) for name, shares in given}
            return advice, None if isnan(outcome) else self.labels[int(outcome)]
        said = {name: self.value(cell) for name, cell in cells if cell == cell}
        return said, None if isnan(outcome) else self.value(outcome)

    def curve(self, row: int) -> tuple[dict[str, list[Any]], list[Any]]:
        """The advice and outcomes of the curve that starts at this row."""
        advice, outcomes = zip(*map(self.row, range(row, row + self.steps)), strict=True)
        return {name: [step.get(name) for step in advice] for name in self.experts}, list(outcomes)

    def debuts(self) -> list[int]:
        """The first rows of the curves in which some expert first speaks, from the last to the first."""
        first = np.isfinite(self.advice[: self.steps]).reshape(self.steps, len(self.experts), -1).any((0, 2))
        later = np.isfinite(self.advice[:, ~first])
        rows = (later.any(2) if later.ndim > 2 else later).argmax(0) // self.steps * self.steps
        return sorted({0, *rows.tolist()}, reverse=True)

    def holds_class_ids(self) -> bool:
        """Whether the first rows hold only small integers, which the loader can look up as they are."""
        sample = self.advice[:64].astype(float)
        return bool(np.isin(sample[~np.isnan(sample)], np.arange(-1, LARGEST_CLASS_ID + 1)).all())

    def spelt_out(self) -> Self:
        """With the distinct numbers as spellings."""
        cells: NDArray[Any] = np.column_stack([self.advice, self.outcomes])
        values, inverse = np.unique(cells, return_inverse=True)
        positions = np.where(np.isnan(cells), nan, inverse.reshape(cells.shape))
        spellings = [self.value(cell) for cell in values[~np.isnan(values)].tolist()]
        return replace(self, advice=positions[:, :-1], outcomes=positions[:, -1].copy(), spellings=spellings)
