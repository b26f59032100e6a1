"""A daemon with an empty cache. Its children wait at a gate, so a compilation lasts as long as needed."""

import json
import signal

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, tab
from tests.support.programs import patched, wait_until

IN_A_CHILD = """
import os, pathlib, time
daemon = int(os.environ.setdefault("DAEMON_PID", str(os.getpid())))
if daemon != os.getpid():
    {}
"""
WAIT = 'while not pathlib.Path("{}").exists(): time.sleep(0.02) if os.getppid() == daemon else os._exit(1)'


def numbers(round):
    return {"round": round, "advice": {"ann": round + 0.5}, "outcome": 1.5}


def compiling(daemon):
    return json.loads(daemon.get("/live.json")[1] or "{}").get("compiling")


def test_nothing_else_waits_for_a_rule_and_nothing_is_lost(
    need, start_broker, start_daemon, connect, tmp_path
):
    gate, config = tmp_path / "gate", tmp_path / "settings.toml"
    config.write_text('[defaults]\nrule = "mean"\n')
    env = patched(tmp_path, IN_A_CHILD.format(WAIT.format(gate))) | {
        "NUMBA_CACHE_DIR": str(tmp_path / "cache")
    }
    broker = start_broker("")  # on MQTT 3.1.1 it lets 20 messages go unacknowledged
    daemon = start_daemon(broker.url, "--protocol", "3.1.1", "--config", config, env=env, ready=False)
    client = connect(broker.port)

    with chromium(need("chromium")) as browser, tab(browser) as page:
        wait_until(lambda: "compiling" in daemon.get("/readyz")[1])
        assert daemon.get("/healthz")[0] == 200
        page.goto(daemon.url)
        expect(page.locator(".pill")).to_have_text("Compiling")
        gate.touch()
        daemon.wait_ready()
        gate.unlink()

        for round in range(100):
            client.send("new", numbers(round))
        assert client.ask("old", {"round": 1, "advice": ["up"]})["round"] == 1
        expect(page.locator("#compiling")).to_contain_text("the rule mean for number streams")
        expect(page.locator("h2")).to_contain_text("old")

    daemon.kill()
    daemon.start()
    client.send("new", numbers(100))
    client.send("old", {"round": 2, "advice": ["up"]})
    client.wait_rounds("old", [2])
    assert not client.heard["predictions/new"]
    gate.touch()
    assert [p["round"] for p in client.wait("predictions/new", 101, seconds=120)] == list(range(101))
    gate.unlink()

    config.write_text('[defaults]\nrule = "mean"\n[streams.old]\nrule = "wm"\n')
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: compiling(daemon))
    assert client.ask("new", numbers(101))["round"] == 101
    assert daemon.summaries()["old"]["rule"] == "mean"
    gate.touch()
    wait_until(lambda: "settings reloaded" in daemon.output(), 120)
    assert daemon.summaries()["old"]["rule"] == "wm"


@pytest.mark.parametrize("status", [1, 0], ids=["fails", "cannot fill the cache"])
def test_a_child_that_is_no_help_only_delays_the_stream(broker, client, start_daemon, tmp_path, status):
    env = patched(tmp_path, IN_A_CHILD.format(f"os._exit({status})"))
    daemon = start_daemon(
        broker.url, "--rule", "mean", env=env | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    )
    assert client.ask("s", numbers(1))["prediction"] == 1.5
    assert ("process failed" in daemon.output()) == bool(status)
