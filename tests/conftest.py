"""Fixtures for real programs. A missing one skips its tests; under NO_SKIPS=1 every skip is a failure."""

import os

import pytest

from tests.support.brokers import Nats, RabbitMQ
from tests.support.client import Client
from tests.support.programs import Daemon, Mosquitto, find_program
from tests.support.wire import Wire


def pytest_addoption(parser):
    parser.addoption("--rabbitmq", action="store_true", help="run only the tests on RabbitMQ")


def pytest_configure(config):
    config.addinivalue_line("markers", "rabbitmq: slow to start, so run only with --rabbitmq")


def pytest_collection_modifyitems(config, items):
    items[:] = [item for item in items if bool(item.get_closest_marker("rabbitmq")) == config.option.rabbitmq]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped, which NO_SKIPS forbids: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def need():
    """need(program, how to install it) gives the program's path."""

    def find(name, install=None):
        return find_program(name) or pytest.skip(f"{name} is missing: {install or f'apt-get install {name}'}")

    return find


@pytest.fixture
def running():
    """running(program) starts it, and ends it after the test."""
    programs = []

    def start(program, **options):
        programs.append(program)
        return program.start(**options)

    yield start
    for program in reversed(programs):
        program.kill()


@pytest.fixture
def start_broker(need, running, tmp_path):
    need("mosquitto")
    return lambda *settings, **options: running(Mosquitto(tmp_path, *settings, **options))


@pytest.fixture
def broker(request, need, running, tmp_path):
    """Mosquitto, unless the test gives this fixture the parameter "nats" or "rabbitmq"."""
    match getattr(request, "param", "mosquitto"):
        case "nats":
            need("nats-server")
            return running(Nats(tmp_path))
        case "rabbitmq":
            need("rabbitmq-server", "micromamba install -c conda-forge rabbitmq-server")
            return running(RabbitMQ(tmp_path))
    return request.getfixturevalue("start_broker")()


@pytest.fixture
def wire(running, broker):
    return running(Wire(broker.port))


@pytest.fixture
def start_daemon(running, tmp_path):
    def start(broker_url, *flags, ready=True, **options):
        return running(Daemon(tmp_path, broker_url, *flags, **options), ready=ready)

    return start


@pytest.fixture
def connect():
    clients = []

    def make(*arguments, **options):
        clients.append(Client(*arguments, **options))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


@pytest.fixture
def client(broker, connect):
    return connect(broker.port)
