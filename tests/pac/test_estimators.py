import doctest

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, cross_val_score

from streamlearn.errors import InputError, SettingsError, StreamlearnError
from streamlearn.pac import DecisionList, Threshold, estimators

TABLE = {
    "flag": [True, False, None, False, True, False],
    "size": [0.0, 1.0, 1.0, float("nan"), 1.0, 0.0],
    "kind": ["a", "b", "a", None, "c", "c"],
    "empty": [None] * 6,
}
OUTCOMES = ["keep", "drop", "drop", "keep", "keep", "keep"]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(TABLE),
        pd.DataFrame(TABLE).convert_dtypes().astype({"kind": "category"}),
        pl.DataFrame(TABLE),
        pl.DataFrame(TABLE).cast({"kind": pl.Categorical}),
        list(zip(*TABLE.values(), strict=True)),
    ],
    ids=["pandas", "pandas-nullable", "polars", "polars-categorical", "lists"],
)
def test_every_kind_of_table_is_fitted_and_predicted(table):
    learner = DecisionList().fit(table, OUTCOMES)
    assert learner.predict(table).tolist() == OUTCOMES
    assert learner.score(table, OUTCOMES) == 1


def test_a_frames_columns_go_by_name():
    learner = DecisionList().fit(pd.DataFrame({"a": [0, 1], "b": [0, 0]}), pd.Series([5, 7]))
    assert learner.predict(pd.DataFrame({"b": [0, 0], "a": [1, 0]})).tolist() == [7, 5]
    with pytest.raises(InputError, match="needs the column 'a'"):
        learner.predict(pd.DataFrame({"b": [0]}))


def test_scikit_learn_can_clone_cross_validate_and_search():
    table = np.random.default_rng(0).integers(0, 2, (300, 4))
    assert is_classifier(DecisionList())
    assert clone(Threshold(estimate="midpoint")).estimate == "midpoint"
    for scoring in (None, "f1"):
        scores = cross_val_score(DecisionList(), table, table[:, 0] & table[:, 2], cv=3, scoring=scoring)
        assert scores.tolist() == [1, 1, 1]
    search = GridSearchCV(Threshold(), {"direction": ["above", "below"]}).fit(table[:, :1], 1 - table[:, 0])
    assert search.best_params_ == {"direction": "below"}


@pytest.mark.parametrize(
    ("table", "outcomes", "message"),
    [
        ([[0], [1]], [0], "2 rows of features but 1 outcomes"),
        ([[0], [1], [1]], ["a", "b", "c"], "two values, and it has 3"),
        ([[0]], [None], "no row has an outcome"),
        (np.zeros((0, 2)), [], "no row has an outcome"),
        (np.zeros((2, 0)), [0, 1], "no feature column"),
    ],
)
def test_a_bad_table_is_named(table, outcomes, message):
    with pytest.raises(InputError, match=message):
        DecisionList().fit(table, outcomes)


def test_wrong_use_is_named():
    with pytest.raises(SettingsError, match="delta must be above 0"):
        DecisionList(delta=1).fit([[0]], [0])
    with pytest.raises(StreamlearnError, match="call fit first"):
        DecisionList().predict([[0]])


def test_the_examples_in_the_docstrings_run():
    assert doctest.testmod(estimators) == (0, 2)
