import pytest

from streamlearn import SettingsError
from tests.support.rig import Rig

NOON = 1_750_507_200.0  # 2025-06-21T12:00:00Z
SOLAR = {
    "every": "15m",
    "horizon": "30m",
    "max_age": "1h",
    "rule": "mean",
    "outcome": {"topic": "inverter/state", "path": "ac.watts"},
    "experts": {
        "solcast": {"topic": "solcast", "path": "estimate", "scale": 1000},
        "m": {"topic": "forecast/+/watts"},
    },
}


def at(minutes):
    return NOON + 60 * minutes


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, now=at(-10), streams={"s": SOLAR})


def test_the_latest_values_are_the_advice_and_unknown_sleeps(rig):
    for topic, payload in [("a", 5), ("a", 20), ("b", "22"), ("c", 9), ("c", "unknown")]:
        rig.observe(f"forecast/{topic}/watts", payload, at(-5))
    rig.observe("solcast", '{"estimate": "unavailable"}', at(-4))
    assert rig.advance(at(1)) == [{"round": "2025-06-21T12:00:00Z", "prediction": 21}]
    assert (rig.summary().kind, list(rig.summary().experts)) == ("number", ["m/a", "m/b"])


def test_the_outcome_is_the_latest_reading_after_the_prediction_and_by_the_horizon(rig):
    rig.observe("solcast", '{"estimate": 1.5}', at(-5))
    for minute, watts in [(10, 1000), (30, 1490), (31, 9999)]:
        rig.observe("inverter/state", f'{{"ac": {{"watts": {watts}}}}}', at(minute))
    assert (rig.summary().rounds, rig.summary().loss) == (1, 100)


def test_a_reading_from_before_the_prediction_scores_nothing(rig):
    rig.observe("solcast", '{"estimate": 1.5}', at(-5))
    rig.observe("inverter/state", '{"ac": {"watts": 1500}}', at(0))
    unscored = [answer["round"] for answer in rig.advance(at(31)) if answer.get("reason") == "unscored"]
    assert unscored == ["2025-06-21T12:00:00Z"]
    assert (rig.summary().rounds, rig.summary().unscored, rig.summary().pending) == (0, 1, 2)


def test_old_advice_sleeps_and_nobody_awake_gives_a_reason(rig):
    rig.observe("forecast/a/watts", 7, at(-5))
    rig.advance(at(46))
    assert [answer["reason"] for answer in rig.advance(at(61))] == ["unscored", "no_advice"]


def test_an_unreadable_payload_is_reported_and_its_expert_sleeps(rig):
    rig.observe("forecast/a/watts", 7, at(-5))
    rig.observe("solcast", '{"estimate": 1.5}', at(-5))
    (rejection,) = rig.observe("solcast", "<html>", at(-4))
    assert (rejection["reason"], rejection["expert"]) == ("unusable_value", "solcast")
    assert rig.advance(at(1))[0]["prediction"] == 7


def test_a_crash_keeps_values_and_open_rounds_and_invents_no_tick(rig):
    rig.observe("forecast/a/watts", 7, at(-5))
    rig.observe("inverter/state", '{"ac": {"watts": 9}}', at(5))
    rig.crash(now=at(40))
    assert rig.advance(at(46)) == [{"round": "2025-06-21T12:45:00Z", "prediction": 7}]
    assert (rig.summary().rounds, rig.summary().loss, rig.summary().pending) == (1, 4, 1)


def test_a_clock_set_back_repeats_no_round(rig):
    rig.observe("forecast/a/watts", 7, at(-5))
    rig.advance(at(1))
    rig.crash(now=at(-20))
    predicted = [answer["round"] for answer in rig.advance(at(16)) if "prediction" in answer]
    assert predicted == ["2025-06-21T11:45:00Z", "2025-06-21T12:15:00Z"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"every": None}, "needs every"),
        ({"every": "15 furlongs"}, "not a positive amount"),
        ({"outcome": {"topic": "a/#/b"}}, "not an MQTT topic"),
        ({"outcome": {"topic": "a", "path": "ac..watts"}}, "not a JMESPath"),
        ({"wait_for": 2}, "keep one"),
        ({"outcome": {"topic": "a", "path": "forecasts[?period_end>=now()]"}}, r"no function now\(\)"),
        ({"outcome": {"topic": "a", "path": "sum(a[0:2], b)"}}, "takes 1 arguments"),
        ({"timezone": "Berlin"}, "unknown timezone"),
        ({"outcome": {"topic": "a", "values": "@"}}, "single reading"),
        ({"experts": {"e": {"topic": "a", "hold": "1h"}}}, "belong to the outcome"),
        ({"experts": {"e": {"topic": "a", "times": "t"}}}, "go with `values`"),
        ({"experts": {"e": {"topic": "a", "values": "@"}}, "horizon": "5m"}, "makes 0 steps"),
        ({"experts": {"e": {"topic": "a", "values": "@"}}, "horizon": "365d"}, "makes 35,040 steps"),
    ],
)
def test_a_mapping_that_cannot_work_is_refused(change, cause):
    with pytest.raises(SettingsError, match=cause):
        Rig(streams={"s": {**SOLAR, **change}})


@pytest.mark.parametrize("restart", [False, True])
def test_a_day_ahead_and_back_costs_only_the_ticks_of_that_day(rig, restart):
    rig.engine.resume(at(1439))
    rig.observe("forecast/a/watts", 7, at(1439))
    rig.observe("inverter/state", '{"ac": {"watts": 9999}}', at(1441))
    rig.crash(now=at(-1)) if restart else rig.engine.resume(at(-1))
    assert rig.advance(at(1)) == [{"round": "2025-06-21T12:00:00Z", "prediction": 7}]
    assert "no_advice" in [answer.get("reason") for answer in rig.advance(at(61))]
    assert rig.summary().rounds == 0
