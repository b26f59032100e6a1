"""The compiled copy of a table's rows into a window, stopping at the first row that needs vetting."""

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from streamlearn.compiled.cache import build, compiled, source_fingerprint
from streamlearn.compiled.fields import Floats, Shape
from streamlearn.compiled.lanes import highest, where, wide
from streamlearn.compiled.loop import Slot
from streamlearn.messages import LARGEST

ODD = math.inf
_NO_CODES = np.zeros((0, 2))
_FEW_CODES = 8  # up to here, comparing lanes with each beats looking up single cells


# A kind's own compiled work on a slot's advice, with scratch of that shape and `gaps`; False if it is odd.
Refine = Callable[[Floats, Floats, bool], bool]

Places = tuple[int, ...]


class Cells(NamedTuple):
    """A table as its kind reads it."""

    advice: NDArray[Any]  # rounds × experts, or × values too
    outcomes: Floats
    advice_codes: Floats  # what each cell stands for; empty where cells are the numbers themselves
    outcome_codes: Floats
    offset: int = 0  # a cell plus this is a position in the codes
    places: Sequence[int] = (0,)  # where each of a slot's values is among an expert's, or -1
    unknown: Sequence[int] = ()  # a row is odd if an expert has a value in one of these places
    refine: "Refine | None" = None
    gaps: bool = False  # for `refine`


class Lookup(NamedTuple):
    """How a table's cells become a window's."""

    columns: NDArray[np.uint64]  # the table's column for each place in the window's row
    blanks: Floats  # NaN for a place that the table has no column for, else 0
    strangers: NDArray[np.int64]  # the table's columns whose experts have not joined, or that are unknown
    advice_codes: Floats  # empty where cells are the numbers themselves
    outcome_codes: Floats
    known: Floats  # each cell whose advice code is not ODD, and that code
    offset: int
    scratch: Floats  # the shape of a slot's advice
    gaps: bool


@compiled
def decode(cell: float, codes: Floats, offset: int) -> float:
    """A cell plus `offset` is a position in `codes`. NaN stays NaN, and a fraction is odd, however small."""
    position = cell + offset
    index = int(min(position, len(codes) - 1.0) if position > 0 else 0.0)
    return float(where(cell == cell, where(index - offset == cell, codes[index], ODD), cell))


@compiled
def finish_row(row: Floats, lookup: Lookup) -> float:
    """Blank and decode a copied row. Returns its largest magnitude, or -1 if nobody is awake."""
    cells, blanks, size = wide(row), wide(lookup.blanks), -1.0
    in_lanes = 0 < len(lookup.known) <= _FEW_CODES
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


@compiled
def as_it_is(advice: Floats, scratch: Floats, gaps: bool) -> bool:
    return True


def loader_for(
    cells: Cells, seats: list[int], strangers: list[int], shape: Shape
) -> Callable[[int, int, Floats], tuple[int, int]]:
    """`seats` are the table's columns for the stream's experts, or -1; `strangers` are its other columns."""
    advice, width = cells.advice.reshape(len(cells.advice), -1), math.prod(cells.advice.shape[2:])
    columns, blanks, foreign = _routes(
        tuple(seats), tuple(strangers), tuple(cells.places), tuple(cells.unknown), width, shape
    )
    known = _NO_CODES
    if len(cells.advice_codes):
        usable = np.flatnonzero(cells.advice_codes != ODD)
        known = np.column_stack([usable - cells.offset, cells.advice_codes[usable]])
    codes = cells.advice_codes, cells.outcome_codes, known
    lookup = Lookup(
        columns, blanks, foreign, *codes, cells.offset, np.empty((shape[2], shape[0])), cells.gaps
    )
    load = _loader(advice.dtype, cells.refine or as_it_is)
    return lambda start, stop, window: load(advice, cells.outcomes, start, stop, lookup, window)


@lru_cache(maxsize=4)  # a file's streams tend to have the same
def _routes(
    seats: Places, strangers: Places, places: Places, unknown: Places, width: int, shape: Shape
) -> tuple[NDArray[np.uint64], Floats, NDArray[np.int64]]:
    """The first three parts of a lookup."""
    seated, within = np.full((shape[2], shape[0]), -1), np.array(places)[:, None]
    seated[:, : len(seats)] = seats
    columns, filled = (seated * width + within).ravel(), ((seated >= 0) & (within >= 0)).ravel()
    foreign = np.zeros((max(seats + strangers) + 1, width), bool)
    foreign[list(strangers)] = foreign[:, list(unknown)] = True
    copied = np.where(filled, columns, 0)[: np.flatnonzero(filled).max(initial=-1) + 1]
    return copied.astype(np.uint64), np.where(filled, 0.0, math.nan), np.flatnonzero(foreign)


@cache
def _loader(dtype: np.dtype[Any], refine: Refine) -> Callable[..., tuple[int, int]]:
    fingerprint = source_fingerprint(refine)

    def load(
        advice: NDArray[Any],
        outcomes: Floats,
        start: int,
        stop: int,
        lookup: Lookup,
        window: Floats,
    ) -> tuple[int, int]:
        """Return the row where it stopped, and how many of those copied have no outcome."""
        _ = fingerprint
        flat = len(lookup.blanks), 0, 1  # as if each value were an expert
        shape = lookup.scratch.shape[1], 0, len(lookup.scratch)
        for row in range(start, stop):
            cells, out = advice[row], Slot(window[row - start], flat).advice[0]
            for i in range(len(lookup.columns)):
                out[i] = cells[lookup.columns[i]]
        # A second pass: lanes are slow to read what single floats have just written.
        pending = 0
        for row in range(start, stop):
            outcome = outcomes[row]
            if len(lookup.outcome_codes):
                outcome = decode(outcome, lookup.outcome_codes, lookup.offset)
            odd = (
                not 0 <= finish_row(Slot(window[row - start], flat).advice[0], lookup) <= LARGEST
                or abs(outcome) > LARGEST
                or not refine(Slot(window[row - start], shape).advice, lookup.scratch, lookup.gaps)
            )
            for column in lookup.strangers:
                odd |= advice[row, column] == advice[row, column]
            if odd:
                return row, pending
            Slot(window[row - start], flat).outcome = outcome
            pending += outcome != outcome
        return stop, pending

    real, whole, floats = types.float64, types.int64, np.zeros(0)
    table = types.Array(numba.from_dtype(dtype), 2, "A", True), types.Array(real, 1, "A", True), whole, whole
    lookup = Lookup(
        floats.view(np.uint64),
        floats,
        floats.view(np.int64),
        floats,
        floats,
        floats[None],
        0,
        floats[None],
        False,
    )
    what = f"the reader of {dtype} tables" + f" with {refine.__name__}" * (refine is not as_it_is)
    return build(load, (*table, numba.typeof(lookup), real[:, ::1]), what)
