"""Laws that every rule obeys, on every kind and loss it serves, unless it declares why it is exempt."""

import math
import pickle

import msgspec
import numpy as np
import pytest

import streamlearn
from streamlearn import Learner
from streamlearn.kinds import KINDS
from tests.support.rounds import play_round

LABELS = ["x", "y", "z"]
LEVELS = {"0.1": -1.3, "0.4": -0.25, "0.75": 0.7, "0.9": 1.3}  # with about their normal quantiles
CASES = [
    (rule, name, loss) for name, kind in KINDS.items() for loss in kind.losses for rule in kind.rules(loss)
]


def law(test, only=lambda kind: True):
    name = test.__name__.removeprefix("test_")
    cases = [
        pytest.param({"rule": rule.name, "kind": kind, "loss": loss}, id=f"{rule.name}-{kind}-{loss}")
        for rule, kind, loss in CASES
        if name not in rule.exempt and only(KINDS[kind])
    ]
    band = {"rule": "mlpol", "kind": "number", "loss": "square", "quantiles": [0.1, 0.9]}
    cases.append(pytest.param(band, id="band"))
    return pytest.mark.parametrize("settings", cases)(test)


def law_of_curves(test):
    return law(test, only=lambda kind: kind.has_curves)


def make_rounds(kind, seed, rounds=150, experts=6, sleep=0.25):
    """Experts of differing skill, who sleep at random; the last one joins late."""
    if kind == "probability":
        numbers = make_rounds("number", seed, rounds, experts, sleep)
        return [({n: 1 / (1 + math.exp(20 - x)) for n, x in a.items()}, int(y > 20)) for a, y in numbers]
    if kind == "quantiles":
        numbers = make_rounds("number", seed, rounds, experts, sleep)
        return [
            ({n: {k: x + z * (1 + int(n[1])) / 3 for k, z in LEVELS.items()} for n, x in a.items()}, y)
            for a, y in numbers
        ]
    rng = np.random.default_rng(seed)
    made = []
    for t in range(rounds):
        outcome = (
            float(20 + 5 * math.sin(t / 9) + rng.normal()) if kind == "number" else LABELS[rng.integers(3)]
        )
        advice = {}
        for i in range(experts):
            if i and (rng.random() < sleep or (i == experts - 1 and t < rounds // 3)):
                continue
            if kind == "number":
                advice[f"e{i}"] = outcome + float(rng.normal(0.3 * i - 0.5, 0.5 + 0.3 * i))
            elif kind == "label":
                advice[f"e{i}"] = outcome if rng.random() > 0.2 + 0.1 * i else LABELS[rng.integers(3)]
            else:
                shares = rng.dirichlet([1 + (label == outcome) * 3 / (1 + i) for label in LABELS])
                advice[f"e{i}"] = dict(zip(LABELS, shares.tolist(), strict=True))
        made.append((advice, outcome))
    return made


def play(learner, rounds, delay=0, first=0, finish=True):
    predictions = []
    for t in range(first, len(rounds) + (delay if finish else 0)):
        if t < len(rounds):
            predictions.append(learner.predict(t, rounds[t][0]))
        if t >= delay:
            learner.learn(t - delay, rounds[t - delay][1])
    return predictions


def weights(learner):
    return {name: expert.weight for name, expert in learner.summary().experts.items()}


def weights_after(settings, rounds):
    learner = Learner(**settings)
    play(learner, rounds)
    return weights(learner)


def test_exemptions_name_real_laws():
    assert {f"test_{name}" for rule, _, _ in CASES for name in rule.exempt} <= globals().keys()


@law
def test_weights_are_finite(settings):
    rounds = make_rounds(settings["kind"], 1)
    if settings["kind"] == "number":
        rounds[40] = ({"e0": 1e30, "e1": -1e30, "e2": 0.0}, -1e30)
        rounds[41] = ({"e0": 1e-300, "e1": 0.0}, 1e-29)
    if settings["kind"] == "quantiles":
        rounds[40] = ({"e0": {"0.1": -1e30, "0.9": 1e30}, "e1": {"0.1": 1e30, "0.9": 1e30}}, -1e30)
        rounds[41] = ({"e0": {"0.1": 0.0, "0.9": 1e-300}, "e1": {"0.1": 0.0, "0.9": 0.0}}, 0.0)
    learner = Learner(**settings)
    predictions = play(learner, rounds, delay=2)
    assert all(map(math.isfinite, weights(learner).values()))
    assert math.isfinite(learner.summary().loss)
    assert all(isinstance(p.prediction, str) or math.isfinite(p.prediction) for p in predictions)
    for quantiles in (list(p.quantiles.values()) for p in predictions if p.quantiles):
        assert all(map(math.isfinite, quantiles)) and quantiles == sorted(quantiles)


@law
def test_weights_sum_to_one(settings):
    found = weights_after(settings, make_rounds(settings["kind"], 2)).values()
    assert sum(found) == pytest.approx(1, abs=1e-12)
    assert min(found) >= 0


@law
def test_order_of_experts_changes_no_weight(settings):
    rounds = make_rounds(settings["kind"], 3)
    renamed = [({f"e{9 - int(n[1])}": v for n, v in reversed(a.items())}, y) for a, y in rounds]
    found = {f"e{9 - int(name[1])}": weight for name, weight in weights_after(settings, renamed).items()}
    assert found == pytest.approx(weights_after(settings, rounds), abs=1e-8)


@law
def test_prediction_does_not_depend_on_its_own_outcome(settings):
    rounds = make_rounds(settings["kind"], 4, rounds=60)
    answers = []
    outcomes = {"number": (1.0, 90.0), "quantiles": (1.0, 90.0), "probability": (0, 1)}
    for outcome in (*outcomes.get(settings["kind"], "xy"), None):
        for early in (False, True):
            learner = Learner(**settings)
            play(learner, rounds[:-1])
            if early:
                learner.learn(59, outcome)
            answers.append(play_round(learner, 59, rounds[-1][0], outcome))
    assert answers == [answers[0]] * 6


@law
@pytest.mark.parametrize("delay", [0, 7])
def test_one_at_a_time_equals_in_bulk(settings, delay):
    rounds = make_rounds(settings["kind"], 5)
    names = [f"e{i}" for i in range(6)]
    learner = Learner(**settings, seed=3)
    predictions = play(learner, rounds, delay)
    if settings["kind"] in ("distribution", "quantiles"):
        axis = (
            {"labels": LABELS}
            if settings["kind"] == "distribution"
            else {"quantiles": list(map(float, LEVELS))}
        )
        asleep = dict.fromkeys(*axis.values(), np.nan)
        advice = np.array([[list(a.get(name, asleep).values()) for name in names] for a, _ in rounds])
        settings = settings | axis
    else:
        advice = [[a.get(name) for name in names] for a, _ in rounds]
    result = streamlearn.replay(advice, [y for _, y in rounds], **settings, seed=3, delay=delay)
    assert result.predictions.tolist() == [p.prediction for p in predictions]
    if result.quantiles is not None:
        published = result.quantiles[~np.isnan(result.quantiles[:, 0])]
        assert published.tolist() == [list(p.quantiles.values()) for p in predictions if p.quantiles]
    renamed = {f"e{name}": expert for name, expert in result.summary.experts.items()}
    assert msgspec.structs.replace(result.summary, experts=renamed) == learner.summary()


@law_of_curves
@pytest.mark.parametrize("delay", [0, 2])
def test_curves_one_at_a_time_equal_in_bulk_and_outlast_saving(settings, delay):
    steps, names = make_rounds(settings["kind"], 10), [f"e{i}" for i in range(6)]
    curves = [
        (
            {name: [a.get(name) for a, _ in steps[t : t + 3]] for name in names},
            [y for _, y in steps[t : t + 3]],
        )
        for t in range(0, len(steps), 3)
    ]
    learner = Learner(**settings)
    predictions = play(learner, curves[:20], delay, finish=False)
    learner = pickle.loads(pickle.dumps(learner))
    predictions += play(learner, curves, delay, first=20)
    advice = {name: [a[name] for a, _ in curves] for name in names}
    if settings["kind"] == "quantiles":
        settings = settings | {"quantiles": list(map(float, LEVELS))}
        advice = {
            name: [[list(one.values()) if one else [None] * len(LEVELS) for one in curve] for curve in said]
            for name, said in advice.items()
        }
    result = streamlearn.replay(advice, [y for _, y in curves], **settings, delay=delay)
    assert result.predictions.tolist() == [p.prediction for p in predictions]
    assert result.summary == learner.summary()
    assert [step.rounds for step in result.summary.steps] == [len(curves)] * 3
    if result.quantiles is not None:
        assert result.quantiles[-1].tolist() == [list(step.values()) for step in predictions[-1].quantiles]


@law
def test_a_revision_equals_having_been_right(settings):
    rounds = make_rounds(settings["kind"], 11, rounds=60)
    wrong = [(a, rounds[t - 1][1] if t % 7 == 3 else y) for t, (a, y) in enumerate(rounds)]
    revised, right = Learner(**settings), Learner(**settings)
    published = play(revised, wrong, delay=2)
    play(right, rounds, delay=2)
    for t, (_, outcome) in enumerate(rounds):
        revised.learn(t, outcome, revise=True)
    assert weights(revised) == weights(right)
    assert revised.predict(60, rounds[0][0]).prediction == right.predict(60, rounds[0][0]).prediction
    assert [revised.predict(t, advice) for t, (advice, _) in enumerate(rounds)] == published


@law
def test_save_and_restore_equals_carrying_on(settings):
    rounds = make_rounds(settings["kind"], 6)
    whole, first = Learner(**settings), Learner(**settings)
    predictions = play(first, rounds[:40], delay=3, finish=False)
    second = pickle.loads(pickle.dumps(first))
    predictions += play(second, rounds, delay=3, first=40)
    assert predictions == play(whole, rounds, delay=3)
    assert second.summary() == whole.summary()


@law
@pytest.mark.parametrize("copies", [1, 3])
def test_lone_expert_is_followed(settings, copies):
    rounds = [(dict.fromkeys("abc"[:copies], a["e0"]), y) for a, y in make_rounds(settings["kind"], 7)]
    for prediction, (advice, _) in zip(play(Learner(**settings), rounds), rounds, strict=True):
        if settings["kind"] == "distribution":
            assert prediction.probabilities == pytest.approx(advice["a"], abs=1e-15)
        elif settings["kind"] == "quantiles":
            assert prediction.quantiles == advice["a"]
        else:
            assert prediction.prediction == advice["a"]


@law
def test_retired_experts_leave_the_rest_working(settings):
    rounds = make_rounds(settings["kind"], 8)
    learner = Learner(**settings)
    play(learner, rounds[:100], delay=3, finish=False)
    learner.retire("e1", "e4")
    rest = [({n: v for n, v in a.items() if n not in ("e1", "e4")}, y) for a, y in rounds]
    play(learner, rest, delay=3, first=100)
    assert learner.summary().rounds == len(rounds)
    assert weights(learner).keys() == {"e0", "e2", "e3", "e5"}
    assert all(map(math.isfinite, weights(learner).values()))


@pytest.mark.parametrize("rule", [rule.name for rule, _, _ in CASES if rule.bound])
@pytest.mark.parametrize("seed", range(10))
def test_regret_never_exceeds_its_bound(rule, seed):
    rng = np.random.default_rng(seed)
    rounds = make_rounds("label", seed, sleep=0.1 * (seed % 5))
    if seed % 2:
        rounds = [({**a, "perfect": y if rng.random() < 0.7 else None}, y) for a, y in rounds]
    learner, waiting, bounded = Learner(rule=rule), [], 0
    for t, (advice, _) in enumerate(rounds):
        learner.predict(t, advice)
        waiting.append(t)
        while len(waiting) > rng.integers(1 + 4 * seed):
            late = waiting.pop(rng.integers(len(waiting)))
            learner.learn(late, rounds[late][1])
            summary = learner.summary()
            if summary.regret_bound is not None:
                bounded += 1
                assert summary.regret <= summary.regret_bound + 1e-9
    assert bounded or (rule == "halving" and seed % 2 == 0)


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param({"rule": rule.name, "kind": kind, "loss": loss}, id=f"{rule.name}-{loss}")
        for rule, kind, loss in CASES
        if kind == "number" and "units_do_not_matter" not in rule.exempt
    ],
)
def test_units_do_not_matter(settings):
    rounds = make_rounds("number", 9)
    expected = weights_after(settings, rounds)
    kelvin = [] if settings["loss"] == "percentage" else [(1, 273.15)]
    for factor, offset in [(1e6, 0), (1e-6, 0), *kelvin]:
        other = [({n: v * factor + offset for n, v in a.items()}, y * factor + offset) for a, y in rounds]
        assert weights_after(settings, other) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("rule", [rule.name for rule, kind, _ in CASES if kind == "quantiles"])
def test_other_units_scale_the_quantiles(rule):
    def published(factor):
        rounds = [
            ({name: {k: x * factor for k, x in said.items()} for name, said in advice.items()}, y * factor)
            for advice, y in make_rounds("quantiles", 9)
        ]
        return np.array([list(p.quantiles.values()) for p in play(Learner(rule=rule), rounds)]) / factor

    assert published(1e6) == pytest.approx(published(1e-6), rel=1e-6)
