"""A limit on how much one round may count, so that a wild value cannot outweigh the rounds around it.

The limit is a multiple of the recent peak, and a size becomes the peak only once two rounds in a row have
reached it. The first round has nothing to be compared with: it counts in full, and the second may shrink it.
"""

from streamlearn.rules.jit import compiled
from streamlearn.rules.rule import Floats

HEADROOM = 8.0
PEAK_MEMORY = 0.98

PEAK, PREVIOUS, CONFIRMED = range(3)
CELLS = 3


@compiled
def admit(cells: Floats, size: float) -> tuple[float, float]:
    """Record a round's size. Returns what to multiply this round by, and what to multiply the past by."""
    if size == 0:  # a night of zeros says nothing about the scale of the day
        return 1.0, 1.0
    if cells[PEAK] == 0:
        cells[PEAK] = cells[PREVIOUS] = size
        return 1.0, 1.0
    past = 1.0
    if not cells[CONFIRMED]:
        cells[CONFIRMED] = 1.0
        past = min(1.0, HEADROOM * size / cells[PEAK])
        cells[PEAK] *= past
    admitted = min(size, HEADROOM * cells[PEAK])
    cells[PEAK] = max(PEAK_MEMORY * cells[PEAK], min(admitted, cells[PREVIOUS]))
    cells[PREVIOUS] = admitted
    return admitted / size, past
