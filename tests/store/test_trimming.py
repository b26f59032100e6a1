"""A noisy stream fills the journal, and neither the quiet streams nor the rounds that wait pay for it."""

import json

import pytest

from streamlearn.settings import Learning, Limits
from streamlearn.store.export import recording
from tests.support.rig import Rig

ADVICE = {"a": 1.5, "b": 2.5}


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, journal_size="100KB", defaults={"rule": "mlpol"})


def flood(rig, stream="s", advice=ADVICE, outcome=2, first=0, count=3_000):
    for start in range(first, first + count, 100):
        rig.send(
            [{"round": t, "advice": advice, "outcome": outcome} for t in range(start, start + 100)], stream
        )
    assert not rig.engine.streams[stream].archive.complete
    assert rig.store.size() < 110 * 1024


def test_a_quiet_stream_keeps_its_journal(rig):
    first = rig.send({"round": 1, "advice": ADVICE, "outcome": 2}, "quiet")
    flood(rig)
    rig.crash()
    assert rig.send({"round": 1, "advice": ADVICE, "outcome": 2}, "quiet") == first
    rig.configure(journal_size="100KB", defaults={"rule": "mlpol"}, streams={"quiet": {"rule": "mean"}})
    assert (rig.summary("quiet").rule, rig.summary("quiet").rounds) == ("mean", 1)


def test_open_rounds_and_early_outcomes_outlast_the_trimming(rig):
    first = rig.send({"round": "open\0", "advice": ADVICE})
    rig.send({"round": "early", "outcome": 3})
    flood(rig)
    rig.crash()
    assert rig.send({"round": "open\0", "advice": ADVICE}) == first
    assert rig.reasons({"round": "open\0", "advice": {"a": 9.5}}) == ["conflict"]
    exported = b"".join(recording(rig.store, {"s": Learning()}, Limits())).splitlines()
    assert [json.loads(line)["round"] for line in exported[1:3]] == ["open\0", "early"]
    rig.send([{"round": "open\0", "outcome": 2}, {"round": "early", "advice": ADVICE}])
    rig.engine.save(everything=True)
    assert rig.send({"round": "open\0", "advice": ADVICE}) == first
    assert (rig.summary().rounds, rig.summary().pending) == (3_002, 0)
    flood(rig, first=3_000)
    assert rig.store.db.execute("SELECT count(*) FROM rescued").fetchone() == (0,)


def test_rounds_held_for_their_kind_are_all_learnt(rig):
    for start in range(0, 3_000, 100):
        rig.send([{"round": t, "advice": [3, 7], "outcome": 3} for t in range(start, start + 100)])
    assert not rig.engine.streams["s"].archive.complete
    rig.crash()
    rig.send({"kind": "number"})
    assert rig.summary().rounds == 3_000


def test_a_trimmed_stream_of_zeros_goes_on_as_numbers(rig):
    rig.send({"round": "open", "advice": [0, 1]})
    flood(rig, advice=[0, 0], outcome=0)
    assert rig.send({"round": "x", "advice": [0.4, 0.4]}) == [{"round": "x", "prediction": 0.4}]
    rig.crash()
    rig.send({"round": "open", "outcome": 0.5})
    summary = rig.summary()
    assert (summary.kind, summary.pending, summary.rounds + summary.unscored) == ("number", 1, 3_001)
    assert rig.engine.streams["s"].core.standing().totals.rounds == 3_001
