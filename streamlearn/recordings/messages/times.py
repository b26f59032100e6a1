"""Recorded times as Unix seconds, without the stray one that would drag a replay's clock."""

import math
import re
from collections import deque
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from streamlearn.messages import Recorded

MessageAtLine = tuple[int, Recorded]

_HOUR = 3600.0
_YEAR = 366 * 24 * _HOUR
_MAX_HELD = 10_000
_MILLISECONDS_FROM = 1e11  # as seconds, this is the year 5138


def unix_seconds(time: float | str | datetime) -> float:
    """A time without a zone is UTC. Raises ValueError for anything that is not a time."""
    if isinstance(time, str):
        if re.fullmatch(r"\d{9,}(\.\d*)?|\d{1,7}(\.\d*)?", time := time.strip()):
            time = float(time)
        else:  # Mosquitto 2.0 writes local time with both a Z and an offset
            time = datetime.fromisoformat(time.replace("Z+", "+").replace("Z-", "-"))
    if isinstance(time, datetime):
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    if not math.isfinite(time):
        raise ValueError(time)
    return time / 1000 if time >= _MILLISECONDS_FROM else float(time)


def without_stray_times(entries: Iterable[MessageAtLine], notes: list[str]) -> Iterator[MessageAtLine]:
    """Gives a time that is far from both its neighbours, while they are close, the time of one of them."""
    before: deque[float] = deque(maxlen=2)
    noted = False
    for (time, group), after in _with_next_times(_moments(entries)):
        if time is not None:
            steady = _steadied(time, before, after)
            before.append(steady)
            if steady != time:
                for _, message in group:
                    message.time = steady if message.time is not None else None
                note = f"line {group[0][0]} has a stray time; such lines take their neighbour's"
                if not noted and note not in notes:
                    notes.append(note)
                noted = True
        yield from group


_Moment = tuple[float | None, list[MessageAtLine]]


def _moments(entries: Iterable[MessageAtLine]) -> Iterator[_Moment]:
    """Groups each timed message with the rest of its batch, and with the untimed messages that follow."""
    time: float | None = None
    group: list[MessageAtLine] = []
    for entry in entries:
        own = entry[1].time
        assert not isinstance(own, str)
        if group and (
            len(group) >= _MAX_HELD or (own is not None and (own != time or entry[0] != group[0][0]))
        ):
            yield time, group
            group = []
        if not group:
            time = own
        group.append(entry)
    yield time, group


def _with_next_times(moments: Iterable[_Moment]) -> Iterator[tuple[_Moment, list[float]]]:
    held: deque[_Moment] = deque()
    for moment in moments:
        held.append(moment)
        if len(held) == 3:
            yield held.popleft(), [time for time, _ in held if time is not None]
    while held:
        yield held.popleft(), [time for time, _ in held if time is not None]


def _steadied(time: float, before: deque[float], after: list[float]) -> float:
    if before and after:
        near, other, slack = before[-1], after[0], _HOUR
    elif len(before) == 2:  # at either end a long pause is possible, so only years count
        near, other, slack = before[1], before[0], _YEAR
    elif len(after) == 2:
        near, other, slack = after[0], after[1], _YEAR
    else:
        return time
    distance = abs(time - near)
    is_stray = distance > slack and min(distance, abs(time - other)) > max(slack, 10 * abs(near - other))
    return near if is_stray else time
