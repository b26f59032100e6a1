"""When ticks fall, in milliseconds since 1970.

Ticks up to an hour apart are evenly spaced, and a clock change does not move them. Those further apart follow
the wall clock, so a day has 23 to 25 hours: a time that is repeated ticks once, and one that is skipped ticks
as if the clock had not changed yet.
"""

from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from streamlearn.errors import SettingsError
from streamlearn.settings import StreamSettings, milliseconds

HOUR = 3_600_000
_MILLISECOND = timedelta(milliseconds=1)
_EPOCH = datetime(1970, 1, 1)


def zone_named(name: str | None) -> tzinfo:
    try:
        return UTC if name is None else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise SettingsError(f'unknown timezone {name!r}; name one such as "Europe/Berlin"') from None


@lru_cache(maxsize=16_384)  # every tick names nearly the same targets again
def time_id(moment: int) -> str:
    text = datetime.fromtimestamp(moment // 1000, UTC).strftime("%Y-%m-%dT%H:%M:%S")
    return f"{text}.{moment % 1000:03}Z" if moment % 1000 else f"{text}Z"


def on_the_wall(moment: int, zone: tzinfo) -> int:
    """What the zone's clocks show, counted from when they showed 1970."""
    return moment + (datetime.fromtimestamp(moment // 1000, zone).utcoffset() or timedelta()) // _MILLISECOND


def from_the_wall(shown: int, zone: tzinfo) -> int:
    return shown - (zone.utcoffset(_EPOCH + shown * _MILLISECOND) or timedelta()) // _MILLISECOND


class Timetable:
    def __init__(self, settings: StreamSettings, now: float) -> None:
        self.every = milliseconds(settings.every) if settings.every else 1
        self._horizon = milliseconds(settings.horizon) if settings.horizon else self.every
        self._zone = zone = zone_named(settings.timezone)
        self._follows_the_wall = self.every > HOUR and zone is not UTC
        local = datetime.fromtimestamp(now, zone)
        self._winter_offset = (
            (local.utcoffset() or timedelta()) - (local.dst() or timedelta())
        ) // _MILLISECOND

    def _tick(self, number: int) -> int:
        shown = number * self.every
        return from_the_wall(shown, self._zone) if self._follows_the_wall else shown - self._winter_offset

    def _number(self, moment: int) -> int:
        """Of the last tick up to this moment."""
        number = (moment + self._winter_offset) // self.every
        while self._tick(number) > moment:
            number -= 1
        while self._tick(number + 1) <= moment:
            number += 1
        return number

    def after(self, moment: int) -> int:
        return self._tick(self._number(moment) + 1)

    def before(self, moment: int) -> int:
        return self._tick(self._number(moment - 1))

    def horizon_of(self, tick: int) -> int:
        """A horizon of whole steps ends on a tick, however long the steps are that day."""
        steps, rest = divmod(self._horizon, self.every)
        if rest or not self._follows_the_wall or self.after(tick - 1) != tick:
            return tick + self._horizon
        return self._tick(self._number(tick) + steps)

    def targets_of(self, tick: int) -> list[int]:
        """The coming ticks, up to the horizon."""
        first = self._number(tick) + 1
        return [self._tick(first + step) for step in range(self._horizon // self.every)]
