import json
import signal

import pytest

from tests.support.programs import cli, summaries, wait_until

VOTE = {"ann": "up", "bob": "down"}


@pytest.mark.parametrize(("protocol", "stop"), [("5", signal.SIGTERM), ("3.1.1", signal.SIGINT)])
def test_all_five_topics_and_a_clean_stop(broker, client, start_daemon, protocol, stop):
    daemon = start_daemon(broker.url, "--protocol", protocol, "--client-id", "one", "--rule", "wm")
    assert client.wait("status/one") == ["online"]
    assert client.ask("eu/de", {"round": 17, "advice": VOTE}) == {
        "round": 17,
        "prediction": "down",
        "probabilities": {"up": 0.5, "down": 0.5},
    }
    batch = [{"round": 17, "outcome": "up"}, {"round": 18, "advice": 1}, {"round": "x", "advice": VOTE}]
    assert [(p["round"], p["prediction"]) for p in client.ask("eu/de", batch)] == [("x", "up")]
    assert [(r["reason"], r["round"]) for r in client.wait("rejected/eu/de")] == [("bad_message", 18)]
    state = daemon.summaries()["eu/de"] | {"latest": client.predictions("eu/de")[-1]}
    wait_until(lambda: client.heard["state/eu/de"][-1:] == [state])
    assert daemon.metric("mistakes_total", stream="eu/de") == 1

    client.send("eu/de", {"delete": True})
    wait_until(lambda: client.heard["state/eu/de"][-1] == "")
    assert daemon.metric("mistakes_total", stream="eu/de") is None
    assert daemon.stop(stop) == 0
    assert client.wait("status/one", 2) == ["online", "offline"]
    assert [json.loads(line)["event"] for line in daemon.output().splitlines()][-1] == "stopped"


def test_a_flood_of_junk_floods_no_log_and_the_next_round_is_answered(broker, client, start_daemon):
    daemon = start_daemon(broker.url, env={"STREAMLEARN_LIMITS_PAYLOAD": "1KB"})
    for _ in range(1_000):
        client.send("s", b"\xff not json")
    client.send("s", b" " * 3_000_000)
    assert client.ask("s", {"round": 1, "advice": VOTE})["round"] == 1
    assert [r["reason"] for r in client.wait("rejected/s", 1_001)] == ["bad_json"] * 1_000 + ["too_large"]
    assert daemon.metric("rejected_total", reason="bad_json") == 1_000
    assert len(daemon.output().splitlines()) < 40


def test_an_answer_too_large_for_the_broker_is_split(start_broker, start_daemon, connect):
    broker = start_broker("max_packet_size 5000\n")
    start_daemon(broker.url)
    client = connect(broker.port)
    client.send("s", [{"round": round, "advice": ["up"]} for round in range(120)])
    wait_until(lambda: sum(map(len, client.heard["predictions/s"])) == 120)
    assert len(client.heard["predictions/s"]) > 1
    assert [p["round"] for part in client.heard["predictions/s"] for p in part] == list(range(120))


def test_sighup_reloads_and_a_broken_file_leaves_the_old_settings(broker, client, start_daemon, tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text('[defaults]\nrule = "wm"\n')
    daemon = start_daemon(broker.url, "--config", config)
    client.ask("s", {"round": 1, "advice": VOTE, "outcome": "up"})
    config.write_text('[defaults]\nrulle = "halving"\n')
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "rulle" in daemon.output())
    assert client.ask("s", {"round": 2, "advice": VOTE})["probabilities"]["up"] == pytest.approx(2 / 3)
    config.write_text('[defaults]\nrule = "halving"\n')
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "settings reloaded" in daemon.output())
    assert client.ask("s", {"round": 3, "advice": VOTE})["probabilities"] == {"up": 1}


def test_a_deadline_that_passes_while_it_is_down_is_met_after_the_restart(
    broker, client, start_daemon, tmp_path
):
    config = tmp_path / "settings.toml"
    config.write_text('[defaults]\nwait_for = ["a", "b"]\ndeadline = "1s"\nrule = "mean"\n')
    daemon = start_daemon(broker.url, "--config", config)
    client.send("s", {"round": 1, "advice": {"a": 0.25}})
    assert client.ask("s", [{"round": 2, "advice": {"a": 0.25}}, {"round": 2, "advice": {"b": 0.75}}]) == [
        {"round": 2, "prediction": 0.5}
    ]
    daemon.kill()
    daemon.start()
    wait_until(lambda: {"round": 1, "prediction": 0.25} in client.heard["predictions/s"])


def test_a_retained_value_is_advice_and_a_queued_one_is_not(broker, client, start_daemon, tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text(
        '[streams.s]\nevery = "100ms"\nrule = "mean"\noutcome.topic = "meter"\nexperts.m.topic = "f/+"\n'
    )
    client.publish("f/retained", "1000", retain=True).wait_for_publish()
    daemon = start_daemon(broker.url, "--config", config)
    assert client.wait("predictions/s")[0]["prediction"] == 1000
    daemon.kill()
    client.publish("f/retained", "100", retain=True)
    client.publish("f/queued", "500").wait_for_publish()
    daemon.start()
    client.publish("f/live", "20")
    wait_until(lambda: client.predictions("s")[-1]["prediction"] == 60)

    shown = cli("check", "--config", config, "--broker", broker.url, "--seconds", 0.3).stdout
    assert all(part in shown for part in ("m/retained", "100 (retained", "nothing in 0.3 s"))
    client.publish("meter", '{"watts": 5}', retain=True).wait_for_publish()
    assert (
        "set path"
        in cli("check", "--config", config, "--broker", broker.url, "--seconds", 0.3, status=1).stdout
    )


def test_two_daemons_equal_one_and_a_stream_moves_with_its_state(broker, client, start_daemon, tmp_path):
    market = [json.loads(line) for line in cli("simulate", "market", "--rounds", 200).stdout.splitlines()]
    lines = [
        json.dumps({**line, "stream": name}) + "\n" for line in market for name in ("eu/de", "eu/fr", "us/ny")
    ]
    one = start_daemon(broker.url, "--streams", "eu/#", "--streams", "eu/de", "--seed", 4, name="one")
    two = start_daemon(broker.url, "--streams", "us/#", "--seed", 4, name="two")
    cli("publish", "-", "--broker", broker.url, input="".join(lines[:300]))
    assert (list(one.summaries()), one.metric("duplicates_total")) == (["eu/de", "eu/fr"], 0)

    assert one.stop() == two.stop() == 0
    cli("move", "--stream", "eu/fr", "--state-dir", one.state_dir, "--to", two.state_dir)
    one = start_daemon(broker.url, "--streams", "eu/de", "--seed", 4, name="one")
    two = start_daemon(broker.url, "--streams", "us/#", "--streams", "eu/fr", "--seed", 4, name="two")
    cli("publish", "-", "--broker", broker.url, input="".join(lines))
    assert list(one.summaries()) == ["eu/de"]
    assert one.summaries() | two.summaries() == summaries("replay", "-", "--seed", 4, input="".join(lines))
    assert one.metric("rejected_total", reason="not_served") == 0
    cli("delete", "--stream", "eu/de", "--state-dir", one.state_dir, status=1)
    one.stop()
    cli("delete", "--stream", "eu/de", "--state-dir", one.state_dir)
    assert one.summaries() == {}
