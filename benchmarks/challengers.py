"""How often an equal challenger is called better, and how soon a better one is found.

Each run is seeded, and the interval is looked at after every round.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from streamlearn.compiled import Floats
from streamlearn.learner.shadows.advantage import Differences

ROUNDS = 10_000


def errors(draw: Generator, memory: float) -> Floats:
    """Standard normal, each correlated by `memory` with the one before."""
    values, fresh = draw.standard_normal(ROUNDS).tolist(), (1 - memory**2) ** 0.5
    for round in range(1, ROUNDS):
        values[round] = memory * values[round - 1] + fresh * values[round]
    return np.array(values)


def squares(draw: Generator, memory: float = 0.0, alike: float = 0.0, gain: float = 0.0) -> Floats:
    """The challenger's errors are correlated by `alike` with ours, and its loss is lower by `gain`."""
    ours, other = errors(draw, memory), errors(draw, memory)
    its: Floats = alike * ours + (1 - alike**2) ** 0.5 * other
    return ours**2 - (1 - gain) * its**2


def heavy_tails(draw: Generator) -> Floats:
    return draw.standard_t(3, ROUNDS) ** 2 - draw.standard_t(3, ROUNDS) ** 2


def erratic(draw: Generator) -> Floats:
    """It is usually a little better, and now and then much worse."""
    return errors(draw, 0.9) ** 2 / 4 + 0.75 - errors(draw, 0.9) ** 2


def rare_mistakes(draw: Generator) -> Floats:
    return 0.01 - (draw.random(ROUNDS) < 0.01)


# The differences of loss, and the kind's `surprise`.
CASES: dict[str, tuple[Callable[[Generator], Floats], float]] = {
    "equal, independent errors": (squares, 0),
    "equal, errors correlated 0.9 in time": (partial(squares, memory=0.9), 0),
    "equal, errors correlated 0.99 in time": (partial(squares, memory=0.99), 0),
    "equal, heavy tails": (heavy_tails, 0),
    "equal but erratic, correlated 0.9 in time": (erratic, 0),
    "equal, wrong on 1 label in 100": (rare_mistakes, 1),
    "10% better, errors correlated 0.9 with ours": (partial(squares, alike=0.9, gain=0.1), 0),
    "10% better, errors unrelated to ours": (partial(squares, gain=0.1), 0),
    "10% better, 0.9 with ours and 0.9 in time": (partial(squares, memory=0.9, alike=0.9, gain=0.1), 0),
    "50% better, errors unrelated to ours": (partial(squares, gain=0.5), 0),
}


def first_call(differences: Floats, surprise: float) -> float:
    """The round after which the interval first lies above 0."""
    tally = Differences()
    for difference in differences.tolist():
        tally.add(difference)
        if tally.total > 0 and (tally.advantage(surprise).low or 0) > 0:
            return tally.rounds
    return np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000)
    runs = parser.parse_args().runs
    print(f"| challenger | called better within {ROUNDS:,} rounds | half of the runs by round |")
    print("| --- | ---: | ---: |")
    for name, (make, surprise) in CASES.items():
        calls = np.array([first_call(make(np.random.default_rng(seed)), surprise) for seed in range(runs)])
        median = f"{middle:,.0f}" if np.isfinite(middle := np.median(calls)) else "-"
        print(f"| {name} | {np.isfinite(calls).mean():.1%} | {median} |", flush=True)


if __name__ == "__main__":
    main()
