"""Quantiles through tables, frames, the command line and `compare`."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import streamlearn
from streamlearn import InputError
from tests.support.programs import cli

LEVELS = [0.1, 0.5, 0.9]


def made_up(rounds=60):
    rng = np.random.default_rng(0)
    outcomes = rng.normal(20, 3, rounds)
    medians = outcomes[:, None] + rng.normal([-1, 1], 1, (rounds, 2))
    return medians[:, :, None] + np.array([-1.5, 0, 2]), outcomes


@pytest.fixture
def table(tmp_path):
    advice, outcomes = made_up()
    rows = [f"{t},{i},{LEVELS[k]},{x},{outcomes[t]}" for (t, i, k), x in np.ndenumerate(advice)]
    (path := tmp_path / "long.csv").write_text("\n".join(["round,expert,quantile,advice,outcome", *rows, ""]))
    return path


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("stored", [False, True])
def test_a_long_table_gives_what_the_array_gives(table, tmp_path, suffix, stored):
    output, store = tmp_path / f"out.{suffix}", ["--state-dir", tmp_path / "state"] * stored
    cli("replay", table, "--delay", 2, "--output", output, *store)
    found = getattr(pl, f"read_{suffix}")(output)
    assert found.columns == ["stream", "round", "prediction", "q0.1", "q0.5", "q0.9"]
    expected = streamlearn.replay(*made_up(), quantiles=LEVELS, delay=2).quantiles
    assert found[:, 3:].to_numpy().tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("row", "remark"),
    [("1.5,3", "line 362: '1.5' is not a level"), ("0.7,soon", "line 362: 'soon' is not a number")],
)
def test_a_bad_row_puts_its_expert_to_sleep(table, row, remark):
    table.write_text(f"{table.read_text()}5,1,{row},\n")
    done = cli("replay", table, "--json")
    assert remark in done.stderr
    assert [one["rounds"] for one in json.loads(done.stdout)["streams"]["default"]["experts"].values()] == [
        60,
        59,
    ]


def test_compare_gives_coverage_and_the_best_mix(table, tmp_path):
    report = tmp_path / "report.html"
    [comparison] = json.loads(cli("compare", table, "--json", "--jobs", 1, "--report", report).stdout)[
        "comparisons"
    ]
    ranking = {one["name"]: one for one in comparison["ranking"]}
    advice, outcomes = made_up()
    shares = np.linspace(0, 1, 2_001)[:, None, None]
    errors = shares * advice[:, 0] + (1 - shares) * advice[:, 1] - outcomes[:, None]
    losses = (((errors > 0) - np.array(LEVELS)) * errors).mean((1, 2))
    assert ranking["best fixed mix"]["mean_loss"] == pytest.approx(losses.min(), rel=1e-4)
    assert ranking["best expert"]["mean_loss"] == pytest.approx(min(losses[0], losses[-1]))
    assert list(ranking["mean"]["coverage"].values()) == pytest.approx((errors[1_000] >= 0).mean(0))
    assert "pinball" in report.read_text()


def test_the_flag_adds_a_band_to_a_wide_table(tmp_path):
    advice, outcomes = made_up()
    pl.DataFrame({"a": advice[:, 0, 1], "b": advice[:, 1, 1], "outcome": outcomes}).write_csv(
        path := tmp_path / "in.csv"
    )
    flags = path, "--rule", "mlpol", "--quantiles", "0.9,0.1"
    assert "at q0.9" in cli("replay", *flags, "--output", output := tmp_path / "out.csv").stdout
    assert pl.read_csv(output)["q0.1"].is_null().to_list() == [True] * 5 + [False] * 55
    printed = cli("compare", *flags).stdout
    assert "--quantiles 0.1,0.9" in printed and "quantiles = [0.1, 0.9]" in printed


def test_a_frame_gets_its_band_as_a_frame_and_carries_on():
    advice, outcomes = made_up()
    days = pd.date_range("2025-01-01", periods=60)
    frame = pd.DataFrame(advice[:, :, 1], days, ["a", "b"])
    whole = streamlearn.replay(frame, pd.Series(outcomes, days), quantiles=[0.1, 0.9])
    assert (list(whole.quantiles.columns), whole.quantiles.index.equals(days)) == (["q0.1", "q0.9"], True)
    learner = streamlearn.replay(frame[:-1], outcomes[:-1], quantiles=[0.1, 0.9]).learner
    assert (
        list(learner.predict("last", frame.iloc[-1]).quantiles.values()) == whole.quantiles.iloc[-1].tolist()
    )
    in_polars = streamlearn.replay(
        pl.DataFrame(frame.to_dict("list")), outcomes, quantiles=[0.1, 0.9]
    ).quantiles
    assert in_polars["q0.9"].null_count() == 5


def test_an_array_may_cross_sleep_and_lack_a_level():
    advice, outcomes = made_up()
    advice[10, 0], advice[20, 1], advice[30], advice[40, 0, 1] = (
        advice[10, 0, ::-1].copy(),
        np.nan,
        np.nan,
        np.nan,
    )
    result = streamlearn.replay(advice, outcomes, quantiles=LEVELS, rule="mean")
    assert np.isnan(result.quantiles[30]).all()
    assert result.quantiles[10] == pytest.approx(np.sort(advice[10]).mean(0))
    assert result.quantiles[20].tolist() == advice[20, 0].tolist()
    assert result.predictions[40] == pytest.approx((np.nanmean(advice[40, 0]) + advice[40, 1, 1]) / 2)
    with pytest.raises(InputError, match="2 distinct levels were given for 3 values"):
        streamlearn.replay(advice, outcomes, quantiles=[0.1, 0.9])
