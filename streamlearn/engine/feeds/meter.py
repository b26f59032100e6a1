"""The readings of a stream's outcome, and what they come to over a step.

Readings are added up as they come, so a fast meter takes no more room than a slow one. Times are in seconds,
and a step is (start, end].
"""

from math import inf
from typing import Any

from msgspec import Struct

from streamlearn.errors import Rejected
from streamlearn.kinds.values import as_number, brief
from streamlearn.settings import StreamSettings, seconds

Step = tuple[float, float]


class Tally(Struct):
    start: float = 0.0  # of its step
    total: float = 0.0
    mean: float = 0.0
    covered: float = 0.0  # seconds in which a reading stood
    extremes: list[float] = []


class Readings(Struct):
    latest: tuple[Any, float] | None = None  # with the time it was received
    ended: float | None = None  # since when that is not known to stand
    in_doubt: bool = False  # it ended only because we were away
    unbroken_since: float = 0.0  # the end of the last time away
    tally: Tally | None = None


class Meter:
    def __init__(self) -> None:
        self.readings = Readings()
        self.aggregate, self._hold = "last", 0.0

    def configure(self, settings: StreamSettings, now: float) -> None:
        self.aggregate = settings.aggregate()
        self._hold = seconds(hold) if (hold := settings.outcome and settings.outcome.hold) else 0.0
        if self.readings.latest and self.readings.latest[1] > now:  # the clock was ahead
            self.readings = Readings()
        self.readings.unbroken_since = min(self.readings.unbroken_since, now)

    def hear(self, value: Any, now: float, step: Step | None) -> None:
        """`step` is the next to be scored."""
        readings = self.readings
        if self.aggregate != "last":
            if (number := _amount(value)) is None:
                raise Rejected("unusable_outcome", f"{brief(value)} is no number, so has no {self.aggregate}")
            if step and step[0] < now <= step[1]:
                tally = self._count_latest(step, now)
                tally.total += number
                tally.extremes = _extremes(tally, number)
        readings.latest, readings.ended, readings.in_doubt = (value, now), None, False

    def hear_retained(self, value: Any, listened: float) -> None:
        """It is no reading, but it tells whether the latest one still stands."""
        readings = self.readings
        if readings.latest is None or readings.latest[0] != value:
            self.end(listened)
        elif readings.in_doubt:
            readings.ended, readings.in_doubt = None, False

    def end(self, when: float) -> None:
        if self.readings.ended is None:
            self.readings.ended = when
        self.readings.in_doubt = False

    def was_away(self, since: float, until: float) -> None:
        """The meter may have said anything meanwhile."""
        if self.readings.ended is None:
            self.readings.ended, self.readings.in_doubt = since, True
        self.readings.unbroken_since = until

    def outcome(self, step: Step, fresh_after: float) -> Any:
        """Call once for a step. None unless a reading came after `fresh_after`, or one is held to its end."""
        if self.readings.latest is None:
            return None
        (value, received), (start, end) = self.readings.latest, step
        held = self._stands_until(self._hold) >= end
        if self.aggregate == "last":
            return value if received > fresh_after or held else None
        if not (received > start or held) or start < self.readings.unbroken_since:
            return None
        tally = self._count_latest(step, end)
        if self.aggregate == "sum":
            return tally.total
        if self.aggregate == "mean":
            return tally.mean if tally.covered else value
        return (min if self.aggregate == "min" else max)(tally.extremes, default=None)

    def _stands_until(self, longest: float) -> float:
        latest, ended = self.readings.latest, self.readings.ended
        return min(latest[1] + longest, inf if ended is None else ended) if latest else -inf

    def _count_latest(self, step: Step, until: float) -> Tally:
        """Add the time for which the latest reading stood in this step."""
        (start, end), tally, latest = step, self.readings.tally, self.readings.latest
        if tally is None or tally.start != start:
            tally = self.readings.tally = Tally(start)
        if latest and (number := _amount(latest[0])) is not None:
            stood = min(until, self._stands_until(self._hold or end - start)) - max(start, latest[1])
            if stood > 0:
                tally.covered += stood
                tally.mean += (number - tally.mean) * (stood / tally.covered)
                if self._hold:
                    tally.extremes = _extremes(tally, number)
        return tally


def _amount(value: Any) -> float | None:
    return float(value) if isinstance(value, bool) else as_number(value)


def _extremes(tally: Tally, number: float) -> list[float]:
    return [min([number, *tally.extremes]), max([number, *tally.extremes])]
