"""A store written by each released format opens whole, and carries on as it would have then.

To keep a new format's store: python -m tests.store.test_formats
"""

import gzip
import json
import math
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from itertools import zip_longest
from pathlib import Path

import msgspec
import pytest

from streamlearn.engine.engine import Engine
from streamlearn.kinds import KINDS
from streamlearn.store.database import FILE, FORMAT_VERSION
from streamlearn.store.store import Store
from tests.support.rig import Rig

FOLDER = Path(__file__).parent / "formats"
# The streams whose rules have a new version since each format.
CHANGED_SINCE = {1: {"auto/number", "auto/distribution", "gathered", "clock"}}
COUNTS = ("kind", "rule", "rounds", "pending", "unscored", "baseline_loss")
SCORES = (*COUNTS, "loss", "expected_loss", "regret")
CLOCK = {"every": "10s", "horizon": "20s", "outcome": {"topic": "meter"}, "experts": {"f": {"topic": "f"}}}


def message(kind, t, curve=False):
    def value(i):
        x = math.sin(t * (i + 1.3))
        said = {"label": "ab"[x > 0], "number": 5 + x, "distribution": {"a": abs(x), "b": 1 - abs(x)}}
        said |= {"probability": abs(x), "quantiles": {"0.1": 4 + x, "0.9": 6 + x}}
        return [said[kind], 5 - x] if curve else said[kind]

    advice = {f"e{i}": value(i) for i in range(min(t + 2, 5)) if (t + i) % 4}
    outcome = {"label": "ab"[t % 3 > 0], "distribution": "ab"[t % 3 > 0], "probability": t % 2}
    outcome = outcome.get(kind, 5 + math.cos(t))
    if curve:
        return [{"round": t, "targets": [t, t + 1], "advice": advice}, {"target": t - 1, "outcome": outcome}]
    return [{"round": t, "advice": advice}, {"round": t - 2, "outcome": outcome}]


def play(rig, streams, rounds):
    """The answers, each with its stream."""
    answers = []
    for t in rounds:
        sent = {
            name: rig.send(message(section["kind"], t, name == "curves"), name, now=t)
            for name, section in streams.items()
        }
        sent["gathered"] = rig.send({"round": t // 3, "advice": {f"e{t % 3}": t + 0.5}}, "gathered", now=t)
        sent["clock"] = rig.observe("f", t, 5 * t) + rig.observe("meter", t + 1, 5 * t + 1)
        answers += [(name, answer) for name, some in sent.items() for answer in some]
    return answers


def open_rig(folder, streams, now):
    return Rig(folder, now, streams={**streams, "gathered": {"wait_for": 3}, "clock": CLOCK})


def carry_on(folder, streams):
    """New rounds, then an old one again; gives their streams, the answers and the summaries."""
    rig = open_rig(folder, streams, 47.0)
    names, answers = map(list, zip(*play(rig, streams, range(10, 14)), strict=True))
    answers += [
        rig.send(message(section["kind"], 3, name == "curves"), name) for name, section in streams.items()
    ]
    return names, answers, summaries_of(rig.engine)


def only(old, new):
    """Less the fields that summaries have gained since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: only(old.get(key), new[key]) for key in (old if "rounds" in old else new)}
    return list(map(only, old, new)) + new[len(old) :] if isinstance(old, list) else new


def assert_alike(then, now, changed, fields):
    """Streams whose rule has changed agree only in these fields, and in their experts' own."""
    assert list(now) == list(then)
    for name, summary in then.items():
        if name in changed:
            experts = {
                key: {"rounds": one["rounds"], "loss": one["loss"]} for key, one in summary["experts"].items()
            }
            summary = {field: summary[field] for field in fields} | {"experts": experts}
        assert only(summary, now[name]) == rounded(summary)


def rounded(value):
    return json.loads(json.dumps(value), parse_float=lambda text: pytest.approx(float(text), abs=1e-9))


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_store_carries_on(tmp_path, version):
    streams, expected = unpacked(tmp_path, version)
    (names, answers, summaries), changed = carry_on(tmp_path, streams), CHANGED_SINCE.get(version, ())
    for name, answer, then in zip_longest(names, answers, expected[0]):  # the resent ones have no name
        assert name in changed or answer == rounded(then)
    assert_alike(expected[1], summaries, changed, COUNTS)


def unpacked(folder, name):
    (folder / FILE).write_bytes(gzip.decompress((FOLDER / f"{name}.db.gz").read_bytes()))
    return json.loads(gzip.decompress((FOLDER / f"{name}.json.gz").read_bytes()))


def summaries_of(engine):
    return msgspec.to_builtins({name: stream.core.summary() for name, stream in engine.streams.items()})


def test_a_trimmed_store_of_format_1_opens_whole(tmp_path):
    released = unpacked(tmp_path, "1-trimmed")
    rig = Rig(tmp_path, 43.0, **released["settings"])
    assert_alike(released["opened"], summaries_of(rig.engine), {"auto"}, SCORES)
    totals = {name: list(stream.core.standing().totals) for name, stream in rig.engine.streams.items()}
    assert totals == released["totals"]
    assert [item.topic for item in rig.store.queue("outbox").read(math.inf)] == [
        "streamlearn/predictions/clock"
    ]
    rig.crash(43.0)
    assert (
        rig.send({"round": 1, "advice": {"e3": "b", "e0": "a", "e1": "b"}}, "sparse")[0]["prediction"] == "b"
    )
    assert rig.reasons({"round": 1, "advice": {"e3": "a"}}, stream="sparse") == ["conflict"]
    for name, message, answers in released["steps"]:
        is_new = name == "auto" and message["round"] in ("early", 400)
        close = [
            {**one, "prediction": pytest.approx(one["prediction"], abs=0.3)} for one in answers if is_new
        ]
        assert rig.send(message, name, now=44) == (close or rounded(answers))
    assert rig.observe("meter", 11, 45) + rig.advance(71) == released["ticks"]
    assert_alike(released["finally"], summaries_of(rig.engine), {"auto"}, COUNTS)
    assert rig.send({"round": 41, "advice": {"a": 0.4}}, "zeros") == [{"round": 41, "prediction": 0.4}]


def test_reading_a_store_of_format_1_leaves_it_as_it_is(tmp_path):
    released, before = unpacked(tmp_path, "1-trimmed"), (tmp_path / FILE).read_bytes()
    with Store.read(tmp_path) as store:
        assert_alike(released["opened"], summaries_of(Engine(store)), {"auto"}, SCORES)
    assert (tmp_path / FILE).read_bytes() == before


@pytest.mark.parametrize("statement", ["CREATE TABLE main.waiting", "INSERT INTO waiting", "COMMIT"])
def test_a_kill_during_the_migration_leaves_format_1(tmp_path, statement):
    released = unpacked(tmp_path, "1-trimmed")
    code = f"""
import os, pathlib, sys
from streamlearn.store import database, migration
db = database.open_to_write(pathlib.Path(sys.argv[1]))
db.set_trace_callback(lambda sql: sql.strip().startswith({statement!r}) and os.kill(os.getpid(), 9))
migration.migrate(db, in_place=True)
"""
    assert subprocess.run([sys.executable, "-c", code, tmp_path]).returncode == -9
    with closing(sqlite3.connect(tmp_path / FILE)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
    rig = Rig(tmp_path, 43.0, **released["settings"])
    assert_alike(released["opened"], summaries_of(rig.engine), {"auto"}, SCORES)


if __name__ == "__main__":
    every = {
        f"{rule.name}/{name}": {"rule": rule.name, "kind": name}
        for name, kind in KINDS.items()
        for rule in kind.rules(kind.losses[0])
    }
    every |= {"band": {"kind": "number", "quantiles": [0.1, 0.9]}, "curves": {"kind": "number"}}
    every |= {"shadowed": {"kind": "number", "shadow": ["e2"]}}
    with tempfile.TemporaryDirectory() as name:
        first = open_rig(Path(name), every, 0.0)
        play(first, every, range(7))
        first.engine.save(everything=True)
        first.store.commit(index=True)
        play(first, every, range(7, 10))
        first.close()
        (FOLDER / f"{FORMAT_VERSION}.db.gz").write_bytes(gzip.compress((Path(name) / FILE).read_bytes()))
        result = json.dumps([every, carry_on(Path(name), every)[1:]]).encode()
        (FOLDER / f"{FORMAT_VERSION}.json.gz").write_bytes(gzip.compress(result))
