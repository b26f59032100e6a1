"""What docs/guarantees.md shows: the real rules on the simulated streams."""

import pytest

from streamlearn import Learner
from streamlearn.simulations import simulate


def play(scenario, rule, experts=None):
    learner = Learner(rule=rule)
    for each in simulate(scenario, experts=experts):
        learner.predict(each.round, each.advice)
        learner.learn(each.round, each.outcome)
    return learner.summary()


def test_halving_errs_at_most_log2_of_the_experts():
    assert play("perfect", "halving", experts=16).loss <= 4


@pytest.mark.parametrize("experts", [2, 3, None, 100])
def test_weighted_majority_is_wrong_in_every_round_of_the_adversary(experts):
    summary = play("adversary", "wm", experts)
    assert summary.loss == summary.rounds == 1000


def test_the_draw_escapes_the_adversary():
    summary = play("adversary", "rwm")
    assert summary.expected_loss == pytest.approx(535.3, abs=0.05)
    assert summary.regret <= summary.regret_bound


def test_high_low_is_a_thousand_mistakes():
    summary = play("high-low", "rwm")
    assert summary.loss == summary.rounds == 1000
