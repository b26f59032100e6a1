"""A revision leaves the weights of a stream that had it right, and the scores of what was published."""

import random

import pytest

from streamlearn.engine.engine import Engine
from streamlearn.learner.journal import rebuilding
from streamlearn.store.export import explain_round
from streamlearn.store.move import move_stream
from tests.support.rig import Rig

MLPOL = {"rule": "mlpol"}
VALUES = {
    "number": lambda draw: round(draw.gauss(20, 3), 2),
    "label": lambda draw: draw.choice(["up", "down", "flat"]),
    "distribution": lambda draw: {"up": (share := draw.randrange(1, 8) / 8), "down": 1 - share},
    "quantiles": lambda draw: {"0.1": draw.uniform(10, 20), "0.9": draw.uniform(20, 30)},
}


def rounds(count, kind="number", first=0):
    draw = random.Random(first)
    outcome = VALUES[{"distribution": "label", "quantiles": "number"}.get(kind, kind)]
    return [
        {"round": t, "advice": {name: VALUES[kind](draw) for name in "abc"}, "outcome": outcome(draw)}
        for t in range(first, first + count)
    ]


def send(rig, messages):
    return [one for at in range(0, len(messages), 100) for one in rig.send(messages[at : at + 100])[-1]]


def revision(round, outcome):
    return {"round": round, "outcome": outcome, "revise": True}


def weights(rig):
    return {name: expert.weight for name, expert in rig.summary().experts.items()}


def weights_with(sent, right, **defaults):
    rig = Rig(defaults=defaults or MLPOL)
    send(rig, [one | {"outcome": right.get(one["round"], one["outcome"])} for one in sent])
    return weights(rig)


@pytest.mark.parametrize("kind", VALUES)
def test_every_kind_learns_as_if_the_outcome_had_been_right(tmp_path, kind):
    rig, sent = Rig(tmp_path), rounds(60, kind)
    published, before = send(rig, sent), weights(rig)
    right = {7: sent[8]["outcome"], 30: "down" if isinstance(sent[0]["outcome"], str) else 0.5}
    assert rig.send([revision(*pair) for pair in right.items()]) == [[]]
    rig.crash()
    assert weights(rig) == weights_with(sent, right, kind=kind) != before
    assert send(rig, sent) == published
    assert weights(rig) == weights_with(sent, right, kind=kind)


def test_what_was_published_is_scored_against_the_new_outcome():
    rig, sent = Rig(defaults=MLPOL), rounds(50)
    published = send(rig, sent)
    rig.send(revision(3, 90))
    sent[3]["outcome"] = 90
    errors = [answer["prediction"] - one["outcome"] for answer, one in zip(published, sent, strict=True)]
    assert rig.summary().loss == pytest.approx(sum(error**2 for error in errors))
    told = explain_round(rig.engine.streams["s"].archive, "3")
    assert (told["first_outcome"], told["outcome"]) == (rounds(4)[3]["outcome"], 90)


def test_resending_either_outcome_changes_nothing_and_a_third_conflicts():
    rig, sent = Rig(defaults=MLPOL), rounds(10)
    send(rig, [*sent, revision(3, 90)])
    before, entries = rig.summary(), rig.store.seq
    assert rig.send([revision(3, "90"), {"round": 3, "outcome": sent[3]["outcome"]}]) == [[]]
    assert rig.reasons({"round": 3, "outcome": 5}) == ["conflict"]
    assert rig.reasons(revision(3, "word")) == ["unusable_outcome"]
    assert (rig.summary(), rig.store.seq) == (before, entries)


@pytest.mark.parametrize("order", ["ARF", "RFA", "RAF", "FRA", "FAR", "AFR"])
def test_the_revision_wins_in_any_order(order):
    rig = Rig(defaults={"rule": "mean", "kind": "number"})
    messages = {"A": {"round": 1, "advice": [1, 3]}, "F": {"round": 1, "outcome": 9}, "R": revision(1, 5)}
    assert not [reason for letter in order for reason in rig.reasons(messages[letter])]
    assert (rig.summary().rounds, rig.summary().loss) == (1, 9)


def test_a_curve_is_revised_by_position_or_by_target():
    rig = Rig(defaults={"rule": "mean"})
    rig.send([{"round": t, "targets": [t, t + 1], "advice": [[1, 1]]} for t in (1, 2)])
    rig.send([{"round": 3, "advice": [[1, 1]], "outcome": [1, None]}, {"round": 1, "outcome": [1, 1]}])
    rig.send([{"target": 2, "outcome": 3, "revise": True}, revision(3, [2, 4]), revision(1, [11])])
    assert [step.loss for step in rig.summary().steps] == [100 + 4 + 1, 4 + 9]


def test_a_sender_may_revise_its_advice_until_the_round_is_predicted():
    rig = Rig(defaults={"rule": "mean", "wait_for": 2})
    rig.send({"round": 1, "advice": {"ann": 1.5}})
    assert not rig.send({"round": 1, "advice": {"ann": 2.5}, "revise": True})
    assert rig.send({"round": 1, "advice": {"bob": 3.5}}) == [{"round": 1, "prediction": 3.0}]
    assert rig.reasons({"round": 1, "advice": {"ann": 9.5}, "revise": True}) == ["conflict"]


def test_many_revisions_cost_one_short_rebuild(monkeypatch):
    rig, sent, replayed = Rig(defaults=MLPOL), rounds(12_000), []
    send(rig, sent)
    monkeypatch.setattr(
        rebuilding.Revisions,
        "apply",
        lambda self, entry, apply=rebuilding.Revisions.apply: replayed.append(entry) or apply(self, entry),
    )
    right = dict.fromkeys(range(11_000, 12_000), 0.5)
    rig.send([revision(t, 0.5) | (sent[t] if t % 2 else {}) | {"outcome": 0.5} for t in right])
    revised = weights(rig)
    assert 2_000 <= len(replayed) <= 7_000
    assert revised == weights_with(sent, right)


def test_a_round_older_than_the_journal_is_refused_and_a_recent_one_is_not(tmp_path):
    rig, sent = Rig(tmp_path / "a", journal_size="300KB", defaults=MLPOL), rounds(4_000)
    send(rig, sent)
    assert rig.reasons(revision(5, 1)) == ["too_old"]
    other = Rig(tmp_path / "b", defaults=MLPOL)
    rig.engine.streams["s"].save()
    move_stream("s", rig.store, other.store)
    other.crash()
    assert not other.send(revision(3_700, 1))
    assert weights(other) == weights_with(sent, {3_700: 1})


def test_counters_never_fall():
    rig = Rig(defaults=MLPOL)
    send(rig, [*rounds(5), {"round": 5, "advice": {"a": 1.5}, "outcome": 1e6}])
    core = rig.engine.streams["s"].core
    before = core.standing(3)
    rig.send(revision(5, 1.5))
    assert rig.summary().loss < 1e3 < before.totals.loss
    assert core.standing(3).totals == before.totals
    assert sorted(one.loss for one in core.standing(3).heaviest) == sorted(
        one.loss for one in before.heaviest
    )


def test_relearning_takes_the_revised_outcome_and_later_revisions_keep_its_backtest():
    rig, fresh, sent = Rig(defaults={"rule": "mean"}), Rig(defaults=MLPOL), rounds(40)
    send(rig, [*sent, revision(3, 90)])
    rig.configure(defaults=MLPOL)
    assert weights(rig) == weights_with(sent, {3: 90})
    rig.send(revision(3, sent[3]["outcome"]))
    send(fresh, sent)
    assert rig.summary() == fresh.summary()


def test_a_rebuild_in_slices_holds_its_stream_and_its_journal_and_outlasts_a_crash(tmp_path):
    rig, sent = Rig(tmp_path, journal_size="300KB", defaults=MLPOL), rounds(4_000)
    send(rig, sent)
    rig.send(revision(3_500, 1))
    for slices in range(1_000):
        if slices in (0, 9):
            rig.crash()
            rig.engine.streams["s"].core.in_slices = True
            rig.configure(journal_size="200KB", defaults=MLPOL)
        turns = iter(range(100, -1, -1))
        rig.engine.rebuild(lambda turns=turns: not next(turns, 0))
        if not rig.engine.stale:
            break
        assert rig.engine.receive("s", b'{"round": "x", "advice": [1.5]}', 0.0) == 0
        assert len(rig.send(rounds(100, first=100 * slices), "other")[0]) == 100
    assert 9 < slices < 100
    assert Engine(rig.store).streams["s"].core.summary() == rig.summary()
    assert weights(rig) == weights_with(sent, {3_500: 1})
