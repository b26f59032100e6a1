"""Hostile streams: each outcome is chosen to be the opposite of what a learner is about to say."""

from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from random import Random

from streamlearn.messages import Recorded
from streamlearn.pac.estimates import Estimate, place
from streamlearn.simulations.forecasters import OPPOSITE


def against_majority(rounds: range, experts: int, _random: Random) -> Iterator[Recorded]:
    """Bulls always say up and bears down; the market goes against whichever camp `wm` follows."""
    bears = _bears(experts)
    bulls = experts - bears
    advice = {f"bull-{number + 1}": "up" for number in range(bulls)}
    advice |= {f"bear-{number + 1}": "down" for number in range(bears)}
    bulls_to_bears = Fraction(bulls, bears)
    for round_id in rounds:
        vote = "up" if bulls_to_bears > 1 else "down"  # a tie goes to the label that sorts first
        bulls_to_bears *= Fraction(1, 2) if vote == "up" else 2
        yield Recorded(round=round_id, advice=dict(advice), outcome=OPPOSITE[vote])


def _bears(experts: int) -> int:
    """The most even split whose weights never tie, so that rounding cannot decide a vote."""
    for bears in range(experts // 2, 1, -1):
        ratio, remainder = divmod(experts - bears, bears)
        if remainder or ratio.bit_count() > 1:
            return bears
    return 1


def high_low(rounds: range, _experts: int, random: Random) -> Iterator[Recorded]:
    """Asks the online threshold learner about the middle of what is still open, and says it is wrong.

    The learner takes one of the three estimates at random each round, since none of them helps.
    """
    largest_low, smallest_high = Fraction(0), Fraction(1)
    for round_id in rounds:
        question = (largest_low + smallest_high) / 2
        threshold, inclusive = place(random.choice(list(Estimate)), largest_low, smallest_high)
        if question > threshold or (inclusive and question == threshold):
            answer, outcome, largest_low = "high", "low", question
        else:
            answer, outcome, smallest_high = "low", "high", question
        # Decimal prints integers of any length; str() stops at 4,300 digits.
        exact = f"{Decimal(question.numerator)}/{Decimal(question.denominator)}"
        yield Recorded(
            round=round_id, advice={"threshold": answer}, outcome=outcome, features={"question": exact}
        )
