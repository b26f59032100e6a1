from datetime import datetime
from itertools import pairwise

import pytest

from streamlearn.engine.feeds.timetable import HOUR, Timetable, time_id
from streamlearn.settings import StreamSettings


def targets(start, every, horizon, timezone="Europe/Berlin"):
    now = datetime.fromisoformat(start).timestamp()
    timetable = Timetable(StreamSettings(every=every, horizon=horizon, timezone=timezone), now)
    ticks = [tick := timetable.after(int(now * 1000)), *timetable.targets_of(tick)]
    assert all((timetable.after(a), timetable.before(b)) == (b, a) for a, b in pairwise(ticks))
    assert timetable.horizon_of(tick) == ticks[-1]
    return time_id(tick), [(b - a) / HOUR for a, b in pairwise(ticks)]


@pytest.mark.parametrize(
    ("arguments", "first", "hours"),
    [
        (("2025-03-28T12:00Z", "24h", "3d"), "2025-03-28T23:00:00Z", [24, 23, 24]),
        (("2025-10-24T12:00Z", "24h", "3d"), "2025-10-24T22:00:00Z", [24, 25, 24]),
        (("2025-03-29T22:30Z", "2h", "6h"), "2025-03-29T23:00:00Z", [2, 1, 2]),
        (("2025-10-25T21:30Z", "2h", "6h"), "2025-10-25T22:00:00Z", [2, 3, 2]),
        (("2025-03-30T00:10Z", "30m", "2h"), "2025-03-30T00:30:00Z", [0.5] * 4),
        (("2025-10-26T00:10Z", "30m", "2h"), "2025-10-26T00:30:00Z", [0.5] * 4),
        (("2025-06-21T12:00Z", "1h", "1h", "Asia/Kolkata"), "2025-06-21T12:30:00Z", [1]),
        (
            ("2025-09-05T12:00Z", "24h", "2d", "America/Santiago"),
            "2025-09-06T04:00:00Z",
            [24, 23],
        ),  # no 00:00
        (("2025-10-31T12:00Z", "24h", "2d", "America/Havana"), "2025-11-01T04:00:00Z", [24, 25]),  # two
        (("2025-03-29T12:00Z", "24h", "2d", None), "2025-03-30T00:00:00Z", [24, 24]),
    ],
)
def test_ticks_across_clock_changes(arguments, first, hours):
    assert targets(*arguments) == (first, hours)
