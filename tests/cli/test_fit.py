import csv
import json
import math
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from streamlearn.cli.fit import app
from streamlearn.errors import InputError, SettingsError, StreamlearnError
from streamlearn.pac import load_model

SPAM = Path(__file__).parents[1] / "pac" / "spam.csv"


def fit(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


@pytest.fixture
def table(tmp_path):
    def write(*lines, encoding="utf-8"):
        (tmp_path / "table.csv").write_text("\n".join(lines) + "\n", encoding=encoding)
        return tmp_path / "table.csv"

    return write


def test_the_spam_sample_is_fitted_but_too_small_for_a_guarantee(tmp_path):
    result = json.loads(fit("decision-list", SPAM, "--json", "--output", tmp_path / "spam.json").stdout)
    assert (result["examples"], result["training_errors"], result["epsilon"]) == (8, 0, None)
    assert result["rules"][0] == {"feature": "known_sender", "holds": True, "answer": "N"}
    model, rows = load_model(tmp_path / "spam.json"), list(csv.DictReader(SPAM.read_text().splitlines()))
    assert [model.answer(row) for row in rows] == [row["outcome"] for row in rows]
    assert "No guarantee" in fit("decision-list", SPAM).stdout


def test_a_list_is_printed_with_its_guarantee_rounded_up(table):
    rows = ["a,true,N,Go", "a,FALSE,N,Stop", "b,false,Y,Stop", "b,true,Y,Stop", "b,true,N,Go"] * 200
    # (ln 32 + ln 40) / 1000 is 0.007155.
    assert fit("decision-list", table("stream,green,busy,outcome", *rows)).stdout.splitlines() == [
        "if not green then Stop",
        "else if not busy then Go",
        "else Stop",
        "",
        "Training errors: 0 in 1,000 examples.",
        "Guarantee: error at most 0.00716 with confidence 95%, for independent examples (counting bound).",
    ]


def test_when_no_list_fits_it_says_so_and_holds_rows_out(table):
    printed = fit("decision-list", table("a,b,outcome", *["0,0,0", "0,1,1", "1,0,1", "1,1,0"] * 50)).stdout
    assert "No decision list fits all 200 examples." in printed
    assert "in the other 60." in printed


@pytest.mark.parametrize("choice", [("--features", "b*"), ("--ignore", "a")])
def test_columns_can_be_chosen(table, choice):
    result = fit("decision-list", table("a,b,outcome", "0,0,0", "1,1,1"), "--json", *choice)
    assert json.loads(result.stdout)["columns"] == ["b"]


def test_a_threshold_is_read_from_a_european_table(table):
    rows = [f"{degrees},5;7;{'ja' if degrees < 40 else 'nein'}" for degrees in range(100)]
    path = table("Wärme;other;Frost", *rows, ";7;ja", encoding="cp1252")
    options = "--outcome frost --feature wärme --encoding cp1252 --positive ja --estimate midpoint --json"
    run = fit("threshold", path, "--delta", "0.1", *options.split())
    result = json.loads(run.stdout)
    assert (result["comparison"], result["threshold"], result["positive"]) == ("<=", 40, "ja")
    assert result["epsilon"] == pytest.approx((2 * math.log(100) + math.log(20)) / 98)
    assert "incomplete rows left out: 1" in run.stderr


@pytest.mark.parametrize(
    ("command", "lines", "error", "message"),
    [
        ("decision-list", ["a,b", "1,0"], InputError, "no column is named 'outcome'"),
        ("decision-list", ["a,outcome", "1,x", "0,y", "1,z"], InputError, "table.csv: the outcome must"),
        ("decision-list --ignore z", ["a,outcome", "1,0"], SettingsError, "matches no feature"),
        ("decision-list --ignore a", ["a,outcome", "1,0"], SettingsError, "leaves no feature"),
        ("threshold", ["a,b,outcome", "1,2,0"], SettingsError, "--feature, from 'a', 'b'"),
        ("threshold --feature outcome", ["a,outcome", "1,0"], SettingsError, "names the outcome"),
        ("threshold", ["a,outcome", "1,0", "warm,1"], InputError, "holds 'warm'"),
    ],
)
def test_a_mistake_is_named(table, command, lines, error, message):
    with pytest.raises(error, match=message):
        fit(*command.split(), table(*lines))


def test_the_output_must_be_writable_and_not_the_input(table, tmp_path):
    path = table("a,outcome", "1,0")
    with pytest.raises(SettingsError, match="would overwrite"):
        fit("decision-list", path, "--output", path)
    with pytest.raises(StreamlearnError, match="cannot write the model"):
        fit("decision-list", path, "--output", tmp_path / "absent" / "model.json")


def test_the_commands_load_nothing_heavy_until_they_run():
    code = (
        "import sys, streamlearn.cli.fit, streamlearn.cli.simulate;"
        "sys.exit(bool({'numba', 'numpy', 'polars'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
