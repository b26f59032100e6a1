import json

import pytest

from streamlearn.engine.answers import REASONS
from streamlearn.learner.model.model import Model
from tests.support.rig import Rig

VOTE = {"ann": "up", "bob": "down"}


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"", "bad_json"),
        (b"{round: 1}", "bad_json"),
        (b'{"round": "\xff"}', "bad_json"),
        (b'{"round": 1' + b"0" * 5000 + b"}", "bad_json"),
        (b"17", "bad_message"),
        (b"null", "bad_message"),
        (b"{}", "bad_message"),
        (b'{"advice": {"ann": "up"}}', "bad_message"),
        (b'{"round": 1.5, "advice": {"ann": "up"}}', "bad_message"),
        (b'{"round": true, "advice": {"ann": "up"}}', "bad_message"),
        (b'{"round": 2, "advice": "up"}', "bad_message"),
        (b'{"round": 2, "advice": {"\\ud800": "up"}}', "bad_message"),
        (b'{"round": 2, "advice": {"ann": "up"}, "outcome": ["up"]}', "unusable_outcome"),
        (b'{"round": 2, "advice": {"new": "up"}, "outcome": NaN}', "unusable_outcome"),
        (b'{"round": 2, "advice": {}}', "no_advice"),
        (b'{"round": 2, "advice": {"ann": null, "bob": []}}', "no_advice"),
        (b'{"round": 2, "advice": {"ann": null, "bob": [1]}}', "wrong_kind"),
        (b'{"round": 2, "outcome": null}', "no_advice"),
        (b'{"round": 1, "advice": {"new": "up"}}', "conflict"),
        (b'{"round": 2, "advice": {"ann": 1.5}, "kind": "number"}', "wrong_kind"),
        (b'{"retire": ["nobody"]}', "unknown_expert"),
        (b"[" * 100_000, "too_deep"),
        (b'{"x": ' + b"[" * 32 + b"]" * 32 + b"}", "too_deep"),
        (b" " * (8 * 2**20 + 1), "too_large"),
        (b'{"round": "%s", "advice": {"ann": "up"}}' % (b"x" * 257), "name_too_long"),
        (b'{"round": 2, "advice": {"%s": "up"}}' % (b"x" * 257), "name_too_long"),
        (json.dumps({"round": 2, "advice": ["up"] * 10_001}).encode(), "too_many_experts"),
        (json.dumps({"round": 2, "advice": [f"l{i}" for i in range(999)]}).encode(), "too_many_labels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_answered_counted_and_changes_nothing(payload, reason):
    rig = Rig()
    rig.send({"round": 1, "advice": VOTE, "outcome": "up"})
    before = rig.summary()
    (answer,) = rig.send(payload)
    assert answer["reason"] == reason
    assert reason in REASONS
    assert len(answer["detail"]) > 10
    assert "round" in answer
    assert rig.engine.counters.rejected == {reason: 1}
    assert rig.summary() == before


def test_a_rejected_message_makes_no_stream():
    rig = Rig(defaults={"rule": "wm"}, limits={"streams": 1})
    rig.send({"round": 1, "advice": {}}, "typo")
    rig.send({"retire": ["ann"]}, "typo")
    assert rig.reasons({"round": 1, "advice": VOTE}, stream="") == ["bad_stream"]
    assert rig.reasons({"round": 1, "advice": VOTE}) == []
    assert rig.reasons({"round": 1, "advice": VOTE}, stream="second") == ["too_many_streams"]
    assert list(rig.engine.streams) == ["s"]


def test_brackets_inside_strings_are_not_nesting():
    assert Rig().reasons({"round": '"[' * 50, "advice": {"{" * 50: "\\"}}) == []


@pytest.mark.parametrize("bad", [b"NaN", b"-Infinity", b"1e308", b"1e999", b'"n/a"', b"true", b"{}"])
def test_an_unusable_value_puts_only_its_expert_to_sleep(bad):
    notice, prediction = Rig().send(b'{"round": 1, "advice": {"a": 20.5, "b": %s, "c": 21.5}}' % bad)
    assert prediction == {"round": 1, "prediction": 21}
    assert (notice["reason"], notice["expert"], notice["accepted"]) == ("unusable_value", "b", True)


def test_the_elements_of_a_batch_succeed_or_fail_one_by_one():
    rig = Rig()
    batch = [
        {"round": 1, "advice": VOTE, "extra": 1},
        5,
        {"round": 2, "advice": 5},
        {"round": 1, "outcome": "up"},
    ]
    *rejections, predictions = rig.send([*batch, {"round": "3", "advice": VOTE}])
    assert [(r["reason"], r["round"]) for r in rejections] == [("bad_message", None), ("bad_message", 2)]
    assert [p["round"] for p in predictions] == [1, "3"]
    assert rig.send([{"round": 3, "outcome": "up"}]) == [[]]
    assert rig.summary().rounds == 2


def test_outcomes_in_the_order_3_1_2_and_for_an_unknown_round():
    rig = Rig()
    for round in (1, 2, 3):
        rig.send({"round": round, "advice": VOTE})
    for round in (3, 99, 1, 2):
        assert rig.reasons({"round": round, "outcome": "up"}) == ["unknown_round"] * (round == 99)
    assert (rig.summary().rounds, rig.summary().pending, rig.summary().experts["bob"].loss) == (3, 0, 3)


def test_keys_in_another_order_and_a_time_in_2099_change_nothing():
    plain, odd = Rig(), Rig()
    for round in range(50):
        advice = {f"e{i}": round * i % 7 + 0.1 * i for i in range(9)}
        message = {"round": round, "advice": advice, "outcome": 3.3}
        shuffled = {"outcome": 3.3, "advice": dict(reversed(advice.items())), "round": round}
        answer = plain.send(message)
        assert odd.send({**shuffled, "time": "2099-01-01T00:00:00Z" if round == 7 else round}) == answer
        assert plain.send(shuffled) == answer
    assert plain.summary() == odd.summary()
    assert plain.engine.counters.duplicates == 50


def test_sections_apply_from_the_widest_filter_to_the_streams_own_name():
    sections = {
        "eu/de": {"epsilon": 0.1},
        "eu/+": {"epsilon": 0.2},
        "#": {"epsilon": 0.3},
        "us/#": {"rule": "wm"},
    }
    rig = Rig(streams=sections)
    for name in ("eu/de", "eu/fr", "eu/fr/paris", "us"):
        rig.send({"round": 1, "advice": VOTE}, name)
    assert [s.core.model.method.epsilon for s in rig.engine.streams.values()] == [0.1, 0.2, 0.3, None]


def test_a_message_that_trips_a_bug_is_set_aside_and_its_stream_put_back(monkeypatch):
    rig, undisturbed, advise = Rig(), Rig(), Model.advise

    def buggy(book, key, *rest):
        prediction = advise(book, key, *rest)
        return prediction if key != "poison" else 1 / 0

    monkeypatch.setattr(Model, "advise", buggy)
    first, poison, last = ({"round": round, "advice": VOTE, "outcome": "up"} for round in (1, "poison", 2))
    rejection, predictions = rig.send([first, poison, last])
    assert (rejection["reason"], rejection["round"]) == ("internal_error", "poison")
    assert [predictions] == undisturbed.send([first, last])
    assert rig.summary() == undisturbed.summary()
    assert rig.reasons(poison, stream="new") == ["internal_error"]
    (_, _, message, cause), _ = rig.store.db.execute("SELECT * FROM set_aside")
    assert json.loads(message) == poison
    assert "ZeroDivisionError" in cause


@pytest.mark.parametrize(
    "beside", [{}, {"kind": "label"}, {"outcome": "up"}, {"advice": VOTE}, {"retire": []}]
)
def test_cancel_closes_the_round_whatever_comes_with_it(beside):
    rig = Rig()
    rig.send({"round": 1, "advice": VOTE})
    assert rig.reasons({"round": 1, "cancel": True, **beside}) == []
    assert rig.reasons({"round": 1, "outcome": "up"}) == ["expired"]
    assert (rig.summary().rounds, rig.summary().pending, rig.summary().unscored) == (0, 0, 1)


def test_a_round_written_as_a_float_and_a_label_with_odd_spaces():
    rig = Rig()
    assert rig.send({"round": 1.0, "advice": ["light rain", "café"]})[0]["round"] == 1
    rig.send(
        [
            {"round": 1, "outcome": "light\u00a0rain"},
            {"round": 2, "advice": ["x", "café"], "outcome": "cafe\u0301"},
        ]
    )
    assert [expert.loss for expert in rig.summary().experts.values()] == [1, 1]


def test_a_target_beside_a_single_round_is_the_senders_own_field():
    rig = Rig()
    assert rig.send({"round": 3, "advice": {"a": 2.5}, "target": "sales"}) == [
        {"round": 3, "prediction": 2.5}
    ]
    assert not rig.send({"round": 3, "outcome": 3.5, "target": "sales"})
    assert rig.summary().loss == 1
    assert rig.reasons({"round": 1, "advice": {"a": [2.5]}, "target": "x"}, stream="other") == ["bad_message"]
