import json
import shlex
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from streamlearn.backtest.compare import compilers, workers
from streamlearn.cli import app
from streamlearn.compiled import loop
from streamlearn.errors import InputError, SettingsError
from streamlearn.learner.model.method import RULE_NAMES
from streamlearn.recordings.recording import Recording
from tests.support.programs import cli, wait_until

NUMBERS = Path(__file__).parents[2] / "rules" / "reference" / "numbers.csv"
ODD_NAME = 'eu/"é"\\[x]'


def run(*arguments, input=None):
    done = CliRunner().invoke(app, [str(word) for word in arguments], input=input, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def compare(*arguments, **options):
    return json.loads(run("compare", *arguments, "--json", **options).stdout)["comparisons"]


def replay(*arguments):
    return json.loads(run("replay", *arguments, "--json").stdout)["streams"]


def pooled(summaries, field="expected_loss"):
    return sum(one[field] for one in summaries) / sum(one["rounds"] for one in summaries)


def losses(comparison, role="rule"):
    return {one["name"]: one["mean_loss"] for one in comparison["ranking"] if one["role"] == role}


@pytest.fixture(autouse=True)
def small_work_needs_no_pool(monkeypatch):
    monkeypatch.setattr(workers, "_POOL_SECONDS", np.inf)


@pytest.fixture
def mixed(tmp_path):
    """Streams of every kind in one recording, with late outcomes."""
    random, lines = np.random.default_rng(1), []
    for round in range(30):
        for stream, draw, outcome in (
            ("load", lambda: random.normal(50, 5), random.normal(50)),
            (ODD_NAME, lambda: random.normal(5, 1), random.normal(5)),
            ("trend", lambda: random.choice(["up", "down"]), "up"),
            ("match", lambda: dict(zip("HA", random.dirichlet([2, 2]), strict=True)), "H"),
        ):
            lines.append({"stream": stream, "round": round, "advice": {name: draw() for name in "abc"}})
            lines.append({"stream": stream, "round": round - 2, "outcome": outcome})
    (tmp_path / "mixed.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return tmp_path / "mixed.jsonl"


def test_every_rule_scores_as_replay_does_and_the_best_wins():
    [found] = compare(NUMBERS, "--delay", 2)
    rules = ("auto", "mlpol", "mlprod", "boa", "ewa", "fixed-share", "ridge", "mean")
    expected = {rule: pooled(replay(NUMBERS, "--delay", 2, "--rule", rule).values()) for rule in rules}
    assert losses(found) == expected
    assert losses(found, "baseline") == {"plain mean": pytest.approx(expected["mean"])}
    assert found["winner"] == min(expected, key=expected.get)
    ranked = [one["mean_loss"] for one in found["ranking"]]
    assert ranked == sorted(ranked)


def test_kinds_are_ranked_apart_and_draws_by_their_expected_loss(mixed):
    by_kind = {found["kind"]: found for found in compare(mixed)}
    assert {kind: found["rounds"] for kind, found in by_kind.items()} == {
        "number": 56,
        "label": 28,
        "distribution": 28,
    }
    trend = replay(mixed)["trend"]
    assert losses(by_kind["label"])["rwm"] == trend["expected_loss"] / 28 != trend["loss"] / 28


def test_the_pasted_toml_gives_each_winner_its_figure(mixed, tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text('[streams.load]\nquantile = 0.9\n[streams.trend]\nkind = "label"\nepsilon = 0.1\n')
    comparisons = compare(mixed, "--config", config)
    assert {found["loss_name"] for found in comparisons} == {"pinball", "square", "zero-one", "brier"}
    config.write_text("".join(found["toml"] for found in comparisons))
    played = replay(mixed, "--config", config)
    for found in comparisons:
        [summary] = [played[one["stream"]] for one in found["streams"]]
        assert (summary["rule"], pooled([summary])) == (found["winner"], losses(found)[found["winner"]])


def test_the_text_ends_with_settings_that_reproduce_the_winner(tmp_path):
    flags = "--quantile", 0.9, "--eta", 1e-05, "--epsilon", 0.1
    [found], text = compare(NUMBERS, *flags), run("compare", NUMBERS, *flags).stdout
    assert text.endswith(found["toml"])
    assert found["flags"] in text
    assert tomllib.loads(found["toml"])["defaults"].keys() <= {"rule", "loss", "quantile", "eta"}
    (tmp_path / "settings.toml").write_text(found["toml"])
    for pasted in (shlex.split(found["flags"]), ("--config", tmp_path / "settings.toml")):
        assert pooled(replay(NUMBERS, *pasted).values()) == losses(found)[found["winner"]]
    assert losses(compare(NUMBERS, "--config", tmp_path / "settings.toml")[0]).keys() == losses(found).keys()


def test_streams_of_one_name_in_two_files_are_two_streams():
    second = "a,b,outcome\n1.5,4.5,2.5\n2.5,4.5,2.5\n"
    [alone], [both] = compare(NUMBERS), compare(NUMBERS, "-", input=second)
    assert [(one["file"], one["best_expert"]) for one in both["streams"]] == [
        (str(NUMBERS), "c"),
        ("standard input", "a"),
    ]
    best = losses(alone, "hindsight")["best expert"]
    assert losses(both, "hindsight")["best expert"] == pytest.approx((240 * best + 1) / 242)


@pytest.mark.parametrize("flags", [(), ("--rule", "ridge")])
def test_a_rule_over_its_limit_is_left_out(flags):
    table = ",".join(f"e{n}" for n in range(201)) + ",outcome\n" + "1.5," * 201 + "1.5\n"
    [found] = compare("-", *flags, input=table)
    assert list(found["left_out"]) == ["ridge"]
    assert (len(losses(found)), found["winner"]) == ((0, None) if flags else (7, "auto"))


def test_a_pool_gives_the_same_result_with_streams_split_among_its_processes(mixed):
    arguments = "compare", "-", "--rule", "mlpol", "--json"
    pool = cli(*arguments, "--jobs", 7, input=mixed.read_text())
    assert pool.stdout == run(*arguments, input=mixed.read_text()).stdout


def test_the_report_holds_the_ranking_and_says_what_it_leaves_out(mixed, tmp_path):
    done = run("compare", mixed, "--switches", 3, "--report", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "best sequence, 3 switches" in page
    assert "the report leaves out the 28 rounds of labels" in page
    assert "the report leaves out the 28 rounds of labels" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ((NUMBERS, NUMBERS), SettingsError, "given twice"),
        ((NUMBERS, "--jobs", 2, "--scheduler", "127.0.0.1:1"), SettingsError, "not both"),
        (("rounds.csv", "--report", "rounds.csv"), SettingsError, "write over"),
        (("missing.csv",), InputError, "missing.csv: cannot be read"),
        (("-",), InputError, "nothing to compare"),
        (("-", "--outcome", "price"), InputError, "^standard input"),
    ],
)
def test_a_mistake_names_its_cause(arguments, error, cause):
    with pytest.raises(error, match=cause):
        run("compare", *arguments, input="a,b,outcome\n1.5,2.5,\n")


def test_a_file_is_read_once(monkeypatch):
    reads, read = [], Recording._read_chunks
    monkeypatch.setattr(Recording, "_read_chunks", lambda *arguments: reads.append(1) or read(*arguments))
    assert len(losses(compare(NUMBERS)[0])) > 5 and len(reads) == 1


def test_the_other_rules_are_compiled_beside_the_first(monkeypatch):
    compiled, going_on = [], threading.Event()
    monkeypatch.setattr(compilers, "load_loop", lambda rule, *_: going_on.wait(60) and compiled.append(rule))
    with closing(compilers.Compilers(lambda: ThreadPoolExecutor(1))) as others, others:
        loop.compile_elsewhere("auto", "number", False)
        loop.compile_elsewhere("mlpol", "number", False)  # which they have not started, and now leave to us
        going_on.set()
        wait_until(lambda: not others.are_busy())
    assert sorted(compiled) == sorted(set(RULE_NAMES) - {"auto", "mlpol"})
