"""python -m benchmarks.soak prints pass or fail."""

import argparse
import random
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from benchmarks.soak import faults
from benchmarks.soak.world import ROOMY_BROKER, STRICT_BROKER, World

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--faults", type=int, default=300, help="at least this many; each sort comes once or more"
)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--bus-only", action="store_true", help="leave out the faults aimed at the engine")
parser.add_argument("--keep", type=Path, help="a new folder in which to leave the logs and stores")
arguments = parser.parse_args()


def soak(folder, broker, sorts, once, happened):
    rng = random.Random(arguments.seed)
    chosen = [*sorts, *once]
    chosen += rng.choices(sorts, k=max(-(-arguments.faults // 2) - len(chosen), 0))
    rng.shuffle(chosen)
    with World(folder / "disturbed", broker, arguments.seed) as disturbed:
        for fault in chosen:
            print(fault.__name__, file=sys.stderr)
            disturbed.load()
            fault(disturbed)
            happened[fault.__name__] += 1
        disturbed.settle()
        with World(folder / "undisturbed", ROOMY_BROKER, arguments.seed, disturbed.cache) as undisturbed:
            undisturbed.repeat(disturbed.sent)
            disturbed.assert_equal_to(undisturbed)


happened = Counter()
engine, engine_once = ([], []) if arguments.bus_only else (faults.ENGINE, faults.ENGINE_ONCE)
try:
    with tempfile.TemporaryDirectory() as scratch:
        root = arguments.keep or Path(scratch)
        sorts, once = [*faults.ANYWHERE, faults.denied_predictions, *engine], faults.ONCE + engine_once
        soak(root / "roomy", ROOMY_BROKER, sorts, once, happened)
        soak(root / "strict", STRICT_BROKER, faults.ANYWHERE, [], happened)
except Exception:
    traceback.print_exc()
    sys.exit(f"fail, after {happened.total()} faults with the seed {arguments.seed}")
print(", ".join(f"{count} {name}" for name, count in happened.most_common()))
print(f"pass: {happened.total()} faults with the seed {arguments.seed}")
