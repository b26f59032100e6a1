"""Timing whole processes."""

import subprocess
import sys
import time
from typing import NamedTuple

import psutil

from tests.support.programs import STREAMLEARN, environment


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # resident at the peak


def cost(*command, repeats=1, **env):
    """The quickest of some runs."""
    return min(_run(list(map(str, command)), env) for _ in range(repeats))


def _run(command, env):
    started, peak = time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen(command, env=environment(**env), **quiet)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    assert process.returncode == 0, command
    return Cost(time.perf_counter() - started, peak / 1e6)


def ours(*arguments, repeats=2, **env):
    """The first run may have to compile."""
    return cost(*STREAMLEARN, *arguments, repeats=repeats, **env)


def peer(path):
    reader = "csv" if path.suffix == ".csv" else "json"
    return cost(sys.executable, "-m", "benchmarks.peers", f"{reader}_and_river", path)
