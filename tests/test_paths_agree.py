"""The engine, `Learner`, arrays and files get the same odd rounds, and must answer the same, to the bit."""

import json
import tempfile
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import streamlearn
from streamlearn import InputError, Learner, Rejected
from streamlearn.backtest.files.replay import replay_recording
from streamlearn.backtest.files.run import Run
from streamlearn.recordings.recording import open_recording
from streamlearn.recordings.writers.predictions import PredictionWriter
from streamlearn.settings import Settings, StreamSettings
from tests.support.rig import Rig

quick = settings(
    max_examples=120, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
BIG = 2**53
FAMILIES = [
    [-1, 0, 1],
    [0, 1, 1.0, True, "1", None],
    [0, 0, 0, 0, 0, 1, 7, 0.4],
    ["up", "Up ", "DOWN", "down", "flat", None, 0.5],
    [BIG, BIG + 1, BIG + 2, "x", 89441000300012345678],
    [BIG, BIG + 1, BIG + 2],
    [1.5, -2.25, 300, "4.5", "n/a", True, None, 1e31],
]
QUANTILES = [
    {"0.1": 1, "0.5": 2.5, "0.9": 4},
    {"p90": 1.5, "p50": 7, "p10": 3},
    {"0.05": -1, "0.95": 9},
    {"0.1": 2, "0.5": None, "0.9": 3},
    {"0.25": 2, "0.75": 3},
    {"0.1": 2, "0.9": 1e31},
    {"0.5": 2},
    None,
]
DISTRIBUTIONS = [
    *[{"H": 0.5, "D": 0.2, "A": 0.3}, {"A": 0.33, "H": 0.33, "D": 0.33}] * 6,
    {"H": 0.25, "A": 0.75},
    {"h": 0.5, "H": 0.5},
    {"H": 0.5, "D": 0.2, "A": 0.2},
    {"H": 1.5, "D": -0.5, "A": 0},
    {"H": True, "D": 0, "A": 0},
    None,
]


@st.composite
def streams(draw, families=FAMILIES):
    value = st.sampled_from(family := draw(st.sampled_from(families)))
    outcome = st.sampled_from(FAMILIES[-1]) if family is QUANTILES else value
    outcome = st.sampled_from(["H", "d", "A", "X", None]) if family is DISTRIBUTIONS else outcome
    advice = st.dictionaries(st.sampled_from("dacb"), value, min_size=1)
    rounds = draw(st.lists(st.tuples(advice, outcome), min_size=1, max_size=30))
    band = {"rule": "mlpol", "quantiles": (0.1, 0.9)}
    chosen = draw(st.sampled_from([{}, {"rule": "mlpol"}, {"kind": "label"}, {"kind": "number"}, band]))
    return rounds, chosen


@st.composite
def streams_of_curves(draw):
    steps = st.lists(st.sampled_from([1.5, -2.25, 300, 7, None, None, 1e31]), min_size=3, max_size=3)
    outcomes = st.lists(st.sampled_from([1.5, 20, None]), min_size=3, max_size=3)
    rounds = st.lists(
        st.tuples(st.dictionaries(st.sampled_from("dacb"), steps, min_size=1), outcomes), min_size=1
    )
    return draw(rounds), draw(st.sampled_from([{}, {"rule": "mlpol", "quantiles": (0.1, 0.9)}]))


def live(rounds, chosen):
    rig = Rig(defaults=chosen)
    messages = [{"round": t, "advice": a, "outcome": y} for t, (a, y) in enumerate(rounds)]
    *_, predictions = rig.send(messages, "default")
    summary = rig.summary("default") if rig.engine.streams else None
    return messages, predictions, summary, rig.engine.counters.rejected


def from_file(text, name, chosen):
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, name), Path(folder, "out.jsonl")
        source.write_text(text)
        with open_recording(source) as recording, PredictionWriter(output) as writer:
            run = Run(recording, Settings(defaults=StreamSettings(**chosen)), writer=writer)
            summary = replay_recording(run).summaries["default"]
        lines = [json.loads(line) for line in output.read_text().splitlines()]
    return [{key: value for key, value in line.items() if key != "stream"} for line in lines], summary


@quick
@given(streams([*FAMILIES, QUANTILES, DISTRIBUTIONS]))
def test_json_lines_are_answered_as_the_daemon_answers_them(stream):
    messages, predictions, summary, rejected = live(*stream)
    if predictions:
        found, replayed = from_file(
            "".join(json.dumps(one) + "\n" for one in messages), "in.jsonl", stream[1]
        )
        answered = {one["round"] for one in predictions}
        assert json.dumps([one for one in found if one["round"] in answered]) == json.dumps(predictions)
        assert len(found) == len(predictions) or "ambiguous_kind" in rejected
        assert replayed == summary


@quick
@given(streams([*FAMILIES, QUANTILES, DISTRIBUTIONS]))
def test_the_learner_answers_as_the_daemon_does(stream):
    rounds, rig, learner = stream[0], Rig(defaults=stream[1]), Learner(**stream[1])
    for t, (advice, outcome) in enumerate(rounds):
        expected, found = (
            [one for one in rig.send({"round": t, "advice": advice}, "default") if "prediction" in one],
            [],
        )
        rig.send({"round": t, "outcome": outcome}, "default")
        with suppress(Rejected):
            found.append(msgspec.to_builtins(learner.predict(t, advice)))
        with suppress(Rejected):
            learner.learn(t, outcome)
        assert json.dumps(found) == json.dumps(expected)
    assert not rig.engine.streams or learner.summary() == rig.summary("default")


@quick
@given(streams())
def test_arrays_are_answered_as_the_daemon_answers_them(stream):
    rounds, chosen = [({name: advice.get(name) for name in "dacb"}, y) for advice, y in stream[0]], stream[1]
    # A column of nothing but booleans is 0 and 1 to NumPy, where a live number stream lets it sleep.
    assume(not any(all(advice[name] is True for advice, _ in rounds) for name in "dacb"))
    try:
        result = streamlearn.replay([advice for advice, _ in rounds], [y for _, y in rounds], **chosen)
    except InputError:
        assert {"unusable_outcome", "ambiguous_kind"} & live(rounds, chosen)[3].keys()
        return
    if result.summary.kind == "number":  # a table may look ahead
        chosen = chosen | {"kind": "number"}
    _, predictions, summary, _ = live(rounds, chosen)
    if predictions:
        assert [result.predictions.tolist()[one["round"]] for one in predictions] == [
            one["prediction"] for one in predictions
        ]
        assert result.summary == summary


@pytest.mark.parametrize("first", [BIG, 89441000300012345678])
def test_long_integer_labels_stay_apart_in_a_table(first):
    rows = "".join(f"{t},{first},{first + 1},{first + 1}\n" for t in range(5))
    predictions, summary = from_file("round,a,b,outcome\n" + rows, "in.csv", {"kind": "label", "rule": "wm"})
    assert (predictions[-1]["prediction"], summary.experts["a"].loss) == (first + 1, 5)


@pytest.mark.parametrize(
    "odd", [Decimal("2.5"), Decimal(1), Fraction(5, 2), np.True_, np.float32(1), np.array(2.5)]
)
@pytest.mark.parametrize("usual", [3.5, 1, "up"])
def test_a_value_is_read_the_same_with_and_without_a_newcomer(odd, usual):
    """A newcomer sends the round the slow way."""
    learners = Learner(rule="mean"), Learner(rule="mean")
    for learner, more in zip(learners, ({}, {"newcomer": None, "junk": [1]}), strict=True):
        for round in range(20):
            learner.predict(round, {"a": usual, "b": usual, "c": 1})
        learner.predict("odd", {"a": usual, "b": odd, "c": 1, **more})
        learner.learn("odd", usual)
    assert learners[0].summary() == learners[1].summary()


@quick
@given(streams([QUANTILES]), st.sampled_from([{}, {"rule": "mlpol", "quantiles": (0.1, 0.9)}]))
def test_a_long_table_of_quantiles_is_answered_as_the_daemon_answers_it(stream, chosen):
    rounds = [({n: one for n, one in a.items() if one}, 1.5 * t) for t, (a, _) in enumerate(stream[0])]
    rows = [
        f"{t},{name},{level},{'' if value is None else value},{outcome}\n"
        for t, (advice, outcome) in enumerate(rounds)
        for name, said in advice.items()
        for level, value in said.items()
    ]
    _, predictions, summary, _ = live(rounds, chosen)
    if predictions:
        table = "round,expert,quantile,advice,outcome\n" + "".join(rows)
        assert from_file(table, "in.csv", chosen) == (predictions, summary)


@settings(quick, max_examples=60)
@given(streams_of_curves())
def test_curves_are_answered_alike_live_in_files_and_in_arrays(stream):
    rounds, chosen = stream
    messages, predictions, summary, _ = live(rounds, chosen)
    assume(predictions)
    text = "".join(json.dumps(one) + "\n" for one in messages)
    assert from_file(text, "in.jsonl", chosen) == (predictions, summary)
    advice = {name: [said.get(name, [None] * 3) for said, _ in rounds] for name in "abcd"}
    result = streamlearn.replay(advice, [outcome for _, outcome in rounds], **chosen)
    in_bulk = [[None if np.isnan(one) else one for one in curve] for curve in result.predictions.tolist()]
    assert [in_bulk[one["round"]] for one in predictions] == [one["prediction"] for one in predictions]
    assert result.summary == summary == result.learner.summary()


@pytest.mark.parametrize("labels", [2, 3, 7, 40])
def test_shares_are_summed_alike_in_arrays_in_the_quick_way_and_in_the_slow_one(labels):
    random = np.random.default_rng(labels)
    advice, outcomes = random.dirichlet([1] * labels, (60, 5)).round(3), random.integers(labels, size=60)
    advice[20:40:3, 1], advice[30, 2, 0], advice[45, 3] = np.nan, np.nan, 0.9 * advice[45, 3]
    result = streamlearn.replay(advice, outcomes, rule="mlpol")
    for odd in ({}, {"junk": "n/a"}):
        learner = Learner(rule="mlpol")
        for t, (said, outcome) in enumerate(zip(advice.tolist(), outcomes.tolist(), strict=True)):
            awake = {str(i): dict(enumerate(one)) for i, one in enumerate(said) if not np.isnan(one).all()}
            learner.predict(t, awake | odd)
            learner.learn(t, outcome)
        assert learner.summary() == result.summary


@quick
@given(streams([QUANTILES, DISTRIBUTIONS]))
def test_keyed_advice_is_read_the_same_in_the_quick_way_and_in_the_slow_one(stream):
    rounds, chosen = stream[0] * 2, stream[1]
    slow = [(advice | {"junk": {}}, outcome) for advice, outcome in rounds]
    assume(chosen.get("kind") is None and any(rounds[0][0].values()))
    assert live(rounds, chosen)[1:3] == live(slow, chosen)[1:3]
