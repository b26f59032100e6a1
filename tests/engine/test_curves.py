"""Curves, as messages: by position and by target, odd ones, limits, and restarts."""

import random

import pytest

from tests.support.rig import Rig

MEAN = {"rule": "mean"}
HOURS = ["2025-01-07T00:00Z", "2025-01-07T01:00Z", "2025-01-07T02:00Z"]
MONDAY = {"round": "mon", "targets": HOURS[:2], "advice": {"ann": [40.0, 38.0], "bob": [41.0, None]}}
TUESDAY = {"round": "tue", "targets": HOURS[1:], "advice": {"ann": [36.0, 30.0], "bob": [37.0, 32.0]}}


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, defaults=MEAN)


def counts(rig):
    summary = rig.summary()
    return summary.rounds, summary.pending, summary.unscored


def test_a_curve_is_answered_and_resent_as_one_round(rig):
    answer = [{"round": "mon", "targets": HOURS[:2], "prediction": [40.5, 38.0]}]
    assert rig.send(MONDAY) == answer
    rig.crash()
    assert rig.send(MONDAY) == answer
    assert rig.reasons(MONDAY | {"advice": {"ann": [40.0, 39.0]}}) == ["conflict"]
    assert rig.reasons(MONDAY | {"targets": HOURS[1:]}) == ["conflict"]
    assert counts(rig) == (0, 2, 0)


def test_outcomes_by_position_come_in_parts_early_or_late(rig):
    rig.send({"round": 1, "outcome": [3]})
    assert rig.send({"round": 1, "advice": [[1, 2, None, 4], [3, 4]]})[0]["prediction"] == [2, 3, None, 4]
    assert counts(rig) == (1, 2, 0)
    rig.send({"round": 1, "outcome": [3, 5]})
    rig.crash()
    assert rig.reasons({"round": 1, "outcome": [3, 6, None, 4]}) == ["conflict"]
    assert counts(rig) == (2, 1, 0)
    assert not rig.send({"round": 1, "outcome": [None, None, None, 1]})
    assert not rig.send({"round": 1, "outcome": [3, 5, 7, 1]})
    steps = [(step.rounds, step.loss, step.baseline_loss) for step in rig.summary().steps]
    assert steps == [(1, 1, 1), (1, 4, 4), (0, 0, 0), (1, 9, 9)]


@pytest.mark.parametrize(
    "outcome",
    [
        {"target": HOURS[1], "outcome": 37.5},
        {"target": "2025-01-07 02:00:00+01:00", "outcome": 37.5},
        {"target": 1736211600, "outcome": "37.5"},
        {"round": "mon", "outcome": [None, 37.5]},
    ],
)
def test_one_reading_settles_every_forecast_of_its_target(rig, outcome):
    rig.send([MONDAY, TUESDAY])
    assert not rig.send(outcome)
    rig.crash()
    assert not rig.send({"target": HOURS[1], "outcome": 37.5})
    assert rig.reasons({"round": "tue", "outcome": [37]}) == ["conflict"]
    assert (counts(rig), rig.summary().loss) == ((2, 2, 0), 0.25 + 1)


@pytest.mark.parametrize("first", [{}, {"kind": "number"}])
def test_an_outcome_may_come_before_the_first_curve_and_its_targets(rig, first):
    rig.send([first | {"round": "mon", "outcome": [None, 39]}, TUESDAY, MONDAY])
    assert (counts(rig), rig.summary().loss) == ((2, 2, 0), 1 + 2.5**2)


def test_hindsight_is_predicted_and_never_scored(rig):
    rig.send({"target": HOURS[0], "outcome": 40.5})
    rig.crash()
    assert rig.send(MONDAY)[0]["prediction"] == [40.5, 38.0]
    rig.send({"round": "mon", "outcome": [40.5, 38]})
    assert (counts(rig), rig.summary().unmatched_outcomes) == ((1, 0, 1), 1)


def test_an_outcome_that_nobody_forecast_waits_and_expires():
    rig = Rig(defaults=MEAN, limits={"waiting_targets": 2})
    rig.send(MONDAY)
    reasons = [rig.reasons({"target": target, "outcome": 1.5}) for target in ("a", "b", "c")]
    assert (reasons, rig.summary().unmatched_outcomes) == ([[], [], ["expired"]], 3)


def test_an_unusable_value_sleeps_for_its_step_alone(rig):
    advice = {"ann": [1.0, "n/a", 1e31], "bob": [3, 4, 5], "cy": 7.5, "di": [1, 2, 3, 4]}
    *remarks, answer = rig.send({"round": 1, "targets": HOURS, "advice": advice})
    assert answer["prediction"] == [2, 4, 5]
    assert sorted(remark["expert"] for remark in remarks) == ["ann", "cy", "di"]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ({"round": 2, "advice": {"new": [1.5] * 2001}}, "too_many_steps"),
        ({"round": 2, "outcome": [1.5] * 2001}, "too_many_steps"),
        ({"round": 2, "advice": {"new": [1.5], "x" * 300: [None, 2.5]}}, "name_too_long"),
        ({"round": 2, "advice": {"new": [1.5, 2.5]}, "outcome": [1, "x"]}, "unusable_outcome"),
        ({"round": 2, "advice": {"new": [1.5]}, "outcome": [1, 2]}, "unusable_outcome"),
        ({"round": 2, "advice": {"new": [1.5, 2.5]}, "targets": [1, "1"]}, "bad_message"),
        ({"round": 2, "advice": {"new": 1.5}}, "no_advice"),
        ({"round": 2, "advice": {"new": [None, "up"]}}, "no_advice"),
        ({"round": "mon", "outcome": 1.5}, "unusable_outcome"),
        ({"round": "mon", "outcome": [1, 2, 3]}, "unusable_outcome"),
        ({"round": "mon", "target": HOURS[0], "outcome": 1}, "bad_message"),
        ({"target": HOURS[0], "outcome": [1]}, "unusable_outcome"),
    ],
)
def test_a_refused_curve_changes_nothing(rig, message, reason):
    rig.send(MONDAY)
    before = rig.summary()
    assert rig.reasons(message) == [reason]
    assert rig.summary() == before


def test_curves_need_a_stream_of_their_own_and_a_kind_that_has_them(rig):
    rig.send({"round": 1, "advice": [1.5, 2.5]})
    assert rig.reasons(MONDAY) == rig.reasons({"target": 1, "outcome": 1.5}) == ["wrong_kind"]
    assert rig.reasons({"round": 1, "advice": [["up", "down"]]}, stream="words") == ["wrong_kind"]


def test_a_cancelled_or_expired_curve_leaves_its_open_steps_unscored():
    rig = Rig(defaults=MEAN, limits={"open_rounds": 1})
    rig.send([MONDAY, {"target": HOURS[0], "outcome": 40}])
    assert rig.reasons(TUESDAY) == ["expired"]
    rig.send([{"round": "tue", "cancel": True}, {"target": HOURS[1], "outcome": 40}])
    assert counts(rig) == (1, 0, 3)


def test_separate_senders_make_one_curve(tmp_path):
    rig = Rig(tmp_path, defaults=MEAN | {"wait_for": 2})
    assert not rig.send(MONDAY | {"advice": {"ann": [40.0, 38.0]}})
    rig.crash()
    assert rig.reasons({"round": "mon", "targets": HOURS[1:], "advice": {"bob": [41]}}) == ["conflict"]
    answer = rig.send({"round": "mon", "advice": {"bob": [41]}})
    assert answer == [{"round": "mon", "targets": HOURS[:2], "prediction": [40.5, 38.0]}]


def test_a_curve_of_quantiles_has_an_object_for_each_step(rig):
    low, high = {"0.1": 1, "0.5": 2, "0.9": 3}, {"p10": 3, "p50": 4, "p90": 7}
    [answer] = rig.send({"round": 1, "advice": {"ann": [low, None, high], "bob": [high]}})
    assert answer["prediction"] == [3, None, 4]
    assert answer["quantiles"] == [{"0.1": 2, "0.5": 3, "0.9": 5}, None, {"0.1": 3, "0.5": 4, "0.9": 7}]


def test_a_curve_with_an_open_step_outlasts_the_trimming(tmp_path):
    rig = Rig(tmp_path, journal_size="100KB", defaults=MEAN)
    first = rig.send(MONDAY)
    rig.send({"target": HOURS[0], "outcome": 40})
    for start in range(0, 1_500, 100):
        rig.send([{"round": t, "advice": [[1.5, 2.5]], "outcome": [1, 2]} for t in range(start, start + 100)])
    rig.crash()
    assert not rig.engine.streams["s"].archive.complete
    assert rig.send(MONDAY) == first
    rig.send({"round": "mon", "outcome": [40, 38]})
    assert counts(rig) == (3_002, 0, 0)


def rolling(first, last):
    """At each hour a reading, and a forecast of the next 16; a third expert joins on the way."""
    for hour in range(first, last):
        draw = random.Random(hour)
        advice = {name: [draw.gauss(20, 3) for _ in range(16)] for name in "abc"[: 2 + (hour > 20)]}
        yield {"target": hour, "outcome": draw.gauss(20, 3)}
        yield {"round": hour, "targets": list(range(hour + 1, hour + 17)), "advice": advice}


@pytest.mark.parametrize("new_version", [False, True])
def test_overlapping_curves_outlast_a_restart_and_a_new_version_of_the_rule(
    tmp_path, monkeypatch, new_version
):
    steady, restarted = (
        Rig(defaults={"quantiles": [0.1, 0.9]}),
        Rig(tmp_path, defaults={"quantiles": [0.1, 0.9]}),
    )
    for rig in (steady, restarted):
        for first, last in ((0, 20), (20, 30)):
            rig.send([*rolling(first, last), {"target": 5, "outcome": last, "revise": True}])
            rig.summary()
            with monkeypatch.context() as patch:
                if new_version and rig is restarted:
                    patch.setitem(vars(rig.engine.streams["s"].core.model.memory.rule), "version", 1)
                rig.engine.streams["s"].save()
    restarted.answers()
    restarted.crash()
    ours, theirs = (rig.send(list(rolling(30, 60)))[0] for rig in (restarted, steady))
    assert ours == theirs
    assert restarted.summary().steps == steady.summary().steps


@pytest.mark.parametrize("said", ["up", {"up": 0.6, "down": 0.4}])
def test_a_stray_list_of_outcomes_does_not_keep_a_stream_from_being_one_of_labels(rig, said):
    rig.send({"round": 0, "outcome": [1]})
    assert rig.send({"round": 1, "advice": {"a": said}})[0]["prediction"] == "up"
