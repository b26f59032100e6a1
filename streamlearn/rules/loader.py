"""The compiled copy of a table's rows into a window, stopping at the first row that needs vetting."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from streamlearn.messages import LARGEST
from streamlearn.rules.jit import build, compiled, source_fingerprint
from streamlearn.rules.kinds.label import FEW_LABELS
from streamlearn.rules.lanes import highest, where, wide
from streamlearn.rules.rule import Floats

ODD = math.inf


class Lookup(NamedTuple):
    """How a table's cells become a window's."""

    columns: NDArray[np.uint64]  # the table's column for each place in the window's row
    blanks: Floats  # NaN for a place that the table has no column for, else 0
    strangers: NDArray[np.int64]  # the table's columns whose experts have not joined
    advice_codes: Floats  # empty where cells are the numbers themselves
    outcome_codes: Floats
    known: Floats  # each cell whose advice code is not ODD, and that code
    offset: int


@compiled
def decode(cell: float, codes: Floats, offset: int) -> float:
    """A cell plus `offset` is a position in `codes`. NaN stays NaN."""
    position = cell + offset
    index = int(min(position, len(codes) - 1.0) if position > 0 else 0.0)
    return float(where(cell == cell, where(index == position, codes[index], ODD), cell))


@compiled
def finish_row(row: Floats, lookup: Lookup) -> float:
    """Blank and decode a copied row. Returns its largest magnitude, or -1 if nobody is awake."""
    cells, blanks, size = wide(row), wide(lookup.blanks), -1.0
    in_lanes = 0 < len(lookup.known) <= FEW_LABELS
    if len(lookup.advice_codes) and not in_lanes:
        for i in range(len(row)):
            row[i] = decode(row[i], lookup.advice_codes, lookup.offset)
    for i in range(len(cells)):
        value = cell = cells[i] + blanks[i]
        if in_lanes:
            value = where(cell == cell, ODD, cell)
            for k in range(len(lookup.known)):
                value = where(cell == lookup.known[k, 0], lookup.known[k, 1], value)
        cells[i] = value
        size = max(size, abs(value))
    return highest(size)


def loader_for(advice: NDArray[Any]) -> Callable[..., tuple[int, int]]:
    return _loader(advice.dtype)


@cache
def _loader(dtype: np.dtype[Any]) -> Callable[..., tuple[int, int]]:
    fingerprint = source_fingerprint()

    def load(
        advice: NDArray[Any],
        outcomes: Floats,
        start: int,
        stop: int,
        lookup: Lookup,
        window_advice: Floats,
        window_outcomes: Floats,
    ) -> tuple[int, int]:
        """Return the row where it stopped, and how many of those copied have no outcome."""
        _ = fingerprint
        for row in range(start, stop):
            cells, out = advice[row], window_advice[row - start]
            for i in range(len(lookup.columns)):
                out[i] = cells[lookup.columns[i]]
        # A second pass: lanes are slow to read what single floats have just written.
        pending = 0
        for row in range(start, stop):
            outcome = outcomes[row]
            if len(lookup.outcome_codes):
                outcome = decode(outcome, lookup.outcome_codes, lookup.offset)
            odd = not 0 <= finish_row(window_advice[row - start], lookup) <= LARGEST or abs(outcome) > LARGEST
            for column in lookup.strangers:
                odd |= advice[row, column] == advice[row, column]
            if odd:
                return row, pending
            window_outcomes[row - start] = outcome
            pending += outcome != outcome
        return stop, pending

    real, whole, floats = types.float64, types.int64, np.zeros(0)
    table = types.Array(numba.from_dtype(dtype), 2, "A", True), types.Array(real, 1, "A", True), whole, whole
    lookup = Lookup(floats.view(np.uint64), floats, floats.view(np.int64), floats, floats, floats[None], 0)
    return build(
        load, (*table, numba.typeof(lookup), real[:, ::1], real[::1]), f"the reader of {dtype} tables"
    )
