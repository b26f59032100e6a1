"""Runs the guides' own code blocks, with only the ports and the waiting times changed."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import environment, wait_until

DOCS = Path(__file__).parents[1] / "docs"
FASTER = {'"30m"': '"500ms"', '"24h"': '"1500ms"'}


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def follow(need, broker, start_daemon, tmp_path, monkeypatch):
    need("mosquitto_pub", "apt-get install mosquitto-clients")
    monkeypatch.chdir(tmp_path)
    env = environment(
        STREAMLEARN_BROKER=broker.url,
        STREAMLEARN_STATE_DIR=str(tmp_path / "daemon-state"),
        PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    )

    def run(page):
        daemon, printed = None, ""
        for language, code in blocks(f"guides/{page}"):
            if language == "toml":
                Path(code.split()[1]).write_text(re.sub("|".join(FASTER), lambda old: FASTER[old[0]], code))
            elif code.startswith("streamlearn run"):
                daemon = start_daemon(broker.url, *shlex.split(code)[2:])
            else:
                code = re.sub(r"(mosquitto_\w+)", rf"\1 -h 127.0.0.1 -p {broker.port}", code)
                command = ["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]
                code = code.replace(", 1883)", f", {broker.port})")
                printed += subprocess.check_output([*command, code], env=env, text=True, timeout=120)
        return daemon, printed

    return run


def test_solar(follow):
    daemon, printed = follow("solar.md")
    assert all(part in printed for part in ("96 periods, every 0:30:00", "48 instants", "2400, 2400"))
    curve, *sensors = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    assert curve["prediction"] == pytest.approx([2100] * 3, abs=50)
    assert {"power", None} == {sensor.get("device_class") for sensor in sensors}
    wait_until(lambda: daemon.metric("rounds_total", stream="solar") > 10)
    weights = {name: one["weight"] for name, one in daemon.summaries()["solar"]["experts"].items()}
    assert weights.keys() == {"solcast", "forecast_solar", "open_meteo", "evcc"}
    assert weights["solcast"] > weights["open_meteo"]


def test_late_labels(follow):
    daemon, printed = follow("late-labels.md")
    assert re.search(r"round pay-1: prediction 0\.(6|5999)\d*, outcome True", printed)
    assert "blend 0.6, correction +0" in printed
    assert daemon.summaries()["fraud"]["kind"] == "probability"
    assert daemon.summaries()["fraud"]["loss"] == pytest.approx(0.16)


def test_send_and_receive(follow):
    daemon, printed = follow("send-and-receive.md")
    assert '"probabilities":{"up":0.5,"down":0.5}' in printed
    assert "{'round': 'monday', 'prediction': 50100.0}" in printed
    wait_until(lambda: [summary["rounds"] for summary in daemon.summaries().values()] == [1, 1])


def test_the_python_page(capsys):
    ((_, code),) = blocks("python.md")
    exec(code)
    assert capsys.readouterr().out.splitlines()[1:] == [
        "0.5",
        f"[20.15 20.7 ] {(20.15 - 19.9) ** 2 + (20.7 - 20.5) ** 2}",
    ]


def test_every_link_between_pages_leads_somewhere():
    for page in [DOCS.parent / "README.md", *DOCS.rglob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else []
            slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in slugs, f"{page.name}: {target}#{anchor}"
