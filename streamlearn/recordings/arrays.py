"""Arrays, lists and data frames as a block. Neither pandas nor polars is imported."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.errors import InputError
from streamlearn.learner.block import Block
from streamlearn.messages import Value

_NUMERIC = "biuf"
_FEW_WORDS = 16


def block_from_arrays(advice: Any, outcomes: Any) -> Block:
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
    if all(part.dtype.kind in _NUMERIC for part in parts):
        decimal = any(part.dtype.kind == "f" for part in parts)
    elif parts[0].ndim == 3:
        raise InputError("distributions must be numbers, and their outcomes the positions of labels")
    else:
        codes: dict[tuple[type, Value], int] = {}
        parts = [_encoded(part, codes) for part in parts]
        spellings = [value for _, value in codes]
        decimal = any(isinstance(value, float) for value in spellings)
        if not any(isinstance(value, str | bool) for value in spellings):
            numbers = np.array([*spellings, np.nan], np.float64)
            parts = [numbers[np.nan_to_num(part, nan=-1).astype(np.intp)] for part in parts]
            spellings = None
    *columns, truth = parts
    cells = columns[0] if columns[0].ndim > 1 else np.array(columns).T
    return Block(experts, cells, truth.astype(np.float64, copy=False), spellings, decimal)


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
    if array.dtype.kind == "U" and isinstance(values, Sequence):
        array = np.array(values, object)  # or NumPy would turn a NaN among words into "nan"
    if array.dtype.kind in "mM":
        raise InputError(f"{what} holds dates or times; drop it, or make it the index")
    return array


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
    try:
        known = {cell: code(cell) for cell in dict.fromkeys(others)}
    except TypeError:
        raise InputError("a cell holds several values; give distributions as a 3-D array") from None
    encoded[rest] = np.fromiter(map(known.__getitem__, others), np.float64, len(others))
    return encoded.reshape(cells.shape)


def _value(cell: Any) -> Value | None:
    if isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    if isinstance(cell, str):
        return cell.strip() or None
    if cell is None or type(cell).__name__ in ("NAType", "NaTType") or cell != cell:
        return None
    if isinstance(cell, int | float):
        return cell
    if hasattr(cell, "isoformat"):
        raise InputError(f"{cell} is a date or a time; drop its column, or make it the index")
    if hasattr(cell, "__float__"):
        return float(cell)
    raise InputError(f"{cell!r} is neither a number nor a label")
