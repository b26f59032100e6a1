"""`streamlearn replay` as a whole process, against a standard-library reader and River."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
import psutil

from benchmarks import made_up
from tests.support.programs import STREAMLEARN, environment

PIECE = 1_000_000


def write(path, kind, rows):
    with open(path, "wb") as file:
        for start in range(0, rows, PIECE):
            count = min(PIECE, rows - start)
            advice, outcomes = made_up.table(kind, count, 10, seed=start)
            frame = pl.DataFrame(advice, [f"expert{i}" for i in range(10)]).with_columns(outcome=outcomes)
            if kind == "label":
                frame = frame.select(pl.all().replace_strict({0.0: "down", 1.0: "up"}))
            frame = frame.with_row_index("round", start)
            if path.suffix == ".csv":
                frame.write_csv(file, include_header=start == 0)
            else:
                frame.select("round", advice=pl.struct(r"^expert\d$"), outcome="outcome").write_ndjson(file)
    return path


def seconds(*command, repeats=1, **env):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        subprocess.run(list(map(str, command)), check=True, capture_output=True, env=environment(**env))
        times.append(time.perf_counter() - started)
    return min(times)


def peak_bytes(*command):
    process, peak = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    assert process.returncode == 0
    return peak


def measure(quick):
    rows, replay = 500_000 if quick else 5_000_000, [*STREAMLEARN, "replay"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bare = seconds(sys.executable, "-c", "import numba, polars", repeats=7)
        for kind in ("label", "number"):
            small = write(folder / "small.csv", kind, 100)
            warm = seconds(*replay, small, repeats=7)
            yield f"CLI, 100 rows of {kind}s", "`import numba, polars`", bare / warm
            cold = seconds(*replay, small, NUMBA_CACHE_DIR=os.fspath(folder / kind))
            yield f"CLI, the first run on {kind}s ({cold:.0f} s)", "a warm run", warm / cold
        for suffix, peer in (("csv", "csv_and_river"), ("jsonl", "json_and_river")):
            path = write(folder / f"large.{suffix}", "number", rows)
            theirs, reader = seconds(sys.executable, "-m", "benchmarks.peers", peer, path), peer.split("_")[0]
            for rule, kind in (("auto", "number"), ("mlpol", "number"), ("rwm", "label")):
                if kind == "label":
                    write(path, kind, rows)
                ours = seconds(*replay, path, "--rule", rule, repeats=2)
                yield (
                    f"CLI, {rows:,} rows of {suffix}, {rule}",
                    f"`{reader}` and River",
                    theirs / ours,
                )
            path.unlink()
        peak = peak_bytes(*replay, write(folder / "huge.csv", "number", 10 * rows))
        yield f"CLI, peak memory at {10 * rows:,} rows ({peak / 1e6:.0f} MB)", "1 GB", 1e9 / peak
