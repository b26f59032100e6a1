"""The long runs: a hundred kills, and memory and restart time over ten million rounds."""

import json
import tempfile
import time
from pathlib import Path

from benchmarks.load import encode
from benchmarks.mqtt import resident, sample, serving
from tests.support.chaos import survive


def feed(load, first, last, outcomes):
    tails = [
        json.dumps({"advice": a, "outcome": y} if outcomes else {"advice": a})[1:] for a, y in sample()[:500]
    ]
    batches = (
        "[" + ",".join(f'{{"round":{start + i},{tail}' for i, tail in enumerate(tails)) + "]"
        for start in range(first, last, 500)
    )
    load.flat_out(encode(("s", batch.encode()) for batch in batches), ahead=8)


def restart_seconds(daemon):
    """From a kill to ready, with the journal's tail to replay."""
    daemon.kill()
    started = time.perf_counter()
    daemon.start()
    return time.perf_counter() - started


def measure(quick):
    kills, total = (10, 1_000_000) if quick else (100, 10_000_000)
    with tempfile.TemporaryDirectory() as folder:
        seen = survive(Path(folder), kills, kills // 10, kills // 5, seed=7)  # raises if anything differs
    faults = f"{seen['kill']} kills, {seen['broker']} broker kills and {seen['cut']} cuts"
    yield (
        f"{seen['rounds']:,} rounds through {faults}",
        "an undisturbed replay",
        seen["agreeing"] / seen["rounds"],
    )
    for outcomes in (True, False):
        how = "" if outcomes else ", no outcomes"
        with serving() as (load, daemon):
            feed(load, 0, 10_000, outcomes)
            early = min(restart_seconds(daemon) for _ in range(3))
            feed(load, 10_000, total // 10, outcomes)
            before = resident(daemon)
            feed(load, total // 10, total, outcomes)
            after = resident(daemon)
            late = min(restart_seconds(daemon) for _ in range(3))
        what = f"memory at {total:,} rounds{how} ({after / 1e6:.0f} MB)"
        yield what, f"at {total // 10:,} ({before / 1e6:.0f} MB)", before / after
        yield f"restart after them{how} ({late:.1f} s)", f"after 10,000 ({early:.1f} s)", early / late
