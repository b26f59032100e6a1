"""Credentials, TLS and WebSockets, on a real Mosquitto."""

import subprocess

import pytest

from tests.support.programs import cli, free_port, wait_until

ROUND = {"round": 1, "advice": {"ann": "up"}}
SECRET = "s3cret-p4ss"


@pytest.fixture(scope="module")
def keys(need, tmp_path_factory):
    folder, openssl = tmp_path_factory.mktemp("keys"), need("openssl")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
    for name, extra in (("ca", "-addext keyUsage=keyCertSign"), ("server", signed), ("client", signed)):
        words = f"{request} -subj /CN={name} -keyout {name}.key -out {name}.pem {extra}".split()
        subprocess.run([openssl, *words], cwd=folder, check=True, capture_output=True)
    return folder


def tls_listener(keys, port):
    files = f"cafile {keys}/ca.pem\ncertfile {keys}/server.pem\nkeyfile {keys}/server.key\n"
    return f"listener {port} 127.0.0.1\n{files}"


@pytest.mark.parametrize("scheme", ["mqtts", "ws", "wss"])
def test_rounds_and_large_batches_pass_over_each_transport(keys, start_broker, start_daemon, connect, scheme):
    port = free_port()
    listener = f"listener {port} 127.0.0.1\n" if scheme == "ws" else tls_listener(keys, port)
    broker = start_broker(
        listener + ("require_certificate true\n" if scheme == "mqtts" else "protocol websockets\n")
    )
    flags = [] if scheme == "ws" else ["--ca-file", keys / "ca.pem"]
    if scheme == "mqtts":
        flags += ["--cert-file", keys / "client.pem", "--key-file", keys / "client.key"]
    start_daemon(f"{scheme}://127.0.0.1:{port}", *flags)
    client = connect(broker.port)
    assert client.ask("s", ROUND)["prediction"] == "up"
    size = 30_000 if scheme == "mqtts" else 400  # an idle Mosquitto 2.0 writes 40 KB a second to a WebSocket
    assert len(client.ask("s", [{"round": t + 2, "advice": ["x" * 60]} for t in range(size)])) == size


def test_an_unknown_authority_and_a_missing_client_certificate_are_named(keys, start_broker):
    port = free_port()
    start_broker(tls_listener(keys, port) + "require_certificate true\n")
    url = f"mqtts://127.0.0.1:{port}"
    assert "certificate verify failed" in cli("check", "--broker", url, status=1).stderr
    assert "certificate" in cli("check", "--broker", url, "--ca-file", keys / "ca.pem", status=1).stderr


def test_wrong_credentials_are_named_and_no_secret_shows(need, start_broker, start_daemon, tmp_path):
    users, password_file = tmp_path / "users", tmp_path / "password"
    subprocess.run(
        [need("mosquitto_passwd", "apt-get install mosquitto"), "-c", "-b", users, "me", SECRET], check=True
    )
    password_file.write_text(SECRET + "\r\n")
    broker = start_broker(f"password_file {users}\n", anonymous=False)
    cli("check", "--broker", broker.url, "--username", "me", "--password-file", password_file)
    cli("check", "--broker", broker.url, "--username", "me", env={"STREAMLEARN_PASSWORD": SECRET})

    daemon = start_daemon(broker.url.replace("//", f"//you:{SECRET}@"), "--log-level", "debug", ready=False)
    wait_until(lambda: "username and password" in daemon.get("/readyz")[1])
    shown = [daemon.output(), *(daemon.get(path)[1] for path in ("/", "/metrics", "/readyz"))]
    for broken in (
        f"mqtt://me:{SECRET}@127.0.0.1:port",
        f"mqtt://me:1/{SECRET}@127.0.0.1",
        f"ftp://me:{SECRET}@x",
    ):
        shown.append(cli("check", "--broker", broken, status=2).stderr)
    assert SECRET not in "".join(shown)


def test_a_broker_without_qos_1_is_named(start_broker):
    broker = start_broker("max_qos 0\n")
    assert "must allow QoS 1" in cli("check", "--broker", broker.url, status=1).stderr
    refused = cli("publish", "-", "--broker", broker.url, input='{"round": 1, "outcome": 1}', status=1)
    assert "refused the subscription to streamlearn/predictions/#" in refused.stderr
