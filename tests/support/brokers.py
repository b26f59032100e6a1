"""NATS and RabbitMQ, on loopback and free ports."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.support.programs import Program, environment, find_program, free_port, listening, wait_until


class Nats(Program):
    """At its defaults, but for how soon it redelivers."""

    def __init__(self, folder, ack_wait="2s"):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        config = Path(folder) / "nats.conf"
        config.write_text(
            f'server_name: test\nlisten: "127.0.0.1:{free_port()}"\n'
            f'jetstream {{ store_dir: "{folder}/nats" }}\n'
            f'mqtt {{ listen: "127.0.0.1:{self.port}", ack_wait: "{ack_wait}" }}\n'
        )
        super().__init__([find_program("nats-server"), "-c", config], config.with_suffix(".log"))

    def start(self):
        super().start()
        wait_until(lambda: self.check_alive() and listening(self.port), what="NATS")
        return self


class RabbitMQ(Program):
    def __init__(self, folder):
        self.port, folder = free_port(), Path(folder)
        self.url = f"mqtt://127.0.0.1:{self.port}"
        (folder / "plugins").write_text("[rabbitmq_mqtt].")
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp = none\nmqtt.listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            "distribution.listener.interface = 127.0.0.1\n"
        )
        env = {
            "HOME": folder,
            "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "plugins",
            "RABBITMQ_CONFIG_FILE": folder / "rabbitmq.conf",
            "RABBITMQ_MNESIA_BASE": folder / "data",
            "RABBITMQ_LOG_BASE": folder / "logs",
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_DIST_PORT": free_port(),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": free_port(),
        }
        env = {name: str(value) for name, value in env.items()}
        # Or Erlang would start a port mapper that outlives the test.
        self._port_mapper = Program([find_program("epmd")], folder / "epmd.log", env)
        super().__init__([find_program("rabbitmq-server")], folder / "rabbitmq.log", env)

    def start(self):
        self._port_mapper.start()
        super().start(start_new_session=True)
        wait_until(lambda: self.check_alive() and listening(self.port), 180, "RabbitMQ")
        return self

    def control(self, *arguments):
        command = [find_program("rabbitmqctl"), *arguments]
        subprocess.run(command, env=environment(**self.env), check=True, capture_output=True)

    def kill(self):
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self._port_mapper.kill()
