"""Whatever comes in: no crash, a rejection changes nothing, and a restart changes nothing."""

import json
import math
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.rig import Rig

quick = settings(
    max_examples=200, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)
anything = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner)
)
names = st.sampled_from("abcd")
usual = [
    st.sampled_from(["up", "Up ", "down", None]),
    st.sampled_from([0, 1, True, 0, 1, 3, 0.4]),
    st.floats(-1e30, 1e30),
    st.sampled_from(["up", 2**64, -(2**63) - 1, 10**30, 10**400]),
    st.sampled_from(
        [
            {"up": 1},
            {"up": 0.5, "down": 0.5},
            {"flat": 0.2, "down": 0.8},
            {"up": math.nan, "down": 1},
            {"up": [math.inf]},
            "up",
        ]
    ),
]


def messages(values):
    value = st.one_of(*[values] * 5, anything)
    round = st.integers(0, 9) | st.sampled_from(["1", "x"])
    said = {"advice": st.dictionaries(names, value, min_size=1), "outcome": value, "revise": st.booleans()}
    rare = {"kind": st.sampled_from(["label", "number"]), "retire": st.lists(names), "cancel": st.booleans()}
    return st.one_of(
        *[st.fixed_dictionaries({"round": round}, optional=said)] * 6,
        st.fixed_dictionaries({}, optional={"round": round | anything, **said, **rare}),
    )


def curve_messages(values):
    value, outcome = (
        st.one_of(*[values] * 8, st.none(), anything),
        st.sampled_from([1, 2.5, 2.5, -4, None, "x"]),
    )
    round, target = st.integers(0, 5), st.sampled_from([0, "1970-01-01T00:00Z", 1, 2, 3, "x"])
    advice = st.dictionaries(names, st.lists(value, min_size=1, max_size=3), min_size=1)
    then = {"outcome": st.lists(outcome, max_size=3), "revise": st.booleans()}
    targets = st.lists(target, min_size=3, max_size=3, unique=True)
    return st.one_of(
        st.fixed_dictionaries({"round": round, "advice": advice}, optional=then),
        st.fixed_dictionaries({"round": round, "advice": advice, "targets": targets}, optional=then),
        st.fixed_dictionaries({"round": round, **then}),
        st.fixed_dictionaries({"target": target, "outcome": outcome, "revise": st.booleans()}),
        st.fixed_dictionaries(
            {"round": round, "cancel": st.booleans()}, optional={"retire": st.lists(names)}
        ),
    )


quantiles = st.sampled_from([{"0.1": 1, "0.9": 4.5}, {"p10": 0, "p50": 2, "p90": 3}, {"0.2": 2, "0.8": 3}])
ALL_SORTS = [*map(messages, usual), curve_messages(st.floats(-9, 9)), curve_messages(quantiles)]
ALL_SORTS.append(ALL_SORTS[-2] | ALL_SORTS[2])


@quick
@given(st.binary(max_size=60) | anything.map(lambda value: json.dumps(value).encode()))
def test_any_payload_gets_an_answer(payload):
    rig = Rig()
    assert rig.send(payload)
    assert "internal_error" not in rig.engine.counters.rejected


@quick
@given(
    st.sampled_from(ALL_SORTS).flatmap(lambda sort: st.lists(sort, min_size=5, max_size=25)),
    st.sets(st.integers(0, 24), max_size=3),
    st.sets(st.integers(0, 24), max_size=3),
    st.sampled_from([{}, {}, {"wait_for": 2}]),
)
def test_a_rejection_or_a_crash_changes_nothing(sent, crash_at, save_at, defaults):
    def state(rig):
        stream = rig.engine.streams.get("s")
        return stream.core.summary() if stream and stream.core.kind() else None

    with tempfile.TemporaryDirectory() as folder:
        options = {
            "limits": {"open_rounds": 4, "waiting_outcomes": 3, "labels": 4, "waiting_targets": 3},
            "defaults": defaults,
        }
        steady, crashing, published = Rig(**options), Rig(Path(folder), **options), {}
        for count, message in enumerate(sent):
            if count in save_at and "s" in crashing.engine.streams:
                crashing.engine.streams["s"].save()
                crashing.engine.commit()
            if count in crash_at:
                crashing.crash()
            before, answers = state(steady), steady.send(message)
            assert crashing.send(message) == answers
            assert state(crashing) == state(steady)
            refusals = [a["reason"] for a in answers if "reason" in a and not a.get("accepted")]
            assert "internal_error" not in refusals
            if refusals:
                assert state(steady) == before
            for answer in answers:
                if "prediction" in answer:
                    assert (
                        published.setdefault(str(answer["round"]), answer["prediction"])
                        == answer["prediction"]
                    )
        crashing.close()
    if (before := state(steady)) is not None:  # a rebuild with nothing to revise ends where the stream stood
        steady.engine.streams["s"].core.set_stale(True)
        assert state(steady) == before
