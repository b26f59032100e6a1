"""Revisions and curves from Python: far back, after saving, after a backtest, and in NumPy's types."""

import pickle
from datetime import UTC, datetime

import numpy as np
import pytest

import streamlearn
from streamlearn import Learner, Rejected
from streamlearn.learner.model.model import Model

RNG = np.random.default_rng(0)
ADVICE, OUTCOMES = RNG.normal(20, 3, (1_500, 400)), RNG.normal(20, 3, 1_500)


def played(outcomes):
    learner = Learner(rule="mlpol")
    for round, (advice, outcome) in enumerate(zip(ADVICE.tolist(), outcomes, strict=True)):
        learner.predict(round, advice)
        learner.learn(round, outcome)
    return learner


def weights(summary):
    return [expert.weight for expert in summary.experts.values()]


def test_a_saved_learner_revises_what_its_journal_holds_and_refuses_the_rest():
    learner = played(OUTCOMES)
    learner.learn(1_400, 90, revise=True)
    learner = pickle.loads(pickle.dumps(learner))
    learner.learn(800, 90, revise=True)
    with pytest.raises(Rejected, match="too_old"):
        learner.learn(100, 90, revise=True)
    right = np.where(np.isin(np.arange(1_500), [800, 1_400]), 90, OUTCOMES)
    assert weights(learner.summary()) == weights(played(right).summary())


def test_the_learner_of_a_backtest_revises_on_its_schedule():
    advice, right = ADVICE[:200, :4], np.where(np.arange(200) == 50, 90, OUTCOMES[:200])
    learner = streamlearn.replay(advice, OUTCOMES[:200], block=24).learner
    learner.learn(50, 90, revise=True)
    assert weights(learner.summary()) == weights(streamlearn.replay(advice, right, block=24).summary)


def test_curves_targets_and_outcomes_may_be_numpy_or_times():
    learner, hours = Learner(rule="mean"), np.arange("2025-01-07T00", "2025-01-07T03", dtype="datetime64[h]")
    advice = {"ann": np.array([1.0, 2.0, 3.0]), "bob": (3, np.float32(4), None)}
    first = learner.predict("mon", advice, hours)
    assert first.prediction == [2, 3, 3]
    assert learner.predict("mon", advice, hours) == first
    learner.learn("mon", np.array([4, np.nan, np.nan]))
    learner.learn(target=datetime(2025, 1, 7, 2, tzinfo=UTC), outcome=np.float64(6))
    summary = pickle.loads(pickle.dumps(learner)).summary()
    assert (summary.rounds, summary.pending, summary.loss) == (2, 1, 13)


def test_revision_after_revision_each_replays_only_the_rounds_since_the_last(monkeypatch):
    revised, right, replayed, replay = Learner(), Learner(), [], Model.replay
    monkeypatch.setattr(Model, "replay", lambda *given, **more: replayed.append(1) or replay(*given, **more))
    for t in range(3_000):
        for learner in (revised, right):
            learner.predict(t, {"a": t % 7 + 0.5, "b": t % 5 + 0.5})
            learner.learn(t, 9.5 if learner is right and t % 300 == 200 else t % 3 + 0.5)
        if t % 300 == 299:
            revised.learn(t - 99, 9.5, revise=True)
    assert revised.summary().experts["a"].weight == right.summary().experts["a"].weight
    assert len(replayed) < 7_000
