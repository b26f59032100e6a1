import json

import numpy as np
import polars as pl
import pytest

from streamlearn.errors import SettingsError, StreamlearnError
from streamlearn.messages import Prediction
from streamlearn.recordings.writers.predictions import PredictionWriter

READERS = {".jsonl": pl.read_ndjson, ".csv": pl.read_csv, ".parquet": pl.read_parquet}


@pytest.mark.parametrize("suffix", READERS)
def test_both_ways_of_writing_keep_their_order_after_a_reset(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    with PredictionWriter(path) as writer:
        writer.write_numbers(pl.Series(["old"]), pl.Series(["a"]), np.array([9.0]))
        writer.write(["old"], [Prediction(1, "up", "ann", {"up": 1.0})])
        writer.reset()
        writer.write(["s"], [Prediction(1, -0.1)])
        writer.write_numbers(pl.Series(["s", "t"]), pl.Series([2, 3]), np.array([np.nan, 0.1 + 0.2]))
        assert not path.exists()
    assert READERS[suffix](path).to_dicts() == [
        {"stream": "s", "round": 1, "prediction": -0.1},
        {"stream": "t", "round": 3, "prediction": 0.1 + 0.2},
    ]
    assert list(tmp_path.iterdir()) == [path]


def test_json_lines_are_the_prediction_messages(tmp_path):
    with PredictionWriter(tmp_path / "out.jsonl") as writer:
        writer.write(["s"], [Prediction("=a", True, "ann", {"true": 1.0})])
    expected = {
        "stream": "s",
        "round": "=a",
        "prediction": True,
        "expert": "ann",
        "probabilities": {"true": 1},
    }
    assert json.loads((tmp_path / "out.jsonl").read_text()) == expected


def test_a_csv_takes_late_columns_and_keeps_formulas_as_text(tmp_path, small_batches):
    with PredictionWriter(tmp_path / "out.csv") as writer:
        writer.write(["s", "s"], [Prediction(1, -1.5), Prediction(2, 2.5)])
        writer.write(
            ["@t", "@t"], [Prediction("-x", "up", "=1+1", {"up": 1.0}), Prediction(4, -1, None, {"-1": 1.0})]
        )
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "stream,round,prediction,expert,probability_up,probability_-1",
        "s,1,-1.5,,,",
        "s,2,2.5,,,",
        "'@t,'-x,up,'=1+1,1.0,",
        "'@t,4,-1,,,1.0",
    ]


def test_a_table_without_predictions_has_its_header(tmp_path):
    with PredictionWriter(tmp_path / "out.csv"):
        pass
    assert (tmp_path / "out.csv").read_text() == "stream,round,prediction\n"


def test_a_failure_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "out.jsonl"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), PredictionWriter(path) as writer:
        writer.write(["s"], [Prediction(1, 1.0)])
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_path_that_cannot_work_is_refused_before_any_work(tmp_path):
    with pytest.raises(SettingsError, match=r"\.jsonl, \.csv or \.parquet"):
        PredictionWriter(tmp_path / "out.xlsx")
    with (
        pytest.raises(StreamlearnError, match="cannot write"),
        PredictionWriter(tmp_path / "absent" / "out.csv"),
    ):
        pass
