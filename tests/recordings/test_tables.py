"""What the columns of a table mean."""

import polars as pl
import pytest

from streamlearn.errors import InputError
from streamlearn.recordings.chunk import Irregular
from streamlearn.recordings.options import ReadOptions
from streamlearn.recordings.recording import open_recording
from streamlearn.recordings.tables.whole import read_table


def with_first_column(name, cells):
    return f"{name},ann,outcome\n" + "".join(f"{cell},50.5,51\n" for cell in cells)


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("when", [f"2025-01-{day:02}" for day in range(1, 11)]),
        ("when", [f"{day}.1.2025" for day in range(1, 11)]),
        ("when", [f"{day} Jan 2025" for day in range(1, 11)]),
        ("when", range(20250101, 20250111)),
        ("t", range(1_700_000_000, 1_700_000_600, 60)),
        ("n", range(10)),
        ("matchId", [7, 3, 5]),
        ("Year", [2023, 2024]),
    ],
)
def test_a_date_or_a_counter_is_the_round_id_and_not_an_expert(save, read, name, ids):
    rounds = read(save(with_first_column(name, ids)), notes=[f"column {name!r} is the round id"])
    assert rounds == [("default", each, {"ann": 50.5}, 51) for each in ids]


def test_other_ids_and_remarks_are_left_out_with_a_note(save, read):
    path = save("round,id,city,ann,outcome\n1,9,Oslo,1.5,2\n2,4,Rome,2.5,3\n")
    notes = [f"column {name!r} left out: not an expert" for name in ("id", "city")]
    assert read(path, notes=notes)[0][2] == {"ann": 1.5}
    assert read(path, experts=("id", "A*"))[0][2] == {"id": 9, "ann": 1.5}
    with pytest.raises(InputError, match=r"--experts 'DNN\*' matches none"):
        read(path, experts=("DNN*",))


def test_a_good_forecast_of_something_that_grows_is_an_expert(save, read):
    path = save("ann,bob,outcome\n" + "".join(f"{n},{n + 1},{n}.5\n" for n in range(20)))
    assert read(path, notes=[])[3][2] == {"ann": 3, "bob": 4}


def test_ids_and_stream_names_stay_as_written(save, read):
    assert read(save("round,stream,ann,outcome\n007,NA,1,1\n7,,1,1\n"), stream="rest") == [
        ("NA", "007", {"ann": 1}, 1),
        ("rest", "7", {"ann": 1}, 1),
    ]


def test_rows_are_numbered_within_each_stream(save, read, small_batches):
    rounds = read(save("site,ann,outcome\n" + "x,1,1\ny,1,1\nx,1,1\n" * 100), stream_column="Site")
    assert [round_ for stream, round_, *_ in rounds if stream == "x"] == list(range(1, 201))
    assert [round_ for stream, round_, *_ in rounds if stream == "y"] == list(range(1, 101))


@pytest.mark.parametrize("between", [[], range(10, 200), [*range(10, 200), "last"]])
def test_a_repeated_id_names_both_lines(save, read, small_batches, between):
    path = save(with_first_column("round", [5, *between, 5]))
    with pytest.raises(
        InputError, match=f"line {len(between) + 3}: round '?5'? is also on line 2.*--round-column"
    ):
        read(path)
    assert len(read(path, round_column="none")) == len(between) + 2


def test_a_repeat_is_found_wherever_batches_end(save, read, small_batches):
    for count in range(30, 45):
        with pytest.raises(
            InputError, match=f"line {count + 2}: round {count - 1} is also on line {count + 1}"
        ):
            read(save(with_first_column("round", [*range(count), count - 1])))


def test_an_id_may_repeat_in_another_stream(save, read):
    assert len(read(save("round,stream,ann,outcome\n1,x,1,1\n1,y,1,1\n"))) == 2


def test_features_are_not_experts(save):
    path = save("size,vip,ann,outcome\n3.5,TRUE,up,up\n,false,up,down\n")
    with open_recording(path, ReadOptions(features=("size", "vip", "absent"))) as recording:
        assert [(each.advice, each.features) for _, each in recording.messages()] == [
            ({"ann": "up"}, {"size": 3.5, "vip": True}),
            ({"ann": "up"}, {"size": None, "vip": False}),
        ]
        with pytest.raises(Irregular):
            list(recording.chunks())


def test_a_time_column_gives_the_messages_their_times(save):
    with open_recording(save("time,ann,outcome\n1970-01-02T00:00:00Z,1,1\n")) as recording:
        assert [each.time for _, each in recording.messages()] == [86400]


def test_a_long_table_sorted_by_expert_is_put_in_order(save, read, small_batches):
    rows = [f"{n},outcome,{n}.5,\n" for n in range(2, 41)] + [f"{n},bob,{n}.25,{n}\n" for n in range(1, 41)]
    rounds = read(save("round,expert,advice,outcome\n" + "".join(rows)))
    assert rounds[0] == ("default", 1, {"bob": 1.25}, 1)
    assert rounds[1:] == [("default", n, {"outcome": n + 0.5, "bob": n + 0.25}, n) for n in range(2, 41)]


def test_a_long_table_may_have_dates_streams_and_words(save, read):
    path = save(
        "date,stream,expert,advice,outcome\n"
        "2025-01-01,x,ann,up,up\n2025-01-01,x,bob,down,up\n2025-01-01,y,ann,down,down\n"
    )
    assert read(path, experts=("a*",)) == [
        ("x", "2025-01-01", {"ann": "up"}, "up"),
        ("y", "2025-01-01", {"ann": "down"}, "down"),
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,ann,3,2", "line 3: expert 'ann' already .* line 2"),
        ("1,bob,3,4", "line 3: .* 4 here and 2 on line 2"),
    ],
)
def test_a_long_table_must_not_contradict_itself(save, read, row, message):
    with pytest.raises(InputError, match=message):
        read(save(f"round,expert,advice,outcome\n1,ann,1,2\n{row}\n"))


@pytest.mark.parametrize("outcomes", ['"x"\n1.5\nNA\n3.5\n', "x\n1,5\nNA\n3,5\n", ",y\n0,1.5\n1,\n2,3.5\n"])
def test_outcomes_in_a_second_file_are_matched_by_position(save, read, outcomes):
    rounds = read(save("round,ann\n1,1\n2,2\n3,3\n"), outcomes=str(save(outcomes, "truth.csv")))
    assert [outcome for *_, outcome in rounds] == [1.5, None, 3.5]


@pytest.mark.parametrize("count", [1, 3])
def test_files_matched_by_position_must_be_equally_long(save, read, count):
    with pytest.raises(InputError, match=f"has 2 rounds, and --outcomes .*truth.csv has {count}"):
        read(save("ann,bob\n1,1\n2,2\n"), outcomes=str(save("x\n" + "5\n" * count, "truth.csv")))


def test_outcomes_in_a_second_file_are_matched_by_round_and_stream(save, read):
    path = save("round,stream,ann\n1,x,up\n1,y,up\n2,x,up\n")
    truth = str(save("stream,round,outcome\ny,1,down\nx,1,up\nx,late,up\n", "truth.csv"))
    notes = [f"rounds without an outcome in {truth}: 1", f"outcomes in {truth} that match no round: 1"]
    assert [outcome for *_, outcome in read(path, notes=notes, outcomes=truth)] == ["up", "down", None]
    with pytest.raises(InputError, match="none of its rounds"):
        read(path, outcomes=str(save("round,outcome\n8,up\n", "truth.csv")))


def test_a_whole_table_keeps_categories_and_drops_ids(save, small_batches):
    rows = [
        f"{n},Y,TRUE,{n % 12},{'' if n < 80 else 'red' if n < 150 else 'blue'},{n % 2}\n" for n in range(200)
    ]
    table = read_table(save(" ID ,sales,known,month,colour,Outcome\n" + "".join(rows)))
    assert (table.features, table.outcome) == (["sales", "known", "month", "colour"], "Outcome")
    assert table.frame.row(0) == ("Y", True, 0, None, 0)
    assert table.frame.row(199) == ("Y", True, 7, "blue", 1)
    assert table.frame["known"].dtype == pl.Boolean
    assert table.lines.tolist() == list(range(2, 202))
    assert table.notes == ["column 'ID' left out: not a feature"]


@pytest.mark.parametrize(
    ("name", "level", "cell"),
    [
        ("horizon", 40_000, lambda a, y: 1),
        ("lead_time", 0, lambda a, y: 24),
        ("table", 20, lambda a, y: 0),
        ("temperature", 40_000, lambda a, y: round(y % 17, 1)),
        ("abs_error_c", 0, lambda a, y: round(abs(a - y), 2)),
        ("extra", 20, lambda a, y: y - a),
        ("ape", 20, lambda a, y: round(100 * abs(a - y) / y, 1)),
        ("actual", 20, lambda a, y: y),
    ],
)
def test_a_column_that_forecasts_nothing_is_left_out_with_a_note(save, read, name, level, cell):
    pairs = [(level + n * 7 % 11 + 0.25, level + n * 7 % 11 + n % 8 / 4 - 0.5) for n in range(30)]
    path = save(
        f"{name},a,error_model,outcome\n" + "".join(f"{cell(a, y)},{a},{a + 0.3},{y}\n" for a, y in pairs)
    )
    with open_recording(path) as recording:
        assert recording.notes[0].startswith(f"column {name!r} left out")
        assert recording.notes[1] == "the experts are 'a', 'error_model'"
    assert list(read(path, experts=(name, "a"))[0][2]) == [name, "a"]


def test_teams_and_numbers_are_no_experts_on_labels(save, read):
    path = save("home,horizon,ann,outcome\nVilla,1,H,H\nLeeds,2,A,D\nDerby,3,H,H\n")
    assert [advice for _, _, advice, _ in read(path)] == [{"ann": "H"}, {"ann": "A"}, {"ann": "H"}]


@pytest.mark.parametrize("ids", [str, lambda t: f"2025-01-01T{t // 60:02}:{t % 60:02}"])
@pytest.mark.parametrize("by_expert", [False, True])
def test_a_long_table_that_is_sorted_on_disk_equals_the_wide_one(
    save, read, small_batches, monkeypatch, by_expert, ids
):
    monkeypatch.setattr("streamlearn.recordings.formats.source._PIECE_FOR_EACH_STREAM", 0)
    monkeypatch.setattr("streamlearn.recordings.formats.source._FIRST_PIECE", 400)
    said = {
        (t, name): t + at / 4 if t > 50 else t + at
        for t in range(200)
        for at, name in enumerate("abc")
        if (t + at) % 7
    }
    cells = sorted(said, key=lambda cell: cell[::-1]) if by_expert else said
    long = "round,expert,advice,outcome\n" + "".join(
        f"{ids(t)},{name},{said[t, name]},{t}.5\n" for t, name in cells
    )
    wide = "".join(
        f"{ids(t)},{','.join(str(said.get((t, name), '')) for name in 'abc')},{t}.5\n" for t in range(200)
    )
    assert read(save(long)) == read(save("round,a,b,c,outcome\n" + wide))
    with pytest.raises(InputError, match="already has advice"):
        read(save(long + f"{ids(1)},b,9,1.5\n"))


def test_a_long_table_with_one_level_holds_numbers(save, read):
    table = "round,expert,quantile,advice,outcome\n1,a,0.5,1.5,2.5\n1,b,0.5,3.5,2.5\n"
    assert read(save(table)) == [("default", 1, {"a": 1.5, "b": 3.5}, 2.5)]
