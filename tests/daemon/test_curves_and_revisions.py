"""A forecaster's week through a real broker: curves, readings, a correction, a kill and a change of rule."""

import json
import random
import signal

from tests.support.programs import cli, summaries, wait_until


def day(number):
    draw, hours = random.Random(number), [f"2025-01-{number + 1:02}T{hour:02}:00Z" for hour in range(4)]
    advice = {name: [round(draw.gauss(40, 5), 1) for _ in hours] for name in ("ann", "bob", "cy")}
    readings = [{"target": hour, "outcome": round(draw.gauss(40, 5), 1)} for hour in hours]
    return {"round": number, "targets": hours, "advice": advice}, readings


def test_an_export_replays_to_what_was_published_and_to_the_same_state(
    broker, start_daemon, client, tmp_path
):
    config, published = tmp_path / "settings.toml", []
    config.write_text('[defaults]\nrule = "mean"\n')
    daemon = start_daemon(broker.url, "--config", config)
    for number in range(12):
        curve, readings = day(number)
        published.append(client.ask("prices", curve))
        for reading in readings:
            client.send("prices", reading)
        if number in (3, 9):
            client.send("prices", {"round": number - 2, "outcome": [None, 99], "revise": True})
        if number == 6:
            config.write_text('[defaults]\nrule = "mlpol"\n')
            daemon.process.send_signal(signal.SIGHUP)
            wait_until(lambda: "reloaded" in daemon.output())
    wait_until(lambda: daemon.metric("rounds_total", stream="prices") == 48)
    counted, scored = daemon.metric("loss_total", stream="prices"), daemon.summaries()["prices"]["loss"]
    client.ask("prices", [{"target": "2025-01-08T02:00+01:00", "outcome": 41, "revise": True}])
    daemon.kill()
    daemon.start()
    wait_until(lambda: client.heard["state/prices"][-1].items() >= daemon.summaries()["prices"].items())
    assert daemon.metric("loss_total", stream="prices") == counted
    assert client.heard["state/prices"][-1]["loss"] < scored
    assert not client.heard["rejected/prices"]

    told = cli("inspect", "--state-dir", daemon.state_dir, "--round", 7).stdout
    assert f"step 1 revised from {day(7)[1][1]['outcome']} to 99 at" in told
    export, output = tmp_path / "export.jsonl", tmp_path / "predictions.jsonl"
    export.write_text(cli("export", "--state-dir", daemon.state_dir).stdout)
    assert summaries("replay", export, "--output", output) == daemon.summaries()
    replayed = [json.loads(line) for line in output.read_text().splitlines()]
    assert replayed == [{"stream": "prices", **one} for one in published]
    what_if = summaries("replay", export, "--rule", "mean")["prices"]
    assert what_if["loss"] == what_if["baseline_loss"]
