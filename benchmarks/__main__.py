"""python -m benchmarks [--quick] [SUITE...] prints one table."""

import argparse
from importlib import import_module

USUAL = ["arrays", "files", "mqtt", "features", "revisions", "scrape", "fit"]
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "suites",
    nargs="*",
    default=USUAL,
    help=f"{', '.join(USUAL)}, or the long ones: durability, backlog, operations, feeds",
)
parser.add_argument("--quick", action="store_true", help="smaller inputs")
arguments = parser.parse_args()


def figure(ratio):
    return "-" if ratio is None else f"{ratio:,.{0 if ratio >= 20 else 1 if ratio >= 2 else 2}f}"


print("| what | against | ratio |\n| --- | --- | ---: |")
for suite in arguments.suites:
    for what, peer, *ratios in import_module(f"benchmarks.{suite}").measure(arguments.quick):
        print(f"| {what} | {peer} | {' / '.join(map(figure, ratios))} |", flush=True)
