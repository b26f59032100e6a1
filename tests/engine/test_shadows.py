from itertools import permutations

import pytest

from streamlearn.errors import SettingsError
from tests.support.rig import Rig

SAID = {"a": 1.5, "b": 3.5, "v2": 2.0}


def settings(**more):
    return {"streams": {"s": {"rule": "mlpol", "deadline": "1s", "wait_for": ["a", "b"], **more}}}


def say(rig, round, *experts, now=0.0, **more):
    messages = ({"round": round, "advice": {name: SAID[name]}, **more} for name in experts)
    return [answer for message in messages for answer in rig.send(message, now=now)]


@pytest.mark.parametrize(
    "more", [{}, {"shadow": ["v2"], "wait_for": 2}, {"shadow": ["v2"], "wait_for": ["a", "b", "v2"]}]
)
def test_an_unlisted_expert_or_a_shadow_fares_the_same_whoever_is_first(tmp_path, more):
    rig = Rig(tmp_path, **settings(rule="mean", **more))
    for round, order in enumerate(permutations(SAID)):
        answers = []
        for expert in order:
            answers += say(rig, round, expert)
            rig.crash()
        assert answers == [{"round": round, "prediction": 2.5}]
        rig.send({"round": round, "outcome": 2})
    v2 = rig.summary().experts["v2"]
    assert (v2.shadow, v2.rounds, v2.loss, v2.advantage.mean) == (True, 6, 0, 0.25)
    assert say(rig, 0, "v2") == []  # a resend


def test_a_shadow_starts_no_deadline_and_is_late_after_an_early_outcome():
    rig = Rig(**settings())
    say(rig, 1, "v2")
    assert rig.advance(5) == []
    rig.send({"round": 2, "outcome": 2}, now=5)
    assert [(one["reason"], "accepted" in one) for one in say(rig, 2, "v2", now=5)] == [("late", False)]
    remark, prediction = rig.send({"round": 2, "advice": SAID}, now=5)
    assert (remark["reason"], remark["accepted"], prediction["prediction"]) == ("late", True, 2.5)
    assert rig.summary().experts["v2"].rounds == 0


def test_promotion_survives_a_crash_and_counts_what_was_said_in_a_round_that_still_gathers(tmp_path):
    rig = Rig(tmp_path, **settings())
    for round in range(20):
        say(rig, round, "a", "b", "v2")
        rig.send({"round": round, "outcome": 2})
    say(rig, 20, "a", "v2")
    say(rig, 21, "v2")
    published = rig.summary().loss
    rig.configure(**settings(wait_for=["a", "b", "v2"]))
    rig.crash()
    v2 = rig.summary().experts["v2"]
    assert (v2.shadow, v2.rounds, rig.summary().loss) == (False, 20, published)
    assert v2.weight > 0.2
    assert [one["round"] for one in say(rig, 20, "b") + say(rig, 21, "a", "b")] == [20, 21]
    assert say(rig, 3, "v2") == []


def test_a_voter_that_becomes_a_shadow_has_no_weight_until_it_is_promoted_again():
    rig = Rig(streams={"s": {"rule": "mean"}})
    [first] = rig.send({"round": 1, "advice": SAID, "outcome": 2})
    rig.configure(streams={"s": {"rule": "mean", "shadow": ["v2"]}})
    assert rig.send({"round": 1, "advice": SAID}) == [first]
    assert rig.send({"round": 2, "advice": SAID, "outcome": 2}) == [{"round": 2, "prediction": 2.5}]
    assert [one.weight for one in rig.summary().experts.values()] == [0.5, 0.5, 0]
    rig.configure(streams={"s": {"rule": "mean"}})
    assert [(one.weight, one.rounds) for one in rig.summary().experts.values()] == [(1 / 3, 2)] * 3


def test_a_shadow_keeps_its_record_through_relearning_and_an_unknown_kind():
    rig = Rig(streams={"s": {"shadow": ["v2"]}})
    rig.send({"round": 1, "advice": {"a": 3}})
    rig.send({"round": 1, "advice": {"v2": 5}, "outcome": 7})
    for loss, due in (("square", 4), ("absolute", 2)):
        rig.configure(streams={"s": {"shadow": ["v2"], "rule": "mean", "loss": loss}})
        assert rig.summary().experts["v2"].loss == due


def test_settings_that_cannot_work_change_nothing():
    with pytest.raises(SettingsError, match="nobody would vote"):
        Rig(**settings(shadow=["a", "b"]))
    rig = Rig(limits={"experts": 2}, **settings())
    say(rig, 1, "a", "b", "v2")
    with pytest.raises(SettingsError, match="cannot promote"):
        rig.configure(limits={"experts": 2}, **settings(wait_for=["a", "b", "v2"]))
    assert rig.summary().experts["v2"].shadow


def test_silence_is_counted_to_the_latest_round_and_survives_a_crash(tmp_path):
    rig = Rig(tmp_path, streams={"s": {"rule": "mean", "shadow": ["v2"]}})
    rig.send({"round": 1, "advice": SAID}, now=100)
    rig.send({"round": 2, "advice": {"a": 0.0, "b": 1.5}}, now=160)
    rig.send({"round": 3, "advice": {"a": 1.5, "b": None}}, now=400)
    rig.send({"round": 3, "outcome": 1}, now=900)
    for saved in (False, True):
        rig.engine.save(everything=saved)
        rig.engine.commit()
        rig.crash(now=1000)
        silence = rig.engine.streams["s"].silence
        assert [silence.seconds(name, name == "v2") for name in SAID] == [0, 240, 300]


def test_mapped_shadows_do_not_decide_the_kind():
    experts = {name: {"topic": name} for name in ("a", "v2", "v3")}
    mapped = {"every": "10s", "outcome": {"topic": "y"}, "experts": experts}
    rig = Rig(streams={"s": {"shadow": ["v2", "v3"], **mapped}})
    for topic, value in {"y": "up", "a": 7, "v2": "up", "v3": "up"}.items():
        rig.observe(topic, value, 1)
    assert [one["prediction"] for one in rig.advance(11) if "prediction" in one] == [7]
    assert rig.summary().kind == "number"
