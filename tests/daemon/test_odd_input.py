"""Input, caches, clocks and reloads that a daemon must outlive."""

import signal

from tests.support.programs import wait_until

HUGE = 89441000300012345678


def test_what_was_accepted_is_the_same_after_a_stop_and_a_kill(broker, client, start_daemon):
    daemon = start_daemon(broker.url)
    sent = {
        "labels": {"round": 1, "advice": {"a": "up", "b": "down", "c": HUGE}, "outcome": HUGE},
        "odds": {"round": 1, "advice": {"a": {"H": float("nan"), "A": 1.0}, "b": {"H": 1}}, "outcome": "A"},
    }
    client.send("labels", {"round": "early", "outcome": 2 * 10**19})
    client.send("labels", b"[" + b"0," * 3_900_000 + b"0]")
    first = {name: client.ask(name, message) for name, message in sent.items()}
    before = daemon.summaries()
    assert (before["labels"]["experts"]["c"]["loss"], list(before["odds"]["experts"])) == (0, ["b"])
    for end in (daemon.kill, daemon.stop):
        end()
        daemon.start()
        assert {name: client.ask(name, message) for name, message in sent.items()} == first
        assert daemon.summaries() == before
    assert daemon.metric("rejected_total", reason="too_large") == 1
    assert daemon.metric("rejected_total", reason="conflict") == 0


def test_an_emptied_cache_is_filled_again(broker, client, start_daemon, tmp_path):
    daemon = start_daemon(broker.url, "--rule", "mean", env={"NUMBA_CACHE_DIR": str(tmp_path / "cache")})
    daemon.stop()
    assert [path.write_bytes(b"") for path in (tmp_path / "cache").rglob("*.nb?")]
    daemon.start()
    assert client.ask("s", {"round": 1, "advice": ["up"]})["prediction"] == "up"


def test_ticks_go_on_after_the_clock_was_a_day_ahead(broker, client, start_daemon, tmp_path):
    ahead = tmp_path / "ahead"
    (tmp_path / "sitecustomize.py").write_text(
        "import os, time\nnow = time.time\n"
        f"time.time = lambda: now() + 86400 * os.path.exists({str(ahead)!r})\n"
    )
    (config := tmp_path / "settings.toml").write_text(
        '[streams.s]\nevery = "100ms"\nrule = "mean"\noutcome.topic = "meter"\nexperts.a.topic = "a"\n'
    )
    daemon = start_daemon(broker.url, "--config", config, env={"PYTHONPATH": str(tmp_path)})
    client.publish("a", "20.5")
    rounds = lambda: [one["round"] for one in client.wait("predictions/s")]  # noqa: E731
    today = rounds()[0][:13]
    ahead.touch()
    wait_until(lambda: rounds()[-1][:10] > today[:10])
    ahead.unlink()
    wait_until(lambda: rounds()[-1][:13] < max(rounds())[:13])
    assert "the clock went back" in daemon.output()


def test_a_reload_past_the_limit_of_streams_changes_nothing(broker, client, start_daemon, tmp_path):
    (config := tmp_path / "settings.toml").write_text("[limits]\nstreams = 1\n")
    daemon = start_daemon(broker.url, "--config", config)
    client.ask("s", {"round": 1, "advice": ["up", "down"]})
    mapped = '[streams.m]\nevery = "1s"\noutcome.topic = "meter"\nexperts.a.topic = "a"\n'
    config.write_text(f'[limits]\nstreams = 1\n[streams.s]\nrule = "wm"\n{mapped}')
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "limits.streams = 1" in daemon.output())
    client.publish("a", "20.5")
    assert "expert" in client.ask("s", {"round": 2, "advice": ["up", "down"]})
    assert {name: one["rule"] for name, one in daemon.summaries().items()} == {"s": "rwm"}


def test_a_dead_sensors_remarks_are_grouped_with_a_count(broker, client, start_daemon):
    start_daemon(broker.url, "--rule", "mean")
    for round in range(300):
        client.send("s", {"round": round, "advice": {"a": 1.5, "b": 2.5, "dead": "n/a"}})
    wait_until(lambda: sum(one.get("count", 1) for one in client.heard["rejected/s"]) == 300)
    assert len(client.heard["rejected/s"]) < 30
