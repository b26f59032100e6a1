import copy
import gzip
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

from streamlearn import InputError, Learner, Limits, Rejected
from tests.support.rounds import play_round


def through_a_file(learner, folder):
    learner.save(folder / "model.streamlearn")
    assert [path.name for path in folder.iterdir()] == ["model.streamlearn"]
    return Learner.load(folder / "model.streamlearn")


@pytest.fixture(params=["file", "pickle", "deepcopy"])
def clone(request, tmp_path):
    return {
        "file": lambda learner: through_a_file(learner, tmp_path),
        "pickle": lambda learner: pickle.loads(pickle.dumps(learner)),
        "deepcopy": copy.deepcopy,
    }[request.param]


def test_a_copy_carries_on_alone_and_remembers_what_was_sent(clone):
    learner = Learner(stream="shop", seed=4, limits=Limits(experts=3))
    advice = {"a": "up", "b": "down", "c": 89441000300012345678}
    published = [play_round(learner, round, advice, "up") for round in range(20)]
    learner.predict("open", advice)
    learner.learn("early", 20_000_000_000_000_000_000)
    before, twin = learner.summary(), clone(learner)
    assert [play_round(twin, round, advice, "up") for round in range(20)] == published
    assert twin.summary() == before
    for refused in (lambda: twin.learn(3, "down"), lambda: twin.predict("x", {"d": "up"})):
        with pytest.raises(Rejected):
            refused()
    answers = []
    for each in (twin, learner):
        assert each.summary() == before
        each.learn("open", "down")
        answers.append([each.predict(round, advice) for round in ("early", *range(20, 40))])
    assert answers[0] == answers[1]
    assert twin.summary() == learner.summary()


@pytest.mark.parametrize(
    "advice",
    [
        {"a": np.float32(1.5), "b": Decimal("2.5"), "c": np.nan, "d": object()},
        {"a": {True: 0.5, False: 0.5}, "b": {True: np.nan, False: 1.0}, "c": {"\ud800": 1}},
    ],
)
def test_whatever_was_accepted_can_be_saved(clone, advice):
    learner = Learner()
    published = [play_round(learner, round, advice, 1) for round in range(3)]
    assert [clone(learner).predict(round, advice) for round in range(3)] == published


def test_a_learner_of_unknown_kind_is_saved_with_its_rounds(clone):
    learner = Learner()
    with pytest.raises(Rejected, match="ambiguous_kind"):
        learner.predict(1, [3, 7])
    twin = clone(learner)
    twin.learn(1, 4.5)
    assert (twin.summary().kind, twin.summary().loss) == ("number", 0.25)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-20], "not a whole"),
        (lambda data: b"round,outcome\n", "not a whole"),
        (lambda data: gzip.compress(b"[]"), "not a whole"),
        (lambda data: gzip.compress(b'{"streamlearn_learner": 99}'), "newer"),
    ],
)
def test_a_damaged_or_newer_file_is_named(tmp_path, spoil, cause):
    Learner().save(path := tmp_path / "model")
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=cause):
        Learner.load(path)


def test_an_inner_dictionary_may_be_reused():
    learner, shares = Learner(), {"H": 0.25, "A": 0.75}
    first = learner.predict(1, {"a": shares})
    shares.update(H=1.0, A=0.0)
    assert learner.predict(1, {"a": {"H": 0.25, "A": 0.75}}) == first


def test_a_learner_saved_in_the_first_format_carries_on():
    """It is `wm` after three rounds in which only ann was right, with a fourth open."""
    learner, advice = Learner.load(Path(__file__).with_name("1.streamlearn")), {"ann": "up", "bob": "down"}
    assert learner.predict(0, advice).probabilities == {"up": 0.5, "down": 0.5}
    learner.learn(3, "up")
    assert learner.predict(4, advice).probabilities == pytest.approx({"up": 16 / 17, "down": 1 / 17})
