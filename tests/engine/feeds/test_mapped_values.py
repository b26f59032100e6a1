"""Single values from mapped topics: retained ones, odd words, and what readings come to."""

from datetime import datetime

import pytest

from tests.support.rig import Rig


def plain(folder=None, now=1, outcome=None, **more):
    section = {"every": 100, "rule": "mean", "experts": {"f": {"topic": "f"}}, **more}
    return Rig(folder, now, streams={"s": section | {"outcome": {"topic": "meter", **(outcome or {})}}})


def said(answers):
    return [a.get("prediction", a.get("reason")) for a in answers if a.get("reason") != "unscored"]


def outcomes(rig):
    return [one.outcome for _, one in rig.engine.streams["s"].archive.entries() if one.outcome is not None]


def test_a_retained_value_replaces_the_one_from_before_a_restart(tmp_path):
    rig = plain(tmp_path)
    rig.observe("f", 1850, 50)
    rig.crash(150)
    rig.observe("f", 100, 151, retained=True)
    assert said(rig.advance(201)) == [100]


@pytest.mark.parametrize(("retained", "awake"), [(7, 1), (8, 3)])
def test_a_retained_value_is_as_old_as_it_was_or_as_the_time_away(tmp_path, retained, awake):
    rig = plain(tmp_path, max_age=450)
    rig.observe("f", 7, 90)
    rig.advance(301)
    rig.crash(450)
    rig.observe("f", retained, 451, retained=True)
    assert said(rig.advance(801)) == [retained] * awake + ["no_advice"] * (4 - awake)


def test_a_retained_reading_scores_nothing():
    rig = plain(outcome={"hold": 1000})
    rig.observe("f", 7, 2, retained=True)
    rig.observe("meter", 7, 150, retained=True)
    assert said(rig.advance(301)) == [7, 7]
    assert rig.summary().rounds == 0


def test_a_payload_without_the_key_leaves_the_value_and_null_ends_it():
    rig = plain(experts={"f": {"topic": "f", "path": "tem"}})
    assert rig.observe("f", {"tem": 20.0}, 2) + rig.observe("f", {"batt": 80}, 3) == []
    assert said(rig.observe("f", {"tem": None}, 150) + rig.advance(201)) == [20, "no_advice"]


@pytest.mark.parametrize("word", ["???", "offline", "booting"])
@pytest.mark.parametrize("reading", ["offline", "", 5])
def test_a_first_word_does_not_make_a_stream_of_labels(word, reading):
    rig = plain()
    rig.observe("f", word, 2)
    rig.observe("meter", reading, 3)
    assert said(rig.observe("f", 7, 150) + rig.advance(201)) == ["no_advice", 7]
    assert rig.summary().kind == "number"


def test_words_do_not_outvote_a_number():
    rig = plain(experts={"f": {"topic": "f/+"}})
    for name, value in zip("abc", ["offline", "offline", 7], strict=True):
        rig.observe(f"f/{name}", value, 2)
    assert 7 in said(rig.advance(101))


def test_words_are_labels_once_the_outcome_is_one_and_no_round_is_lost(tmp_path):
    rig = plain(tmp_path)
    rig.observe("f", "rain", 2)
    rig.observe("meter", "sun", 250)
    rig.crash(260)
    assert said(rig.advance(301)) == ["rain"] * 3 + ["unknown_outcome"]
    summary = rig.summary()
    assert (summary.kind, summary.rounds, summary.unscored, summary.loss) == ("label", 1, 1, 1)


@pytest.mark.parametrize(
    ("aggregate", "hold", "expected"),
    [
        ("last", None, [30]),
        ("last", 250, [30, 30, 30]),
        ("mean", None, [29]),
        ("mean", 250, [29, 30, 30]),
        ("sum", None, [40]),
        ("sum", 250, [40, 0, 0]),
        ("min", None, [10]),
        ("max", None, [30]),
        ("max", 250, [100, 30, 30]),
    ],
)
def test_what_the_readings_of_a_step_come_to_across_a_crash(tmp_path, aggregate, hold, expected):
    rig = plain(tmp_path, outcome={"aggregate": aggregate, "hold": hold})
    rig.observe("f", 7, 2)
    for now, value in [(90, 100), (110, 10), (150, 30)]:
        rig.observe("meter", value, now)
    rig.crash(160)
    rig.advance(601)
    assert outcomes(rig) == pytest.approx(expected)


def test_a_longer_horizon_is_scored_on_its_last_step():
    rig = plain(horizon=250, outcome={"aggregate": "sum"})
    rig.observe("f", 7, 2)
    for now in (240, 260, 340, 360):
        rig.observe("meter", now, now)
    rig.advance(451)
    assert outcomes(rig) == [600, 360]


@pytest.mark.parametrize("word", ["unavailable", "offline"])
def test_a_meter_that_is_gone_holds_nothing(word):
    rig = plain(outcome={"hold": 1000})
    rig.observe("f", 7, 2)
    rig.observe("meter", 5, 3)
    rig.observe("meter", word, 250)
    rig.observe("meter", 5, 260, retained=True)
    rig.advance(501)
    assert outcomes(rig) == [5]


@pytest.mark.parametrize(("retained", "expected"), [(None, []), (6, []), (5, [5])])
def test_after_missed_ticks_a_reading_is_held_only_if_the_broker_still_has_it(tmp_path, retained, expected):
    rig = plain(tmp_path, outcome={"hold": 1000})
    rig.observe("f", 7, 2)
    rig.observe("meter", 5, 110)
    rig.crash(350)
    if retained:
        rig.observe("meter", retained, 351, retained=True)
    rig.advance(501)
    assert outcomes(rig)[1:] == expected


def test_a_sum_that_was_partly_missed_scores_nothing(tmp_path):
    rig = plain(tmp_path, outcome={"aggregate": "sum"})
    rig.observe("f", 7, 2)
    rig.observe("meter", 5, 110)
    rig.crash(250)
    rig.observe("meter", 6, 310)
    rig.advance(401)
    assert outcomes(rig) == [6]


@pytest.mark.parametrize(
    ("midnight", "hours"),
    [("2025-03-29T00:00+01:00", [24, 23, 24]), ("2025-10-25T00:00+02:00", [24, 25, 24])],
)
def test_a_meter_that_resets_at_local_midnight_meets_the_perfect_forecast(midnight, hours):
    now = datetime.fromisoformat(midnight).timestamp()
    rig = plain(now=now - 600, every="24h", timezone="Europe/Berlin")
    for length in hours:
        rig.observe("f", 1000 * length, now)
        for hour in range(length):
            rig.observe("meter", 1000 * (hour + 1), now + 3600 * hour + 3540)
        now += 3600 * length
    rig.observe("meter", 0, now + 1)
    assert (rig.summary().rounds, rig.summary().loss) == (3, 0)


@pytest.mark.parametrize(
    ("aggregate", "back_at", "expected"),
    [("sum", 112, []), ("max", 112, []), ("mean", 112, [5]), ("mean", 180, []), ("last", 180, [5])],
)
def test_an_outage_between_two_ticks_leaves_its_step_unscored(tmp_path, aggregate, back_at, expected):
    rig = plain(tmp_path, outcome={"aggregate": aggregate})
    rig.observe("f", 7, 2)
    rig.observe("meter", 5, 110)
    rig.crash(back_at)
    rig.engine.resume(back_at)
    rig.observe("meter", 5, 190)
    rig.advance(201)
    assert outcomes(rig) == expected
