"""`auto` finds out whether a curve's steps should share their weights, and each step has its own band."""

import numpy as np
import pytest

import streamlearn

ROUNDS, STEPS = 400, 12
RISING = np.linspace(0.5, 4, STEPS)


def made_up(errors):
    """`errors` is experts × steps."""
    rng = np.random.default_rng(0)
    outcomes = 50 + 10 * rng.normal(size=(ROUNDS, STEPS))
    return outcomes[:, None] + errors * rng.normal(size=(ROUNDS, *errors.shape)), outcomes


def shared_and_apart(advice, outcomes):
    rows = advice.swapaxes(1, 2).reshape(-1, advice.shape[1])
    shared = streamlearn.replay(rows, outcomes.ravel(), block=STEPS).summary.loss
    return shared, sum(streamlearn.replay(advice[..., k], outcomes[:, k]).summary.loss for k in range(STEPS))


def test_steps_keep_apart_where_one_expert_is_good_soon_and_another_late():
    advice, outcomes = made_up(np.array([RISING, RISING[::-1]]))
    result, (shared, apart) = streamlearn.replay(advice, outcomes), shared_and_apart(advice, outcomes)
    assert result.summary.loss < 1.02 * apart < 0.7 * shared
    assert result.weights[-1, 0, 0] > 0.8 > 0.2 > result.weights[-1, 0, -1]
    assert result.weights.sum(axis=1) == pytest.approx(1)


def test_steps_share_where_the_experts_are_alike_at_each():
    advice, outcomes = made_up(np.linspace(1, 4, 8)[:, None] * np.ones(STEPS))
    shared, apart = shared_and_apart(advice, outcomes)
    assert streamlearn.replay(advice, outcomes).summary.loss < 1.01 * shared < apart


def test_each_step_has_a_calibrated_band():
    advice, outcomes = made_up(np.array([RISING, RISING]))
    bands = streamlearn.replay(advice, outcomes, rule="mlpol", quantiles=[0.1, 0.9]).quantiles[20:]
    inside = (bands[..., 0] <= outcomes[20:]) & (outcomes[20:] <= bands[..., 1])
    assert inside.mean(axis=0) == pytest.approx(0.8, abs=0.05)
    widths = np.diff(bands).mean(axis=0)
    assert widths[-1] > 5 * widths[0]
