import json

import pytest
import typer
from typer.testing import CliRunner

from streamlearn.cli.samples import samples
from streamlearn.errors import SettingsError


def run(arguments):
    app = typer.Typer()
    app.command()(samples)
    return CliRunner().invoke(app, arguments.split(), catch_exceptions=False)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--epsilon 0.001 --delta 0.01 --threshold", 4606),
        ("--epsilon 0.1 --delta 0.05 --hypotheses 1000", 100),
        ("--epsilon 0.1 --delta 0.05 --hypotheses 1e400", 9241),
        ("--epsilon 0.1 --delta 0.05 --bits 10", 100),
        ("--epsilon 0.1 --delta 0.05 --bits 0", 30),
        ("--epsilon 0.1 --delta 0.05 --decision-list 5", 148),
        ("--epsilon 0.1 --delta 0.05 --decision-list 5 --unknowns", 258),
        ("--epsilon 0.1 --delta 0.05 --decision-list 10000", 959_749),
    ],
)
def test_the_number_of_examples(arguments, expected):
    assert json.loads(run(f"{arguments} --json").stdout) == {"samples": expected}


def test_the_threshold_count_states_its_assumptions():
    assert run("--epsilon 0.001 --delta 0.01 --threshold").stdout.splitlines() == [
        "4,606 examples: error at most 0.001 with confidence 99%",
        "Assumes independent examples, no noise, a known direction, the smallest-positive estimate.",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--epsilon 0.1 --delta 0.1", "exactly one"),
        ("--epsilon 0.1 --delta 0.1 --threshold --bits 0", "exactly one"),
        ("--epsilon 0.1 --delta 0.1 --threshold --unknowns", "goes with --decision-list"),
        ("--epsilon 0 --delta 0.1 --threshold", "epsilon must be above 0"),
        ("--epsilon 0.1 --delta nan --threshold", "delta must be above 0"),
        ("--epsilon 1e-320 --delta 0.1 --threshold", "raise epsilon"),
        ("--epsilon 0.1 --delta 0.1 --hypotheses many", "from 1 up"),
    ],
)
def test_wrong_usage_is_named(arguments, message):
    with pytest.raises(SettingsError, match=message):
        run(arguments)
