"""A batch, whose usual stretches are played as blocks, must equal its messages sent one by one."""

import json

import numpy as np
import pytest

from streamlearn.learner.bulk import block
from streamlearn.store import export
from tests.support.made_up import SETTINGS, messages
from tests.support.rig import Rig


@pytest.fixture
def blocks(monkeypatch):
    """How many messages each block had. Small ones are played too, so that odd messages leave many."""
    for module in ("batches", "stream"):
        monkeypatch.setattr(f"streamlearn.engine.{module}.WORTH_A_BLOCK", 8)
    sizes, play = [], block.Block.play
    monkeypatch.setattr(block.Block, "play", lambda self: sizes.append(len(self.keys)) or play(self))
    return sizes


def stored(rig):
    stream = rig.engine.streams["s"]
    entries = [entry for _, entry in stream.archive.entries()]
    waiting = list(stream.core.model.waiting_rounds())
    return rig.summary(), entries, waiting, stream.latest, rig.engine.counters, stream.core.standing(10)


@pytest.mark.parametrize("odd", [0, 0.01])
@pytest.mark.parametrize("latest", [0, 40])
@pytest.mark.parametrize(("kind", "settings"), SETTINGS)
def test_a_batch_is_answered_and_stored_as_its_messages_are(blocks, kind, settings, latest, odd):
    sent = messages(kind, 700, latest, odd)
    alone, batched = Rig(defaults=settings), Rig(defaults=settings)
    expected, found = [], []
    for number, start in enumerate(range(0, len(sent), 300)):
        for message in sent[start : start + 300]:
            alone.engine.receive("s", json.dumps(message).encode(), 10.0 * number)
        expected += [one for one in alone.answers() if "prediction" in one]
        found += batched.send(sent[start : start + 300], now=10.0 * number)[-1]
    assert json.dumps(found) == json.dumps(expected)
    assert stored(batched) == stored(alone)
    assert batched.engine.streams["s"].silence.seconds("b", False) == alone.engine.streams[
        "s"
    ].silence.seconds("b", False)
    assert sum(blocks) > len(sent) * (0.2 if odd else 0.8)


def test_a_block_outlasts_a_crash_and_is_not_learnt_twice(tmp_path, blocks):
    sent, rig = messages("number", 300, 20), Rig(tmp_path)
    (answers,), before = rig.send(sent), rig.summary()
    rig.crash()
    assert blocks and rig.summary() == before
    assert rig.send(sent) == [answers] and rig.summary() == before
    told = export.explain_round(rig.engine.streams["s"].archive, "r200")
    assert told["prediction"] == answers[200]["prediction"] and sum(
        told["weights"].values()
    ) == pytest.approx(1)


def test_a_bug_in_a_block_loses_no_message(monkeypatch):
    sent = messages("number", 200, 20)
    expected = Rig().send(sent)
    monkeypatch.setattr(block.Block, "_explain", lambda *_: 1 / 0)
    assert Rig().send(sent) == expected


def test_open_rounds_expire_in_a_batch_as_they_do_alone():
    rig = Rig(limits={"open_rounds": 100})
    rig.send([{"round": t, "advice": {"a": 1.5, "b": 2.5}} for t in range(400)])
    assert (rig.summary().pending, rig.summary().unscored) == (100, 300)


def test_the_charts_have_a_blocks_rounds(blocks):
    sent, traces = messages("number", 100, 30), []
    for payloads in ([sent[:10], sent[10:100], sent[100:]], sent):
        rig = Rig()
        rig.engine.history_points = 128
        for payload in payloads:
            rig.send(payload)
        traces.append(rig.engine.streams["s"].core.trace(128).moments)
    assert len(blocks) >= 2
    for name in ("numbers", "ids", "losses", "predictions", "outcomes", "weights"):
        np.testing.assert_array_equal(*(getattr(one, name) for one in traces))


@pytest.mark.parametrize("indexed", [False, True])
def test_repeats_are_found_among_ids_in_no_order(blocks, indexed):
    rig, sent = (
        Rig(),
        [one | {"round": f"{t * 7919 % 1000:03}"} for t, one in enumerate(messages("label", 900, 0))],
    )
    (first,) = rig.send(sent[:400])
    rig.store.commit(index=indexed)
    (again,) = rig.send([*sent[400:600], sent[7], *sent[600:]])
    assert (again[200], rig.summary().rounds, rig.engine.counters.duplicates) == (first[7], 900, 1)
    assert sum(blocks) > 800


def test_a_block_notes_silences_no_more_often_than_single_messages(blocks):
    sent, alone, batched = [{"round": t, "advice": {"a": 1.5, "b": 2.5}} for t in range(70)], Rig(), Rig()
    for rig in (alone, batched):
        rig.send(sent[:5], now=10.0)
    for message in sent[5:]:
        alone.send(message, now=10.5)
    batched.send(sent[5:], now=10.5)
    assert blocks and batched.engine.streams["s"].silence == alone.engine.streams["s"].silence
