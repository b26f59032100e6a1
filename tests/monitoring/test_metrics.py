"""`/metrics` of a real daemon. After a deliberate change, UPDATE_GOLDEN=1 rewrites scrape.txt."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.monitoring.shipped import ROOT
from tests.support.programs import wait_until

GOLDEN = Path(__file__).with_name("scrape.txt")
VARYING = re.compile(
    r"streamlearn_(processing_seconds_(bucket|sum)|(idle|expert_silence)_seconds|journal_(bytes|reach))"
)
SETTINGS = """
broker_stats = false
[limits]
open_rounds = 2
[defaults]
seed = 1
[streams.load]
rule = "mean"
shadow = ["v2"]
"""
HOSTILE = ['a"} 1\nstreamlearn_streams 99', "back\\slash\\n", "\\", "<b>é🙂</b>", "# HELP", "\r\t"]


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def series(daemon, metric, label):
    scraped = samples(daemon.get("/metrics")[1])
    return {s.labels[label]: s.value for s in scraped if s.name == f"streamlearn_{metric}"}


def steady(text):
    """Without what depends on the clock, the machine or the version."""
    lines = []
    for line in re.sub(r'(python|version)="[^"]*"', r'\1="*"', text).splitlines():
        name, _, value = line.rpartition(" ")
        if line.startswith("streamlearn_"):
            lines.append(f"{name} {'*' if VARYING.match(name) else format(float(value), '.6g')}\n")
        elif " streamlearn_" in line:
            lines.append(f"{line}\n")
    return "".join(lines)


@pytest.fixture
def settings(tmp_path):
    return tmp_path / "settings.toml"


@pytest.fixture
def start(start_daemon, broker, settings):
    def start_with(text):
        settings.write_text(text)
        return start_daemon(broker.url, "--config", settings)

    return start_with


@pytest.fixture
def reload(settings):
    def reload_with(daemon, text):
        settings.write_text(text)
        before = daemon.output().count("settings reloaded")
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: daemon.output().count("settings reloaded") > before)

    return reload_with


def test_a_scrape_is_the_golden_one(start, client):
    daemon = start(SETTINGS)
    for round, outcome in enumerate(["up", "up", "down", "sideways"]):
        advice = {"ann": "up", "bob": "down", "cy": "up"}
        client.send("market", {"round": round, "advice": advice, "outcome": outcome})
    client.send("market", {"round": 0, "outcome": "up"})
    client.send("market", {"round": 0, "outcome": "down"})
    client.send("market", "not JSON")
    client.send("early", {"round": 1, "outcome": "up"})
    client.send("load", {"round": 0, "advice": {"ann": 1.5, "bob": 4.5, "v2": 2.5}, "outcome": 2.5})
    client.ask("load", [{"round": round, "advice": {"ann": 1.5}} for round in (1, 2, 3)])
    wait_until(lambda: daemon.metric("processing_seconds_count") == 10)

    scrape = steady(daemon.get("/metrics")[1])
    if os.environ.get("UPDATE_GOLDEN"):
        GOLDEN.write_text(scrape)
    assert scrape == GOLDEN.read_text()


def test_every_metric_is_documented():
    page = (ROOT / "docs/monitoring.md").read_text()
    names = re.findall(r"# TYPE streamlearn_(\w+)", GOLDEN.read_text())
    assert [name for name in names if f"`{name}`" not in page] == []


def test_hostile_names_stay_text(start, client, need):
    promtool, stream = need("promtool", "apt-get install prometheus"), 'x"},y="\\'
    daemon = start("")
    client.ask(stream, {"round": 1, "advice": dict.fromkeys(HOSTILE, "up"), "outcome": "up"})

    assert series(daemon, "expert_rounds_total", "expert") == dict.fromkeys(HOSTILE, 1)
    assert series(daemon, "rounds_total", "stream") == {stream: 1}
    assert daemon.metric("streams") == 1
    scrape = daemon.get("/metrics")[1].encode()
    lint = subprocess.run([promtool, "check", "metrics"], input=scrape, capture_output=True)
    assert lint.returncode == 0, lint.stderr


def test_the_caps_keep_the_oldest_streams_and_the_heaviest_experts(start, reload, client):
    daemon = start("metrics_streams = 2\nmetrics_experts = 1")
    for stream in "cba":
        client.ask(stream, {"round": 1, "advice": {"ann": "no", "bob": "yes", "cy": "no"}, "outcome": "yes"})
    assert series(daemon, "experts_left_out", "stream") == {"c": 2, "b": 2}
    assert series(daemon, "expert_weight", "expert") == {"bob": pytest.approx(1 / (1 + 2 * 0.75))}
    assert daemon.metric("streams_left_out") == 1

    client.send("c", {"delete": True})
    wait_until(lambda: daemon.metric("streams_left_out") == 0)
    assert series(daemon, "rounds_total", "stream") == {"b": 1, "a": 1}

    reload(daemon, "metrics_streams = 1\nmetrics_experts = 0")
    assert series(daemon, "experts_left_out", "stream") == {"b": 3}
    assert series(daemon, "expert_weight", "expert") == {}


def test_counters_carry_on_when_a_stream_relearns(start, reload, client):
    daemon = start('[defaults]\nrule = "mean"')
    client.ask("load", {"round": 1, "advice": {"ann": 0.5, "bob": 2.5}, "outcome": 10.5})
    reload(daemon, '[defaults]\nrule = "mean"\nloss = "absolute"')
    client.ask("load", {"round": 2, "advice": {"ann": 0.5, "bob": 2.5}, "outcome": 3.5})

    assert daemon.metric("loss_total", stream="load") == 9**2 + 2
    assert series(daemon, "expert_loss_total", "expert") == {"ann": 10**2 + 3, "bob": 8**2 + 1}
    assert daemon.metric("recent_loss", stream="load") == (9 + 2) / 2


def test_recent_loss_forgets_and_a_lost_broker_shows(start, client, broker):
    daemon = start("")
    outcomes = ["down"] * 60 + ["up"] * 90
    client.ask("s", [{"round": n, "advice": ["up"], "outcome": o} for n, o in enumerate(outcomes)])
    broker.kill()
    wait_until(lambda: daemon.metric("broker_connected") == 0)

    assert daemon.metric("mistakes_total", stream="s") == 60
    assert daemon.metric("recent_loss", stream="s") == 0.1
    assert daemon.metric("recent_baseline_loss", stream="s") == 0.1


def test_coverage_is_capped_and_its_gap_allows_for_ties(start, client):
    daemon = start('[defaults]\nrule = "mean"')
    advice = {"ann": {f"p{k}": k for k in range(1, 100)}}
    client.ask("high", [{"round": n, "advice": advice, "outcome": 60.5} for n in range(100)])
    assert series(daemon, "quantile_coverage", "level") == {
        **dict.fromkeys(["0.01", "0.13", "0.25", "0.38", "0.5"], 0),
        **dict.fromkeys(["0.62", "0.75", "0.87", "0.99"], 1),
    }
    client.ask("dry", [{"round": n, "advice": [{"p10": 0, "p90": 0}], "outcome": 0} for n in range(100)])
    client.ask("young", {"round": 1, "advice": advice, "outcome": 0})
    assert series(daemon, "coverage_gap", "stream") == {"high": pytest.approx(0.6), "dry": 0}
