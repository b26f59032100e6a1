"""A limit on how much one round may count, so that a wild value cannot outweigh the rounds around it.

The limit is a multiple of the recent peak, and a size becomes the peak only once two rounds in a row have
reached it. A round far beyond the limit is wild: it is ignored, unless there has lately been another. The
first round has nothing to be compared with, so it counts in full, and the second may take it back.
"""

from streamlearn.compiled import Fields, compiled, scalar

HEADROOM, WILD = 8.0, 64.0  # in multiples of the peak
PEAK_MEMORY, SUSPICION_MEMORY = 0.98, 0.999
TINY = 1e-300  # keeps a divisor above 0


class Ceiling(Fields):
    peak: float = scalar()
    previous: float = scalar()
    confirmed: float = scalar()
    suspicion: float = scalar()


@compiled
def admit(ceiling: Ceiling, size: float, bounded: bool = False) -> tuple[float, float]:
    """Record a round's size. Returns what to multiply this round by, and what to multiply the past by.

    A `bounded` round, a yes or no after probabilities, cannot be wild: a rare yes is the news.
    """
    if size == 0:  # a night of zeros says nothing about the scale of the day
        return 1.0, 1.0
    if ceiling.peak == 0 or bounded:
        ceiling.confirmed = ceiling.peak > 0
        ceiling.peak, ceiling.previous = max(PEAK_MEMORY * ceiling.peak, size), size
        return 1.0, 1.0
    if not ceiling.confirmed:
        ceiling.confirmed = 1.0
        if ceiling.peak > WILD * size:
            ceiling.peak = ceiling.previous = size
            ceiling.suspicion = 1.0
            return 1.0, 0.0
    admitted = min(size, HEADROOM * ceiling.peak)
    share = 1.0 if admitted == size else admitted / size
    if size > WILD * ceiling.peak:
        share *= ceiling.suspicion
        ceiling.suspicion = 1.0
    ceiling.suspicion *= SUSPICION_MEMORY
    ceiling.peak = max(PEAK_MEMORY * ceiling.peak, min(admitted, ceiling.previous))
    ceiling.previous = admitted
    return share, 1.0
