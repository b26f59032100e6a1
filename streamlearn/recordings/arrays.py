"""Arrays, lists and data frames as columns. Neither pandas nor polars is imported."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.errors import InputError
from streamlearn.kinds.columns import EXACT, Columns
from streamlearn.kinds.values import BOOLEAN_TYPES, numeric
from streamlearn.messages import Value

_NUMERIC = "biuf"
_FEW_WORDS = 16


def columns_from_arrays(advice: Any, outcomes: Any) -> Columns:
    """`advice` is rounds × experts, or rounds × experts × labels for distributions. None and NaN sleep."""
    experts, parts = _advice_parts(advice)
    truth = _array(outcomes, "outcomes")
    if truth.ndim == 2 and truth.shape[1] == 1:
        truth = truth[:, 0]
    if truth.ndim != 1:
        raise InputError(f"outcomes must have one value for each round, not the shape {truth.shape}")
    if any(len(part) != len(truth) for part in parts):
        raise InputError(f"there are {len(parts[0])} rounds of advice and {len(truth)} outcomes")
    parts.append(truth)

    spellings = None
    if all(map(_fits_floats, parts)):
        decimal = any(part.dtype.kind == "f" for part in parts)
    elif parts[0].ndim == 3:
        raise InputError("distributions must be numbers, and their outcomes the positions of labels")
    else:
        codes: dict[tuple[type, Value], int] = {}
        parts = [_encoded(part, codes) for part in parts]
        spellings = [value for _, value in codes]
        decimal = any(isinstance(value, float) for value in spellings)
        if all(type(value) is float or (type(value) is int and abs(value) <= EXACT) for value in spellings):
            numbers = np.array([*spellings, np.nan], np.float64)
            parts = [numbers[np.nan_to_num(part, nan=-1).astype(np.intp)] for part in parts]
            spellings = None
    *columns, truth = parts
    cells = columns[0] if columns[0].ndim > 1 else np.array(columns).T
    return Columns(experts, cells, truth.astype(np.float64, copy=False), spellings, decimal)


def distinct(values: Any) -> tuple[list[Value | None], NDArray[np.intp]]:
    """The different ones among some outcomes, and which of those each is."""
    cells = _array(values, "outcomes").ravel()
    if cells.dtype.kind in _NUMERIC:
        found = np.unique(cells)
        return found.tolist(), found.searchsorted(cells)
    codes: dict[tuple[type, Value], int] = {}
    which = np.nan_to_num(_encoded(cells, codes), nan=-1).astype(np.intp)
    return [*(value for _, value in codes), None], which


def _fits_floats(part: NDArray[Any]) -> bool:
    """Larger integers may be different labels, and the same float."""
    if part.dtype.kind in "iu" and part.dtype.itemsize == 8 and part.size:
        return bool(part.min() >= -EXACT and part.max() <= EXACT)
    return part.dtype.kind in _NUMERIC


def _advice_parts(advice: Any) -> tuple[list[str], list[NDArray[Any]]]:
    """The experts, and either one array for each or a single array for all."""
    if isinstance(advice, list | tuple) and advice and isinstance(advice[0], Mapping):
        advice = {name: [row.get(name) for row in advice] for name in {k: 0 for row in advice for k in row}}
    if isinstance(advice, Mapping) or hasattr(advice, "columns"):
        keys = list(advice if isinstance(advice, Mapping) else advice.columns)
        experts = [str(key) for key in keys]
        if len(set(experts)) < len(experts):
            raise InputError(f"two columns are named {max(experts, key=experts.count)!r}; rename one")
        parts = [_array(advice[key], f"column {key!r}") for key in keys]
        if any(part.ndim != 1 for part in parts):
            raise InputError("each column of advice must have one value for each round")
    else:
        parts = [_array(advice, "advice")]
        if parts[0].ndim not in (2, 3):
            raise InputError(f"advice must be rounds × experts, not of shape {parts[0].shape}")
        experts = [str(index) for index in range(parts[0].shape[1])]
    if not experts:
        raise InputError("the advice has no experts")
    return experts, parts


def _array(values: Any, what: str) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray):
        wide = values.astype(np.float64 if values.dtype.kind == "f" else object)
        return np.ma.filled(wide, np.nan)
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"the rows of {what} differ in length; put None for an expert that sleeps") from None
    if isinstance(values, Sequence) and array.ndim <= 2 and _is_coerced(values, array):
        array = np.array(values, object)
    if array.dtype.kind in "mM":
        raise InputError(f"{what} holds dates or times; drop it, or make it the index")
    return array


def _is_coerced(values: Sequence[Any], array: NDArray[Any]) -> bool:
    """NumPy turns a NaN among words into "nan", True among numbers into 1, and long integers into floats."""
    types = set(map(type, chain.from_iterable(values) if array.ndim == 2 else values))
    if array.dtype.kind == "f" and int in types and (np.abs(array) >= EXACT).any():
        return True
    return array.dtype.kind == "U" or (array.dtype.kind in "iuf" and not BOOLEAN_TYPES.isdisjoint(types))


def _encoded(cells: NDArray[Any], codes: dict[tuple[type, Value], int]) -> NDArray[np.float64]:
    """Positions in `codes`, which grows, and NaN for sleepers."""

    def code(cell: Any) -> float:
        value = _value(cell)
        return np.nan if value is None else codes.setdefault((type(value), value), len(codes))

    flat = cells.ravel()
    if flat.dtype.kind in _NUMERIC:
        distinct, inverse = np.unique(flat, return_inverse=True)
        return np.array([code(cell) for cell in distinct], np.float64)[inverse].reshape(cells.shape)
    encoded = np.full(len(flat), -1.0)
    if flat.dtype.kind != "O":
        # Comparing whole arrays with the few usual words beats making a Python string of each cell.
        words = dict.fromkeys(flat[:1000].tolist())
        for word in words if len(words) <= _FEW_WORDS else ():
            np.putmask(encoded, flat == word, code(word))
    rest = encoded == -1
    others = flat[rest].tolist()
    # To a dictionary 1, 1.0 and True are one key, unless their types go with them.
    keys = list(zip(map(type, others), others, strict=True))
    try:
        known = {key: code(key[1]) for key in dict.fromkeys(keys)}
    except TypeError:
        raise InputError("a cell holds several values; give distributions as a 3-D array") from None
    encoded[rest] = np.fromiter(map(known.__getitem__, keys), np.float64, len(others))
    return encoded.reshape(cells.shape)


def _value(cell: Any) -> Value | None:
    if isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    if isinstance(cell, str):
        return cell if cell.strip() else None
    if cell is None or type(cell).__name__ in ("NAType", "NaTType") or cell != cell:
        return None
    if isinstance(cell, int | float):
        return cell
    if hasattr(cell, "isoformat"):
        raise InputError(f"{cell} is a date or a time; drop its column, or make it the index")
    if hasattr(cell, "__float__"):
        return numeric(cell)
    raise InputError(f"{cell!r} is neither a number nor a label")
