"""What is announced. `make test-home-assistant` shows it to Home Assistant itself."""

import json
import re

from tests.support.client import Client
from tests.support.programs import cli, wait_until


class Home(Client):
    def _on_connect(self, paho, *_):
        paho.subscribe([("homeassistant/sensor/#", 1), ("streamlearn/state/#", 1)])

    def announced(self):
        """The latest on each topic, unless it was cleared."""
        return {t: said[-1] for t, said in list(self.heard.items()) if t.endswith("/config") and said[-1]}

    def devices(self):
        return sorted(config["device"]["name"] for config in self.announced().values())


def test_streams_are_announced_again_and_removed(broker, client, start_daemon, tmp_path, request):
    (config := tmp_path / "settings.toml").write_text('home_assistant = true\n[streams."a/b"]\nunit = "W"\n')
    daemon, home = start_daemon(broker.url, "--config", config), Home(broker.port)
    request.addfinalizer(home.close)
    names = ["a/b", "a_b", "{{ 7 }}"]
    latest = [client.ask(name, {"round": 1, "advice": [2.5]}) for name in names]
    wait_until(lambda: home.devices() == sorted(3 * names))
    for topic, sensor in home.announced().items():
        assert re.fullmatch(r"homeassistant/sensor/[\w-]+/[\w-]+/config", topic, re.ASCII)
        assert "{{ 7 }}" not in json.dumps([text for key, text in sensor.items() if "template" in key])
        assert client.wait(sensor["availability_topic"].removeprefix("streamlearn/")) == ["online"]
        assert (sensor.get("unit_of_measurement") == "W") == (
            (sensor["device"]["name"], sensor["name"]) == ("a/b", "Prediction")
        )

    home.heard.clear()
    home.publish("homeassistant/status", "online")
    wait_until(lambda: home.devices() == sorted(3 * names))
    client.send("a_b", {"delete": True})
    wait_until(lambda: "a_b" not in home.devices())

    daemon.kill()
    cli("delete", "--stream", "{{ 7 }}", "--state-dir", daemon.state_dir)
    home.heard["state/a/b"].clear()
    daemon.start()
    wait_until(lambda: home.devices() == ["a/b"] * 3)
    assert home.wait("state/a/b")[-1]["latest"] == latest[0]
