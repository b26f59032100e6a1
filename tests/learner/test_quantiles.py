"""Streams whose experts give quantiles."""

from statistics import NormalDist

import numpy as np
import pytest

import streamlearn
from streamlearn import Learner, Rejected, SettingsError
from streamlearn.settings import Learning
from tests.support.rig import Rig

ANN, BOB = {"0.1": 35, "0.5": 41, "0.9": 50}, {"p10": 33, "p50": 40, "p90": 44}
LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
NORMAL = np.array([NormalDist().inv_cdf(level) for level in LEVELS])


def test_a_round_is_answered_and_scored():
    rig = Rig()
    answer = {"round": 7, "prediction": 40.5, "quantiles": {"0.1": 34, "0.5": 40.5, "0.9": 47}}
    assert rig.send({"round": 7, "advice": {"ann": ANN, "bob": BOB}, "outcome": 42}) == [answer]
    summary = rig.summary()
    assert (summary.kind, summary.rule, summary.loss_name) == ("quantiles", "auto", "pinball")
    assert summary.loss == pytest.approx((0.1 * 8 + 0.5 * 1.5 + 0.1 * 5) / 3)
    assert summary.coverage == {"0.1": 0, "0.5": 0, "0.9": 1}


def test_other_levels_are_interpolated_and_crossing_advice_is_sorted():
    learner = Learner(rule="mean", quantiles=[0.75, 0.25])
    prediction = learner.predict(1, {"ann": {0.1: 90, "q0.9": 10, "0.5": None}})
    assert (prediction.prediction, prediction.quantiles) == (50, pytest.approx({"0.25": 25, "0.75": 75}))


def test_the_first_round_gives_the_levels_that_most_experts_can_serve():
    narrow, wide = {"p25": 1, "p75": 3}, {"p10": 0, "p90": 4}
    assert list(Learner().predict(1, [wide, narrow]).quantiles) == ["0.25", "0.75"]
    assert list(Learner().predict(1, [wide, narrow, wide]).quantiles) == ["0.1", "0.9"]


@pytest.mark.parametrize(
    ("advice", "remark"),
    [
        ({"0": 1, "0.9": 2}, "'0' is not a level"),
        ({"0.1": 1, "1.5": 2}, "'1.5' is not a level"),
        ({"0.5": 1}, "from 2 to 199 levels"),
        ({str(k / 201): k for k in range(1, 201)}, "has 200"),
        ({"0.1": "low", "0.9": 2}, "'low', at level 0.1, is not a finite number"),
        ({"0.1": 1, "p10": 2, "0.9": 3}, "a level twice"),
        ({"0.25": 1, "0.75": 2}, "0.25 to 0.75, do not cover the stream's, 0.1 to 0.9"),
        ("n/a", "is not quantiles"),
        (40, "is not quantiles"),
    ],
)
def test_bad_advice_sleeps_with_a_remark(advice, remark):
    answers = Rig().send({"round": 1, "advice": {"ann": ANN, "bob": ANN, "cy": advice}})
    [prediction], [rejection] = ([one for one in answers if key in one] for key in ("prediction", "reason"))
    assert prediction["quantiles"] == ANN
    assert (rejection["expert"], rejection["accepted"]) == ("cy", True)
    assert remark in rejection["detail"]


def test_a_refused_first_round_fixes_no_levels():
    learner = Learner(kind="quantiles")
    with pytest.raises(Rejected, match="from 2 to 199"):
        learner.predict(1, {"ann": {"0.5": 1}})
    assert learner.predict(1, {"ann": ANN}).quantiles == ANN


@pytest.mark.parametrize("levels", [[0, 0.5], [1.5], [1e-15], ["low"], 0.5, [k / 201 for k in range(1, 201)]])
def test_bad_levels_in_the_settings_are_refused(levels):
    with pytest.raises(SettingsError, match="quantiles"):
        Learner(quantiles=levels)


def test_senders_resends_and_a_crash(tmp_path):
    rig = Rig(tmp_path, defaults={"wait_for": 2})
    rig.send({"round": 1, "advice": {"ann": ANN}})
    rig.crash()
    first = rig.send({"round": 1, "advice": {"bob": BOB}})
    rig.engine.save(everything=True)
    rig.engine.commit()
    rig.crash()
    assert rig.send({"round": 1, "advice": {"bob": {"0.9": 44.0, "0.5": 40, "0.1": 33}}}) == first
    assert rig.reasons({"round": 1, "advice": {"bob": ANN}}) == ["conflict"]
    rig.send({"round": 1, "outcome": 42})
    assert rig.summary().coverage == {"0.1": 0, "0.5": 0, "0.9": 1}


def test_a_distribution_stays_one(tmp_path):
    rig, shares = Rig(tmp_path), {"ann": {"p10": 0.2, "p50": 0.3, "p90": 0.5}}
    rig.send({"round": 1, "advice": shares, "kind": "distribution"})
    rig.crash()
    rig.configure(defaults={"rule": "mean", "quantiles": [0.1, 0.9]})
    assert rig.send({"round": 2, "advice": shares})[0]["prediction"] == "p90"
    assert rig.send({"round": 2, "advice": shares}, "new")[0]["quantiles"] == {"0.1": 0.2, "0.9": 0.5}


def test_the_export_of_such_a_distribution_names_its_kind():
    learner = Learner()
    learner.predict(1, {"ann": {"p10": 0.5, "other": 0.5}})
    assert learner._core.learning() == Learning(kind="distribution")


def made_up(width, rounds=1_500, experts=7):
    """The truth is normal round a drifting centre; the experts know the centre roughly."""
    rng = np.random.default_rng(0)
    centre = 100 + rng.normal(size=rounds).cumsum()
    medians = centre[:, None] + rng.normal(0, 0.3, (rounds, experts))
    return medians[:, :, None] + width * NORMAL, centre + rng.normal(size=rounds)


@pytest.mark.parametrize("width", [0.25, 4])
def test_auto_recalibrates_experts_who_are_all_too_sure_or_too_unsure(width):
    summary = streamlearn.replay(*made_up(width), quantiles=LEVELS, delay=1).summary
    assert summary.loss < 0.9 * summary.baseline_loss
    assert list(summary.coverage.values()) == pytest.approx(LEVELS, abs=0.04)


def test_auto_ignores_a_wild_expert_among_three():
    advice, outcomes = made_up(1, rounds=200, experts=3)
    tame = streamlearn.replay(advice, outcomes, quantiles=LEVELS).summary.loss
    advice[50::10, 0] = 5.7e15
    assert streamlearn.replay(advice, outcomes, quantiles=LEVELS).summary.loss < 1.5 * tame


def test_counts_stay_at_or_above_zero():
    rng = np.random.default_rng(1)
    rate = np.exp(3 * np.sin(np.arange(600) / 20))
    advice = np.maximum(rate[:, None, None] * rng.lognormal(0, 0.5, (600, 4, 1)) + 0.1 * NORMAL, 0)
    quantiles = streamlearn.replay(advice, rng.poisson(rate), quantiles=LEVELS, delay=1).quantiles
    assert quantiles.min() == 0
    assert (np.diff(quantiles) >= 0).all()
