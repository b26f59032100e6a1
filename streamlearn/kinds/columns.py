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
    third axis has `labels` or ascending `levels` for it, and then only the outcomes are spelt: with labels,
    always. Where such advice has an `original`, NaN may also be a label that the expert left out.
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
    # Or, for each round, the lines of a recording on which its advice and its outcome come.
    arrivals: NDArray[np.int64] | None = None
    steps: int = 0  # unless 0, each so many rows are the steps of one curve
    namer: Namer | None = None  # for a history; it is given once the rows are final

    def __len__(self) -> int:
        return len(self.outcomes)

    def take(self, rows: NDArray[np.integer] | slice) -> Self:
        whole, places = self.original, range(len(self))[rows] if isinstance(rows, slice) else rows
        original = whole and (lambda row: whole(int(places[row])))
        arrays = {name: getattr(self, name) for name in ("advice", "outcomes", "hidden", "arrivals")}
        return replace(
            self, original=original, **{n: one[rows] for n, one in arrays.items() if one is not None}
        )

    def only(self, wanted: Callable[[str], bool]) -> Self:
        """These experts' columns."""
        whole, kept = self.original, [column for column, name in enumerate(self.experts) if wanted(name)]

        def original(row: int) -> Row:
            advice, outcome = (whole or self.row)(row)
            return {name: value for name, value in advice.items() if wanted(name)}, outcome

        experts = [self.experts[column] for column in kept]
        return replace(self, experts=experts, advice=self.advice[:, kept], original=whole and original)

    def value(self, cell: float) -> Value:
        if self.spellings is not None:
            return self.spellings[int(cell)]
        return cell if self.decimal or not isinstance(cell, float) or cell % 1 != 0 else int(cell)

    def row(self, row: int) -> Row:
        if self.original:
            return self.original(row)
        cells, outcome = zip(self.experts, self.advice[row].tolist(), strict=True), float(self.outcomes[row])
        happened = None if isnan(outcome) else self.value(outcome)
        if self.levels:
            named = list(map(repr, self.levels))
            quantiles = {n: {k: x for k, x in zip(named, row, strict=True) if x == x} for n, row in cells}
            return {n: one for n, one in quantiles.items() if one}, happened
        if self.labels:
            given = ((name, shares) for name, shares in cells if not all(map(isnan, shares)))
            return {name: dict(zip(self.labels, shares, strict=True)) for name, shares in given}, happened
        return {name: self.value(cell) for name, cell in cells if cell == cell}, happened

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
        """With its distinct values, and no others, as spellings."""
        cells: NDArray[Any] = np.column_stack([self.advice, self.outcomes])
        values, inverse = np.unique(cells, return_inverse=True)
        positions = np.where(np.isnan(cells), nan, inverse.reshape(cells.shape))
        spellings = [self.value(cell) for cell in values[~np.isnan(values)].tolist()]
        return replace(self, advice=positions[:, :-1], outcomes=positions[:, -1].copy(), spellings=spellings)
