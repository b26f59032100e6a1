"""Payloads as the services send them, read and resampled."""

import json
from datetime import datetime

import pytest

from streamlearn.engine.feeds.readings import MOST_POINTS, Said, feeds_of
from streamlearn.errors import Rejected
from streamlearn.settings import StreamSettings, parse

SOLCAST = {"times": "forecasts[].period_end", "values": "forecasts[].pv_estimate", "scale": 1000}
OPEN_METEO = {"times": "hourly.time", "values": "hourly.global_tilted_irradiance", "marks": "end"}
NOON = 1_750_507_200  # 2025-06-21T12:00:00Z


def read(source, payload, aggregate="mean"):
    section = {"every": "30m", "timezone": "Europe/Berlin", "experts": {"e": {"topic": "t", **source}}}
    settings = parse(section | {"outcome": {"topic": "o", "aggregate": aggregate}}, StreamSettings)
    return feeds_of("s", settings)[1].read(json.dumps(payload).encode())


def steps(source, payload, aggregate="mean", start=NOON, minutes=(0, 30, 60, 90)):
    return read(source, payload, aggregate).resampled([1000 * (start + 60 * m) for m in minutes], aggregate)


def solcast(*estimates):
    ends = ["12:30", "13:00", "13:30"]
    return {
        "forecasts": [
            {"pv_estimate": kw, "period_end": f"2025-06-21T{end}:00.0000000Z", "period": "PT30M"}
            for kw, end in zip(estimates, ends, strict=False)
        ]
    }


@pytest.mark.parametrize(
    ("source", "payload", "expected"),
    [
        (SOLCAST, solcast(1.5, 2), [1500, 2000, None]),
        (SOLCAST, solcast(1.5, None, 2), [1500, None, 2000]),
        (SOLCAST, solcast(1.5), [1500, None, None]),
        (
            {"values": "result.watts"},
            {"result": {"watts": {"2025-06-21 14:00:00": 100, "2025-06-21 15:00:00": 500}}},
            [200, 400, None],
        ),
        (
            OPEN_METEO | {"timezone": "UTC"},
            {
                "hourly": {
                    "time": ["2025-06-21T13:00", "2025-06-21T14:00"],
                    "global_tilted_irradiance": [7, 9],
                }
            },
            [7, 7, 9],
        ),
        (
            OPEN_METEO,
            {"hourly": {"time": [NOON, NOON + 3600], "global_tilted_irradiance": [7, 9]}},
            [9, 9, None],
        ),
        ({"values": "timeseries"}, {"timeseries": [[NOON + 1800, 2], [NOON + 5400, 6]]}, [None, 3, 5]),
        (
            {"times": "timeseries[].ts", "values": "timeseries[].val"},
            {"timeseries": [{"ts": f"2025-06-21T{h}:00:00+02:00", "val": h} for h in (15, 14)]},
            [14.25, 14.75, None],
        ),
        (
            {"times": "[].start", "values": "[].value"},
            [{"start": 1000 * (NOON + 900 * n), "value": str(n)} for n in range(5)],
            [0.5, 2.5, None],
        ),
    ],
)
def test_the_shapes_that_services_send(source, payload, expected):
    assert steps(source, payload) == expected


@pytest.mark.parametrize(
    ("marks", "aggregate", "expected"),
    [
        ("instant", "last", [5, 4, None]),
        ("instant", "min", [0, 2, None]),
        ("instant", "max", [8, 5, None]),
        ("instant", "mean", [29 / 6, 19 / 6, None]),
        ("start", "last", [8, 2, None]),
        ("start", "sum", [4, 6, None]),
        ("end", "sum", [9, 5, None]),
        ("end", "max", [8, 4, None]),
    ],
)
def test_a_step_gets_the_outcomes_aggregate(marks, aggregate, expected):
    payload = {NOON + 1200 * n: value for n, value in enumerate([0, 8, 2, 4])}
    assert steps({"values": "@", "marks": marks}, payload, aggregate) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("day", "hours"), [("2025-03-30", ["01", "03", "04"]), ("2025-10-26", ["01", "02", "02", "03"])]
)
def test_local_times_across_a_clock_change_are_an_hour_apart(day, hours):
    series = read({"values": "@"}, [[f"{day}T{hour}:00", 1] for hour in hours])
    assert list(series.times) == [series.times[0] + 3_600_000 * n for n in range(len(hours))]


@pytest.mark.parametrize(
    ("days", "offset", "hours"), [(("03-29", "03-30"), "+01:00", 23), (("10-25", "10-26"), "+02:00", 25)]
)
def test_a_date_is_the_whole_local_day(days, offset, hours):
    start = int(datetime.fromisoformat(f"2025-{days[1]}T00:00{offset}").timestamp())
    payload = {f"2025-{days[0]}": 1, f"2025-{days[1]}": 5000}
    assert steps({"values": "@"}, payload, "sum", start, (0, 60 * hours)) == [5000]


@pytest.mark.parametrize(
    ("source", "payload", "cause"),
    [
        ({"values": "@"}, {"soon": 1}, "neither ISO 8601 nor Unix"),
        ({"values": "@"}, [[None, 1]], "neither ISO 8601 nor Unix"),
        ({"values": "@"}, {NOON: "high"}, "no usable number"),
        ({"values": "@"}, [1, 2], "set times"),
        ({"values": "v", "times": "t"}, {"t": [1, 2], "v": [1]}, "not as many values"),
        ({"values": "v", "times": "t"}, {"v": [1]}, "must be lists"),
        ({"values": "@"}, dict.fromkeys(range(MOST_POINTS + 1), 1), "may have 10,000 times"),
        ({"path": "abs(w)"}, {"w": "x"}, r"abs\(\) in"),
    ],
)
def test_what_cannot_be_read_says_why(source, payload, cause):
    with pytest.raises(Rejected, match=cause):
        read(source, payload)


@pytest.mark.parametrize("path", ["a.w", "abs(a.w)"])
def test_a_missing_key_says_nothing_and_null_sleeps(path):
    assert read({"path": path}, {"batt": 80, "other": None}) is Said.NOTHING
    assert read({"path": path}, {"a": {"w": None}}) is None
