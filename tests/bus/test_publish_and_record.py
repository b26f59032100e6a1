import json

import pytest

from tests.support.programs import STREAMLEARN, Program, cli, summaries, wait_until


def test_nothing_is_dropped_by_a_brokers_default_queue(start_broker, start_daemon):
    broker = start_broker("")
    daemon = start_daemon(broker.url, "--seed", 0)
    rounds = [json.loads(line) for line in cli("simulate", "market", "--rounds", 4_000).stdout.splitlines()]
    lines = [{"round": r["round"], part: r[part]} for part in ("advice", "outcome") for r in rounds]
    text = "".join(json.dumps(line) + "\n" for line in lines)
    assert "4,000 predicted" in cli("publish", "-", "--broker", broker.url, input=text).stderr
    cli("publish", "-", "--broker", broker.url, "--stream", "batched", "--batch", 500, input=text)
    expected = summaries("replay", "-", input=text) | summaries(
        "replay", "-", "--stream", "batched", input=text
    )
    assert daemon.summaries() == expected


def test_it_fails_and_says_so_when_rounds_stay_unanswered(broker):
    done = cli(
        "publish", "-", "--broker", broker.url, "--timeout", 0.3, input="a,b,outcome\nup,down,up\n", status=1
    )
    assert "1 rounds stay unanswered" in done.stderr


def test_a_recording_of_the_bus_replays_as_it_ran_and_keeps_its_pace(broker, running, start_daemon, tmp_path):
    daemon, file = start_daemon(broker.url, "--seed", 0), tmp_path / "bus.jsonl"
    recorder = running(
        Program([*STREAMLEARN, "record", file, "--broker", broker.url], tmp_path / "record.log")
    )
    wait_until(lambda: "recording" in recorder.output())
    timed = [{"round": t, "advice": ["up", "down"], "outcome": "up", "time": 1e9 + 10 * t} for t in range(6)]
    text = "".join(json.dumps(line) + "\n" for line in timed)
    cli("publish", "-", "--broker", broker.url, "--stream", "fast", "--speed", 100, input=text)
    cli("publish", "-", "--broker", broker.url, "--stream", "steady", "--rate", 10, input=text)
    wait_until(lambda: len(file.read_text().splitlines()) == 12)
    assert recorder.stop() == 0
    assert summaries("replay", file) == daemon.summaries()
    times = [json.loads(line)["time"] for line in file.read_text().splitlines()]
    assert times == sorted(times)
    assert times[5] > times[0]


@pytest.mark.parametrize(("broker", "protocol"), [("mosquitto", "5"), ("nats", "3.1.1")], indirect=["broker"])
def test_outcomes_are_confirmed_and_a_rejection_fails(broker, protocol, start_daemon):
    where = "--broker", broker.url, "--protocol", protocol
    start_daemon(broker.url, "--protocol", protocol)

    def publish(*messages, flags=(), status=0):
        text = "".join(json.dumps(message) + "\n" for message in messages)
        return cli("publish", "-", *where, *flags, input=text, status=status).stderr

    assert publish({"round": 1, "outcome": "up"}) == "streamlearn: 1 outcome sent, 1 confirmed\n"
    conflict = {"round": 1, "outcome": "down"}
    told = publish(conflict, {"stream": "other", "round": 1, "outcome": "up"}, status=1)
    assert "2 outcomes sent, 1 confirmed" in told
    assert "1 conflict" in told
    assert "name_too_long" in publish({"round": "x" * 300, "outcome": "up"}, status=1)
    mixed = {"round": 1, "advice": ["up"]}, conflict
    told = publish(*mixed, flags=("--batch", 9, "--allow-rejections"))
    assert "1 round sent, 1 predicted; 1 outcome sent, 0 confirmed" in told
