"""A second daemon on a stream leaves; nobody else does."""

import signal
from itertools import product

import pytest

from streamlearn import topics
from streamlearn.bus.roll_call import overlap
from tests.support.programs import cli

ROUND = {"round": 1, "advice": ["up"]}
BROKERS = ["mosquitto", "nats", pytest.param("rabbitmq", marks=pytest.mark.rabbitmq)]


def test_filters_overlap_when_some_topic_matches_both():
    names = ["/".join(levels) for depth in (1, 2, 3) for levels in product("ab", repeat=depth)]
    filters = ["#", "+", "a", "b", "a/#", "b/#", "a/b", "a/+", "+/b", "+/+/a", "a/b/#", "+/a/#"]
    for one, other in product(filters, filters):
        assert overlap(one, other) == any(topics.matches(one, n) and topics.matches(other, n) for n in names)


@pytest.mark.parametrize("broker", BROKERS, indirect=True)
def test_a_copy_is_refused_until_the_first_has_died(request, broker, start_daemon, client, tmp_path):
    flags = ["--protocol", "3.1.1" if "nats" in request.node.name else "5", "--client-id", "first"]
    first = start_daemon(broker.url, *flags, "--streams", "eu/#")
    client.ask("eu/fr", ROUND)
    cli("backup", tmp_path / "copy.db", "--state-dir", first.state_dir)
    cli("restore", tmp_path / "copy.db", "--state-dir", tmp_path / "second-state")
    second = start_daemon(broker.url, *flags, "--streams", "+/fr", name="second", ready=False)
    assert second.process.wait(60) == 1
    assert f"first (process {first.process.pid} on " in second.output()
    assert "already serves 'eu/#'" in second.output()
    assert "no broker" not in first.output()
    first.kill()
    second.start()
    assert client.ask("eu/fr", ROUND | {"round": 2})["prediction"] == "up"


def test_a_broker_that_closes_on_the_question_is_still_served(wire, start_daemon, client):
    wire.closes_on = b"streamlearn/daemons"
    daemon = start_daemon(wire.url)
    assert client.ask("s", ROUND)["prediction"] == "up"
    assert "a second daemon would go unnoticed" in daemon.output()


def test_the_younger_leaves_when_they_meet_later(start_broker, start_daemon, connect):
    broker = start_broker("retain_available false\n")
    first = start_daemon(broker.url, "--streams", "eu/#", "--client-id", "first")
    apart = start_daemon(broker.url, "--streams", "us/#", name="apart")
    client = connect(broker.port)
    for junk in ("", "[", b"\xff", '{"process": 1}'):
        client.publish("streamlearn/daemons", junk)
    first.process.send_signal(signal.SIGSTOP)
    second = start_daemon(broker.url, "--streams", "eu/fr", "--client-id", "second", name="second")
    first.process.send_signal(signal.SIGCONT)
    assert second.process.wait(60) == 1
    assert "the daemon first " in second.output()
    assert client.wait("status/second", 2)[:2] == ["online", "offline"]
    assert client.ask("eu/fr", ROUND) and client.ask("us/ny", ROUND)
    assert first.check_alive() and apart.check_alive()
