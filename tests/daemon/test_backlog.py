"""Backlogs on a Mosquitto at its defaults. `python -m benchmarks backlog` has the large ones."""

import resource

import pytest

from tests.support.programs import patched, wait_until


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_backlog_with_more_answers_than_memory_holds_drains_on_one_connection(
    start_broker, start_daemon, connect, protocol
):
    broker = start_broker("")
    daemon = start_daemon(broker.url, "--protocol", protocol, "--rule", "mean")
    client = connect(broker.port)
    daemon.stop()
    advice = {"ann": 1.5, "dead": "n/a"}
    ids = [f"{round:0>200}" for round in range(30_000)]
    for start in range(0, len(ids), 100):
        batch = [{"round": round, "advice": advice, "outcome": 2.5} for round in ids[start : start + 100]]
        sent = client.send("s", batch)
    sent.wait_for_publish()
    client.paho.unsubscribe("streamlearn/rejected/#")  # or its own queue would overflow
    daemon.start()
    client.wait("predictions/s", 300, seconds=120)
    assert [prediction["round"] for prediction in client.predictions("s")] == ids
    assert daemon.metric("rounds_total", stream="s") == len(ids)
    assert "no broker" not in daemon.output()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_health_fails_only_with_work_and_no_progress(wire, client, start_daemon, tmp_path):
    impatient = patched(tmp_path, "import streamlearn.daemon.service as s; s.STALL_SECONDS = 0.5")
    daemon, unlimited = start_daemon(wire.url, env=impatient), resource.RLIM_INFINITY
    wire.deaf = True
    client.send("s", {"round": 1, "advice": ["up"]})
    wait_until(lambda: "confirms nothing" in daemon.get("/healthz")[1])
    wire.cut()
    wait_until(lambda: daemon.get("/healthz")[0] == 200)

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (100, unlimited))
    client.send("s", {"round": 2, "advice": ["up"]})
    wait_until(lambda: "store" in daemon.get("/healthz")[1])
    assert daemon.get("/healthz")[0] == 503
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    client.wait_rounds("s", [1, 2])
    wait_until(lambda: daemon.get("/healthz")[0] == 200)
