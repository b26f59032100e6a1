"""Where a correction may not go: off a floor or a cap, such as solar power at night, or past all experience.

Experts who can differ agree exactly only at a bound. A lone expert has nobody to agree with, so bounds are
also learnt: they are the extreme values that all who were awake said twice running, and were right.
"""

import math

from streamlearn.compiled import Fields, compiled, scalar
from streamlearn.rules.auto.screen import Screen
from streamlearn.rules.losses import Loss
from streamlearn.rules.rule import Round

APPROACH = 0.95  # of the way to the most extreme value seen: an exact 0 has to come from an expert
TOLERANCE = 0.25  # of the recent peak error: what a noisy meter may be off at a bound
DOUBT, MOST_FAITH = 0.25, 50.0  # being right at a bound adds 1 to the faith, and being wrong takes DOUBT


class Bounds(Fields):
    lowest: float = scalar()  # of the advice and outcomes learnt from
    highest: float = scalar()
    differed: float = scalar()  # 1 once two experts have
    moved: float = scalar()  # 1 once the advice has had two values
    last_agreed: float = scalar()
    floor: float = scalar()
    cap: float = scalar()
    faith: float = scalar()  # in the floor and the cap; at 0 there are none


@compiled
def known(bounds: Bounds) -> bool:
    return bounds.faith > 0 and bounds.moved > 0


@compiled
def room(round: Round, bounds: Bounds, screen: Screen) -> float:
    """The largest correction that the advice allows: 0 at a floor or a cap, and little near one."""
    low, high = screen.low, screen.high
    if low == high and screen.count > 1 and bounds.differed:
        return 0.0
    if low == high == 0 and int(round.loss_code) == Loss.PERCENTAGE:  # 0 is never scored, so never learnt
        return 0.0
    if not known(bounds):
        return math.inf
    return min(max(high - bounds.floor, bounds.floor - low), max(high - bounds.cap, bounds.cap - low))


@compiled
def never_moved(bounds: Bounds, screen: Screen) -> bool:
    return not bounds.moved and screen.low == screen.high == bounds.last_agreed


@compiled
def confine(round: Round, bounds: Bounds, screen: Screen, blend: float, correction: float) -> float:
    """The blend, plus as much of the correction as is allowed."""
    most = room(round, bounds, screen)
    # A noisy meter reads beyond a bound, so the extremes seen are not enough.
    lowest = bounds.floor if known(bounds) and bounds.floor < screen.low else bounds.lowest
    highest = bounds.cap if known(bounds) and bounds.cap > screen.high else bounds.highest
    low = min(screen.low, blend + APPROACH * min(lowest - blend, 0.0))
    high = max(screen.high, blend + APPROACH * max(highest - blend, 0.0))
    return min(max(blend + min(max(correction, -most), most), low), high)


@compiled
def learn(bounds: Bounds, screen: Screen, outcome: float, peak_error: float) -> None:
    value = screen.low
    if not screen.has_learnt:
        bounds.lowest, bounds.highest, bounds.last_agreed = outcome, outcome, value
    bounds.lowest = min(bounds.lowest, screen.low, outcome)
    bounds.highest = max(bounds.highest, screen.high, outcome)
    if value < screen.high:
        bounds.differed = bounds.moved = 1.0
    elif value != bounds.last_agreed:
        bounds.last_agreed, bounds.moved = value, 1.0
    elif screen.has_learnt and abs(outcome - value) <= TOLERANCE * peak_error:
        bounds.floor = min(bounds.floor, value) if bounds.faith else value
        bounds.cap = max(bounds.cap, value) if bounds.faith else value
        bounds.faith = min(bounds.faith + 1.0, MOST_FAITH)
    elif value == bounds.floor or value == bounds.cap:  # a biased expert may have been right by luck
        bounds.faith = max(bounds.faith - DOUBT, 0.0)
