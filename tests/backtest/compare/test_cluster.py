import json
import shutil
import signal
import sys
from pathlib import Path

import pytest

from streamlearn.backtest.compare import cluster
from streamlearn.backtest.compare.jobs import Input, Survey
from streamlearn.errors import StreamlearnError
from streamlearn.learner.bulk.schedule import Schedule
from streamlearn.recordings.options import ReadOptions
from streamlearn.settings import Settings
from tests.support.programs import Program, cli, free_port, wait_until

REFERENCE = Path(__file__).parents[2] / "rules" / "reference"
DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
# Both workers load this. The first to start a third job dies there, with results in hand and work undone.
KILL_SWITCH = """
import itertools, os, signal
from streamlearn.backtest.compare.jobs import Job

started, work = itertools.count(1), Job.__call__

def work_or_die(job):
    if next(started) == 3:
        try:
            os.mkdir({marker!r})
            os.kill(os.getpid(), signal.SIGKILL)
        except FileExistsError:
            pass
    return work(job)

def dask_setup(worker):
    Job.__call__ = work_or_die
"""


def test_a_cluster_that_loses_a_worker_equals_the_local_run(running, tmp_path):
    pytest.importorskip("distributed")
    port, preload = free_port(), tmp_path / "kill_switch.py"
    address = f"tcp://127.0.0.1:{port}"
    preload.write_text(KILL_SWITCH.format(marker=str(tmp_path / "killed")))
    running(
        Program([*DASK, "scheduler", "--port", port, *LOOPBACK], tmp_path / "scheduler.log"), cwd=tmp_path
    )
    command = [*DASK, "worker", address, "--nthreads", 1, "--no-nanny", "--preload", preload, *LOOPBACK]
    command += ["--local-directory", tmp_path]
    workers = [running(Program(command, tmp_path / f"worker-{n}.log"), cwd=tmp_path) for n in range(2)]
    home = tmp_path / "home"
    home.mkdir()
    shutil.copy(REFERENCE / "numbers_gaps.csv", home)
    arguments = "compare", "numbers_gaps.csv", "-", "--loss", "absolute", "--json"
    options = {"input": (REFERENCE / "numbers.csv").read_text(), "cwd": home}
    local = json.loads(cli(*arguments, "--jobs", 1, **options).stdout)
    wait_until(lambda: all(one.check_alive() and "Registered to" in one.output() for one in workers))

    assert json.loads(cli(*arguments, "--scheduler", address, **options).stdout) == local
    assert {worker.process.poll() for worker in workers} == {None, -signal.SIGKILL}
    refused = cli("compare", "-", "--scheduler", address, input="", status=1)
    assert refused.stderr == "streamlearn: standard input: is empty\n"


@pytest.mark.parametrize("scheme", ["tcp", "tpc"])
def test_an_unreachable_scheduler_gets_one_line(scheme):
    pytest.importorskip("distributed")
    address = f"{scheme}://127.0.0.1:{free_port()}"
    impatient = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "200ms"}
    done = cli("compare", REFERENCE / "numbers.csv", "--scheduler", address, env=impatient, status=1)
    [line] = done.stderr.splitlines()
    assert line.startswith(f"streamlearn: cannot reach the Dask scheduler at {address}")


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(StreamlearnError, match=r"streamlearn\[cluster\]"):
        cluster.ClusterWorkers("127.0.0.1:1")


def test_a_worker_needs_only_the_files_that_were_not_sent(tmp_path):
    path = str(tmp_path / "elsewhere.csv")
    job = Survey(Input("elsewhere.csv", path, ReadOptions()), Settings(), Schedule())
    assert cluster.run_job(job, [path], b"a,outcome\n1.5,3.5\n").summaries["default"].baseline_loss == 4
    with pytest.raises(StreamlearnError, match="same path on every worker"):
        cluster.run_job(job, [])
