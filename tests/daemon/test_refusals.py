"""Brokers that refuse things, often by closing the connection, or that send nonsense."""

import json
import signal

import pytest

from tests.support.programs import patched, wait_until
from tests.support.wire import MALFORMED

OLD = "--protocol", "3.1.1"


def vote(round, label="up"):
    return {"round": round, "advice": [label]}


def events(daemon, event):
    lines = [json.loads(line) for line in daemon.output().splitlines() if line.startswith("{")]
    return [line for line in lines if event in line["event"]]


def test_every_malformed_packet_is_named_and_the_connection_made_again(wire, client, start_daemon, tmp_path):
    hasty = patched(tmp_path, "import streamlearn.bus.link as link; link._LONGEST_PAUSE = 0.1")
    wire.impostures += MALFORMED.values()
    daemon = start_daemon(wire.url, env=hasty)
    assert client.ask("s", vote(1))["round"] == 1
    assert not wire.impostures
    assert {"malformed" in line["cause"] for line in events(daemon, "no broker")} == {True}


def test_an_error_while_reading_and_a_silent_broker_each_end_the_connection(
    wire, client, start_daemon, tmp_path
):
    env = patched(
        tmp_path,
        "from streamlearn.bus import client, sender\n"
        "client._PING_EVERY, client._LONGEST_SILENCE = 0.1, 2\n"
        "confirm, faults = sender.Sender.confirm, [0]\n"
        "sender.Sender.confirm = lambda s, c: 1 / faults.pop() if c and faults else confirm(s, c)\n",
    )
    daemon = start_daemon(wire.url, "--no-ask-first", env=env)
    wait_until(lambda: "ZeroDivisionError" in daemon.output())
    assert client.ask("s", vote(1))["round"] == 1
    wire.deaf = True
    wait_until(lambda: "silent" in daemon.output())
    wire.cut()
    client.send("s", vote(2))
    client.wait_rounds("s", [2])


def test_cuts_at_the_worst_moment_only_delay_a_prediction(wire, client, start_daemon, tmp_path):
    hasty = patched(tmp_path, "import streamlearn.daemon.refusals as r; r._FIRST_COSTLY_PAUSE = 0.5")
    daemon = start_daemon(wire.url, env=hasty)
    wire.closes_on = b"unlucky"
    client.send("s", vote("unlucky"))
    wait_until(lambda: events(daemon, "refused a publish"))
    wire.closes_on = None
    client.wait_rounds("s", ["unlucky"])
    daemon.wait_ready()


def test_an_array_over_an_unannounced_limit_is_split_and_a_single_answer_parked(
    start_broker, start_daemon, connect
):
    broker = start_broker("max_packet_size 10000\n")
    daemon = start_daemon(broker.url, *OLD, env={"STREAMLEARN_LIMITS_NAME_LENGTH": "9000"})
    client = connect(broker.port)
    client.send("s", [vote(round) for round in range(280)])
    client.wait_rounds("s", range(280))
    assert events(daemon, "too large")[0]["topic"] == "streamlearn/predictions/s"

    client.send("wide", vote(1, "x" * 6_000))  # its answer names the label twice
    wait_until(lambda: daemon.metric("streams_refused") == 1)
    assert client.ask("wide", vote(2))["round"] == 2
    daemon.kill()
    daemon.start()
    assert client.ask("other", vote(1))["round"] == 1

    daemon.stop()
    broker.stop()
    broker.config.write_text(broker.config.read_text().replace("10000", "1000000"))
    broker.start()
    client.close()
    client = connect(broker.port)
    daemon.start()
    client.wait_rounds("wide", [1])


@pytest.mark.parametrize("broker", ["nats"], indirect=True)
def test_an_answer_over_the_default_limit_of_nats_arrives(broker, client, start_daemon):
    """Whole or split: not every version holds MQTT clients to the limit."""
    start_daemon(broker.url, *OLD)
    client.send("s", [vote(round, "x" * 100) for round in range(5_000)])
    client.wait_rounds("s", range(5_000))
    assert client.ask("other", vote(1))["round"] == 1


def test_topics_that_cost_the_connection_stop_nothing_else_and_lose_no_prediction(wire, client, start_daemon):
    wire.closes_on = b"/forbidden"
    daemon = start_daemon(wire.url)
    for round in range(200):
        client.send("forbidden", vote(round))
        client.send("forbidden", "not JSON")
        client.send("s", vote(round))
    client.wait_rounds("s", range(200))
    wait_until(lambda: "streamlearn/predictions/forbidden" in daemon.get("/readyz")[1])
    fates = {line["topic"].split("/")[1]: line["it_is"] for line in events(daemon, "refused a publish")}
    assert fates.items() >= {"predictions": "parked", "rejected": "dropped"}.items()
    daemon.kill()
    wire.closes_on = None
    daemon.start()
    client.wait_rounds("forbidden", range(200))
    wait_until(lambda: daemon.metric("streams_refused") == 0)


def test_any_number_of_refused_predictions_stops_no_other_stream(
    start_broker, start_daemon, connect, tmp_path
):
    acl = tmp_path / "acl"
    acl.write_text("topic readwrite #\ntopic deny streamlearn/predictions/no\n")
    broker = start_broker(f"acl_file {acl}\nmax_queued_messages 100000\nset_tcp_nodelay true\n")
    daemon, client = start_daemon(broker.url), connect(broker.port)
    for round in range(11_000):
        client.send("no", vote(round))
    assert client.ask("s", vote(1))["round"] == 1
    acl.write_text("topic readwrite #\n")
    broker.process.send_signal(signal.SIGHUP)
    client.wait_rounds("no", range(11_000))
    daemon.wait_ready()


@pytest.mark.rabbitmq
@pytest.mark.parametrize("broker", ["rabbitmq"], indirect=True)
def test_rabbitmq_without_the_rights_to_rejected_and_sys(broker, start_daemon, connect):
    write = r"^streamlearn\.(rounds|predictions|state|status)\."
    broker.control("set_topic_permissions", "guest", "amq.topic", write, r"^streamlearn\.")
    daemon, client = start_daemon(broker.url), connect(broker.port)
    for round in range(50):
        client.send(f"s{round}", "not JSON")
        client.send("s", vote(round))
    client.wait_rounds("s", range(50))
    daemon.kill()
    daemon.start()
    client.send("s", vote(50))
    client.wait_rounds("s", [50])
    assert events(daemon, "refused a publish")[0]["topic"] == "streamlearn/rejected/s0"
    assert events(daemon, "$SYS")
    assert events(daemon, "drops our session")[0]["seconds"] == 86_400


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_broker_that_retains_nothing(start_broker, start_daemon, connect, protocol):
    broker = start_broker("retain_available false\n")
    client, daemon = (
        connect(broker.port),
        start_daemon(broker.url, "--protocol", protocol, "--client-id", "a"),
    )
    assert client.ask("s", vote(1))["round"] == 1
    assert client.wait("state/s")[0]["pending"] == 1
    daemon.kill()
    assert client.wait("status/a", 2) == ["online", "offline"]
    assert events(daemon, "retains nothing")


def test_a_broker_that_closes_on_sys(wire, client, start_daemon):
    wire.closes_on = b"$SYS"
    daemon = start_daemon(wire.url)
    assert client.ask("s", vote(1))["round"] == 1
    assert events(daemon, "$SYS")


def test_no_subscription_has_more_than_8_filters(start_broker, start_daemon):
    broker = start_broker("log_type all\n")
    start_daemon(broker.url, *(f"--streams=site{number}/#" for number in range(20)))
    broker.stop()
    requests = broker.output().split("Received SUBSCRIBE")[1:]
    assert [request.count("(QoS 1)") for request in requests] == [1, 8, 8, 4, 0, 0]
