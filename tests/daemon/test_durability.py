"""Real processes and a real Mosquitto, mistreated."""

import json
import resource
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.support.chaos import survive
from tests.support.programs import Mosquitto, cli, patched, summaries, wait_until

VOTE = {"ann": "up", "bob": "down"}


def whole(round):
    return {"round": round, "advice": VOTE, "outcome": "up" if round % 3 else "down"}


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_kills_restarts_and_cuts_change_nothing(need, tmp_path, protocol):
    need("mosquitto")
    happened = survive(tmp_path, kills=3, broker_kills=1, cuts=2, seed=1, flags=["--protocol", protocol])
    assert happened["broker_sessions_lost"] == 1


@pytest.mark.parametrize("broker", ["nats"], indirect=True)
def test_kills_and_cuts_change_nothing_on_nats(broker, tmp_path):
    flags = ["--protocol", "3.1.1"]
    happened = survive(tmp_path, 3, 0, 2, seed=1, flags=flags, broker=broker, in_order=False)
    assert happened["duplicates"] == 0


@pytest.mark.rabbitmq
@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
@pytest.mark.parametrize("broker", ["rabbitmq"], indirect=True)
def test_kills_and_cuts_change_nothing_on_rabbitmq(broker, tmp_path, protocol):
    happened = survive(tmp_path, 5, 0, 3, seed=1, flags=["--protocol", protocol], broker=broker)
    assert happened["duplicates"] == 0


def test_it_starts_before_its_broker(need, running, start_daemon, connect, tmp_path):
    need("mosquitto")
    broker = Mosquitto(tmp_path)
    daemon = start_daemon(broker.url, ready=False)
    wait_until(lambda: "cannot reach" in daemon.get("/readyz")[1])
    assert (daemon.get("/healthz")[0], daemon.get("/readyz")[0], daemon.metric("broker_connected")) == (
        200,
        503,
        0,
    )
    running(broker)
    daemon.wait_ready()
    assert connect(broker.port).ask("s", whole(1))["round"] == 1


def test_rounds_sent_while_it_is_down_are_learnt_and_a_retained_one_is_not_again(
    broker, client, start_daemon
):
    daemon = start_daemon(broker.url)
    client.send("s", whole(0), retain=True)
    client.wait("predictions/s")
    daemon.kill()
    wait_until(lambda: any(said[-1:] == ["offline"] for said in list(client.heard.values())))
    for round in range(1, 50):
        client.send("s", whole(round)).wait_for_publish()
    daemon.start()
    wait_until(lambda: daemon.metric("rounds_total", stream="s") == 50)
    assert daemon.metric("rejected_total", reason="retained") == 1


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_stops_acknowledgements_and_it_recovers_by_itself(broker, client, start_daemon):
    daemon = start_daemon(broker.url)
    client.ask("s", whole(0))
    unlimited = resource.RLIM_INFINITY

    def fill_disk_and_send(rounds):
        # No file can grow, not even the log.
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (100, unlimited))
        for round in rounds:
            client.send("s", whole(round))
        wait_until(lambda: daemon.get("/readyz")[0] == 503)

    fill_disk_and_send(range(1, 30))
    assert "store" in daemon.get("/readyz")[1]
    assert len(client.heard["predictions/s"]) == 1
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert [p["round"] for p in client.wait("predictions/s", 30)] == list(range(30))
    daemon.wait_ready()

    fill_disk_and_send(range(30, 60))
    daemon.kill()
    daemon.start()
    wait_until(lambda: daemon.metric("rounds_total", stream="s") == 60)


def test_a_refused_publish_is_named_and_goes_out_once_allowed(start_broker, start_daemon, connect, tmp_path):
    acl = tmp_path / "acl"
    acl.write_text("topic read #\ntopic write streamlearn/rounds/#\n")
    broker = start_broker(f"acl_file {acl}\n")
    daemon, client = start_daemon(broker.url), connect(broker.port)
    client.send("s", whole(1))
    wait_until(lambda: "streamlearn/predictions/s: Not authorized" in daemon.get("/readyz")[1])
    daemon.kill()
    daemon.start(ready=False)
    acl.write_text("topic readwrite #\n")
    broker.process.send_signal(signal.SIGHUP)
    assert client.wait("predictions/s")[0]["round"] == 1
    daemon.wait_ready()


def test_a_message_that_kills_the_process_is_set_aside_after_the_restart(
    broker, client, start_daemon, tmp_path
):
    env = patched(
        tmp_path,
        "import os\n"
        "from streamlearn.engine.engine import Engine\n"
        "receive = Engine.receive\n"
        "Engine.receive = lambda e, n, p, *r: os.abort() if b'poison' in p else receive(e, n, p, *r)\n",
    )
    daemon = start_daemon(broker.url, env=env)
    client.send("s", {"round": "poison", "advice": VOTE})
    assert daemon.process.wait(60) == -signal.SIGABRT
    assert daemon.start(ready=False).process.wait(60) == -signal.SIGABRT
    daemon.start()
    assert client.wait("rejected/s")[0]["reason"] == "internal_error"
    assert client.ask("s", whole(1))["round"] == 1


def test_an_answer_that_an_older_version_left_in_the_outbox_is_published(broker, client, start_daemon):
    daemon = start_daemon(broker.url)
    daemon.stop()
    with closing(sqlite3.connect(daemon.state_dir / "streamlearn.db")) as db, db:
        db.execute("INSERT INTO outbox VALUES (7, 'streamlearn/predictions/s', ?)", [b'{"round": 1}'])
    daemon.start()
    assert client.wait("predictions/s") == [{"round": 1}]


def test_a_second_daemon_on_the_same_directory_is_refused(broker, start_daemon):
    daemon = start_daemon(broker.url)
    second = cli(
        "run", "--broker", broker.url, "--state-dir", daemon.state_dir, "--listen", "127.0.0.1:0", status=1
    )
    assert "in use" in second.stderr


def test_a_backtest_goes_live_and_its_export_replays_the_same(broker, client, start_daemon, tmp_path):
    past = "".join(json.dumps(whole(round)) + "\n" for round in range(40))
    cli("replay", "-", "--stream", "s", "--state-dir", tmp_path / "daemon-state", input=past)
    daemon = start_daemon(broker.url)
    published = [client.ask("s", whole(round)) for round in range(50)]
    client.send("s", {"retire": ["bob"]})
    client.ask("fresh", {"round": "a", "advice": [3, 7], "kind": "label"})
    exported = cli("export", "--state-dir", daemon.state_dir).stdout
    assert summaries("replay", "-", "--output", tmp_path / "out.jsonl", input=exported) == daemon.summaries()
    replayed = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert replayed[:50] == [{"stream": "s", **prediction} for prediction in published]
    assert (daemon.summaries()["s"]["rounds"], list(daemon.summaries()["s"]["experts"])) == (50, ["ann"])

    told = summaries("inspect", "--state-dir", daemon.state_dir, "--round", 1)["s"]
    assert told == {**told, **published[1], "advice": VOTE, "outcome": "up", "rule": "rwm"}
    assert told["weights"] == pytest.approx({"ann": 3 / 7, "bob": 4 / 7})
    assert "0.4286" in cli("inspect", "--state-dir", daemon.state_dir, "--round", 1).stdout
