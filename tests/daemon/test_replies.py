"""MQTT 5 correlation data and response topics."""

import signal
import sqlite3
from contextlib import closing

import pytest

from streamlearn.daemon.reply_topics import objection
from streamlearn.engine.checked_settings import check_settings
from streamlearn.settings import Settings, parse
from tests.support.client import Requester
from tests.support.programs import ROOMY, patched, wait_until

SETTINGS = """
[streams.three]
wait_for = 3
[streams.hurried]
wait_for = 3
deadline = "200ms"
"""
NEVER_COMPILED = """
from streamlearn.engine.engine import Engine
from streamlearn.errors import Compiling
accept = Engine.accept
def hold_up(self, name, message, now):
    if (name, message.round) == ("new", 2):
        raise Compiling
    return accept(self, name, message, now)
Engine.accept = hold_up
"""
ME = "streamlearn/replies/me"


def advice(round, expert="ann", value="up"):
    return {"round": round, "advice": {expert: value}}


@pytest.fixture
def requester(broker):
    client = Requester(broker.port)
    yield client
    client.close()


@pytest.fixture
def settings(tmp_path):
    (path := tmp_path / "settings.toml").write_text(SETTINGS)
    return path


def gist(answers):
    return [
        (data, len(one) if isinstance(one, list) else one.get("reason", one["round"]))
        for data, one in answers
    ]


@pytest.mark.parametrize(
    "broker", ["mosquitto", pytest.param("rabbitmq", marks=pytest.mark.rabbitmq)], indirect=True
)
def test_each_sort_of_answer_reaches_its_asker(broker, start_daemon, requester, settings):
    start_daemon(broker.url, "--config", settings)
    requester.request("s", {"round": 1, "advice": {"ann": "up", "bob": []}}, b"\0\xff" * 100, ME)
    requester.request("s", advice(1, value="down"), b"b", ME)
    requester.request("s", "not JSON", b"", ME)
    requester.request("s", [advice(2), {"round": 3}, advice(4)], b"d", ME)
    requester.request("s", advice(5), topic=ME)
    requester.request("s", advice(6), b"only")
    requester.request("hurried", advice(7), b"deadline", ME)
    assert gist(requester.answers("replies/me", 8)) == [
        (b"\0\xff" * 100, 1),
        (b"\0\xff" * 100, "unusable_value"),
        (b"b", "conflict"),
        (b"", "bad_json"),
        (b"d", "no_advice"),
        (b"d", 2),
        (None, 5),
        (b"deadline", 7),
    ]
    assert gist(requester.answers("predictions/s", 4))[1:] == [(b"d", 2), (None, 5), (b"only", 6)]
    assert (b"b", "conflict") in gist(requester.answers("rejected/s", 4))


def test_separate_senders_are_all_answered_after_a_crash(wire, start_daemon, requester, settings):
    daemon = start_daemon(wire.url, "--config", settings)
    requester.request("three", advice(1, "ann"), b"ann", f"{ME}/ann")
    requester.request("three", advice(1, "bob"), b"bob")
    requester.request("three", advice(1, "ann", "down"), b"liar", f"{ME}/liar")
    requester.request("three", advice(2), b"cancelled", f"{ME}/ann")
    requester.send("three", {"round": 2, "cancel": True})
    requester.ask("s", advice(1))
    wire.deaf = True  # the next is committed, and its answer lost
    requester.request("s", advice(2), b"lost", ME)
    wait_until(lambda: daemon.metric("predictions_total", stream="s") == 2)
    daemon.kill()
    wire.cut()
    daemon.start()
    requester.send("three", [advice(1, "cy")])
    assert gist(requester.answers("replies/me")) == [(b"lost", 2)]
    assert gist(requester.answers("predictions/three", 2)) == [(None, 1), (b"bob", 1)]
    assert gist(requester.answers("replies/me/ann")) == [(b"ann", 1)]
    assert set(gist(requester.answers("replies/me/liar"))) == {(b"liar", "conflict")}
    with closing(sqlite3.connect(daemon.state_dir / "streamlearn.db")) as db:
        assert db.execute("SELECT count(*) FROM askers").fetchone() == (0,)


def test_a_payload_that_waits_for_its_rule_keeps_its_asker(broker, start_daemon, requester, tmp_path):
    daemon = start_daemon(broker.url, env=patched(tmp_path, NEVER_COMPILED))
    requester.request("new", [advice(1), advice(2)], b"first", ME)
    requester.request("new", advice(3), b"behind", ME)
    requester.ask("s", advice(1))
    assert gist(requester.answers("replies/me")) == [(b"first", 1)]
    daemon.kill()
    daemon.env = {}
    daemon.start()
    wait_until(lambda: (b"behind", 3) in gist(requester.correlated["replies/me"]))
    rounds = [(data, one[0]["round"]) for data, one in requester.correlated["replies/me"][:-1]]
    assert set(rounds) == {(b"first", 1), (b"first", 2)}


def test_forbidden_and_refused_replies_stop_nothing(start_broker, start_daemon, settings, tmp_path):
    acl = tmp_path / "acl"
    acl.write_text(
        "topic readwrite #\ntopic deny streamlearn/replies/denied\ntopic deny streamlearn/predictions/p\n"
    )
    broker = start_broker(f"{ROOMY}acl_file {acl}\n")
    daemon, requester = start_daemon(broker.url, "--config", settings), Requester(broker.port)
    requester.request("s", advice(1), b"a", "door/open")
    requester.request("s", advice(2), b"b", "streamlearn/replies/denied")
    requester.request("s", advice(3), b"c", "streamlearn/predictions/s")
    requester.request("s", advice(4), b"d", ME)
    assert gist(requester.answers("replies/me")) == [(b"d", 4)]
    assert gist(requester.answers("predictions/s", 4)) == [(b"a", 1), (b"b", 2), (b"c", 3), (b"d", 4)]
    assert gist(requester.answers("rejected/s")) == [(b"a", "bad_reply_topic")]
    assert not requester.heard["door/open"]
    wait_until(lambda: "replies/denied" in daemon.output())
    assert daemon.get("/readyz")[0] == 200

    requester.request("p", advice(1), b"parked")
    wait_until(lambda: daemon.metric("streams_refused") == 1)
    acl.write_text("topic readwrite #\n")
    broker.process.send_signal(signal.SIGHUP)
    assert gist(requester.answers("predictions/p")) == [(b"parked", 1)]

    settings.write_text('reply_topics = ["door/+"]')
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "settings reloaded" in daemon.output())
    requester.request("s", advice(5), b"e", "door/open")
    assert gist(requester.answers("door/open")) == [(b"e", 5)]
    requester.close()


def test_no_setting_allows_a_topic_that_is_not_the_senders_to_choose():
    mapped = {"every": "1h", "outcome": {"topic": "meter/a"}, "experts": {"m": {"topic": "model/+"}}}
    checked = check_settings(parse({"reply_topics": ["#"], "streams": {"s": mapped}}, Settings))
    own = [f"streamlearn/{end}" for end in ("rounds", "rounds/s", "state/s", "predictions/t", "daemons")]
    for topic in ("", "a/+", "a/#", "a\0", "$SYS/a", "a/" * 300, "meter/a", "model/x", *own):
        assert objection(topic, checked), topic
    assert not objection("meter/b", checked)
