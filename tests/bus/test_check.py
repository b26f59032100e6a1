"""`streamlearn check` against the ACL that docs/deploy.md gives, and against ones that fall short."""

import re
from pathlib import Path

import pytest

from tests.support.programs import cli

ACL = re.search(r"```text\n(.*?)```", (Path(__file__).parents[2] / "docs/deploy.md").read_text(), re.DOTALL)[
    1
]


@pytest.fixture
def broker_with(start_broker, tmp_path):
    def start(acl):
        (tmp_path / "acl").write_text(acl)
        return start_broker(f"acl_file {tmp_path / 'acl'}\n")

    return start


def test_it_passes_and_a_running_daemon_notices_nothing(broker_with, start_daemon, connect):
    broker = broker_with(f"{ACL}user watcher\ntopic readwrite #\n")
    client = connect(broker.port, setup=lambda paho: paho.username_pw_set("watcher"))
    daemon = start_daemon(broker.url, "--client-id", "one")
    assert "round trip" in cli("check", "--broker", broker.url, "--client-id", "one").stdout
    client.ask("s", {"round": 1, "advice": ["up"]})
    assert client.heard.keys() <= {"status/one", "predictions/s", "state/s"}
    assert client.heard["status/one"] == ["online"]
    assert "warning" not in daemon.output().replace('once", "level": "warning', "")


@pytest.mark.parametrize(
    ("missing", "told"),
    [("read streamlearn/rounds/#", "did not come back"), ("streamlearn-check", "cannot prove")],
)
def test_it_fails_unless_rounds_are_seen_to_arrive(broker_with, missing, told):
    broker = broker_with("".join(line for line in ACL.splitlines(True) if missing not in line))
    assert told in cli("check", "--broker", broker.url, status=1).stderr


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_it_goes_without_retain_where_the_daemon_would(start_broker, protocol):
    broker = start_broker("retain_available false\n")
    assert "round trip" in cli("check", "--broker", broker.url, "--protocol", protocol).stdout


def test_it_fails_where_the_daemons_client_id_is_refused(start_broker):
    broker = start_broker("clientid_prefixes streamlearn-\n")
    assert (
        "refused the connection" in cli("check", "--broker", broker.url, "--client-id", "x", status=1).stderr
    )
