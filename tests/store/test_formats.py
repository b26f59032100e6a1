"""A store written by each released format opens whole, and carries on as it would have then.

To keep a new format's store: python -m tests.store.test_formats
"""

import gzip
import json
import math
import tempfile
from pathlib import Path

import msgspec
import pytest

from streamlearn.rules import RULES
from streamlearn.store.database import FILE, FORMAT_VERSION
from tests.support.rig import Rig

FOLDER = Path(__file__).parent / "formats"
CLOCK = {"every": "10s", "horizon": "20s", "outcome": {"topic": "meter"}, "experts": {"f": {"topic": "f"}}}


def message(kind, t):
    def value(i):
        x = math.sin(t * (i + 1.3))
        return {"label": "ab"[x > 0], "number": 5 + x, "distribution": {"a": abs(x), "b": 1 - abs(x)}}[kind]

    advice = {f"e{i}": value(i) for i in range(min(t + 2, 5)) if (t + i) % 4}
    outcome = 5 + math.cos(t) if kind == "number" else "ab"[t % 3 > 0]
    return [{"round": t, "advice": advice}, {"round": t - 2, "outcome": outcome}]


def play(rig, streams, rounds):
    answers = []
    for t in rounds:
        for name, section in streams.items():
            answers += rig.send(message(section["kind"], t), name, now=t)
        answers += rig.send({"round": t // 3, "advice": {f"e{t % 3}": t + 0.5}}, "gathered", now=t)
        answers += rig.observe("f", t, 5 * t) + rig.observe("meter", t + 1, 5 * t + 1)
    return answers


def open_rig(folder, streams, now):
    return Rig(folder, now, streams={**streams, "gathered": {"wait_for": 3}, "clock": CLOCK})


def carry_on(folder, streams):
    """New rounds, then an old one again; gives the answers and the summaries."""
    rig = open_rig(folder, streams, 47.0)
    answers = play(rig, streams, range(10, 14))
    answers += [rig.send(message(section["kind"], 3), name) for name, section in streams.items()]
    return msgspec.to_builtins([answers, {name: rig.summary(name) for name in rig.engine.streams}])


def only(old, new):
    """Less the fields that summaries have gained since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: only(old.get(key), new[key]) for key in (old if "regret" in old else new)}
    return list(map(only, old, new)) + new[len(old) :] if isinstance(old, list) else new


def rounded(value):
    return json.loads(json.dumps(value), parse_float=lambda text: pytest.approx(float(text), abs=1e-9))


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
def test_a_released_store_carries_on(tmp_path, version):
    (tmp_path / FILE).write_bytes(gzip.decompress((FOLDER / f"{version}.db.gz").read_bytes()))
    streams, expected = json.loads(gzip.decompress((FOLDER / f"{version}.json.gz").read_bytes()))
    assert only(expected, carry_on(tmp_path, streams)) == rounded(expected)


if __name__ == "__main__":
    every = {
        f"{rule.name}/{kind}": {"rule": rule.name, "kind": kind} for rule in RULES for kind in rule.kinds
    }
    with tempfile.TemporaryDirectory() as name:
        first = open_rig(Path(name), every, 0.0)
        play(first, every, range(7))
        first.engine.save(everything=True)
        first.store.commit(index=True)
        play(first, every, range(7, 10))
        first.close()
        (FOLDER / f"{FORMAT_VERSION}.db.gz").write_bytes(gzip.compress((Path(name) / FILE).read_bytes()))
        result = json.dumps([every, carry_on(Path(name), every)]).encode()
        (FOLDER / f"{FORMAT_VERSION}.json.gz").write_bytes(gzip.compress(result))
