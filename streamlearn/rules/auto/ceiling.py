"""A limit on how much one round may count, so that a wild value cannot outweigh the rounds around it.

The limit is a multiple of the recent peak, and a size becomes the peak only once two rounds in a row have
reached it. A round far beyond the limit is wild: it is ignored, unless there has lately been another. The
first round has nothing to be compared with, so it counts in full, and the second may take it back.
"""

from streamlearn.rules.jit import compiled
from streamlearn.rules.rule import Floats

HEADROOM, WILD = 8.0, 64.0  # in multiples of the peak
PEAK_MEMORY, SUSPICION_MEMORY = 0.98, 0.999

PEAK, PREVIOUS, CONFIRMED, SUSPICION = range(4)
CELLS = 4


@compiled
def admit(cells: Floats, size: float) -> tuple[float, float]:
    """Record a round's size. Returns what to multiply this round by, and what to multiply the past by."""
    if size == 0:  # a night of zeros says nothing about the scale of the day
        return 1.0, 1.0
    if cells[PEAK] == 0:
        cells[PEAK] = cells[PREVIOUS] = size
        return 1.0, 1.0
    if not cells[CONFIRMED]:
        cells[CONFIRMED] = 1.0
        if cells[PEAK] > WILD * size:
            cells[PEAK] = cells[PREVIOUS] = size
            cells[SUSPICION] = 1.0
            return 1.0, 0.0
    admitted = min(size, HEADROOM * cells[PEAK])
    share = 1.0 if admitted == size else admitted / size
    if size > WILD * cells[PEAK]:
        share *= cells[SUSPICION]
        cells[SUSPICION] = 1.0
    cells[SUSPICION] *= SUSPICION_MEMORY
    cells[PEAK] = max(PEAK_MEMORY * cells[PEAK], min(admitted, cells[PREVIOUS]))
    cells[PREVIOUS] = admitted
    return share, 1.0
