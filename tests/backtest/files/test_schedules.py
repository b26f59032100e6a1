"""No prediction may depend on an outcome that its schedule had not yet revealed."""

import json
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

import streamlearn
from streamlearn.cli import app
from streamlearn.errors import InputError, SettingsError
from tests.support.programs import cli

DAY = timedelta(days=1)


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return result.stdout


def hourly(start, days=5):
    """Errors persist, so that every outcome moves the next prediction that sees it."""
    times = pd.date_range(start, periods=24 * days, freq="h", tz="Europe/Berlin", name="time")
    truth, ann, bob = np.random.default_rng(0).normal(size=(3, len(times))).cumsum(axis=1)
    return pd.DataFrame({"ann": truth + ann, "bob": truth + bob, "outcome": truth}, times).round(3)


def curves():
    """Every other day, for the next four: so they overlap."""
    days, noise = pd.date_range("2025-01-01", periods=30), np.random.default_rng(0).normal
    rows = [
        (days[at], days[to], to + noise(), to + noise(0, 2), to + 0.5)
        for at in range(0, 24, 2)
        for to in range(at - 1, at + 4)
        if to >= 0
    ]
    return pd.DataFrame(rows, columns=["issued", "target", "ann", "bob", "outcome"]).set_index("issued")


@pytest.fixture
def predict(tmp_path):
    def predict(table, *flags, as_messages=False):
        path, output = tmp_path / ("in.jsonl" if as_messages else "in.csv"), tmp_path / "out.csv"
        if as_messages:
            rounds = enumerate(table.itertuples())
            lines = (
                {
                    "round": at,
                    "time": time.isoformat(),
                    "advice": {"ann": ann, "bob": bob},
                    "outcome": outcome,
                }
                for at, (time, ann, bob, outcome) in rounds
            )
            path.write_text("".join(json.dumps(line) + "\n" for line in lines))
        else:
            table.to_csv(path)
        predict.printed = run("replay", path, "--output", output, *flags)
        return pl.read_csv(output)

    return predict


@pytest.mark.parametrize(
    ("start", "delay", "block", "changed", "first_to_know"),
    [
        ("2025-03-29", 0, "1d", "2025-03-30 23:00", "2025-03-31 00:00"),  # a day of 23 hours
        ("2025-10-25", 0, "1d", "2025-10-26 00:00", "2025-10-27 00:00"),  # and one of 25
        ("2025-03-29", "1d", "1d", "2025-03-29 05:00", "2025-03-31 00:00"),
        ("2025-03-29", "5h", 1, "2025-03-30 00:00", "2025-03-30 07:00"),
        ("2025-01-01", 3, "1d", "2025-01-02 05:00", "2025-01-03 03:00"),
        ("2025-01-01", "3h", 12, "2025-01-02 05:00", "2025-01-02 15:00"),
        ("2025-01-01", 3, 12, "2025-01-02 05:00", "2025-01-02 15:00"),
    ],
)
def test_an_outcome_is_first_seen_when_the_schedule_says(
    predict, tmp_path, start, delay, block, changed, first_to_know
):
    table, flags = hourly(start), ["--rule", "ewa", "--eta", 0.001, "--delay", delay, "--block", block]
    other = table.copy()
    other.loc[changed, "outcome"] += 5
    before = predict(table, *flags)["prediction"].to_numpy()
    differs = predict(other, *flags)["prediction"].to_numpy() != before
    assert table.index[differs.argmax()] == pd.Timestamp(first_to_know, tz="Europe/Berlin")
    other_ways = [
        predict(table, *flags, "--state-dir", tmp_path / "state")["prediction"],
        predict(table[::-1], *flags)["prediction"],
        predict(table.tz_convert("UTC"), *flags, "--timezone", "Europe/Berlin")["prediction"],
        predict(table, *flags, "--timezone", "Europe/Berlin", as_messages=True)["prediction"],
        streamlearn.replay(table, "outcome", rule="ewa", eta=0.001, delay=delay, block=block).predictions,
    ]
    assert all(list(one) == list(before) for one in other_ways)


def test_durations_carry_on_across_batches_and_streams(predict, monkeypatch):
    monkeypatch.setattr("streamlearn.recordings.formats.delimited.PIECE_BYTES", 400)
    table = pd.concat([hourly("2025-01-01").assign(stream=name) for name in "xy"]).sort_index(kind="stable")
    assert predict(table, "--delay", "30h", "--block", "6h").equals(
        predict(table, "--delay", 30, "--block", 6)
    )


@pytest.mark.parametrize(("lag", "first_to_know"), [("0", "2025-01-13"), ("2d", "2025-01-15")])
def test_a_target_s_outcome_alters_no_curve_issued_before_it_was_known(predict, lag, first_to_know):
    table, other = curves(), curves()
    other.loc[other["target"] == "2025-01-11", "outcome"] += 5
    before, after = (predict(one, "--lag", lag) for one in (table, other))
    assert before.filter(before["prediction"] != after["prediction"])["round"].min() == first_to_know


def test_a_schedule_that_cannot_be_kept_is_refused(predict):
    with pytest.raises(InputError, match="hold outcomes back with --lag"):
        predict(curves(), "--delay", 1)
    with pytest.raises(InputError, match="--lag needs a table with an issue time"):
        predict(hourly("2025-01-01"), "--lag", "1d")
    with pytest.raises(InputError, match="needs a time for each round"):
        predict(hourly("2025-01-01").reset_index(drop=True), "--block", "1d")
    with pytest.raises(InputError, match="needs a frame with times"):
        streamlearn.replay([[1.5, 2.5]], [2.0], delay=DAY)
    with pytest.raises(SettingsError, match="no duration"):
        streamlearn.replay([[1.5, 2.5]], [2.0], block="daily")


@pytest.mark.parametrize("as_messages", [False, True])
def test_hourly_rounds_also_get_the_gain_with_outcomes_a_day_late(predict, tmp_path, as_messages):
    table, report = hourly("2025-01-01").tz_localize(None), tmp_path / "report.html"
    predict(table, "--block", "1d", "--json", as_messages=as_messages)
    result = json.loads(predict.printed)
    assert result["schedule"] == {
        "delay": 0,
        "block": "1d",
        "lag": None,
        "text": "outcomes come 1d at a time",
    }
    gain = 1 - result["streams"]["default"]["loss"] / result["streams"]["default"]["baseline_loss"]
    sentence = f"{abs(gain):.1%} {'below' if gain > 0 else 'above'} it with outcomes a day late;"
    predict(table, "--report", report, as_messages=as_messages)
    assert sentence in predict.printed and sentence in report.read_text()
    for given, flags in ((table, ["--delay", 0]), (table[::24], [])):
        predict(given, *flags, as_messages=as_messages)
        assert "Schedule: each outcome is known" in predict.printed and "day late" not in predict.printed


def test_the_second_pass_is_bounded(predict, monkeypatch):
    monkeypatch.setattr("streamlearn.recordings.recording.OPENING_CELLS", 3 * 72)
    predict(hourly("2025-01-01"))
    assert "a day late (on the first 72 rounds)" in predict.printed


def test_compare_ranks_curves_and_gives_the_loss_by_step(tmp_path):
    table = curves()
    table.to_csv(path := tmp_path / "curves.csv")
    result = json.loads(run("compare", path, "--rule", "auto", "--jobs", 1, "--json"))
    (comparison,) = result["comparisons"]
    standings = {one["name"]: one for one in comparison["ranking"]}
    table = table[table["target"] >= table.index]  # the rest is hindsight
    losses = (table[["ann", "bob"]].mean(axis=1) - table["outcome"]) ** 2
    by_lead = losses.groupby((table["target"] - table.index).to_numpy()).mean().tolist()
    assert result["schedule"]["lag"] == "0" and comparison["step_rounds"] == [0, 12, 12, 12, 12]
    assert standings["plain mean"]["steps"] == pytest.approx([None, *by_lead])
    assert np.mean(standings["auto"]["steps"][1:]) == pytest.approx(standings["auto"]["mean_loss"])
    best = ((table["ann"] - table["outcome"]) ** 2).mean()
    assert standings["best expert"]["mean_loss"] == pytest.approx(best)


def test_a_recording_s_curves_take_a_delay_and_its_revisions_reach_the_oracles(tmp_path):
    advice, path, output = {"ann": [1.5, 2.5], "bob": [3.5, 6.5]}, tmp_path / "in.jsonl", tmp_path / "out.csv"
    lines = []
    for round in range(3):
        lines += [{"round": round, "targets": [f"a{round}", f"b{round}"], "advice": advice}]
        lines += [{"target": f"a{round}", "outcome": 1.5}, {"round": round, "outcome": [None, 2.5]}]
    lines += [{"target": "a0", "outcome": 4.5, "revise": True}]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    run("replay", path, "--delay", 1, "--output", output)
    first, second, third = pl.read_csv(output).filter(step=0)["prediction"]
    assert first == second > third
    (comparison,) = json.loads(run("compare", path, "--rule", "auto", "--jobs", 1, "--json"))["comparisons"]
    assert comparison["streams"][0]["mean_losses"]["best expert"] == 3**2 / 6


def test_a_days_outcome_is_kept_from_forecasts_issued_during_that_day(tmp_path):
    rows = [
        f"2025-01-{day:02} 09:00,2025-01-{day + lead:02},1.5,{day},{(day + lead) / 2}\n"
        for day in range(1, 20)
        for lead in (0, 1)
    ]
    (path := tmp_path / "days.csv").write_text("issued,target,ann,bob,outcome\n" + "".join(rows))
    usual, a_day, none = (
        json.loads(cli("replay", path, "--json", *lag).stdout)
        for lag in ([], ["--lag", "1d"], ["--lag", "0"])
    )
    assert usual == a_day and usual["schedule"]["lag"] == "1d"
    assert (usual["streams"]["default"]["rounds"], none["streams"]["default"]["rounds"]) == (38, 19)


def test_numbered_rounds_of_one_date_are_also_played_a_day_late(tmp_path):
    rows = [f"{t},2025-01-{t // 5 + 1:02},{t % 7}.5,1.5,{t // 5 % 3}.5\n" for t in range(100)]
    (path := tmp_path / "games.csv").write_text("round,date,ann,bob,outcome\n" + "".join(rows))
    assert "with outcomes a day late" in cli("replay", path).stdout


@pytest.mark.parametrize(("shift", "delay"), [(1, 5), (2, 2), (5, 1), (6, 0)])
def test_overlapping_curves_in_arrays_do_not_see_their_own_outcomes(shift, delay):
    random = np.random.default_rng(0)
    outcomes = np.lib.stride_tricks.sliding_window_view(random.normal(size=400), 6)[::shift]
    advice = outcomes[:, None] + random.normal(size=(len(outcomes), 3, 6))
    result = streamlearn.replay(advice, outcomes, rule="mlpol")
    assert result.schedule.delay == delay
    assert result.summary == streamlearn.replay(advice, outcomes, rule="mlpol", delay=delay).summary


def test_nights_of_zeros_are_no_overlap():
    outcomes = np.random.default_rng(0).random((60, 6)) * [0, 0, 1, 1, 0, 0]
    assert (
        streamlearn.replay(outcomes[:, None] + np.zeros((2, 1)), outcomes, rule="mlpol").schedule.delay == 0
    )
