"""`auto` publishes only what the experts or their record support."""

import numpy as np
import pytest

from streamlearn import Learner, replay

PROBABILITIES = [{}, {"kind": "probability"}, {"kind": "probability", "loss": "log"}]
declared_or_not = pytest.mark.parametrize("settings", PROBABILITIES, ids=str)


def payments(rounds):
    """Three models' scores, and outcomes of which about 1.4% are frauds."""
    random = np.random.default_rng(0)
    log_odds = random.normal(-5.3, 1.55, rounds)
    scores = log_odds[:, None] + random.normal(size=(rounds, 3)) * (0.5, 0.8, 1.3)
    return 1 / (1 + np.exp(-scores)), 1.0 * (random.random(rounds) < 1 / (1 + np.exp(-log_odds)))


def solar(experts=3, cap=np.inf, meter_noise=0.0):
    """Watts every 15 minutes for 20 days, from midnight. The experts miss a haze that lasts for hours."""
    random = np.random.default_rng(0)
    rounds = np.arange(20 * 96)
    sun = 4000 * np.maximum(-np.cos(2 * np.pi * rounds / 96) - 0.1, 0)
    clear = random.uniform(0.4, 1, 20).repeat(96)
    haze = np.convolve(random.normal(0, 0.04, len(rounds)), 0.96 ** np.arange(100))[: len(rounds)]
    advice = sun[:, None] * (clear[:, None] + random.normal(-0.05, 0.1, (20, experts)).repeat(96, axis=0))
    outcomes = np.clip(sun * (clear + haze), 0, cap) + random.normal(0, meter_noise, len(rounds))
    return np.clip(advice, 0, cap), outcomes


def within_advice(predictions, advice):
    return ((advice.min(axis=1) <= predictions) & (predictions <= advice.max(axis=1))).all()


def log_loss(predictions, outcomes):
    return -np.log(1 - abs(outcomes - predictions)).mean()


def auc(predictions, outcomes):
    return (predictions[outcomes == 1, None] > predictions[outcomes == 0]).mean()


@declared_or_not
def test_a_run_of_yeses_does_not_raise_a_low_chance(settings):
    advice = np.array([[0.2, 0.1, 0.3]] * 100 + [[0.01] * 3])
    assert replay(advice, np.ones(101), **settings).predictions[-1] == 0.01


@declared_or_not
def test_frauds_reported_before_clean_payments_raise_no_false_alarms(settings):
    advice, outcomes = payments(8000)
    learner, due, scores = Learner(**settings), {}, []
    for t, row in enumerate(advice.tolist()):
        scores.append(learner.predict(t, row).prediction)
        due.setdefault(t + (500 if outcomes[t] else 5000), []).append(t)
        for payment in due.pop(t, ()):
            learner.learn(payment, int(outcomes[payment]))
    assert within_advice(np.array(scores), advice)
    # Until the first clean payment is reported, the frauds change nothing.
    assert scores[:5000] == replay(advice[:5000], np.full(5000, np.nan), **settings).predictions.tolist()
    assert 0 < (np.array(scores) > 0.5).sum() <= 1.5 * (advice.mean(axis=1) > 0.5).sum()


@declared_or_not
def test_rare_frauds_are_scored_as_well_as_by_the_mean(settings):
    advice, outcomes = payments(20_000)
    scores, mean = replay(advice, outcomes, delay=500, **settings).predictions, advice.mean(axis=1)
    assert within_advice(scores, advice)
    assert log_loss(scores, outcomes) < 1.005 * log_loss(mean, outcomes)
    assert auc(scores, outcomes) > auc(mean, outcomes) - 0.002


@pytest.mark.parametrize("when", [0, 1, 5, 1000])
@pytest.mark.parametrize("experts", [1, 3])
def test_a_mistyped_outcome_starts_no_correction(when, experts):
    advice, outcomes = payments(2000)
    outcomes[when] = 11
    assert within_advice(replay(advice[:, :experts], outcomes).predictions, advice[:, :experts])


def test_probabilities_that_barely_differ_keep_the_order_of_their_mean():
    random = np.random.default_rng(0)
    chances = random.uniform(0.2, 0.8, 2000)
    advice, outcomes = chances[:, None] + random.normal(0, 0.005, (2000, 5)), random.random(2000) < chances
    auto, mean = (
        replay(advice, 1.0 * outcomes, rule=rule, kind="probability", loss="log").predictions
        for rule in ("auto", "mean")
    )
    assert np.array_equal(auto, mean)


@pytest.mark.parametrize("loss", ["square", "log"])
def test_probabilities_come_close_to_the_expert_who_knows(loss):
    random = np.random.default_rng(0)
    advice = random.beta(0.5, 0.5, (3000, 4))
    summary = replay(
        advice, 1.0 * (random.random(3000) < advice[:, 0]), kind="probability", loss=loss
    ).summary
    assert summary.loss < 1.04 * summary.experts["0"].loss


@pytest.mark.parametrize("experts", [1, 3])
@pytest.mark.parametrize("meter_noise", [0, 3])
def test_solar_power_stays_at_zero_by_night_and_is_corrected_by_day(experts, meter_noise):
    advice, outcomes = solar(experts, meter_noise=meter_noise)
    result = replay(advice, outcomes, delay=4)
    assert not result.predictions[advice.max(axis=1) == 0].any()
    assert result.predictions[advice.min(axis=1) > 0].min() > 0
    assert result.summary.loss < 0.7 * result.summary.baseline_loss


@pytest.mark.parametrize("experts", [1, 3])
def test_solar_power_stays_at_the_cap_of_its_inverter(experts):
    advice, outcomes = solar(experts, cap=1800)
    capped = (advice.min(axis=1) == 1800) & (np.arange(len(outcomes)) >= 2 * 96)
    assert set(replay(advice, outcomes, delay=4).predictions[capped]) == {1800}


@pytest.mark.parametrize("loss", ["square", "absolute"])
def test_no_rain_is_forecast_when_all_say_dry_and_only_if_one_does(loss):
    random = np.random.default_rng(0)
    wetness = np.convolve(random.normal(size=2000), 0.7 ** np.arange(20))[:2000]
    advice = np.maximum(3 * wetness[:, None] + random.normal(size=(2000, 12)), 0)
    outcomes = np.maximum(2 * wetness + random.normal(size=2000) - 1, 0)
    predictions = replay(advice, outcomes, loss=loss, delay=1).predictions
    assert set(predictions[advice.max(axis=1) == 0]) == {0}
    assert predictions[advice.min(axis=1) > 0].min() > 0
