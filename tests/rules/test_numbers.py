"""Number and distribution rules: opera's predictions, and faults reported against other tools."""

import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import streamlearn
from streamlearn import InputError, Learner, Rejected, SettingsError
from tests.support.rounds import play_round

REFERENCE = Path(__file__).parent / "reference"
COLUMNS = {
    "mlpol_square": {"rule": "mlpol"},
    "mlpol_absolute": {"rule": "mlpol", "loss": "absolute"},
    "mlpol_percentage": {"rule": "mlpol", "loss": "percentage"},
    "mlpol_pinball_0.9": {"rule": "mlpol", "loss": "pinball", "quantile": 0.9},
    "boa_square": {"rule": "boa"},
    "boa_absolute": {"rule": "boa", "loss": "absolute"},
    "ewa_square_eta_0.05": {"rule": "ewa", "eta": 0.05},
    "fixed_share_square_eta_0.05_alpha_0.01": {"rule": "fixed-share", "eta": 0.05, "alpha": 0.01},
    "ridge_square_lambda_10": {"rule": "ridge", "penalty": 10},
}
NUMBER_RULES = ["auto", "mlpol", "mlprod", "boa", "ewa", "fixed-share", "ridge", "mean"]


@pytest.mark.parametrize(
    ("name", "column"),
    [
        *(("numbers", c) for c in COLUMNS),
        ("numbers_gaps", "mlpol_square"),
        ("numbers_gaps", "ewa_square_eta_0.05"),
    ],
)
def test_predictions_match_opera(name, column):
    table = pl.read_csv(REFERENCE / f"{name}.csv", infer_schema_length=None)
    result = streamlearn.replay(table.drop("round", "outcome"), table["outcome"], **COLUMNS[column])
    assert result.predictions.to_numpy() == pytest.approx(
        pl.read_csv(REFERENCE / f"{name}_expected.csv")[column], abs=1e-9
    )


@pytest.mark.parametrize("rule", NUMBER_RULES)
def test_large_values_are_averaged(rule):
    learner = Learner(rule=rule)
    assert play_round(learner, 1, {"a": 50_000, "b": 50_200}, 50_090).prediction == 50_100
    assert 50_000 <= learner.predict(2, {"a": 50_000, "b": 50_200}).prediction <= 50_200
    assert all(0 <= expert.weight <= 1 for expert in learner.summary().experts.values())


@pytest.mark.parametrize("rule", NUMBER_RULES)
@pytest.mark.parametrize("bad", [math.nan, math.inf, 1e308, 10**400, "broken", True, [1.0]])
def test_an_unusable_value_is_the_same_as_sleeping(rule, bad):
    learners = Learner(rule=rule), Learner(rule=rule)
    for learner, value in zip(learners, (bad, None), strict=True):
        play_round(learner, 1, {"a": 1.5, "b": 2.5, "c": 4.0}, 2.0)
        play_round(learner, 2, {"a": 1.5, "b": value, "c": 3.0}, 2.2)
    assert learners[0].summary() == learners[1].summary()
    assert learners[0].summary().experts["b"].rounds == 1


@pytest.mark.parametrize("rule", ["auto", "mlpol"])
def test_an_outcome_of_zero_has_no_percentage(rule):
    result = streamlearn.replay([[1.5, 2.5]] * 3, [4.0, 0.0, 2.0], rule=rule, loss="percentage")
    assert (result.summary.rounds, result.summary.unscored) == (2, 1)
    assert result.summary.experts["0"].loss == pytest.approx(2.5 / 4 + 0.5 / 2)


@pytest.mark.parametrize("rule", ["auto", "mlpol", "boa", "ewa", "fixed-share", "mean"])
def test_probability_zero_on_what_happens_costs_the_floor(rule):
    learner = Learner(rule=rule, loss="log")
    play_round(learner, 1, {"a": {"H": 1, "A": 0}, "b": {"H": 1}}, "A")
    assert learner.summary().experts["a"].loss == pytest.approx(-math.log(1e-9))
    assert sum(learner.predict(2, {"a": {"H": 1}, "b": {"A": 1}}).probabilities.values()) == pytest.approx(1)


@pytest.mark.parametrize("rule", NUMBER_RULES)
def test_reported_loss_is_the_true_loss_of_what_was_published(rule):
    rng = np.random.default_rng(0)
    outcomes = rng.normal(size=200)
    advice = outcomes[:, None] + rng.normal(size=(200, 3))
    result = streamlearn.replay(advice, outcomes, rule=rule, block=24)
    assert result.summary.loss == pytest.approx(((result.predictions - outcomes) ** 2).sum())
    assert result.summary.baseline_loss == pytest.approx(((advice.mean(axis=1) - outcomes) ** 2).sum())
    assert result.summary.experts["1"].loss == pytest.approx(((advice[:, 1] - outcomes) ** 2).sum())


def test_ridge_treats_a_newcomer_as_having_advised_the_mean():
    rng = np.random.default_rng(1)
    outcomes = rng.normal(60_000, 5_000, size=80)
    advice = outcomes[:, None] + rng.normal(0, 900, size=(80, 3))
    advice[:30, 2] = np.nan
    filled = np.where(np.isnan(advice), np.nanmean(advice, axis=1, keepdims=True), advice)[:-1]
    stacked, sides = np.vstack([filled, np.eye(3)]), np.append(outcomes[:-1], [1 / 3] * 3)
    expected = advice[-1] @ np.linalg.lstsq(stacked, sides)[0]
    assert streamlearn.replay(advice, outcomes, rule="ridge").predictions[-1] == pytest.approx(
        expected, rel=1e-9
    )


@pytest.mark.parametrize("rule", ["ewa", "fixed-share"])
def test_tuned_rules_find_the_good_expert(rule):
    rng = np.random.default_rng(2)
    outcomes = rng.normal(size=2_000)
    advice = outcomes[:, None] + rng.normal([0, 3, 4, 5], 0.3, size=(2_000, 4))
    assert streamlearn.replay(advice, outcomes, rule=rule).summary.loss < 0.15 * 2_000


def test_distributions_are_normalised_and_omitted_labels_are_zero():
    learner = Learner(rule="mean")
    advice = {"a": {"H": 0.33, "D": 0.33, "A": 0.33}, "b": {"H": 1}, "off": {"H": 0.7, "A": 0.4}}
    prediction = play_round(learner, 1, advice, "D")
    assert prediction.prediction == "H"
    assert prediction.probabilities == pytest.approx({"H": 2 / 3, "D": 1 / 6, "A": 1 / 6})
    summary = learner.summary()
    assert summary.loss == pytest.approx(4 / 9 + 25 / 36 + 1 / 36)
    assert {name: e.loss for name, e in summary.experts.items()} == pytest.approx({"a": 2 / 3, "b": 2})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"rule": "rwm", "loss": "square"}, "do not go together"),
        ({"rule": "ridge", "loss": "absolute"}, "do not go together"),
        ({"rule": "boa", "kind": "label"}, "do not go together"),
        ({"kind": "number", "loss": "brier"}, "do not go together"),
        ({"rule": "best"}, "unknown rule"),
        ({"epsilon": 0.7}, "epsilon"),
        ({"eta": math.nan}, "eta"),
        ({"epsilom": 0.1}, "unknown setting `epsilom`"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, cause):
    with pytest.raises(SettingsError, match=cause):
        Learner(**settings)


def test_mlprod_follows_its_definition():
    table = pl.read_csv(REFERENCE / "numbers.csv")
    advice, outcomes = table.drop("round", "outcome").to_numpy(), table["outcome"].to_numpy()
    n = advice.shape[1]
    products, rates, largest, squares, expected = np.ones(n), np.ones(n), np.zeros(n), np.zeros(n), []
    for said, outcome in zip(advice, outcomes, strict=True):
        expected.append(np.average(said, weights=rates * products))
        regrets = 2 * (expected[-1] - outcome) * (expected[-1] - said)
        largest, squares = np.maximum(largest, abs(regrets)), squares + regrets**2
        new = np.minimum(1 / (2 * largest), np.sqrt(np.log(n) / (largest**2 + squares)))
        products, rates = products ** (new / rates) * (1 + new * regrets), new
    assert streamlearn.replay(advice, outcomes, rule="mlprod").predictions == pytest.approx(
        expected, abs=1e-9
    )


@pytest.mark.parametrize("loss", ["absolute", "square"])
def test_rmse_mae_and_bias_whatever_the_loss(loss):
    advice, outcomes = [[1.5, 4.5], [3.5, None]], [2.5, 6.5]
    summary = streamlearn.replay(advice, outcomes, rule="mean", loss=loss).summary
    assert (summary.rmse, summary.mae, summary.bias) == (math.sqrt(9.25 / 2), 1.75, -1.25)
    assert (summary.baseline_rmse, summary.baseline_mae) == (summary.rmse, summary.mae)
    assert [(e.rmse, e.mae, e.bias) for e in summary.experts.values()] == [(math.sqrt(5), 2, -2), (2, 2, 2)]


def test_a_probability_is_scored_against_yes_or_no():
    learner = Learner(rule="mean", loss="log")
    for round, outcome in enumerate([1, True, "Yes", 0, False, "no"]):
        assert play_round(learner, round, {"a": 0.25, "b": 0.75, "odd": 1.5}, outcome).prediction == 0.5
    learner.learn(0, "yes")
    summary = learner.summary()
    assert (summary.kind, list(summary.experts)) == ("probability", ["a", "b"])
    assert (summary.loss, summary.experts["a"].loss) == pytest.approx(
        (6 * math.log(2), -3 * math.log(3 / 16))
    )
    with pytest.raises(Rejected, match="yes or no"):
        learner.learn(9, 11)
    with pytest.raises(InputError, match="row 30"):
        streamlearn.replay(np.full((40, 2), 0.5), [1] * 30 + [0.5] * 10, kind="probability", rule="mean")


def test_true_is_an_outcome_of_1_for_any_number():
    learner = Learner(rule="mean")
    play_round(learner, 1, [0.25], True)
    assert learner.summary().loss == 0.75**2
