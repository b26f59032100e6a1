"""The daemon against Home Assistant itself, which applies its own schemas and templates.

Not collected by default: `make test-home-assistant` installs Home Assistant and runs it.
"""

import json
import os
from pathlib import Path

import pytest

from tests.support.programs import Program, wait_until

ODD = "a/{{ 7 * 7 }} ü'~"
SETTINGS = """home_assistant = true
[streams."solar/#"]
unit = "W"
device_class = "power"
quantiles = [0.1, 0.9]
"""


@pytest.fixture
def start_home(running, broker, tmp_path):
    def start(name):
        (folder := tmp_path / name).mkdir()
        (folder / "sensors.json").write_text("{}")
        script = Path(__file__).with_name("core.py")
        command = [os.environ["HOME_ASSISTANT_PYTHON"], script, folder, broker.port]
        home = running(Program(command, folder / "log"))

        def shown(stream, sensor):
            home.check_alive()
            return json.loads((folder / "sensors.json").read_text()).get(stream, {}).get(sensor, {})

        return home, shown

    return start


def test_streams_appear_follow_the_daemon_and_go(broker, client, start_daemon, start_home, tmp_path):
    (config := tmp_path / "settings.toml").write_text(SETTINGS)
    daemon, (home, shown) = start_daemon(broker.url, "--config", config), start_home("first")

    def wait_for(stream, sensor, state):
        wait_until(lambda: shown(stream, sensor).get("state") == state, what=f"{stream}: {sensor} = {state}")

    client.send("solar", {"kind": "number"})
    wait_for("solar", "Prediction", "unknown")
    rounds = [
        {"round": t, "advice": {"items": 900.5 + t % 7, "far": 2000.5}, "outcome": 903} for t in range(200)
    ]
    wait_for("solar", "Prediction", str(client.ask("solar", rounds)[-1]["prediction"]))
    wait_for("solar", "Most trusted expert", "items")
    assert 90 < float(shown("solar", "Gain over the mean")["state"]) <= 100

    advice = {"items": [900.0, 910.0], "far": [2000.0, 2100.0]}
    targets = ["2025-06-21T12:00:00Z", "2025-06-21T12:30:00Z"]
    past = [{"round": t, "advice": advice, "outcome": [880 + t % 40, 900 + t % 30]} for t in range(200)]
    curve = client.ask("solar/day", [*past, {"round": "curve", "targets": targets, "advice": advice}])[-1]
    wait_for("solar/day", "Prediction", str(curve["prediction"][0]))
    described = {"id": "sensor.solar_day_prediction", "unit_of_measurement": "W", "device_class": "power"}
    assert "quantiles" in curve
    assert (curve | described).items() <= shown("solar/day", "Prediction").items()

    client.send(ODD, {"round": 1, "advice": {"{{ 1 / 0 }}": "{{ 6 * 7 }}"}})
    wait_for(ODD, "Prediction", "{{ 6 * 7 }}")
    wait_for(ODD, "Most trusted expert", "{{ 1 / 0 }}")
    wait_for(ODD, "Gain over the mean", "unknown")

    home.kill()
    complaints, (home, shown) = home.output(), start_home("second")
    wait_for("solar/day", "Prediction", str(curve["prediction"][0]))
    daemon.kill()
    wait_for("solar", "Prediction", "unavailable")
    daemon.start()
    wait_for("solar/day", "Prediction", str(curve["prediction"][0]))
    client.send(ODD, {"delete": True})
    wait_until(lambda: not shown(ODD, "Prediction"))
    assert complaints + home.output() == ""
