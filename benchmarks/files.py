"""The commands as whole processes, against a standard-library reader and River."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import made_up_files as files
from benchmarks.processes import cost, ours, peer
from tests.support.programs import STREAMLEARN


def measure(quick):
    rounds = 30_000 if quick else 300_000
    for part in (starting, tables, recordings, growth):
        with tempfile.TemporaryDirectory() as folder:
            yield from part(Path(folder), rounds)


def starting(folder, _):
    small = files.whole(folder / "small.csv", "number", 100)
    bare, warm = (
        cost(sys.executable, "-c", "import numba, polars", repeats=7),
        ours("replay", small, repeats=7),
    )
    cold = ours("replay", small, repeats=1, NUMBA_CACHE_DIR=str(folder / "cache"))
    what = f"CLI, 100 rows: as usual ({warm.seconds:.1f} s) / the first run ({cold.seconds:.0f} s)"
    yield what, "`import numba, polars`", bare.seconds / warm.seconds, bare.seconds / cold.seconds


def tables(folder, rounds):
    paths = [files.whole(folder / f"{size}.csv", "number", size) for size in (rounds, 10 * rounds)]
    costs = [ours("replay", path).seconds for path in paths]
    ratios = (peer(path).seconds / seconds for path, seconds in zip(paths, costs, strict=True))
    yield f"CLI, CSV: {rounds:,} / {10 * rounds:,} rounds", "`csv` and River", *ratios
    many = ours("replay", files.whole(folder / "many.csv", "number", rounds, streams=3_000), repeats=3)
    yield f"CLI, CSV, {rounds:,} rounds in 3,000 streams", "one stream", costs[0] / many.seconds


def recordings(folder, rounds):
    whole = files.whole(folder / "whole.jsonl", "number", 2 * rounds)
    late, exported = files.recording(folder / "late.jsonl", "number", 2 * rounds), folder / "export.jsonl"
    ours("replay", late, "--state-dir", folder / "state", repeats=1)
    with exported.open("wb") as file:
        subprocess.run([*STREAMLEARN, "export", "--state-dir", folder / "state"], stdout=file, check=True)
    paths = whole, late, exported
    theirs, mine = [peer(path).seconds for path in paths], [ours("replay", path).seconds for path in paths]
    what = f"CLI, JSON Lines, {2 * rounds:,} rounds: whole / outcomes 1 to 48 rounds late / their export"
    yield what, "`json` and River", *(a / b for a, b in zip(theirs, mine, strict=True))
    warm, alone = (
        ours("compare", late),
        ours("compare", late, "--jobs", 1, repeats=1, NUMBA_CACHE_DIR=str(folder / "a")),
    )
    yield "CLI, `compare` on those late outcomes", "one `replay`", mine[1] / warm.seconds
    cold = ours("compare", late, repeats=1, NUMBA_CACHE_DIR=str(folder / "b"))
    yield f"CLI, the first `compare` ({cold.seconds:.0f} s)", "`--jobs 1`", alone.seconds / cold.seconds


def growth(folder, rounds):
    makers = {
        "CSV": lambda size: files.whole(folder / "in.csv", "number", size),
        "a long table": lambda size: files.long(folder / "in.csv", size, by_expert=True),
        "late outcomes": lambda size: files.recording(folder / "in.jsonl", "number", size),
        "a table of curves": lambda size: files.curves(folder / "in.csv", size // 3),
    }
    sizes = (rounds, 2), (10 * rounds, 1)
    costs = [
        [ours("replay", make(size), repeats=repeats) for size, repeats in sizes] for make in makers.values()
    ]
    speeds = (10 * small.seconds / large.seconds for small, large in costs)
    yield f"CLI, rounds a second on ten times the input: {' / '.join(makers)}", "the usual size", *speeds
    peaks = [large.megabytes for _, large in costs]
    yield (
        f"CLI, peak memory there ({' / '.join(f'{one:,.0f}' for one in peaks)} MB)",
        "1 GB",
        *(1_000 / one for one in peaks),
    )
