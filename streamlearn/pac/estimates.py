"""Where to put a threshold, given the gap between the negative and the positive examples."""

from enum import StrEnum
from fractions import Fraction
from typing import TypeVar

Number = TypeVar("Number", float, Fraction)


class Estimate(StrEnum):
    """Named for positives above the threshold; for positives below it, read each name in a mirror."""

    SMALLEST_POSITIVE = "smallest-positive"
    LARGEST_NEGATIVE = "largest-negative"
    MIDPOINT = "midpoint"


class Direction(StrEnum):
    """The side of the threshold that the positives are on."""

    AUTO = "auto"
    ABOVE = "above"
    BELOW = "below"


def place(estimate: Estimate, negative: Number, positive: Number) -> tuple[Number, bool]:
    """The threshold between the nearest negative and positive, and whether it is itself positive."""
    if estimate is Estimate.SMALLEST_POSITIVE:
        return positive, True
    if estimate is Estimate.LARGEST_NEGATIVE:
        return negative, False
    middle = negative / 2 + positive / 2
    # Between neighbouring floats the middle rounds to one of them.
    return middle, middle != negative
