"""Curves made by the clock from series."""

from datetime import datetime

import pytest

from tests.support.rig import Rig

SECTION = {
    "every": 100,
    "horizon": 300,
    "max_age": 150,
    "rule": "mean",
    "outcome": {"topic": "meter"},
    "experts": {
        "a": {"topic": "a", "values": "watts"},
        "b": {"topic": "b", "values": "@"},
        "c": {"topic": "c"},
    },
}


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path, 1, streams={"s": SECTION})
    rig.observe("a", {"watts": {0: 0, 500: 50}}, 2, retained=True)
    return rig


def curves(answers):
    return [answer["prediction"] for answer in answers if "prediction" in answer]


def test_each_expert_speaks_as_far_as_it_reaches_and_only_single_values_age(rig):
    rig.observe("b", {200: 40, 300: 60}, 3)
    rig.observe("c", 90, 3)
    first, *later = rig.advance(301)
    assert first["targets"] == [f"1970-01-01T00:{end}Z" for end in ("03:20", "05:00", "06:40")]
    assert curves([first, *later]) == [
        pytest.approx(curve) for curve in ([50, 60, 65], [45, 40, 50], [40, 50, None])
    ]


def test_a_reading_scores_its_step_of_every_curve_and_a_silent_step_is_closed(rig):
    rig.observe("meter", 999, 100)  # the experts could have seen it
    rig.observe("meter", 33, 250)
    rig.crash(260)
    rig.observe("meter", 41, 350)
    reasons = {answer["reason"] for answer in rig.advance(901) if "reason" in answer}
    summary = rig.summary()
    assert (summary.rounds, summary.loss) == (5, pytest.approx(2 * 3**2 + 3 * 1**2))
    assert (summary.pending, summary.unscored, reasons) == (0, 4, {"unscored", "no_advice"})


def test_an_error_in_place_of_a_series_loses_nothing_and_null_sleeps(rig):
    assert rig.observe("a", {"message": "rate limit"}, 3) == []
    assert rig.observe("a", "<html>", 4)[0]["reason"] == "unusable_value"
    rig.crash(5)
    assert curves(rig.observe("a", {"watts": None}, 150)) == [[20, 30, 40]]
    assert [answer["reason"] for answer in rig.advance(201)] == ["no_advice"]


@pytest.mark.parametrize(
    ("midnight", "hours"), [("2025-03-30T00:00+01:00", 23), ("2025-10-26T00:00+02:00", 25)]
)
def test_hourly_amounts_add_up_over_the_day_on_which_clocks_change(midnight, hours):
    start = int(datetime.fromisoformat(midnight).timestamp())
    daily = {"every": "24h", "horizon": "24h", "timezone": "Europe/Berlin"}
    rig = Rig(
        None, start - 9, streams={"s": SECTION | daily | {"outcome": {"topic": "m", "aggregate": "sum"}}}
    )
    rig.observe("b", {start + 3600 * hour: 2 for hour in range(30)}, start - 8)
    answers = [answer for hour in range(hours) for answer in rig.observe("m", 2, start + 3600 * hour + 3599)]
    rig.advance(start + 3600 * hours + 1)
    assert (curves(answers), rig.summary().rounds, rig.summary().loss) == ([[2 * hours]], 1, 0)
