import logging

import numpy as np
import pytest

from streamlearn import Learner, Limits, Rejected
from streamlearn.learner.events import Advice
from tests.support.rounds import play_round

VOTE = {"ann": "up", "bob": "down"}


def reason(call, *arguments):
    with pytest.raises(Rejected) as caught:
        call(*arguments)
    return caught.value.reason


def test_the_same_advice_gets_the_same_prediction_and_teaches_once():
    learner = Learner()
    first = learner.predict(17, VOTE)
    assert learner.predict(17, {"bob": " DOWN", "ann": "up", "cy": None}) == first
    learner.learn("17", "up")
    learner.learn(17, "Up")
    assert learner.predict("17", VOTE).round == "17"
    assert learner.predict(17, VOTE) == first
    assert learner.summary().rounds == 1


def test_different_advice_or_outcome_is_a_conflict():
    learner = Learner()
    play_round(learner, 1, VOTE, "up")
    learner.learn(2, "up")
    before = learner.summary()
    assert reason(learner.predict, 1, {"ann": "up"}) == "conflict"
    assert reason(learner.learn, 1, "down") == "conflict"
    assert reason(learner._core.take, Advice(2, VOTE, "down")) == "conflict"
    assert learner.summary() == before


def test_the_caller_may_reuse_its_dictionary():
    learner, advice = Learner(), dict(VOTE)
    first = learner.predict(1, advice)
    advice["ann"] = "down"
    assert learner.predict(1, VOTE) == first


def test_outcomes_may_come_out_of_order_or_before_their_advice():
    learner = Learner(rule="wm")
    learner.learn(4, "down")
    for round in (1, 2, 3):
        learner.predict(round, VOTE)
    assert learner.summary().pending == 3
    for round in (3, 1, 2):
        learner.learn(round, "up")
    learner.predict(4, VOTE)
    summary = learner.summary()
    assert (summary.rounds, summary.pending, summary.loss) == (4, 0, 4)
    assert summary.experts["ann"].weight == pytest.approx(0.8)


def test_spellings_of_a_label_are_one_and_the_first_is_echoed(caplog):
    learner = Learner(rule="wm")
    with caplog.at_level(logging.INFO, "streamlearn"):
        assert play_round(learner, 1, {"a": True, "b": 1.0, "c": "1", "d": 0}, 1).probabilities == {
            "true": 0.75,
            "0": 0.25,
        }
        assert play_round(learner, 2, {"a": "Up ", "b": "up", "c": "UP"}, "uP").prediction == "Up "
    assert learner.summary().loss == 0
    assert sum("reads" in line for line in caplog.messages) == 1
    strict = Learner(case_sensitive=True).predict(1, {"a": "Up", "b": "up"})
    assert strict.probabilities == {"Up": 0.5, "up": 0.5}


def test_an_outcome_that_nobody_ever_advised_is_counted():
    learner = Learner()
    play_round(learner, 1, VOTE, "upp")
    assert (learner.summary().unknown_outcomes, learner.summary().loss) == (1, 1)


def test_advice_may_be_a_list_or_hold_numpy_values():
    learner = Learner(rule="mean")
    assert learner.predict(np.int64(1), np.array([1.5, 2.5], np.float32)).prediction == 2
    assert learner.predict(2, {0: np.float64(3.5), 1: None}).prediction == 3.5
    learner.learn(1, np.float32(2))
    assert list(learner.summary().experts) == ["0", "1"]
    assert learner.summary().rounds == 1


@pytest.mark.parametrize(
    ("advice", "kind"),
    [
        (["up", "down"], "label"),
        ([True, False], "label"),
        ([-1, 0, 1], "label"),
        (["up", "down", 0.4], "label"),
        ([0.3, 1], "number"),
        (["20.5", " 21 "], "number"),
        ([3, 100], "number"),
        ([3.0, 7.0], "number"),
        ([20.5, "n/a"], "number"),
        ([{"H": 0.5, "A": 0.5}], "distribution"),
    ],
)
def test_the_kind_comes_from_the_advice(advice, kind):
    learner = Learner()
    learner.predict(1, advice)
    assert learner.summary().kind == kind


@pytest.mark.parametrize(("kind", "answers"), [("label", {3, 7}), ("number", {5})])
def test_small_integers_wait_for_a_kind_and_are_then_learnt(kind, answers):
    learner = Learner()
    learner.learn(1, 3)
    assert reason(learner.predict, 1, {"a": 3, "b": 7}) == "ambiguous_kind"
    assert reason(learner.predict, 2, {"a": 1, "b": 1}) == "ambiguous_kind"
    learner.learn(2, 1)
    learner._core.take(Advice(3, {"a": 3, "b": 7}, 3, kind))
    assert (learner.summary().kind, learner.summary().rounds) == (kind, 3)
    assert learner.predict(1, {"a": 3, "b": 7}).prediction in answers


@pytest.mark.parametrize("shown_by", ["advice", "outcome", "seven point zero"])
def test_a_night_of_zeros_becomes_numbers_with_no_round_lost(shown_by):
    last = {"advice": ([0.4, 0], 0), "outcome": ([0, 0], 0.4), "seven point zero": ([7.0, 0], 0)}[shown_by]
    learner, told = Learner(), Learner(kind="number")
    for each in (learner, told):
        for round, (advice, outcome) in enumerate([([0, 0], 0)] * 50 + [([7, 0], 7), last]):
            each.predict(round, advice)
            each.learn(round, outcome)
    assert learner.summary() == told.summary()
    assert learner.summary().rounds == 52


def test_a_value_that_contradicts_the_kind_is_never_read_as_something_else():
    words, numbers = Learner(), Learner()
    words.predict(1, VOTE)
    numbers.predict(1, [1.5, 2.5])
    assert words.predict(2, {"ann": 0.4, "bob": "up"}).probabilities == {"up": 1}
    assert reason(words.learn, 1, 0.4) == reason(numbers.learn, 1, "up") == "unusable_outcome"
    assert reason(words.learn, 1, ["up"]) == reason(numbers.learn, 1, [0.4]) == "wrong_kind"
    assert reason(numbers.predict, 2, [True, "up"]) == "no_advice"
    assert reason(numbers._core.take, Advice(3, {"0": 1.5}, None, "label")) == "wrong_kind"


def test_a_rejected_first_round_does_not_fix_the_kind():
    learner = Learner()
    assert reason(learner._core.take, Advice(1, {"a": 1.5}, "up")) == "unusable_outcome"
    assert learner.predict(1, VOTE).prediction in ("up", "down")


def test_zeros_past_the_journals_reach_still_become_numbers():
    learner, zeros = Learner(), [0] * 999
    first = learner.predict("open", zeros)
    learner.learn("early", 1)
    for round in range(600):
        play_round(learner, round, zeros, 0)
    assert learner.predict("open", zeros) == first
    assert learner.predict(600, [0.4] * 999).prediction == 0.4
    learner.learn("open", 2)
    learner.predict("early", zeros)
    summary = learner.summary()
    assert (summary.kind, summary.pending, summary.experts["0"].loss) == ("number", 1, 5)
    assert summary.unscored > 0
    assert summary.rounds + summary.unscored == 602


def test_the_oldest_open_round_expires(caplog):
    learner = Learner(limits=Limits(open_rounds=2, waiting_outcomes=1))
    for round in (1, 2, 3):
        learner.predict(round, VOTE)
    learner.learn(8, "up")
    learner.learn(9, "up")
    assert [line[:9] for line in caplog.messages if "dropped" in line] == ["round '1'", "round '8'"]
    assert reason(learner.learn, 1, "up") == "expired"
    assert (learner.summary().pending, learner.summary().unscored) == (2, 1)


def test_retiring_rescales_nothing_and_keeps_the_bound():
    learner = Learner(epsilon=0.5)
    play_round(learner, 1, {"a": "up", "b": "down", "c": "down"}, "up")
    learner.predict(2, {"b": "up"})
    bound = learner.summary().regret_bound
    learner.retire("b")
    learner.learn(2, "up")
    summary = learner.summary()
    assert (summary.regret_bound, summary.rounds, summary.unscored) == (bound, 1, 1)
    assert learner.predict(3, {"a": "x", "b": "y", "c": "z"}).probabilities == pytest.approx(
        {"x": 1.5 / 3.25, "y": 1 / 3.25, "z": 0.75 / 3.25}
    )


def test_a_distribution_that_the_caller_fills_again_is_remembered_as_it_was():
    learner, advice = Learner(), {"a": {"x": 0.5, "y": 0.5}, "b": {"x": 0.5, "y": 0.5}}
    for round in range(5):
        advice["a"].update(x=round / 4, y=1 - round / 4)
        learner.predict(round, advice)
    assert learner.predict(3, advice | {"a": {"x": 0.75, "y": 0.25}}).probabilities == {
        "x": 0.625,
        "y": 0.375,
    }
