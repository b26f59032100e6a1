import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from streamlearn.errors import InputError
from streamlearn.recordings.arrays import columns_from_arrays


def cells(block):
    def value(cell):
        if cell != cell:
            return None
        return cell if block.spellings is None else block.spellings[int(cell)]

    return [[value(cell) for cell in row] for row in np.column_stack([block.advice, block.outcomes])]


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8, bool])
@pytest.mark.parametrize("shape", [(4, 2), (4, 2, 3)])
def test_numeric_arrays_are_not_copied(dtype, shape):
    advice = np.ones(shape, dtype)
    block = columns_from_arrays(advice, [0, 1, 1, 0])
    assert block.advice is advice
    assert (block.experts, block.decimal) == (["0", "1"], dtype in (np.float64, np.float32))


def as_frame(make):
    return lambda rows: make({"0": [row[0] for row in rows], "1": [row[1] for row in rows]})


@pytest.mark.parametrize(
    "form",
    [
        list,
        lambda rows: np.array(rows, object),
        lambda rows: [{"0": a, "1": b} for a, b in rows],
        lambda rows: pd.DataFrame(rows).convert_dtypes(),
        as_frame(pd.DataFrame),
        as_frame(pl.DataFrame),
    ],
)
@pytest.mark.parametrize(("a", "b"), [(1.5, 2.5), (3, 7), ("up", "down"), (True, False)])
def test_every_container_gives_the_same_cells(form, a, b):
    block = columns_from_arrays(form([[a, None], [b, a]]), [None, b])
    assert (block.experts, cells(block)) == (["0", "1"], [[a, None, None], [b, a, b]])


def test_string_arrays_may_show_a_new_word_late():
    advice = np.array([["up", "down"]] * 600 + [["flat", ""]])
    block = columns_from_arrays(advice, advice[:, 0])
    assert cells(block)[-2:] == [["up", "down", "up"], ["flat", None, "flat"]]


def test_nan_among_words_and_masked_cells_sleep():
    assert cells(columns_from_arrays([["up", np.nan]], ["up"])) == [["up", None, "up"]]
    assert cells(columns_from_arrays(np.ma.array([[1, 2]], mask=[[0, 1]]), [1])) == [[1, None, 1]]


@pytest.mark.parametrize(
    ("advice", "message"),
    [
        ([1, 2], "rounds × experts"),
        ([[1, 2], [3]], "differ in length"),
        ([[1, 2]], "1 rounds of advice and 2 outcomes"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), "two columns are named 'a'"),
        (pd.DataFrame({"day": pd.date_range("2025-01-01", periods=2, tz="UTC")}), "date"),
        (pl.DataFrame({"day": [datetime.date(2025, 1, 1)] * 2}), "column 'day' holds dates"),
    ],
)
def test_a_fault_is_named(advice, message):
    with pytest.raises(InputError, match=message):
        columns_from_arrays(advice, [1, 2])


def test_arrays_need_no_table_library():
    code = (
        "import sys; from streamlearn.recordings.arrays import columns_from_arrays;"
        "columns_from_arrays([[1]], [1]);"
        "assert not {'polars', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
