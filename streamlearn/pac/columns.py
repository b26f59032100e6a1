"""Arrays and data frames as coded columns, so that each distinct cell is interpreted once."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn.errors import InputError, SettingsError
from streamlearn.messages import Value
from streamlearn.pac.cells import category, is_boolean, number, truth

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]

NEVER_FEATURES = ("round", "stream")
_BLOCK_ROWS = 2048  # small enough to be transposed within the cache


@dataclass(frozen=True)
class Column:
    """Row i holds `cells[codes[i]]`."""

    name: str
    cells: Sequence[Any]
    codes: NDArray[np.integer[Any]]

    def take(self, rows: Rows) -> Self:
        return type(self)(self.name, self.cells, self.codes.take(rows))

    def where(self, test: Callable[[Any], object]) -> Mask:
        return np.array([bool(test(cell)) for cell in self.cells], dtype=bool).take(self.codes)

    def numbers(self) -> NDArray[np.float64]:
        """The cells as floats, NaN where unknown."""
        values = np.array([number(cell) for cell in self.cells], dtype=np.float64)
        for code in np.flatnonzero(np.isnan(values)).tolist():
            if category(self.cells[code]) is not None:
                row = int(np.argmax(self.codes == code)) + 1
                raise InputError(
                    f"column {self.name!r} holds {self.cells[code]!r} in row {row} of the data, "
                    "and a threshold needs finite numbers"
                )
        return values.take(self.codes)


@dataclass(frozen=True)
class Outcomes:
    """The rows that have an outcome, which of those are positive, and how the two labels were spelled."""

    rows: Rows
    positive: Mask
    labels: tuple[Value, Value]


@dataclass(frozen=True)
class Answers:
    """A model answers row i with `choices[chosen[i]]`."""

    choices: list[Value]
    chosen: Rows

    def errors(self, positive: Mask, labels: tuple[Value, Value]) -> int:
        wrong = np.array([[choice != label for label in labels] for choice in self.choices])
        return int(np.count_nonzero(wrong[self.chosen, positive.view(np.uint8)]))


def read_column(name: str, values: Any) -> Column:
    """One column from a list, an array, or a pandas or polars series."""
    if _is_polars(values):
        return _read_polars(name, values)
    if hasattr(values, "factorize"):
        codes, distinct = values.factorize()
        cells = [*map(_plain, distinct.tolist()), None]
        return Column(name, cells, codes % len(cells))
    array = _as_array(values)
    if array.ndim != 1:
        raise InputError(f"{name} must have one dimension, not the shape {array.shape}")
    if array.dtype != object:
        distinct, codes = np.unique(array, return_inverse=True)
        return Column(name, distinct.tolist(), codes)
    seen: dict[Any, int] = {}
    codes = np.array([seen.setdefault(_plain(cell), len(seen)) for cell in array], dtype=np.intp)
    return Column(name, list(seen), codes)


def read_features(table: Any) -> list[Column]:
    """The feature columns of a data frame, or of an array, whose columns are named x0, x1 and so on."""
    if hasattr(table, "columns"):
        if len({str(name) for name in table.columns}) < len(table.columns):
            raise InputError("two columns have the same name; rename one")
        names = [name for name in table.columns if str(name).strip().casefold() not in NEVER_FEATURES]
        columns = [read_column(str(name), table[name]) for name in names]
    else:
        matrix = _as_array(table)
        if matrix.ndim == 1:
            matrix = matrix[:, None]
        if matrix.ndim != 2:
            raise InputError(f"the features must be rows by columns, not the shape {matrix.shape}")
        flags = _flags(matrix)
        columns = [
            read_column(f"x{index}", matrix[:, index])
            if flags is None
            else Column(f"x{index}", (0, 1, None), flags[index])
            for index in range(matrix.shape[1])
        ]
    if not columns:
        raise InputError("there is no feature column to learn from")
    return columns


def read_outcomes(values: Any, examples: int, positive: Value | None = None) -> Outcomes:
    """Two labels. Unless one is named, the positive is the one that means yes, or else sorts last."""
    column = read_column("the outcome", values)
    if len(column.codes) != examples:
        raise InputError(f"there are {examples} rows of features but {len(column.codes)} outcomes")
    meaning: Callable[[Any], Any] = truth if is_boolean(column.cells) else category
    spellings: dict[Any, Value] = {}
    for cell in column.cells:
        if meaning(cell) is not None:
            spellings.setdefault(meaning(cell), cell)
    if not spellings:
        raise InputError("no row has an outcome, so there is nothing to learn from")
    shown = ", ".join(repr(label) for label in list(spellings.values())[:4])
    if len(spellings) > 2:
        raise InputError(
            f"the outcome must have two values, and it has {len(spellings)}: {shown}"
            + (", ..." if len(spellings) > 4 else "")
        )
    yes = max(spellings) if positive is None else meaning(positive)
    if yes not in spellings:
        raise SettingsError(f"the positive label {positive!r} is not an outcome; they are {shown}")
    no = next((label for label in spellings if label != yes), yes)
    rows = np.flatnonzero(column.where(lambda cell: meaning(cell) is not None))
    return Outcomes(
        rows, column.where(lambda cell: meaning(cell) == yes)[rows], (spellings[no], spellings[yes])
    )


def _is_polars(values: Any) -> bool:
    return type(values).__module__.startswith("polars.")


def _read_polars(name: str, series: Any) -> Column:
    if series.dtype.is_nested() or series.dtype.is_temporal():
        raise InputError(f"column {name!r} holds {series.dtype}, not labels or numbers; leave it out")
    if series.dtype.is_decimal():
        series = series.cast(float)
    distinct = series.drop_nulls().unique(maintain_order=True)
    if distinct.is_empty():
        return Column(name, [None], np.zeros(len(series), dtype=np.uint8))
    codes = series.replace_strict(distinct, np.arange(len(distinct)), default=len(distinct)).to_numpy()
    return Column(name, [*distinct.to_list(), None], codes.astype(np.min_scalar_type(len(distinct))))


def _as_array(values: Any) -> NDArray[Any]:
    # As objects, or NumPy would turn the numbers of a mixed list into text.
    return np.array(values, dtype=object) if isinstance(values, list | tuple) else np.asarray(values)


def _plain(cell: Any) -> Any:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    # No NaN equals another, so each would become a cell of its own.
    return None if isinstance(cell, float) and math.isnan(cell) else cell


def _flags(matrix: NDArray[Any]) -> NDArray[np.uint8] | None:
    """A matrix of only 0, 1 and NaN, transposed and coded 0, 1 and 2; None for any other matrix."""
    if matrix.dtype.kind not in "biuf":
        return None
    flags = np.empty(matrix.shape[::-1], dtype=np.uint8)
    for start in range(0, len(matrix), _BLOCK_ROWS):
        block = matrix[start : start + _BLOCK_ROWS]
        ones = block == 1
        codes, neither = ones.view(np.uint8), ones != block
        if neither.any():
            if not np.isnan(block[neither]).all():
                return None
            codes[neither] = 2
        flags[:, start : start + _BLOCK_ROWS] = codes.T
    return flags
