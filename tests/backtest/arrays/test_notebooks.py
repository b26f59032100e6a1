"""Data frames in, and results in the caller's own terms."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import streamlearn
from streamlearn import InputError, Learner, Rejected
from tests.support.programs import cli

ROOT = Path(__file__).parents[3]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    truth = rng.normal(20, 5, 60)
    columns = {"zoe": truth + rng.normal(0, 1, 60), "ann": truth + rng.normal(1, 3, 60), "outcome": truth}
    table = pd.DataFrame(columns, pd.date_range("2025-01-01", periods=60, name="day"))
    table.iloc[:5, 0] = np.nan
    return table


def replay(table, **settings):
    return streamlearn.replay(table[["zoe", "ann"]], table.outcome, rule="mlpol", **settings)


def test_pandas_objects_are_paired_by_their_index(table):
    advice = table[["zoe", "ann"]]
    assert streamlearn.replay(advice, advice.ann[::-1]).summary.experts["ann"].loss == 0
    by_name = {"ann": advice.ann, "again": advice.ann[::-1]}
    assert streamlearn.replay(by_name, advice.ann).summary.experts["again"].loss == 0
    for outcomes in (
        table.outcome[1:],
        table.outcome.reset_index(drop=True),
        table.outcome.tz_localize("UTC"),
    ):
        with pytest.raises(InputError, match="same index"):
            streamlearn.replay(advice, outcomes)


def test_the_outcome_is_no_expert(table):
    with pytest.raises(InputError, match="column 'outcome'"):
        streamlearn.replay(table, table.outcome)
    assert streamlearn.replay(table, "outcome", rule="mlpol").summary == replay(table).summary


@pytest.mark.parametrize(
    "relabel",
    [
        lambda days: days,
        lambda days: days.to_period(),
        lambda days: days.strftime("%d/%m/%Y"),
        lambda days: days.date,
        lambda days: days.tz_localize("Europe/Berlin"),
    ],
)
def test_newest_first_is_played_in_time_order_and_answered_as_given(table, relabel):
    table.index = relabel(table.index)
    forwards, backwards = replay(table), replay(table[::-1])
    pd.testing.assert_series_equal(backwards.predictions, forwards.predictions[::-1])
    pd.testing.assert_frame_equal(backwards.weights, forwards.weights[::-1])


@pytest.mark.parametrize("together", [3, 5_000])
def test_rounds_of_one_time_are_predicted_together(table, together):
    table = pd.concat([table] * 250, ignore_index=True)
    expected = replay(table, block=together).summary
    table.index = pd.date_range("2025-01-01", periods=len(table) // together).repeat(together)
    assert replay(table).summary == expected


@pytest.mark.parametrize("schedule", [{}, {"delay": 7}, {"block": 8}])
def test_the_weights_are_those_that_made_each_prediction(table, schedule):
    table.iloc[30, :2] = np.nan
    result = replay(table, **schedule)
    assert list(result.weights) == ["zoe", "ann"]
    pd.testing.assert_series_equal(
        (result.weights * table).sum(axis=1, min_count=1), result.predictions, check_names=False
    )
    assert result.weights.iloc[0].tolist() == [0, 1]


def test_polars_and_numpy_get_their_own_types(table):
    expected, frame = (
        replay(table),
        pl.DataFrame({"day": table.index.date.tolist(), **{c: table[c].to_numpy() for c in table}}),
    )
    result = streamlearn.replay(frame.reverse(), "outcome", rule="mlpol")
    assert result.predictions.reverse().to_list() == expected.predictions.tolist()
    assert result.weights.reverse().to_dict(as_series=False) == expected.weights.to_dict("list")
    assert result.scores()["name"].to_list() == ["mlpol", "plain mean", "ann", "zoe"]
    plain = streamlearn.replay(table.to_numpy()[:, :2], table.to_numpy()[:, 2], rule="mlpol")
    assert np.array_equal(plain.weights, expected.weights.to_numpy())


def test_scores_are_in_the_units_of_the_outcomes(table):
    result = replay(table)
    for name, forecast in {
        "mlpol": result.predictions,
        "zoe": table.zoe,
        "plain mean": table[["zoe", "ann"]].mean(axis=1),
    }.items():
        errors = (forecast - table.outcome).dropna()
        expected = [len(errors), (errors**2).mean() ** 0.5, errors.abs().mean(), errors.mean()]
        assert result.scores().loc[name, ["rounds", "rmse", "mae", "bias"]].tolist() == pytest.approx(
            expected
        )


@pytest.mark.parametrize("as_labels", [False, True])
@pytest.mark.parametrize("remembered", [250_000, 20])
def test_the_learner_carries_on_as_one_that_saw_every_round(table, as_labels, remembered, monkeypatch):
    monkeypatch.setattr("streamlearn.learner.bulk.handover._REMEMBERED", remembered)
    if as_labels:
        table = (table > 20).map({True: "up", False: "down"}.get)
    truth, live = table.pop("outcome"), Learner(seed=1)
    known = truth.mask(table.index.isin(table.index[[10, 59]]))
    for day, advice in table.iterrows():
        last = live.predict(day, advice.dropna())
        live.learn(day, known.dropna().get(day))
    resumed = pickle.loads(pickle.dumps(streamlearn.replay(table, known, seed=1))).learner
    assert resumed.summary() == live.summary()
    assert resumed.predict(day, advice) == last
    with pytest.raises(Rejected, match="conflict"):
        resumed.learn(table.index[58], 0)
    for learner in (live, resumed):
        learner.learn(table.index[10], truth.iloc[10])
        learner.learn(day, truth[day])
    assert resumed.predict("next", advice) == live.predict("next", advice)
    assert pickle.loads(pickle.dumps(resumed)).summary() == live.summary()


def test_an_array_changed_since_the_replay_is_noticed():
    advice = np.array([[1.5, 2.5], [2.5, 3.5]])
    result = streamlearn.replay(advice, [2.0, 3.5], rule="mlpol")
    advice += 1
    with pytest.raises(InputError, match="changed"):
        _ = result.weights


def test_units_and_sentinels_are_not_passed_over(table, caplog):
    assert (
        replay(table.round(1).astype(str).add(" °C").where(table.notna())).summary
        == replay(table.round(1)).summary
    )
    table.iloc[40, 2] = -99999.0
    replay(table)
    assert "one round holds 100% of the loss" in caplog.text


def test_compare_ranks_as_the_command_does():
    path = ROOT / "tests/rules/reference/numbers.csv"
    ranking = streamlearn.compare(pl.read_csv(path).drop("round"), "outcome", delay=2)
    (expected,) = json.loads(cli("compare", path, "--delay", 2, "--json").stdout)["comparisons"]
    assert ranking["name", "role", "mean_loss"].to_dicts() == expected["ranking"]


def test_the_report_in_a_notebook_keeps_names_as_text(table):
    shown = streamlearn.replay(table.rename(columns={"ann": '"><b>'}), "outcome", rule="mlpol")._repr_html_()
    assert re.findall("<[^ >]*", shown) == ["<iframe", "</iframe"]
    assert "zoe" in shown


def test_the_manuals_example_runs(capsys):
    exec(
        "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/notebooks.md").read_text(), re.DOTALL)), {}
    )
    assert "plain mean" in capsys.readouterr().out
