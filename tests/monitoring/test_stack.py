"""Real Mosquitto and Prometheus, from the shipped files with only their addresses changed."""

import http.client
import json
import os
import re
import shutil
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

import pytest

from tests.monitoring.shipped import CONFIG, ROOT, alert_rules, read_yaml, rewritten
from tests.support.programs import Program, free_port, listening, wait_until

DASHBOARD = json.loads((CONFIG / "grafana/dashboards/streamlearn.json").read_text())


class Prometheus(Program):
    def __init__(self, program, folder, target_port):
        self.port, config = free_port(), folder / "prometheus.yml"
        shutil.copy(CONFIG / "alerts.yml", folder)
        shipped = (CONFIG / "prometheus.yml").read_text()
        config.write_text(rewritten(shipped, "streamlearn:9807", f"127.0.0.1:{target_port}"))
        where = [f"--storage.tsdb.path={folder / 'series'}", f"--web.listen-address=127.0.0.1:{self.port}"]
        super().__init__([program, f"--config.file={config}", *where], folder / "prometheus.log")

    def values(self, query):
        """The query's numbers; none while Prometheus is starting."""
        if not (self.check_alive() and listening(self.port)):
            return []
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET", f"/api/v1/query?{urlencode({'query': query})}")
            response = connection.getresponse()
            body = response.read()
        if response.status == 503:
            return []
        assert response.status == 200, (query, body)
        return [float(r["value"][1]) for r in json.loads(body)["data"]["result"] if r["value"][1] != "NaN"]


@pytest.fixture
def broker(need, running, tmp_path):
    port, config, data = free_port(), tmp_path / "mosquitto.conf", tmp_path / "mosquitto"
    shipped = (CONFIG / "mosquitto.conf").read_text()
    config.write_text(rewritten(shipped, "listener 1883", f"listener {port} 127.0.0.1"))
    data.mkdir()
    data.chmod(0o777)  # started by root, Mosquitto becomes another user
    broker = running(Program([need("mosquitto"), "-c", config], tmp_path / "mosquitto.log"), cwd=data)
    broker.port, broker.url, broker.data = port, f"mqtt://127.0.0.1:{port}", data
    wait_until(lambda: broker.check_alive() and listening(port), what="Mosquitto")
    return broker


def panel_queries(stream):
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    return {query.replace("$stream", stream).replace("$__rate_interval", "20s") for query in queries}


def test_every_panel_and_alert_finds_its_data(need, running, start_daemon, broker, client, tmp_path):
    daemon = start_daemon(broker.url, "--shadow", "v2", ready=False)
    prometheus = running(Prometheus(need("prometheus"), tmp_path, daemon.port))
    daemon.wait_ready()
    [demo] = read_yaml(ROOT / "docker-compose.yml")["services"]["demo"]["command"]
    script = rewritten(rewritten(demo, "--rounds 6000", "--rounds 200"), "--rate 5", "").replace("$$", "$")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {"STREAMLEARN_BROKER": broker.url, "PATH": path}
    feed = running(Program(["sh", "-c", script], tmp_path / "demo.log", env))
    assert feed.process.wait(120) == 0, feed.output()
    [stream] = [t.removeprefix("predictions/") for t in list(client.heard) if t.startswith("predictions/")]

    quantiles = {"advice": {"ann": {"p10": 1.5, "p90": 4.5}, "v2": {"p10": 2, "p90": 3}}, "outcome": 2.5}
    client.ask("range", [{"round": round, **quantiles} for round in range(100)])

    [selector] = [v["query"] for v in DASHBOARD["templating"]["list"] if v["name"] == "stream"]
    selected = re.fullmatch(r"label_values\((\w+), stream\)", selector)[1]
    missing = {query for query in panel_queries(stream) if not re.search("coverage|shadow", query)}
    missing |= {query for query in panel_queries("range") if re.search("coverage|shadow", query)}
    missing |= {f'{selected}{{stream="{stream}"}}'}
    for rule in alert_rules():
        missing.update(re.findall(r"\b(?:streamlearn_\w+|up\b)(?:\{.*?\})?", rule["expr"]))

    def all_found():
        client.send(stream, "not JSON")  # so that rejections rise, and an alert is pending
        missing.difference_update([query for query in missing if prometheus.values(query)])
        return not missing

    try:
        wait_until(all_found)
    finally:
        assert not missing
    wait_until(lambda: prometheus.values(f'streamlearn_rounds_total{{stream="{stream}"}}') == [200])
    assert prometheus.values("sum by (stream) (streamlearn_expert_weight)") == [pytest.approx(1)] * 2


def test_the_broker_keeps_a_long_queue_across_its_restart(start_daemon, broker, client):
    daemon = start_daemon(broker.url)
    daemon.stop()
    sent = [client.send("s", {"round": n, "advice": ["up"]}) for n in range(1_200)]
    wait_until(sent[-1].is_published)
    client.close()
    broker.stop()
    broker.start(cwd=broker.data)
    daemon.start()

    wait_until(lambda: daemon.metric("predictions_total", stream="s") == 1_200)
    assert daemon.metric("broker_sessions_lost_total") == 0
