"""A snapshot says what it holds: it is checked, and a rule that has changed learns again."""

import json
import sqlite3
import zlib

import pytest

from streamlearn.engine.stream import Stream
from streamlearn.errors import StoreError
from streamlearn.kinds.label import Label
from streamlearn.learner.model import method
from streamlearn.store.database import FILE
from tests.store.test_formats import message
from tests.support.rig import Rig


def rewrite(folder, change):
    db = sqlite3.connect(folder / FILE, isolation_level=None)
    saved = json.loads(db.execute("SELECT state FROM snapshots").fetchone()[0])
    change(saved["core"]["model"])
    state = json.dumps(saved).encode()
    db.execute("UPDATE snapshots SET crc = ?, state = ?", (zlib.crc32(state), state))
    db.close()


def played(folder, kind, rule, rounds=30, **settings):
    """With open rounds, a retirement, and entries after the snapshot."""
    rig = Rig(folder, defaults={"kind": kind, "rule": rule}, **settings)
    for t in range(rounds):
        rig.send(message(kind, t))
        if t == 9:
            rig.send({"retire": ["e1"]})
        if t == rounds - 5:
            rig.engine.save(everything=True)
    return rig


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda model: model["state"].pop("squares"), "squares"),
        (lambda model: model["state"].update(extra=model["state"]["sums"]), "extra"),
        (lambda model: model["state"]["sums"].__setitem__(0, [6]), r"sums is \(6,\)"),
        (lambda model: model["method"].update(rule="gone"), "unknown rule"),
        (lambda model: model.update(notes=["said"]), "notes"),
    ],
)
def test_a_snapshot_that_does_not_fit_its_rule_is_refused(tmp_path, change, cause):
    played(tmp_path, "number", "mlpol").close()
    rewrite(tmp_path, change)
    with pytest.raises(StoreError, match=f"stream 's'.*{cause}"):
        Rig(tmp_path)


def test_a_stream_keeps_its_rule_when_the_default_changes(tmp_path, monkeypatch):
    rig = Rig(tmp_path)
    rig.send({"round": 1, "advice": ["up", "down"], "outcome": "up"})
    before = rig.summary()
    monkeypatch.setattr(Label, "default_rule", "mlpol")
    for cached in (method.rule_for, method.method_for):
        monkeypatch.setattr(method, cached.__name__, cached.__wrapped__)
    rig.crash()
    assert rig.summary() == before


@pytest.mark.parametrize(
    ("kind", "rule"), [("number", "auto"), ("distribution", "auto"), ("label", "auto"), ("label", "rwm")]
)
def test_a_new_version_of_a_rule_learns_its_weights_again_and_keeps_the_rest(tmp_path, kind, rule):
    steady, rig = played(None, kind, rule), played(tmp_path, kind, rule)
    rig.close()
    rewrite(tmp_path, lambda model: model.update(version=0, state={"unheard of": [[], ""]}, notes=["old"]))
    rig = Rig(tmp_path, defaults={"kind": kind, "rule": rule})
    assert rig.summary() == steady.summary()
    rig.crash()
    for t in range(27, 36):
        assert rig.send(message(kind, t)) == steady.send(message(kind, t))
    assert rig.summary() == steady.summary()


def test_with_a_trimmed_journal_the_scores_still_stand(tmp_path):
    rig = played(tmp_path, "number", "auto", rounds=400, journal_size="20KB")
    before, published = rig.summary(), rig.send(message("number", 399))
    rig.close()
    rewrite(tmp_path, lambda model: model.update(version=0))
    rig = Rig(tmp_path, defaults={"kind": "number", "rule": "auto"})
    after = rig.summary()
    assert (after.rounds, after.pending, after.loss) == (before.rounds, 2, before.loss)
    assert [e.regret for e in after.experts.values()] == [e.regret for e in before.experts.values()]
    assert [e.weight for e in after.experts.values()] != [e.weight for e in before.experts.values()]
    assert rig.send(message("number", 399)) == published


def test_a_stream_that_cannot_be_saved_stops_no_other_and_loses_nothing(tmp_path, monkeypatch):
    rig, save = Rig(tmp_path), Stream.save
    batch = [{"round": t, "advice": ["up", "down"], "outcome": "up"} for t in range(6_000)]
    for name in ("bad", "good"):
        rig.send(batch[0], name)
    monkeypatch.setattr(Stream, "save", lambda stream: 1 / 0 if stream.name != "good" else save(stream))
    assert len(rig.send(batch, "bad")[0]) == len(rig.send(batch, "good")[0]) == 6_000
    assert rig.reasons(batch[0], stream="new") == ["internal_error"]
    monkeypatch.undo()
    rig.crash()
    assert {name: rig.summary(name).rounds for name in rig.engine.streams} == {"bad": 6_000, "good": 6_000}


def test_a_too_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StoreError, match=r"too old; SQLite 3\.35"):
        Rig(tmp_path)
