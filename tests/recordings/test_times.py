"""Rounds come in time order, however their times are written."""

from datetime import datetime

import polars as pl
import pytest

from streamlearn.errors import InputError
from streamlearn.recordings.formats.times import TimeParser
from streamlearn.recordings.options import ReadOptions
from streamlearn.recordings.recording import open_recording

IN_ORDER = [
    ["2024-12-31", "2025-01-02", "2025-02-01"],
    ["11:00 AM", "12:00 PM", "01:00 PM"],
    ["8:00", "9:30", "10:00"],
    ["2024-10-27T02:00+02:00", "2024-10-27T02:30+02:00", "2024-10-27T02:00+01:00"],
    ["27.10.2024 02:30 CEST", "27.10.2024 02:00 CET", "27.10.2024 02:15 CET"],
    ["31/12/2024", "02/01/2025", "01/02/2025"],
    ["12/31/24 9:00 PM", "1/2/25 9:00 AM", "2/1/25 12:00 AM"],
    ["24-12-30", "24-12-31", "25-01-01"],
    [
        "01.01.2024 23:00 - 02.01.2024 00:00",
        "02.01.2024 00:00 - 02.01.2024 01:00",
        "01.02.2024 00:00 - 01:00",
    ],
    ["9 Dec 2024", "10 Dec 2024", "1 Feb 2025"],
    ["Nov 2024", "Dec 2024", "Feb 2025"],
    ["2024-W9", "2024-W52", "2025-W01"],
    [20241231, 20250102, 20250201],
    [1_700_000_000, 1_700_000_060, 1_700_000_120],
]


@pytest.mark.parametrize(
    "written",
    [
        "2025-01-31 14:00:00",
        "2025-01-31T15:00:00.000+01:00",
        "2025-01-31T09:00-05:00",
        "2025-01-31 14:00:00 +0000 UTC",
        "2025-01-31T14:00Z/2025-01-31T15:00Z",
        "20250131T140000Z",
        "31.01.2025 14:00-15:00",
        "31-Jan-25 2 PM",
        "Friday, January 31st, 2025 at 2:00\u202fp.m.",
        "Fri, 31 Jan 2025 14:00:00 GMT",
        "1738332000000",
    ],
)
def test_an_instant_is_read_in_any_spelling(written):
    assert TimeParser().parse(pl.Series([written])).to_list() == [datetime(2025, 1, 31, 14)]


def test_an_id_that_only_starts_like_a_date_is_no_time():
    assert TimeParser().parse(pl.Series(["2022-11-08_Sen-G_NV", "2022-11-08 final"])).null_count() == 2


def test_the_time_on_the_wall_ignores_the_zone():
    column = pl.Series(["2025-01-31T00:30:00+01:00"])
    assert TimeParser().parse(column, local=True).to_list() == [datetime(2025, 1, 31, 0, 30)]


@pytest.mark.parametrize("times", IN_ORDER, ids=str)
@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0], [1, 2, 0]])
@pytest.mark.parametrize("long", [False, True])
def test_rounds_are_read_in_time_order(save, read, times, order, long):
    if long:
        rows = [f"{times[row]},{expert},1.5,{row}" for expert in "ab" for row in order]
    else:
        rows = [f"{times[row]},1.5,1.5,{row}" for row in order]
    header = "date,expert,advice,outcome" if long else "date,a,b,outcome"
    rounds = read(save("\n".join([header, *rows])))
    assert rounds == [("default", time, {"a": 1.5, "b": 1.5}, row) for row, time in enumerate(times)]


def test_disorder_is_found_anywhere_and_may_be_kept(save, read, small_batches):
    days = [*range(2, 29), 1]
    path = save(
        "round,stream,ann,outcome\n" + "".join(f"2025-02-{d:02},{s},1,{d}\n" for s in "xy" for d in days)
    )
    assert [outcome for stream, *_, outcome in read(path) if stream == "y"] == sorted(days)
    assert [outcome for *_, outcome in read(path, time_column="none", notes=[])] == days * 2


def test_streams_one_after_another_are_in_order(save, read):
    path = save("round,stream,ann,outcome\n2025-02-01,x,1,1\n2025-02-02,x,1,2\n2025-02-01,y,1,3\n")
    assert [outcome for *_, outcome in read(path, notes=[])] == [1, 2, 3]


def test_times_of_day_may_run_past_midnight(save, read):
    assert [row[1] for row in read(save("time,ann,outcome\n23:00,1,1\n0:00,1,1\n1:00,1,1\n"))] == [
        "23:00",
        "0:00",
        "1:00",
    ]


def test_a_doubt_about_day_and_month_stops_the_run_only_if_it_matters(save, read):
    path = save("date,ann,outcome\n01/02/2025,1,1\n02/01/2025,1,2\n")
    with pytest.raises(InputError, match=r"cannot be told apart in '01/02/2025'.*--date-order"):
        read(path)
    assert [outcome for *_, outcome in read(path, date_order="dmy")] == [2, 1]
    assert [outcome for *_, outcome in read(path, date_order="mdy")] == [1, 2]
    with open_recording(save("date,ann,outcome\n01/02/2025,1,1\n02/02/2025,1,2\n")) as recording:
        assert "cannot be told apart" in recording.notes[0]


@pytest.mark.parametrize(("name", "hour"), [("Hour Ending", "{}"), ("hour", "{}"), ("Time", "{}:00")])
def test_a_date_and_an_hour_are_the_round(save, read, name, hour):
    ids = [(f"01/{day}/2025", hour.format(number)) for day in (13, 14) for number in range(1, 25)]
    rows = [f"{day},{hour},40000.5,40000\n" for day, hour in reversed(ids)]
    rounds = read(save(f"Date,{name},ann,outcome\n" + "".join(rows)))
    assert rounds == [("default", " ".join(one), {"ann": 40000.5}, 40000) for one in ids]


def test_a_date_may_come_in_parts(save, read):
    rounds = read(save("year,month,day,ann,outcome\n2025,1,2,1.5,1\n2024,12,31,1.5,2\n"))
    assert [row[1] for row in rounds] == ["2024-12-31", "2025-01-02"]


def test_an_issue_time_beside_a_target_time_is_not_passed_over(save, read):
    with pytest.raises(InputError, match="line 3: round '2025-01-02' is also on line 2"):
        read(
            save(
                "ds,cutoff,ann,outcome\n"
                + "".join(f"2025-01-0{t},2024-12-3{c},1.5,2\n" for t in "23" for c in "01")
            ),
            issued="none",
        )


@pytest.mark.parametrize(("name", "cells"), [("round", "3 2 1"), ("date", "Tue Wed Mon")])
def test_an_order_that_cannot_be_checked_is_noted(save, name, cells):
    with open_recording(
        save(f"{name},ann,outcome\n" + "".join(f"{c},1,1\n" for c in cells.split()))
    ) as recording:
        assert any("played as they stand" in note for note in recording.notes)


def test_outcomes_matched_by_position_move_with_their_rounds(save, read):
    rounds = read(
        save("date,ann\n2025-01-02,2\n2025-01-01,1\n"), outcomes=str(save("y\n2\n1\n", "truth.csv"))
    )
    assert [row[2:] for row in rounds] == [({"ann": 1}, 1), ({"ann": 2}, 2)]


@pytest.mark.parametrize(
    ("times", "hidden"),
    [
        (["2025-01-04"] * 40 + ["2025-01-05"] * 2, [*range(40), 0, 1]),
        ([f"2024-10-27 {at}" for at in ("02:00", "02:30", "02:00", "02:30", "03:00")], [0, 0, 1, 2, 0]),
    ],
)
def test_a_guessed_time_may_repeat(save, small_batches, times, hidden):
    path = save("date,ann,outcome\n" + "".join(f"{time},1.5,2\n" for time in times))
    with open_recording(path, ReadOptions()) as recording:
        chunks = list(recording.chunks())
    assert [count for chunk in chunks for count in chunk.columns.hidden] == hidden
    assert len({round_ for chunk in chunks for round_ in chunk.rounds}) == len(times)


def test_a_long_table_may_have_the_autumn_hour_twice(save, read):
    rows = [f"2024-10-27 0{hour}:00,{e},1.5,{n}\n" for n, hour in enumerate([1, 2, 2, 3]) for e in "ab"]
    with open_recording(save("date,expert,advice,outcome\n" + "".join(rows))) as recording:
        (chunk,) = recording.chunks()
    assert (chunk.columns.outcomes.tolist(), chunk.columns.hidden.tolist()) == ([0, 1, 2, 3], [0, 0, 1, 0])
