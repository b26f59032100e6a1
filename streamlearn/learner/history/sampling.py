"""Which scored rounds to keep when there is no room for all.

The run is cut into equal stretches, and each keeps its lowest and highest round, so that a line through them
reaches every extreme. Stretches only ever double, so sampling a sample gives what sampling the run would.
"""

import numpy as np
from numpy.typing import NDArray

from streamlearn.compiled import Floats

Places = NDArray[np.int64]
WORST, LATEST = 10, 100  # rounds that are kept beside the sample


def stretch_for(rounds: int, room: int) -> int:
    return 1 if rounds <= room else 1 << ((2 * rounds - 1) // room).bit_length()


def worst(losses: Floats) -> Places:
    """Worst first; of equals, the latest."""
    least = np.partition(losses, -WORST)[-WORST] if len(losses) > WORST else 0.0
    places = np.flatnonzero(losses >= least if least > 0 else losses > 0)
    return places[np.argsort(losses[places], kind="stable")[: -WORST - 1 : -1]]


def sample(numbers: Places, heights: Floats | None, losses: Floats, stretch: int, latest: int) -> Places:
    """Rounds without heights get made-up ones, which fall in step with no daily or weekly cycle."""
    if stretch == 1:
        return np.arange(len(numbers))
    heights = (numbers * 2_654_435_761 % 2**32).astype(float) if heights is None else heights
    edges = np.arange(numbers[0] // stretch, numbers[-1] // stretch + 2) * stretch
    bounds = np.unique(numbers.searchsorted(edges))
    starts, kept = bounds[:-1], np.zeros(len(numbers), bool)
    for extreme in (np.minimum, np.maximum):
        reached = np.flatnonzero(heights == extreme.reduceat(heights, starts).repeat(np.diff(bounds)))
        kept[reached[reached.searchsorted(starts)]] = True
    kept[0] = kept[worst(losses)] = kept[max(len(kept) - latest, 0) :] = True
    return np.flatnonzero(kept)
