"""A forecast for many times: how its times are read, and what it says of each step between ticks.

Values at instants are joined by straight lines, and a period's value holds for all of it. A step gets the
same aggregate of that as the outcome does of its readings, or None unless the series covers all of it.
"""

from collections.abc import Iterable
from datetime import datetime, tzinfo
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from streamlearn.engine.feeds.timetable import HOUR, from_the_wall, on_the_wall
from streamlearn.kinds.values import as_number, brief

Marks = Literal["instant", "start", "end"]
Floats = NDArray[np.float64]
_MILLISECONDS_FROM = 1e11  # as seconds, this is the year 5138
_LATEST = 1e10  # seconds; the year 2286


class Series(Struct, frozen=True, gc=False):
    """Times ascend, in milliseconds. Periods have one time more than values: they lie between the times."""

    packed_times: bytes  # as floats, which take a quarter of the room of a list
    packed_values: bytes  # NaN where it sleeps

    @property
    def times(self) -> Floats:
        return np.frombuffer(self.packed_times, "<f8")

    @property
    def values(self) -> Floats:
        return np.frombuffer(self.packed_values, "<f8")

    def has_periods(self) -> bool:
        return len(self.packed_times) > len(self.packed_values)

    def resampled(self, ticks: list[int], aggregate: str) -> list[float | None]:
        """A value for each step from one tick to the next."""
        times, values, bounds = self.times, self.values, np.array(ticks, float)
        # Cut at every time and tick, so that each piece is one straight line within one step.
        cuts = np.union1d(bounds, times[(times > bounds[0]) & (times < bounds[-1])])
        widths, firsts = np.diff(cuts), np.searchsorted(cuts, bounds)
        if self.has_periods():
            period = np.searchsorted(times, cuts[1:])
            left = right = np.r_[np.nan, values, np.nan][period]
            if aggregate == "sum":
                left = right = right * (widths / np.r_[1, np.diff(times), 1][period])
        else:
            heights = np.interp(cuts, times, values, np.nan, np.nan)
            left, right = heights[:-1], heights[1:]
        steps: Floats
        if aggregate == "last":
            steps = right[firsts[1:] - 1]
        elif aggregate == "mean":
            shares = widths / np.repeat(np.diff(bounds), np.diff(firsts))
            steps = np.add.reduceat((left + right) / 2 * shares, firsts[:-1])
        elif aggregate == "sum":
            steps = np.add.reduceat(right, firsts[:-1])
        else:
            extreme = np.minimum if aggregate == "min" else np.maximum
            steps = extreme.reduceat(extreme(left, right), firsts[:-1])
        return [value if value == value else None for value in steps.tolist()]


def make_series(
    times: list[Any], values: list[float | None], marks: Marks, zone: tzinfo, step: int
) -> Series:
    """Of two values for one time, the later stands. A lone period lasts `step`. Raises ValueError."""
    points = dict(zip(_instants(times, zone), values, strict=True))
    moments = sorted(points)
    ordered = [points[moment] for moment in moments]
    if marks == "start":
        moments.append(_beyond(moments[-1], moments[-1] - moments[-2] if moments[1:] else step, zone))
    elif marks == "end":
        moments.insert(0, _beyond(moments[0], moments[0] - moments[1] if moments[1:] else -step, zone))
    return Series(np.array(moments, "<f8").tobytes(), np.array(ordered, "<f8").tobytes())


def _beyond(moment: int, length: int, zone: tzinfo) -> int:
    """The outermost period is as long as its neighbour; days are days on the wall clock."""
    days = round(length / (24 * HOUR))
    if days and abs(length - days * 24 * HOUR) <= HOUR:
        return from_the_wall(on_the_wall(moment, zone) + days * 24 * HOUR, zone)
    return moment + length


def _instants(times: Iterable[Any], zone: tzinfo) -> Iterable[int]:
    seen: set[datetime] = set()
    for time in times:
        try:
            if (seconds := as_number(time)) is None:
                written = datetime.fromisoformat(time.strip())
                if written.tzinfo is None:  # when clocks go back, an hour's times come twice
                    again = written in seen
                    seen.add(written)
                    written = written.replace(tzinfo=zone, fold=again)
                seconds = written.timestamp()
            elif seconds >= _MILLISECONDS_FROM:
                seconds /= 1000
            if not 0 <= seconds < _LATEST:
                raise ValueError
        except (ValueError, AttributeError, OverflowError):
            raise ValueError(f"the time {brief(time)} is neither ISO 8601 nor Unix time") from None
        yield round(seconds * 1000)
