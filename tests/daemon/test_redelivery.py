"""What the broker delivers again changes nothing, and what only looks the same still acts."""

import signal

import pytest

from streamlearn.bus.receipts import Receipts
from tests.support.programs import wait_until

BROKERS = ["mosquitto", "nats", pytest.param("rabbitmq", marks=pytest.mark.rabbitmq)]
FLAGS = "--protocol", "3.1.1", "--rule", "mean"
DELETE = {"delete": True}


def scored(round, **advice):
    return {"round": round, "advice": advice or {"ann": 10.5}, "outcome": 1.5}


@pytest.mark.parametrize("broker", BROKERS, indirect=True)
def test_committed_messages_act_once_and_their_answers_survive_a_delete(broker, wire, client, start_daemon):
    daemon = start_daemon(wire.url, *FLAGS)
    client.ask("s", scored(49))
    experts = {f"e{number}": 1.5 for number in range(102)}
    client.ask("r", scored(1, stays=1.5, **experts))
    wire.deaf = True
    for message in (scored(50), DELETE, scored(51, ann=12.5)):
        client.send("s", message)
    client.send("r", [*({"retire": [name]} for name in experts), scored(2, **experts)])
    client.send("c", scored(0))
    client.send("c", {"round": 1, "cancel": True})  # of a round that is not there yet
    client.send("c", {"round": 1, "advice": {"ann": 1.5}})
    client.send("c", "not JSON")
    wait_until(lambda: daemon.metric("rejected_total", reason="bad_json") == 1)
    before = daemon.summaries()
    daemon.kill()
    wire.cut()

    daemon.start()
    client.send("s", scored(52))
    client.wait_rounds("s", [50, 51, 52])
    # Once this has been killed and redelivered too, so has everything before it, however late.
    redeliver_uncommitted(daemon, lambda: client.send("last", scored(1)))
    client.wait("predictions/last")
    after = daemon.summaries()
    assert {(p["round"], p["prediction"]) for p in client.predictions("s")} == {
        (49, 10.5),
        (50, 10.5),
        (51, 12.5),
        (52, 10.5),
    }
    assert (after["s"]["rounds"], after["r"], after["c"]) == (2, before["r"], before["c"])
    assert "bad_json" in [rejection["reason"] for rejection in client.heard["rejected/c"]]
    assert (daemon.metric("rejected_total", reason="bad_json"), daemon.metric("duplicates_total")) == (1, 0)


@pytest.mark.parametrize("broker", BROKERS, indirect=True)
def test_a_second_delete_that_was_never_committed_acts(broker, client, start_daemon):
    daemon = start_daemon(broker.url, *FLAGS)
    client.send("s", DELETE)
    client.ask("s", scored(1))
    latest = client.ask("s", scored(2))
    wait_until(lambda: client.heard["state/s"][-1:] == [daemon.summaries()["s"] | {"latest": latest}])
    redeliver_uncommitted(daemon, lambda: client.send("s", DELETE))
    wait_until(lambda: daemon.metric("streams") == 0)


def redeliver_uncommitted(daemon, send):
    daemon.process.send_signal(signal.SIGSTOP)
    send().wait_for_publish()
    daemon.kill()
    daemon.start()


class Rows(dict):
    def put(self, _, payload):
        self[id := max(self, default=0) + 1] = payload
        return id

    def replace(self, id, _, payload):
        self[id] = payload

    def remove(self, id):
        del self[id]


def crash_and_deliver(rows, deliveries, redelivered=True):
    """Which are new to a daemon that starts on these rows, and dies before the broker hears from it."""
    receipts = Receipts(rows, dict(rows))
    receipts.connected(session_present=True)
    new = [receipts.is_new(b"t", payload, id, redelivered) for id, payload in deliveries]
    receipts.seal()
    return new


@pytest.mark.parametrize(
    ("again", "new"),
    [
        ([(7, b"delete"), (8, b"round"), (9, b"delete")], [False, False, True]),
        ([(9, b"delete")], [True]),
        ([(1, b"delete"), (2, b"round"), (3, b"delete")], [False, False, True]),
        ([(1, b"round"), (2, b"delete")], [False, True]),
    ],
)
def test_receipts_fit_whether_or_not_the_broker_renumbers(again, new):
    rows = Rows()
    crash_and_deliver(rows, [(7, b"delete"), (8, b"round")], redelivered=False)
    assert crash_and_deliver(rows, again) == new
    assert not any(crash_and_deliver(rows, again))
