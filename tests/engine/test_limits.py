"""Memory in proportion to the input, and one expert's junk that costs no other."""

import json
import random
import tracemalloc

import pytest

from tests.support.rig import Rig


def top_five(rng):
    return {f"e{i}": dict.fromkeys((f"l{k}" for k in rng.sample(range(1_000), 5)), 0.2) for i in range(100)}


@pytest.mark.parametrize(
    "advice",
    [
        top_five,
        lambda rng: {f"e{rng.randrange(3_000)}": rng.random() for _ in range(3)},
        lambda rng: {name: f"label {rng.randrange(1_000)}" for name in "abc"},
    ],
)
def test_open_rounds_take_under_ten_times_their_input(tmp_path, advice):
    rig, rng = Rig(tmp_path), random.Random(0)
    warm = 40 if advice is top_five else 2_000
    rig.send([{"round": -t, "advice": advice(rng), "outcome": 1} for t in range(1, warm)])
    messages = [{"round": t, "advice": advice(rng)} for t in range(40)]
    rig.send(messages)
    assert rig.engine.streams["s"].core.model.open_bytes < 5 * len(json.dumps(messages))
    rig.engine.save(everything=True)
    rig.answers()
    steady = rig.engine.streams["s"].core.model.open
    rig.crash()
    assert rig.engine.streams["s"].core.model.open == steady


def test_the_limits_on_bytes():
    rig = Rig(limits={"round_bytes": "1KB", "open_bytes": "2KB"})
    wide = {f"e{i}": {f"l{i}": 1} for i in range(12)}
    (refusal,) = rig.send({"round": "wide", "advice": wide})
    assert (refusal["reason"], "limits.round_bytes" in refusal["detail"]) == ("too_large", True)
    remark, predictions = rig.send([{"round": t, "advice": [1.5, 2.5]} for t in range(50)])
    assert (remark["reason"], "limits.open_bytes" in remark["detail"]) == ("expired", True)
    assert remark["count"] == rig.summary().unscored == len(predictions) - rig.summary().pending


def test_retiring_leaves_the_open_rounds_as_they_are():
    rig = Rig(defaults={"rule": "mean"})
    rig.send([{"round": t, "advice": {"a": 1.5, "b": 2.5, "c": 8}} for t in range(5)])
    held = list(rig.engine.streams["s"].core.model.open.values())
    rig.send([{"retire": ["a"]}, {"round": "back", "advice": {"a": 0.5}}])
    assert list(rig.engine.streams["s"].core.model.open.values())[:5] == held
    rig.send({"round": 0, "outcome": 2})
    assert {name: one.loss for name, one in rig.summary().experts.items()} == {"b": 0.25, "c": 36, "a": 0}


@pytest.mark.parametrize("spell", [str, lambda label: {label: 1}])
@pytest.mark.parametrize("repeats", [1, 3])
def test_one_experts_error_strings_put_only_it_to_sleep(tmp_path, spell, repeats):
    rig = Rig(tmp_path, limits={"labels": 50}, defaults={"rule": "mean"})

    def advise(round, good):
        said = {"bad": f"error {round // repeats}", "ann": good, "bob": good}
        return {"round": round, "advice": {name: spell(one) for name, one in said.items()}, "outcome": good}

    remark, predictions = rig.send([advise(t, "up") for t in range(300)])
    assert (remark["reason"], remark["expert"], remark["accepted"]) == ("too_many_labels", "bad", True)
    assert [p["prediction"] for p in predictions] == ["up"] * 300
    rig.crash()
    assert rig.send(advise(300, "down"))[-1]["prediction"] == "down"
    rig.send({"retire": ["bad"]})
    rig.engine.save(everything=True)
    rig.answers()
    rig.crash()
    fresh = [
        {"round": f"r{k}", "advice": {"ann": spell(f"new {k}")}, "outcome": f"new {k}"} for k in range(48)
    ]
    (predictions,) = rig.send(fresh)
    assert [p["prediction"] for p in predictions] == [f"new {k}" for k in range(48)]
    assert rig.summary().experts["ann"].loss == 0


@pytest.mark.parametrize("payload", [b"[%s0]", b'{"round": 1, "advice": [%s0]}'])
def test_millions_of_elements_are_refused_without_building_each(payload):
    rig, payload = Rig(), payload % (b"0," * 3_900_000)
    tracemalloc.start()
    (reason,) = rig.reasons(payload)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert reason in ("too_large", "too_many_experts")
    assert peak < 60e6


def test_commas_and_quotes_within_strings_are_no_elements():
    rig = Rig(limits={"batch": 2})
    assert (
        len(rig.send([{"round": f'\\",,,{t}\\', "advice": {"a": ",,,", "b": "]"}} for t in range(2)])[0]) == 2
    )
    assert rig.reasons([{"round": '"'}] * 3) == ["too_large"]
