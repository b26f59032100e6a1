import pytest

from tests.support.rig import Rig

FRAUD = {"s": {"wait_for": ["forest", "net", "rules"], "deadline": "200ms", "rule": "mean"}}


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, streams=FRAUD)


def say(rig, round, now=0.0, **advice):
    return rig.send({"round": round, "advice": advice}, now=now)


def test_the_prediction_goes_out_when_all_have_spoken(rig):
    assert say(rig, 1, forest=0.1) + say(rig, 1, net=0.2) == []
    assert say(rig, 1, rules=0.6) == [{"round": 1, "prediction": pytest.approx(0.3)}]
    assert rig.advance(10) == []


def test_at_the_deadline_the_missing_sleep_and_a_straggler_is_late(rig):
    say(rig, 1, now=5.0, forest=0.25)
    assert rig.advance(5.19) == []
    assert rig.advance(5.21) == [{"round": 1, "prediction": 0.25}]
    assert [answer["reason"] for answer in say(rig, 1, now=5.3, net=0.9)] == ["late"]
    say(rig, 2, now=6.0, forest=0.5)
    assert rig.advance(7) == [{"round": 2, "prediction": 0.5}]


def test_one_expert_speaking_three_times_is_one_expert():
    rig = Rig(streams={"s": {"wait_for": 2, "rule": "mean"}})
    assert say(rig, 1, a=0.5) + say(rig, 1, a=0.5) == []
    assert [answer["reason"] for answer in say(rig, 1, a=0.9)] == ["conflict"]
    assert say(rig, 1, b=1.5) == say(rig, 1, a=0.5) == [{"round": 1, "prediction": 1.0}]
    assert rig.engine.counters.duplicates == 2


def test_an_outcome_waits_for_the_senders(rig):
    rig.send({"round": 1, "advice": {"forest": 0.5}, "outcome": 1})
    say(rig, 1, net=0.5, rules=None)
    assert (rig.summary().rounds, rig.summary().loss) == (1, 0.25)


def test_gathered_advice_and_its_deadline_survive_a_crash(rig):
    say(rig, 1, now=1.0, forest=0.25)
    say(rig, 2, now=1.1, forest=0.5)
    say(rig, 1, now=1.1, net=0.75)
    rig.crash(now=1.15)
    assert rig.advance(1.25) == [{"round": 1, "prediction": 0.5}]
    rig.crash(now=1.26)
    assert say(rig, 2, now=1.27, net=0.5, rules=0.5) == [{"round": 2, "prediction": 0.5}]
    assert rig.advance(9) == []


def test_without_wait_for_the_conflict_names_it():
    rig = Rig()
    say(rig, 1, forest=0.1)
    assert "wait_for" in say(rig, 1, net=0.2)[0]["detail"]


def test_a_cancelled_gathering_is_never_predicted(rig):
    say(rig, 1, forest=0.25)
    assert rig.send({"round": 1, "cancel": True}) == []
    rig.crash()
    assert [answer["reason"] for answer in say(rig, 1, net=0.5, rules=0.5)] == ["expired"]
    assert rig.advance(10) == []


def test_a_deadline_stamped_a_day_ahead_is_met_once_the_clock_is_back(rig):
    say(rig, 1, now=86_400, forest=0.25)
    rig.engine.resume(5.0)
    assert rig.advance(5.3) == [{"round": 1, "prediction": 0.25}]
