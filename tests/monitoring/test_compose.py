"""docker-compose.yml as Compose reads it. No container is started."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.monitoring.shipped import CONFIG, ROOT, read_yaml
from tests.support.programs import find_program

SERVERS = ("mosquitto", "streamlearn", "prometheus", "grafana")


@pytest.fixture(scope="module")
def services(need):
    docker = find_program("docker")
    if docker and subprocess.run([docker, "compose", "version"], capture_output=True).returncode == 0:
        compose = [docker, "compose"]
    else:
        compose = [need("docker-compose", "micromamba install -c conda-forge docker-compose")]
    command = [*compose, "-f", ROOT / "docker-compose.yml", "--profile", "demo", "config", "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def mounts(service, sort):
    return [mount for mount in service.get("volumes", []) if mount["type"] == sort]


def on_host(service, path):
    [mount] = [mount for mount in mounts(service, "bind") if Path(path).is_relative_to(mount["target"])]
    return mount["source"] / Path(path).relative_to(mount["target"])


def test_the_feed_runs_only_under_the_demo_profile(services):
    profiles = {name: service.get("profiles") for name, service in services.items()}
    assert profiles == {**dict.fromkeys(SERVERS), "demo": ["demo"]}


@pytest.mark.parametrize("name", SERVERS)
def test_a_server_is_pinned_checked_durable_and_on_loopback(services, name):
    service = services[name]
    image = service.get("image") or re.search(r"^FROM (\S+)", (ROOT / "Dockerfile").read_text(), re.M)[1]
    assert re.search(r":v?\d+\.\d+\.\d+", image)
    [port] = service["ports"]
    assert port["host_ip"] == "127.0.0.1"
    assert str(port["target"]) in " ".join(service["healthcheck"]["test"])
    assert [mount["source"] for mount in mounts(service, "volume")] == [name]
    for mount in mounts(service, "bind"):
        assert Path(mount["source"]).exists()
        assert mount["read_only"]


def test_the_services_find_their_files(services):
    grafana, daemon = services["grafana"], services["streamlearn"]
    [provider] = read_yaml(CONFIG / "grafana/provisioning/dashboards/streamlearn.yml")["providers"]
    home = on_host(grafana, grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert list(on_host(grafana, provider["options"]["path"]).iterdir()) == [home]
    [rules] = read_yaml(CONFIG / "prometheus.yml")["rule_files"]
    assert on_host(services["prometheus"], f"/etc/prometheus/{rules}").is_file()
    assert on_host(daemon, daemon["command"][-1]).is_file()


def test_the_services_find_each_other(services):
    address = {name: f"{name}:{services[name]['ports'][0]['target']}" for name in SERVERS}
    prometheus = read_yaml(CONFIG / "prometheus.yml")
    [source] = read_yaml(CONFIG / "grafana/provisioning/datasources/prometheus.yml")["datasources"]
    assert source["url"] == f"http://{address['prometheus']}"
    assert source["jsonData"]["timeInterval"] == prometheus["global"]["scrape_interval"]
    assert prometheus["scrape_configs"][0]["static_configs"] == [{"targets": [address["streamlearn"]]}]
    for name in ("streamlearn", "demo"):
        assert services[name]["environment"]["STREAMLEARN_BROKER"] == f"mqtt://{address['mosquitto']}"


def test_grafana_has_no_admin_and_visitors_only_look(services):
    environment = services["grafana"]["environment"]
    assert environment["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"
    assert environment["GF_AUTH_ANONYMOUS_ORG_ROLE"] == "Viewer"
