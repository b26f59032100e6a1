import numpy as np
import pandas as pd
import polars as pl
import pytest

import streamlearn
from streamlearn import InputError, Learner, SettingsError


def one_by_one(advice, outcomes, reveal, **settings):
    learner, predictions, told = Learner(**settings), [], 0
    for t, row in enumerate(advice.tolist()):
        predictions.append(learner.predict(t, [None if x != x else x for x in row]).prediction)
        while told < (len(advice) if t == len(advice) - 1 else reveal(t + 1)):
            learner.learn(told, outcomes[told])
            told += 1
    return predictions, learner.summary()


@pytest.mark.parametrize(
    ("schedule", "reveal"),
    [
        ({"delay": 3000}, lambda n: n - 3000),
        ({"block": 24}, lambda n: n // 24 * 24),
        ({"delay": 10**9}, lambda n: 0),
    ],
)
def test_long_schedules_equal_one_at_a_time(schedule, reveal):
    rng = np.random.default_rng(0)
    outcomes = rng.normal(size=9_000)
    advice = outcomes[:, None] + rng.normal(size=(9_000, 12))
    advice[:5_000, 3] = advice[rng.random(9_000) < 0.5, 5] = np.nan
    result = streamlearn.replay(advice, outcomes, rule="mlpol", **schedule)
    assert (result.predictions.tolist(), result.summary) == one_by_one(advice, outcomes, reveal, rule="mlpol")


@pytest.mark.parametrize("dtype", [bool, np.int8, np.int64, np.float32, np.float64])
def test_labels_may_be_any_numeric_type(dtype):
    rng = np.random.default_rng(1)
    advice, outcomes = rng.integers(2, size=(300, 4)), rng.integers(2, size=300)
    result = streamlearn.replay(np.asfortranarray(advice.astype(dtype)), outcomes.astype(dtype))
    assert (result.predictions.tolist(), result.summary) == one_by_one(advice, outcomes, lambda n: n)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_names_the_experts(frame):
    advice = frame({"ann": ["up", None, None], "bob": ["up", "down", None]})
    result = streamlearn.replay(advice, ["up", None, "up"])
    assert result.predictions.to_list()[:2] == ["up", "down"]
    assert pd.isna(result.predictions[2])
    assert (result.summary.rounds, result.summary.pending) == (1, 1)
    assert list(result.summary.experts) == ["ann", "bob"]


def test_class_ids_are_never_averaged():
    advice, outcomes = np.tile([3, 7], (20, 1)), np.full(20, 3)
    with pytest.raises(InputError, match="--kind"):
        streamlearn.replay(advice, outcomes)
    assert set(streamlearn.replay(advice, outcomes, kind="label").predictions) <= {3, 7}
    assert set(streamlearn.replay(advice * 1000, outcomes * 1000, kind="label").predictions) <= {3000, 7000}


def test_zeros_followed_by_a_real_number_are_numbers_from_the_start():
    advice = np.vstack([np.zeros((5_000, 2)), [[0.4, 0.6]]])
    summary = streamlearn.replay(advice, advice[:, 0]).summary
    assert (summary.kind, summary.rounds) == ("number", 5_001)


@pytest.mark.parametrize("outcomes", [["A", "H"], [1, 0]])
def test_a_distributions_outcome_is_a_label_or_its_position(outcomes):
    result = streamlearn.replay(
        np.array([[[0.2, 0.8]], [[0.6, 0.4]]]), outcomes, labels=["H", "A"], rule="mean"
    )
    assert result.predictions.tolist() == ["A", "H"]
    assert result.probabilities.tolist() == [[0.2, 0.8], [0.6, 0.4]]
    assert result.summary.loss == pytest.approx(0.08 + 0.32)


def test_wrong_input_is_named():
    with pytest.raises(InputError, match="row 1"):
        streamlearn.replay([[1.5], [2.5]], [1.0, np.inf])
    with pytest.raises(SettingsError, match="from 0"):
        streamlearn.replay([[1.5]], [1.0], delay=-1)
