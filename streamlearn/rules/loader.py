"""The compiled copy of a table's rows into a window, stopping at the first row that needs vetting."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from streamlearn.messages import LARGEST
from streamlearn.rules.jit import build, compiled_strictly, source_fingerprint
from streamlearn.rules.rule import Floats

ODD = math.inf


@compiled_strictly
def decode(cell: float, codes: Floats, offset: int) -> float:
    """NaN stays NaN. With `codes`, a cell plus `offset` is a position in them; without, it is a number."""
    if len(codes) == 0:
        return cell
    position = cell + offset
    inside = 0 <= position < len(codes)
    index = int(position if inside else 0.0)
    code = codes[index] if index == position else ODD
    return float(code if cell == cell else cell)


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
        seated: NDArray[np.int64],  # the table's column for each of the model's experts, or -1
        others: NDArray[np.int64],  # the table's columns whose experts have not joined
        codes: Floats,
        offset: int,
        window_advice: Floats,
        window_outcomes: Floats,
        slot: int,
    ) -> tuple[int, int]:
        """Return the row where it stopped, and how many of those copied have no outcome."""
        _ = fingerprint
        advice_codes, outcome_codes = codes[0], codes[1]
        pending = 0
        for row in range(start, stop):
            cells, out = advice[row], window_advice[slot + row - start, 0]
            for i in range(len(seated)):
                column = seated[i]
                out[i] = (
                    decode(cells[np.uint64(column)] * 1.0, advice_codes, offset) if column >= 0 else np.nan
                )
            outcome = decode(outcomes[row], outcome_codes, offset)
            odd, awake = int(abs(outcome) > LARGEST), 0
            for i in range(len(out)):
                odd += abs(out[i]) > LARGEST
                awake += out[i] == out[i]
            for column in others:
                odd += cells[column] == cells[column]
            if odd or not awake:
                return row, pending
            window_outcomes[slot + row - start] = outcome
            pending += outcome != outcome
        return stop, pending

    def array(of: Any, dimensions: int, layout: str = "C", readonly: bool = False) -> Any:
        return types.Array(of, dimensions, layout, readonly)

    real, whole = types.float64, types.int64
    table = array(numba.from_dtype(dtype), 2, "A", True), array(real, 1, "A", True), whole, whole
    lookup = array(whole, 1), array(whole, 1), array(real, 2), whole
    return build(
        load, (*table, *lookup, array(real, 3), array(real, 1), whole), f"the reader of {dtype} tables"
    )
