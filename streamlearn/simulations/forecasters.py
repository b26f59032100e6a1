"""Friendly streams: experts of differing skill, whose errors are independent."""

import math
from collections.abc import Iterator, Sequence
from random import Random

from streamlearn.messages import Recorded

OPPOSITE = {"up": "down", "down": "up"}

_STRATEGIES = ("momentum", "value", "carry", "breakout", "contrarian", "sentiment", "seasonal", "macro")
# Bias and noise, as shares of the load: for the first half of the stream, then for the second.
_LOAD_MODELS = {
    "weather": ((0.0, 0.01), (0.04, 0.03)),
    "regression": ((0.03, 0.02), (0.0, 0.01)),
    "boosting": ((-0.02, 0.02), (-0.02, 0.02)),
    "calendar": ((0.02, 0.04), (0.02, 0.04)),
    "smoothing": ((-0.01, 0.05), (-0.01, 0.05)),
    "climatology": ((0.08, 0.06), (0.08, 0.06)),
}


def market(rounds: range, experts: int, random: Random) -> Iterator[Recorded]:
    """Calls of up or down. Midway the best expert becomes the worst, and the others move up a place."""
    names = _names(_STRATEGIES, experts)
    early = [0.85, *_spread(0.75, 0.5, experts - 1)]
    late = [early[-1], *early[:-1]]
    for round_id in rounds:
        yield _calls(round_id, names, late if _past_midway(round_id, rounds) else early, random)


def perfect(rounds: range, experts: int, random: Random) -> Iterator[Recorded]:
    """Calls of up or down, where one expert never errs and the others are little better than a coin."""
    names = _names(_STRATEGIES, experts)
    accuracies = [1.0, *_spread(0.6, 0.4, experts - 1)]
    random.shuffle(accuracies)
    for round_id in rounds:
        yield _calls(round_id, names, accuracies, random)


def load(rounds: range, experts: int, random: Random) -> Iterator[Recorded]:
    """Hourly electricity load in MW, forecast with bias and noise. The best model changes midway."""
    names = _names(tuple(_LOAD_MODELS), experts)
    skills = list(_LOAD_MODELS.values())
    weather = 0.0
    for hour in rounds:
        weather = 0.98 * weather + random.gauss(0, 300)
        weekend = hour // 24 % 7 >= 5
        expected = 50_000 - 9_000 * math.cos(math.tau * (hour - 3) / 24) - 6_000 * weekend + weather
        half = _past_midway(hour, rounds)
        advice = {
            name: round(expected * (1 + random.gauss(*skills[position % len(skills)][half])), 1)
            for position, name in enumerate(names)
        }
        yield Recorded(round=hour, advice=advice, outcome=round(random.gauss(expected, 300), 1))


def _calls(round_id: int, names: list[str], accuracies: list[float], random: Random) -> Recorded:
    outcome = "up" if random.random() < 0.5 else "down"
    advice = {
        name: outcome if random.random() < accuracy else OPPOSITE[outcome]
        for name, accuracy in zip(names, accuracies, strict=True)
    }
    return Recorded(round=round_id, advice=advice, outcome=outcome)


def _past_midway(round_id: int, rounds: range) -> bool:
    return 2 * round_id > rounds.stop


def _spread(first: float, last: float, count: int) -> list[float]:
    return [first + (last - first) * step / max(count - 1, 1) for step in range(count)]


def _names(stock: Sequence[str], count: int) -> list[str]:
    """The stock's names, then the same again with -2, -3 and so on."""
    places = (divmod(position, len(stock)) for position in range(count))
    return [f"{stock[index]}-{lap + 1}" if lap else stock[index] for lap, index in places]
