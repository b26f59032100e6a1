from fractions import Fraction
from itertools import islice

import pytest

from streamlearn.errors import SettingsError
from streamlearn.simulations import SCENARIOS, simulate


def accuracies(rounds):
    return {
        name: sum(each.advice[name] == each.outcome for each in rounds) / len(rounds)
        for name in rounds[0].advice
    }


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_rounds_are_lazy_numbered_from_one_and_repeatable(scenario):
    first, again = (list(islice(simulate(scenario, rounds=10**20, seed=4), 20)) for _ in range(2))
    assert first == again
    assert [each.round for each in first] == list(range(1, 21))


def test_the_markets_best_expert_changes_midway():
    rounds = list(simulate("market"))
    early, late = accuracies(rounds[:1000]), accuracies(rounds[1000:])
    assert (len(rounds), len(early)) == (2000, 8)
    assert (max(early, key=early.get), max(late, key=late.get)) == ("momentum", "value")
    for half in (early, late):
        expected = [0.5, 0.542, 0.583, 0.625, 0.667, 0.708, 0.75, 0.85]
        assert sorted(half.values()) == pytest.approx(expected, abs=0.04)


def test_any_number_of_experts_get_names_of_their_own():
    assert len(next(simulate("market", experts=100)).advice) == 100


def test_exactly_one_expert_is_perfect():
    assert list(accuracies(list(simulate("perfect"))).values()).count(1) == 1


def test_the_best_load_model_changes_midway():
    def best(rounds):
        return min(rounds[0].advice, key=lambda name: sum(abs(r.advice[name] - r.outcome) for r in rounds))

    rounds = list(simulate("load"))
    assert (best(rounds[:1000]), best(rounds[1000:])) == ("weather", "regression")


@pytest.mark.parametrize("experts", range(2, 13))
def test_the_adversary_makes_the_exact_weighted_majority_wrong_every_round(experts):
    weights = {}
    for each in simulate("adversary", rounds=40, experts=experts):
        votes = {"down": 0, "up": 0}
        for name, label in each.advice.items():
            votes[label] += weights.setdefault(name, Fraction(1))
            weights[name] /= 1 if label == each.outcome else 2
        assert max(votes, key=votes.get) != each.outcome
        assert experts < 4 or votes["up"] != votes["down"]


def test_high_low_defeats_the_learner_although_one_threshold_fits_every_label():
    rounds = list(simulate("high-low"))
    questions = {"low": [], "high": []}
    for each in rounds:
        questions[each.outcome].append(Fraction(each.features["question"]))
    assert (len(rounds), accuracies(rounds)) == (1000, {"threshold": 0})
    assert min(questions["high"]) - max(questions["low"]) == Fraction(1, 2**1000)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("weather",), "choose from market"),
        (("market", 0), "rounds must be at least 1"),
        (("adversary", None, 1), "at least 2"),
        (("high-low", None, 2), "at most 1"),
    ],
)
def test_wrong_arguments_are_refused_before_any_round(arguments, message):
    with pytest.raises(SettingsError, match=message):
        simulate(*arguments)
