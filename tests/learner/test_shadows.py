"""A shadow is scored as a voter would be, and changes nothing else."""

import pickle
import random

import numpy as np
import pytest
from msgspec.structs import replace

import streamlearn
from streamlearn import Learner
from streamlearn.errors import InputError, Rejected
from streamlearn.kinds import KINDS
from streamlearn.learner.shadows.advantage import Differences
from streamlearn.settings import Limits

METHODS = [
    {"kind": name, "rule": rule.name, "loss": loss}
    for name, kind in KINDS.items()
    for loss in kind.losses
    for rule in kind.rules(loss)
    if loss == kind.losses[0] or rule.name == "mean"
] + [{"kind": "number", "rule": "auto", "quantiles": [0.1, 0.9]}]
every_method = pytest.mark.parametrize("method", METHODS, ids=lambda one: "-".join(map(str, one.values())))


def value(kind, draw, labels="abc"):
    x = draw.random()
    return {
        "label": draw.choice(labels),
        "number": 10 * x,
        "probability": x,
        "distribution": dict(zip(draw.sample(labels, 2), (x, 1 - x), strict=True)),
        "quantiles": {"0.1": x, "0.5": 2 * x, "0.9": 4 * x},
    }[kind]


def rounds_of(kind, count=40):
    """The shadow knows a label that nobody else does."""
    draw = random.Random(1)
    outcomes = (
        "abcz" if kind in ("label", "distribution") else (0, 1) if kind == "probability" else (0, 2.5, 4)
    )
    for round in range(count):
        advice = {name: value(kind, draw) for name in draw.sample("abcd", 3)}
        yield round, advice, {"v2": value(kind, draw, "abz")}, draw.choice(outcomes)


def without_shadows(summary):
    return replace(summary, experts={name: one for name, one in summary.experts.items() if not one.shadow})


@every_method
def test_a_shadow_changes_nothing_whenever_it_speaks(method):
    plain, rounds = Learner(seed=1, **method), list(rounds_of(method["kind"]))
    learners = {when: Learner(seed=1, shadow=["v2"], **method) for when in ("first", "with", "last", "late")}
    for round, advice, shadow, _ in rounds:
        assert learners["first"].predict(round, shadow) is None
        due = plain.predict(round, advice)
        for when, learner in learners.items():
            assert learner.predict(round, shadow | advice if when == "with" else advice) == due
        learners["last"].predict(round, shadow)
        if round == 20:
            learners = pickle.loads(pickle.dumps(learners))
        if round >= 2:
            for learner in (plain, *learners.values()):
                learner.learn(round - 2, rounds[round - 2][3])
            with pytest.raises(Rejected, match="after the round's outcome"):
                learners["late"].predict(round - 2, rounds[round - 2][2])
    assert learners.pop("late").summary() == plain.summary()
    first, *others = (learner.summary() for learner in learners.values())
    assert others == [first, first]
    assert without_shadows(first) == plain.summary()
    v2 = first.experts["v2"]
    assert (v2.shadow, v2.weight, v2.rounds) == (True, 0, first.rounds)
    assert v2.advantage.mean * v2.rounds == pytest.approx(first.expected_loss - v2.loss)


@every_method
def test_promotion_keeps_the_record_and_gives_the_weight_that_it_would_have_earned(method):
    learner, voted = Learner(seed=1, shadow=["v2"], **method), Learner(seed=1, **method)
    for round, advice, shadow, outcome in rounds_of(method["kind"]):
        for part in (advice, shadow) if round % 2 else (shadow, advice):
            learner.predict(round, part)
        voted.predict(round, advice | shadow)
        learner.learn(round, outcome)
        voted.learn(round, outcome)
    before = learner.summary()
    learner.promote("v2")
    after, due = learner.summary(), voted.summary()
    was, now = before.experts["v2"], after.experts["v2"]
    assert (now.shadow, now.advantage, now.rounds) == (False, None, was.rounds)
    assert (now.loss, now.regret, now.rmse) == pytest.approx((was.loss, was.regret, was.rmse))
    assert (after.baseline_loss, after.baseline_mae) == (before.baseline_loss, before.baseline_mae)
    assert (after.loss, after.expected_loss) == pytest.approx((before.loss, before.expected_loss))
    for name, one in due.experts.items():
        assert after.experts[name].weight == pytest.approx(one.weight)
    assert learner.predict(round, advice | shadow) == learner.predict(round, advice)  # a resend


def test_promotion_keeps_the_whole_record_when_the_journal_is_trimmed():
    learner = Learner(rule="mlpol", shadow=["v2"])
    learner._journal._stretch = learner._journal._room = 20
    for round in range(300):
        learner.predict(round, {"a": 2.5, "b": 3.5})
        learner.predict(round, {"v2": 1.25})
        learner.learn(round - 3, 1.0 if round >= 3 else None)
    assert not learner._journal.complete
    learner.promote("v2")
    v2 = learner.summary().experts["v2"]
    assert (v2.rounds, v2.loss, v2.mae) == (297, 297 / 16, 0.25)
    assert v2.weight > 0.9


def test_a_shadow_has_no_part_in_the_kind_and_its_faults_refuse_nothing():
    learner = Learner(shadow=["v2", "v3"], limits=Limits(experts=2))
    assert learner.predict(1, {"v2": 0.75}) is None
    assert learner.predict(1, {"a": 1, "b": 1, "v2": 0.25, "v3": [1]}).prediction == 1
    with pytest.raises(Rejected, match="already advised"):
        learner.predict(1, {"v2": 0.5})
    learner.learn(1, 1)
    assert (learner.summary().kind, learner.summary().experts["v2"].rounds) == ("label", 0)


def test_a_refused_round_leaves_no_trace_of_its_shadow():
    learner = Learner(rule="mean", shadow=["v2"])
    learner.predict(1, {"a": 1.5})
    for round, advice in ((1, {"a": 2.5}), (2, {"a": None})):
        with pytest.raises(Rejected):
            learner.predict(round, advice | {"v2": 1.0})
    assert list(learner.summary().experts) == ["a"]


def test_a_revised_outcome_scores_the_shadow_again_and_a_retired_one_never_votes():
    learner, plain = Learner(rule="mlpol", shadow=["v2"]), Learner(rule="mlpol")
    for one, advice in ((learner, {"v2": 4.0}), (plain, {})):
        one.predict(1, {"a": 1.5, "b": 2.5} | advice)
        one.learn(1, 1.0)
        one.learn(1, 3.0, revise=True)
    assert learner.summary().experts["v2"].loss == 1
    learner.retire("v2")
    learner.promote("v2")
    for one in (learner, plain):
        one.learn(1, 5.0, revise=True)
    assert learner.summary() == plain.summary()


def test_a_shadows_curve_is_scored_by_target_until_the_first_outcome():
    learner = Learner(rule="mean", shadow=["v2", "v3"])
    learner.predict(1, {"v2": [7.0, 2.0, 1.0]}, targets=["z", "y", "x"])
    assert learner.predict(1, {"a": [2.0, 4.0]}, targets=["x", "y"]).prediction == [2.0, 4.0]
    learner.learn(target="x", outcome=1.0)
    with pytest.raises(Rejected, match="after the round's outcome"):
        learner.predict(1, {"v3": [1.0, 2.0]})
    learner.learn(target="y", outcome=3.0)
    v2 = learner.summary().experts["v2"]
    assert (v2.rounds, v2.loss, v2.advantage.mean) == (2, 1, 0.5)
    assert not learner._core.model.shadows.waiting


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((60, 4), {"rule": "mlpol"}),
        ((60, 4), {"rule": "rwm", "kind": "label"}),
        ((60, 4, 12), {"rule": "mean"}),
    ],
)
def test_a_table_is_scored_as_it_is_live(shape, settings):
    draw, settings = np.random.default_rng(0), settings | {"seed": 1}
    advice, outcomes = draw.integers(0, 3, shape) + 0.5, draw.integers(0, 3, shape[:1] + shape[2:]) + 0.5
    advice[draw.random(shape) < 0.1] = np.nan
    outcomes[-1] = np.nan
    result = streamlearn.replay(advice, outcomes, delay=2, shadow=["3"], **settings)
    plain = streamlearn.replay(advice[:, :3], outcomes, delay=2, **settings)
    assert np.array_equal(result.predictions, plain.predictions, equal_nan=True)
    assert without_shadows(result.summary) == plain.summary
    live = Learner(shadow=["3"], **settings)
    for round in range(62):
        if round < 60:
            live.predict(round, advice[round])
        if 2 <= round < 61:
            live.learn(round - 2, outcomes[round - 2])
    assert result.summary.experts["3"] == live.summary().experts["3"]
    for one in (live, result.learner):
        one.learn(59, outcomes[0])
        one.promote("3")
    assert result.learner.summary() == live.summary()


def test_a_table_of_shadows_alone_is_refused():
    with pytest.raises(InputError, match="nobody would vote"):
        streamlearn.replay(np.full((3, 1), 0.5), [1.5] * 3, shadow=["0"])


def test_advice_for_rounds_that_never_come_is_bounded():
    learner = Learner(kind="number", rule="mean", shadow=["v2"], limits=Limits(open_rounds=5))
    learner.predict("open", {"a": 1.5})
    for round in range(50):
        learner.predict(round, {"v2": 1.5})
    assert list(learner._core.model.shadows.waiting) == list(map(str, range(40, 50)))


def called_better(differences):
    tally = Differences()
    for difference in differences.tolist():
        tally.add(difference)
        if (tally.advantage().low or 0) > 0:
            return True
    return False


def test_the_interval_allows_for_correlation_and_still_finds_a_better_one():
    draw = np.random.default_rng(0)
    runs = [np.repeat(draw.standard_normal(100), 20) for _ in range(40)]
    assert sum(map(called_better, runs)) <= 2
    assert all(called_better(draw.standard_normal(2000) + 0.2) for _ in range(10))
