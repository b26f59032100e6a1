"""A shared machine's speed drifts, so the two sides of a ratio take turns."""

import statistics
import time


def timed(count, work):
    """A function that does the work and gives `count` a second."""

    def rate():
        started = time.perf_counter()
        work()
        return count / (time.perf_counter() - started)

    return rate


def take_turns(ours, theirs, turns=7):
    """After a warm-up: the median ratio of two measurements, and the median of each."""
    pairs = [(ours(), theirs()) for _ in range(turns + 1)][1:]
    return statistics.median(a / b for a, b in pairs), *map(statistics.median, zip(*pairs, strict=True))
