"""Forecast feeds over a real broker."""

import json
import time

from tests.support.programs import STREAMLEARN, Program, cli, summaries, wait_until

SETTINGS = """[streams.s]
every = "500ms"
horizon = "1500ms"
outcome = { topic = "meter", hold = "1h" }
experts.series = { topic = "series", times = "[].start", values = "[].kw", scale = 1000 }
experts.single = { topic = "single" }
"""


def test_a_recording_with_retained_values_replays_as_it_ran(broker, client, running, start_daemon, tmp_path):
    config, file = tmp_path / "settings.toml", tmp_path / "bus.jsonl"
    config.write_text(SETTINGS)
    where, start = ("--config", config, "--broker", broker.url), int(time.time())
    client.publish("series", [{"start": start + 600 * n, "kw": 2} for n in range(3)], retain=True)
    client.publish("single", "1000", retain=True)
    client.publish("meter", "5", retain=True).wait_for_publish()
    shown = " ".join(cli("check", *where, "--seconds", 1).stdout.split())
    assert all(
        part in shown for part in ("3 periods, every 0:10:00, from 20", "2000, 2000,", "scores nothing")
    )

    recorder = running(Program([*STREAMLEARN, "record", file, *where], tmp_path / "record.log"))
    wait_until(lambda: file.exists() and file.read_text().count('"retained":true') == 3)
    daemon = start_daemon(broker.url, "--config", config)
    assert client.wait("predictions/s", 2)[1]["prediction"] == [1500] * 3
    assert daemon.metric("rounds_total", stream="s") == 0
    live = client.predictions("s")
    client.publish("meter", "unavailable")
    wait_until(lambda: "unavailable" in file.read_text())
    assert recorder.stop() == 0

    output = tmp_path / "predictions.jsonl"
    assert summaries("replay", file, "--config", config, "--output", output)["s"]["rounds"] == 0
    replayed = [json.loads(line) for line in output.read_text().splitlines()]
    assert all(one | {"stream": "s"} in replayed for one in live)
