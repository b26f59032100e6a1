"""Starting and stopping Mosquitto and the daemon."""

import copy
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

STREAMLEARN = [sys.executable, "-m", "streamlearn"]
ROOMY = "max_queued_messages 1000000\nset_tcp_nodelay true\n"


def find_program(name):
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/usr/local/sbin"]))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=60, what="the condition"):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def environment(**extra):
    return {**{k: v for k, v in os.environ.items() if not k.startswith("STREAMLEARN_")}, **extra}


def patched(folder, code):
    """The environment in which a daemon, and each of its children, first runs `code`."""
    (Path(folder) / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def cli(*arguments, input=None, env=None, status=0, cwd=None):
    """Run the command as a user would, and check its exit status."""
    done = subprocess.run(
        [*STREAMLEARN, *map(str, arguments)],
        input=input,
        capture_output=True,
        text=True,
        env=environment(**env or {}),
        cwd=cwd,
        timeout=300,
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def summaries(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)["streams"]


class Program:
    """A child process whose output goes to a file."""

    def __init__(self, command, log, env=None):
        self.command, self.log, self.env = [str(word) for word in command], Path(log), env or {}
        self.process = None

    def start(self, **options):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, env=environment(**self.env), **options
            )
        return self

    def stop(self, how=signal.SIGTERM):
        if self.process and self.process.poll() is None:
            self.process.send_signal(how)
        return self.process.wait(60) if self.process else None

    def kill(self):
        self.stop(signal.SIGKILL)

    def output(self):
        return self.log.read_text()

    def check_alive(self):
        assert self.process.poll() is None, self.output()
        return True


class Mosquitto(Program):
    """`settings` follow the listener's line. Pass "" for the broker's own defaults."""

    def __init__(self, folder, settings=ROOMY, anonymous=True):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.config = Path(folder) / f"mosquitto-{self.port}.conf"
        stay_root = "user root\n" if os.geteuid() == 0 else ""  # or it could not read the test's folder
        access = f"allow_anonymous {str(anonymous).lower()}\n"
        self.config.write_text(f"{stay_root}{access}listener {self.port} 127.0.0.1\n{settings}")
        super().__init__([find_program("mosquitto"), "-c", self.config], self.config.with_suffix(".log"))

    def start(self):
        super().start()
        wait_until(lambda: self.check_alive() and listening(self.port), what="Mosquitto")
        return self


class Daemon(Program):
    def __init__(self, folder, broker_url, *flags, name="daemon", env=None):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.state_dir = Path(folder) / f"{name}-state"
        where = ["--broker", broker_url, "--state-dir", self.state_dir, "--listen", f"127.0.0.1:{self.port}"]
        super().__init__([*STREAMLEARN, "run", *where, *flags], Path(folder) / f"{name}.log", env)

    def start(self, ready=True, **options):
        super().start(**options)
        if ready:
            self.wait_ready()
        return self

    def standby(self):
        """The same command with --standby, not started yet."""
        other = copy.copy(self)
        other.command, other.process = (
            [*(word for word in self.command if word != "--standby"), "--standby"],
            None,
        )
        return other

    def stand_by(self):
        """Start it, and wait until it only lacks the lock."""
        before = self.output().count("standing by")
        self.start(ready=False)
        wait_until(
            lambda: self.check_alive() and self.output().count("standing by") > before, 300, "the standby"
        )
        return self

    def wait_ready(self):
        wait_until(lambda: self.check_alive() and self.get("/readyz")[0] == 200, 120, "the daemon")

    def get(self, path):
        """The status and the text; status 0 when nothing answers."""
        try:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(self.url + path, timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return 0, ""

    def metric(self, name, **labels):
        from prometheus_client.parser import text_string_to_metric_families

        samples = (
            s for family in text_string_to_metric_families(self.get("/metrics")[1]) for s in family.samples
        )
        return next(
            (s.value for s in samples if s.name == f"streamlearn_{name}" and s.labels == labels), None
        )

    def peak_memory(self):
        """In bytes, on Linux."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])

    def summaries(self):
        return summaries("inspect", "--state-dir", self.state_dir)
