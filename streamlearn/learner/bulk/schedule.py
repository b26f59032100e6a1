"""When a backtest reveals its outcomes."""

import operator
import re
from array import array
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import numpy as np
from numpy.typing import NDArray

from streamlearn.errors import SettingsError
from streamlearn.settings import seconds

Span = int | str | timedelta  # a number of rounds, or a duration
DAY = timedelta(days=1)
_TICK = timedelta(microseconds=1)  # the unit of times
_MONDAY = 4 * DAY // _TICK  # the first after the epoch, so that blocks of 7d are calendar weeks
_UNITS = {"d": DAY, "h": timedelta(hours=1), "m": timedelta(minutes=1), "s": timedelta(seconds=1)}


@dataclass(frozen=True)
class Schedule:
    """Outcomes come a block at a time, a delay after the block ends. Each is in rounds or in time."""

    delay: int = 0
    block: int = 1
    delay_time: timedelta = timedelta(0)
    block_time: timedelta = timedelta(0)

    def __post_init__(self) -> None:
        if not 0 <= self.delay < 2**40 or not 1 <= self.block < 2**40:
            raise SettingsError("delay is a number of rounds from 0, and block one from 1")

    @classmethod
    def given(cls, delay: Span | None, block: Span | None) -> Self:
        """As a user writes them: 24, "24" or "1d"."""
        delay, delay_time = _rounds_or_time("delay", delay, 0)
        block, block_time = _rounds_or_time("block", block, 1)
        return cls(delay, block, delay_time, block_time)

    @property
    def is_timed(self) -> bool:
        return bool(self.delay_time or self.block_time)

    @property
    def is_local(self) -> bool:
        """Whether it goes by the clock on the wall, whose days have 23 to 25 hours."""
        return bool(self.block_time) or not self.delay_time % DAY

    def revealed(self, predicted: int) -> int:
        """How many outcomes are known once this many rounds are predicted. Durations may hide more."""
        return max(predicted - self.delay, 0) // self.block * self.block

    def revealed_before(self, rounds: NDArray[np.int64]) -> NDArray[np.int64]:
        """The same for many rounds, counted from 0."""
        due: NDArray[np.int64] = np.maximum(rounds - self.delay, 0)
        return due - due % self.block


class TimedOutcomes:
    """Follows one stream under a schedule with a duration in it."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._times = array("q")
        self._forgotten = 0  # rounds before those

    def hidden(self, times: NDArray[np.int64]) -> NDArray[np.int64]:
        """For the next rounds, at these Unix microseconds: how many earlier outcomes each may not see."""
        schedule, first = self._schedule, len(self._times)
        times = np.maximum.accumulate(np.append(self._times[-1] if first else times[0], times))[1:]
        self._times.frombytes(times.tobytes())
        clock, rounds = np.frombuffer(self._times, np.int64), np.arange(first, len(self._times))
        moment = clock[np.maximum(rounds - schedule.delay, 0)] - schedule.delay_time // _TICK
        if schedule.block_time:
            moment -= (moment - _MONDAY) % (schedule.block_time // _TICK)
        known = clock.searchsorted(moment)
        known -= (known + self._forgotten) % schedule.block
        if 2 * (past := int(known[-1])) > len(clock):
            self._times, self._forgotten = self._times[past:], self._forgotten + past
        return rounds - known


def duration(name: str, given: str | timedelta) -> timedelta:
    if isinstance(given, str) and re.fullmatch(r"\s*0+\s*[a-z]*\s*", given):
        return timedelta(0)
    try:
        span = given if isinstance(given, timedelta) else timedelta(seconds=seconds(given))
    except (ValueError, OverflowError):
        span = timedelta.min
    if not timedelta(0) <= span < 100_000 * DAY:
        raise SettingsError(f"{name} {given!r} is no duration such as 90m, 36h or 7d")
    return span


def spelt(span: timedelta) -> str:
    """As `duration` reads it."""
    whole = (f"{span // unit}{mark}" for mark, unit in _UNITS.items() if not span % unit)
    return next(whole, f"{span.total_seconds()}s") if span else "0"


def _rounds_or_time(name: str, given: Span | None, neutral: int) -> tuple[int, timedelta]:
    if isinstance(given, timedelta) or (isinstance(given, str) and given.strip()[-1:].isalpha()):
        return neutral, duration(name, given)
    try:
        rounds = neutral if given is None else int(given) if isinstance(given, str) else operator.index(given)
    except (TypeError, ValueError):
        raise SettingsError(f"{name} {given!r} is no number of rounds, nor a duration such as 1d") from None
    return rounds, timedelta(0)
