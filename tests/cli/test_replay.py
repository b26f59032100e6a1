import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from tests.support.programs import cli, summaries

ROOT = Path(__file__).parents[2]
TABLE = "round,stream,a,b,outcome\n" + "".join(
    f"{t},{name},{t % 5}.5,{'' if t % 4 == 0 else t % 3},{t % 7}\n" for t in range(60) for name in ("x", "y")
)


def lines(*messages):
    return "".join(json.dumps(message) + "\n" for message in messages)


def test_help_imports_nothing_heavy():
    code = "from streamlearn.cli import app; app(['--help'], standalone_mode=False)"
    code += "; import sys; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "typer" in loaded
    assert not {"numba", "numpy", "polars"} & set(loaded)


@pytest.mark.parametrize("schedule", [[], ["--delay", 3], ["--block", 8]])
def test_bulk_and_message_by_message_agree_to_the_bit(tmp_path, schedule):
    bulk, single = tmp_path / "bulk.jsonl", tmp_path / "single.jsonl"
    expected = summaries("replay", "-", *schedule, "--output", bulk, input=TABLE)
    assert (
        summaries("replay", "-", *schedule, "--output", single, "--state-dir", tmp_path / "s", input=TABLE)
        == expected
    )
    assert bulk.read_text() == single.read_text()
    assert expected["y"]["rounds"] == 60


def test_the_table_shows_each_experts_rounds_and_names_stay_text():
    shown = cli("replay", "-", "--rule", "WM", input="[bold]x,y,outcome\nup,down,up\n,down,up\n").stdout
    assert ["[bold]x", "0.6667", "1", "0", "1"] in [line.split() for line in shown.splitlines()]


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text('\ufeff[defaults]\nrule = "mean"\n[streams."y"]\nrule = "boa"\n')

    def rules(*flags, **env):
        found = summaries("replay", "-", "--config", config, *flags, input=TABLE, env=env)
        return [summary["rule"] for summary in found.values()]

    assert rules() == ["mean", "boa"]
    assert rules(STREAMLEARN_RULE="mlpol") == ["mlpol", "mlpol"]
    assert rules("--rule", "ewa", STREAMLEARN_RULE="mlpol") == ["ewa", "ewa"]


@pytest.mark.parametrize(
    ("text", "flags", "status", "cause"),
    [
        (TABLE, ["--rule", "rwm", "--loss", "square"], 2, "do not go together"),
        (TABLE, ["--epsilon", 3], 2, "epsilon"),
        (TABLE, ["--config", "missing.toml"], 2, "missing.toml"),
        ("a,b,outcome\n3,7,3\n7,7,3\n", [], 1, "--kind"),
        (lines({"round": 1, "advice": [3, 7]}, {"round": 1, "outcome": 3}), [], 1, "--kind"),
        ("a,b,outcome\nup,down,up\n", ["--rule", "boa"], 1, "label"),
        ("a,b,outcome\n1.5,2,1\n1.5,2,oops\n", [], 1, "line 3"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(text, flags, status, cause):
    (line,) = [
        x
        for x in cli("replay", "-", *flags, input=text, status=status).stderr.splitlines()
        if "compiling" not in x
    ]
    assert cause in line


def test_repeats_and_conflicts_in_a_recording_are_told():
    first = {"round": 1, "advice": {"a": "up"}, "outcome": "up"}
    done = cli("replay", "-", "--json", input=lines(first, first, {**first, "outcome": "down"}))
    assert json.loads(done.stdout)["streams"]["default"]["rounds"] == 1
    assert "line 3" in done.stderr
    assert "repeat" in done.stderr


def test_rounds_held_for_their_kind_are_in_the_output(tmp_path):
    text = lines({"round": 1, "advice": [3, 7]}, {"round": 2, "advice": [3.5, 7.5]})
    cli("replay", "-", "--rule", "mean", "--output", tmp_path / "out.csv", input=text)
    assert (tmp_path / "out.csv").read_text().split()[1:] == ["default,1,5.0", "default,2,5.5"]


def test_a_recordings_times_drive_deadlines_and_ticks(tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text(
        '[defaults]\nrule = "mean"\n[streams.joined]\nwait_for = 2\ndeadline = "1s"\n'
        '[streams.clocked]\nevery = "10s"\noutcome.topic = "meter"\nexperts.f.topic = "forecast"\n'
    )
    start = 1_750_000_000
    text = lines(
        {"stream": "joined", "round": 1, "advice": {"a": 1.5}, "outcome": 1, "time": start + 1},
        {"stream": "joined", "round": 1, "advice": {"b": 9.5}, "time": start + 3},
        {"topic": "forecast", "payload": "7", "time": start + 4},
        {"topic": "meter", "payload": "9", "time": start + 20},
    )
    found = summaries("replay", "-", "--config", config, input=text)
    assert {name: (s["rounds"], s["loss"]) for name, s in found.items()} == {
        "joined": (1, 0.25),
        "clocked": (1, 4),
    }


def test_a_fitted_model_is_an_expert_and_sleeps_without_its_features(tmp_path):
    table = "size,noise,outcome\n" + "Y,Y,spam\nN,Y,ham\nY,N,spam\nN,N,ham\n" * 20
    cli("fit", "decision-list", "-", "--output", tmp_path / "spam.json", input=table)
    config = tmp_path / "settings.toml"
    config.write_text('[streams.default]\nexperts.model = { model = "spam.json" }\n')
    text = lines(
        {"round": 1, "features": {"size": True}, "advice": {"me": "ham"}, "outcome": "spam"},
        {"round": 2, "features": {"noise": 1}, "advice": {"me": "ham"}, "outcome": "ham"},
    )
    experts = summaries("replay", "-", "--config", config, input=text)["default"]["experts"]
    assert {name: (e["rounds"], e["loss"]) for name, e in experts.items()} == {"me": (2, 1), "model": (1, 0)}
    experts = summaries("replay", "-", "--config", config, input=table)["default"]["experts"]
    assert {name: (e["rounds"], e["loss"]) for name, e in experts.items()} == {"model": (80, 0)}


def test_the_demo_runs_end_to_end_on_the_embedded_broker():
    shown = cli("demo", "--rounds", 200).stdout
    assert all(
        part in shown
        for part in ("/metrics", "--stream mine --answers\n", "market: 200 rounds", "against a bound")
    )


def test_the_published_schema_is_current_and_fits_the_messages():
    schema = json.loads(cli("schema").stdout)
    assert schema == json.loads((ROOT / "docs/messages.schema.json").read_text())
    jsonschema.validate([{"round": 17, "advice": {"ann": "up"}}, {"round": "17", "outcome": 1.5}], schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"round": 1.5}, schema)


@pytest.mark.parametrize("schedule", [[], ["--delay", 2]])
def test_rounds_of_one_day_and_their_weights_agree_on_both_paths(tmp_path, schedule):
    table = "date,=a,b,outcome\n" + "".join(
        f"2025-01-{1 + t // 3 if t < 30 else t - 19:02},{t % 5}.5,{'' if t < 2 else t % 3},{t % 7}\n"
        for t in range(40)
    )
    written = []
    for path in ([], ["--state-dir", tmp_path / "state"]):
        files = ["--output", tmp_path / "p.csv", "--weights", tmp_path / "w.csv"]
        cli("replay", "-", "--rule", "mlpol", *schedule, *files, *path, input=table)
        written.append([(tmp_path / name).read_text().split() for name in ("p.csv", "w.csv")])
    assert written[0] == written[1]
    assert written[0][1][:4] == [
        "stream,round,'=a,b",
        "default,2025-01-01,1.0,0.0",
        "default,2025-01-01#2,1.0,0.0",
        "default,2025-01-01#3,0.5,0.5",
    ]


def test_a_round_that_holds_most_of_the_loss_is_named_and_may_be_declared_missing():
    table = "a,b,outcome\n" + "20.5,21.5,20\n" * 9 + "20.5,21.5,-99999.0\n"
    assert (
        "100% of the loss of stream 'default' (the widest miss is on line 11"
        in cli("replay", "-", input=table).stderr
    )
    done = cli("replay", "-", "--rule", "mean", "--missing", -99999, input=table)
    assert "of the loss" not in done.stderr
    assert "RMSE" in done.stdout
    assert ["b", "0.5000", "9", "20.25", "-11.25", "1.5", "1.5"] in [
        line.split() for line in done.stdout.splitlines()
    ]


def test_whole_numbers_with_a_unit_are_numbers_and_names_alike_are_noted():
    done = cli("replay", "-", "--json", input="stream,a,outcome\nNorth,21 °C,22 °C\nnorth,21 °C,23 °C\n")
    assert [one["mae"] for one in json.loads(done.stdout)["streams"].values()] == [1, 2]
    assert "'North' and 'north' are kept apart" in done.stderr
