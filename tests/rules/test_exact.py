"""The label rules against an independent implementation in exact fractions."""

import math
import random
from collections import defaultdict
from fractions import Fraction

import numpy as np
import pytest

import streamlearn
from streamlearn import Learner
from tests.support.rounds import play_round

FACTORS = {"halving": Fraction(0), "wm": Fraction(1, 2), "rwm": Fraction(3, 4)}


class Exact:
    def __init__(self, rule):
        self.factor = FACTORS[rule]
        self.weights = {}

    def shares(self, advice):
        for name in advice:
            self.weights.setdefault(name, Fraction(1))
        votes = {name: self.weights[name] for name in advice}
        if not any(votes.values()):
            votes = dict.fromkeys(advice, Fraction(1))
        shares = defaultdict(Fraction)
        for name, label in advice.items():
            shares[label] += votes[name] / sum(votes.values())
        return shares

    def learn(self, advice, outcome):
        before = sum(self.weights[name] for name in advice)
        for name, label in advice.items():
            self.weights[name] *= 1 if label == outcome else self.factor
        if after := sum(self.weights[name] for name in advice):
            for name in advice:
                self.weights[name] *= before / after
        if not any(self.weights.values()):
            self.weights = dict.fromkeys(self.weights, Fraction(1))


@pytest.mark.parametrize("rule", FACTORS)
@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_exact_fractions(rule, seed):
    rng = random.Random(seed)
    learner, exact = Learner(rule=rule), Exact(rule)
    waiting, expected_loss, regrets = [], Fraction(0), defaultdict(Fraction)
    for t in range(14):  # with sleepers, the fractions' length doubles every round
        advice = {name: rng.choice("zyx") for name in rng.sample("abcde", rng.randint(1, 5))}
        prediction, shares = learner.predict(t, advice), exact.shares(advice)
        assert prediction.probabilities == pytest.approx({k: float(v) for k, v in shares.items() if v})
        if rule == "rwm":
            assert prediction.prediction == advice[prediction.expert]
        else:
            assert prediction.prediction == min(shares, key=lambda label: (-shares[label], label))
        waiting.append((t, advice, shares, prediction.prediction))
        while len(waiting) > rng.randint(0, seed % 4):
            round, said, shares, published = waiting.pop(rng.randrange(len(waiting)))
            outcome = rng.choice("xyz")
            learner.learn(round, outcome)
            exact.learn(said, outcome)
            ours = 1 - shares[outcome] if rule == "rwm" else Fraction(published != outcome)
            expected_loss += ours
            for name, label in said.items():
                regrets[name] += ours - (label != outcome)
    summary, total = learner.summary(), sum(exact.weights.values())
    assert summary.expected_loss == pytest.approx(float(expected_loss), abs=1e-12)
    for name, expert in summary.experts.items():
        assert expert.weight == pytest.approx(float(exact.weights[name] / total), abs=1e-12)
        assert expert.regret == pytest.approx(float(regrets[name]), abs=1e-12)


def test_worked_example():
    learner = Learner(rule="rwm", epsilon=0.5)
    play_round(learner, 1, {"a": "up", "b": "down"}, "up")
    play_round(learner, 2, {"b": "up", "c": "down"}, "down")
    play_round(learner, 3, {"a": "up", "b": "up", "c": "down"}, "down")
    summary = learner.summary()
    assert summary.expected_loss == pytest.approx(89 / 60)
    assert [e.regret for e in summary.experts.values()] == pytest.approx([1 / 12, -91 / 60, 59 / 60])
    assert [e.weight for e in summary.experts.values()] == pytest.approx([16 / 51, 5 / 51, 30 / 51])
    assert summary.regret_bound == pytest.approx(math.log(3) / 0.5)
    assert summary.baseline_loss == 2


@pytest.mark.parametrize("rule", ["wm", "rwm"])
def test_an_expert_wrong_a_million_times_is_still_in_the_race(rule):
    outcomes = np.repeat([0, 1], 1_000_000)
    summary = streamlearn.replay(np.tile([0, 1], (len(outcomes), 1)), outcomes, rule=rule).summary
    assert summary.experts["1"].weight == pytest.approx(0.5, abs=1e-6)


def test_draws_follow_the_weights_and_the_seed():
    advice, never = np.tile([0, 0, 0, 1], (20_000, 1)), np.full(20_000, np.nan)
    drawn = streamlearn.replay(advice, never, rule="rwm", seed=1).predictions
    assert drawn.mean() == pytest.approx(0.25, abs=0.01)
    assert (drawn == streamlearn.replay(advice, never, rule="rwm", seed=1).predictions).all()
    assert (drawn != streamlearn.replay(advice, never, rule="rwm", seed=2).predictions).any()
    assert (drawn != streamlearn.replay(advice, never, rule="rwm", seed=1, stream="other").predictions).any()
