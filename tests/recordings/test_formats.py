"""However a table was saved, it gives the same rounds, or a message that names the line and the fix."""

import datetime
import gzip
import io
import random
import re

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from streamlearn.errors import InputError, SettingsError
from streamlearn.recordings.options import ReadOptions
from streamlearn.recordings.recording import open_recording

CLEAN = "round,ann,bob,outcome\n1,1.5,2,1.25\n2,,-3.5,1200.5\n3,4.5,5,\n"
ROUNDS = [
    ("default", 1, {"ann": 1.5, "bob": 2}, 1.25),
    ("default", 2, {"bob": -3.5}, 1200.5),
    ("default", 3, {"ann": 4.5, "bob": 5}, None),
]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
AS_SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": SEMICOLONS,
    "points between thousands": SEMICOLONS.replace("1200", "1.200"),
    "spaces between thousands": SEMICOLONS.replace("1200", "1\u202f200"),
    "currency": CLEAN.replace("1200.5", '"$1,200.50"').replace("-3.5", "−3.5"),
    "apostrophes": CLEAN.replace("-3.5", "'-3.5"),
    "a unit in each cell": re.sub(r"(?<=,)(-?[\d.]+)", r"\1 °C", CLEAN),
    "a unit and decimal commas": re.sub(r"(?<=;)(-?[\d,]+)", r"\1kWh", SEMICOLONS),
    "a currency code": re.sub(r"(?<=,)(-?[\d.]+)", r"EUR \1", CLEAN),
    "no reading": CLEAN.replace(",,", ",unknown,").replace("5,\n", "5,unavailable\n"),
    "percentages": CLEAN.replace("1.25", "125%"),
    "capitals": CLEAN.replace("outcome", "Outcome").replace("round", "ROUND"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join(",".join(f'"{cell}"' for cell in row.split(",")) + "\n" for row in CLEAN.split()),
    "spaces round quotes": CLEAN.replace(",1.5,", ', "1.5" ,'),
    "empty rows": "\n" + CLEAN.replace("\n2", "\n\n,,,\n2") + "\n\n",
    "title": 'Forecasts, by "outcome\nmade on,2025-01-01\n\n' + CLEAN,
    "padded title": "Forecasts;;;\n" + SEMICOLONS,
    "units": CLEAN.replace("\n1,", "\n,MW,MW,MW\n1,"),
    "totals": CLEAN + "Total,6,3.5,1201.75\n",
    "ids as floats": CLEAN.replace("\n1,", "\n1.0,").replace("\n2,", "\n2.0,").replace("\n3,", "\n3.0,"),
    "comments": "# by hand\n" + CLEAN + "# end\n",
    "header twice": CLEAN.replace("\n2", "\nround,ann,bob,outcome\n2"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("outcome,", "outcome"),
    "index": "".join(f"{index},{row}\n" for index, row in zip(["", 0, 1, 2], CLEAN.split(), strict=True)),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    **{word: CLEAN.replace(",,", f",{word},") for word in ["NA", "NaN", "null", ".", "#N/A", "None", "-"]},
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_it_was_really_saved_reads_like_the_clean_one(save, read, form):
    assert read(save(AS_SAVED[form])) == ROUNDS


def test_standard_input_can_be_read_twice(read, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode(), mtime=0))))
    assert read("-") == ROUNDS


def test_parquet_is_known_by_its_content(tmp_path, read):
    pl.read_csv(CLEAN.encode()).write_parquet(tmp_path / "rounds")
    assert read(tmp_path / "rounds") == ROUNDS


def test_parquet_types_become_plain_values(tmp_path, read):
    columns = {
        "when": [datetime.datetime(2025, 1, 1, 12), datetime.datetime(2025, 1, 2)],
        "ann": [True, None],
        "bob": pl.Series([" up", "NA"], dtype=pl.Enum([" up", "NA"])),
        "outcome": pl.Series([1, 0], dtype=pl.Int8),
    }
    pl.DataFrame(columns).write_parquet(tmp_path / "rounds.parquet")
    assert read(tmp_path / "rounds.parquet", experts=("*",)) == [
        ("default", "2025-01-01T12:00:00", {"ann": True, "bob": "up"}, 1),
        ("default", "2025-01-02T00:00:00", {}, 0),
    ]


def test_a_workbook_is_read_from_the_sheet_and_the_cell_where_the_table_is(tmp_path, read):
    path = tmp_path / "rounds.xlsx"
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Cover").write("A1", "Forecasts")
        sheet = book.add_worksheet("Data")
        sheet.write("B2", "A title")
        table = pl.read_csv(CLEAN.encode())
        for index, row in enumerate([table.columns, *table.rows()]):
            sheet.write_row(3 + index, 1, row)
    assert read(path) == ROUNDS
    with open_recording(path) as recording:
        assert [line for line, _ in recording.messages()] == [5, 6, 7]
    with pytest.raises(InputError, match="Cover, Data"):
        read(path, sheet="Sheet1")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("rows_above", [0, 50_000])
def test_the_encodings_of_excel_need_no_option(save, encoding, rows_above):
    path = save(("ann,outcome\n" + "sun,sun\n" * rows_above + "grêle à 5 €,sun\n").encode(encoding))
    with open_recording(path) as recording:
        columns = list(recording.chunks())[-1].columns
    assert columns.row(len(columns) - 1) == ({"ann": "grêle à 5 €"}, "sun")


def test_the_encoding_option_overrules_the_guess(save, read):
    assert read(save("ann,outcome\nснег,1\n".encode("cp1251")), encoding="cp1251")[0][2] == {"ann": "снег"}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_endless_line_is_refused(save, read, pack):
    with pytest.raises(InputError, match="line 3: a line is longer than 16 MB"):
        read(save(pack(b"ann,outcome\n1,2\n" + b"1" * (20 << 20))))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("ann,outcome\n", "has no rows"),
        ("ann,bob\n1,2\n", "--outcome.*'ann', 'bob'"),
        ("ann, ann,outcome\n1,2,3\n", "line 1: columns 1 and 2 are both 'ann'"),
        ("ann,Outcome,OUTCOME\n1,2,3\n", "could both be 'outcome'"),
        (CLEAN + "4,1,2\n", "line 5: the row has 3 cells and the header 4"),
        (CLEAN + "\n4\n", "line 6: the row has 1 cell and"),
        (CLEAN + "4,1,2,3,4\n", "line 5: the row has 5 cells and the header 4"),
        ('ann,bob,outcome\n"a,b",a,a\nb,b\n', "line 3: the row has 2 cells"),
        ('ann,outcome\nup,up\nup,"up\nup,up\n', "line 3: a quote"),
        (CLEAN + ",6,3.5,1201.75\n", "line 5: column 'round' is empty"),
        ('ann,outcome\n5,6\n"1,234",7\n', "line 3: '1,234' .*--decimal"),
        ("ann;outcome\n5;6\n1.234;7\n", "line 3: '1.234' .*--decimal"),
        ("ann;outcome\n1,5;2,5\n3,5;4.5\n", "line 3: '4.5' does not fit the decimal mark ','"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be read"),
        ("ann,outcome\n1.5 °C,2 °C\n1.5 °C,35.6 °F\n", "line 3: '35.6 °F' and '1.5 °C' have different units"),
        ("ann,outcome\n950 W,1.2 kW\n", "different units"),
        ("ann,outcome\n$1.50,€1.20\n", "different units"),
        (b"PAR1 and no more", "cannot be read as Parquet"),
        (b"PK\x03\x04 and no more", "cannot be read as a spreadsheet"),
    ],
)
def test_a_fault_is_named(save, read, content, message):
    with pytest.raises(InputError, match=message):
        read(save(content))


@pytest.mark.parametrize("labels", [("1st", "2nd"), ("4G", "720p"), ("1 star", "2 stars"), ("on", "unknown")])
def test_labels_that_look_like_readings_stay_labels(save, read, labels):
    assert read(save("ann,outcome\n{},{}\n".format(*labels)))[0][2:] == ({"ann": labels[0]}, labels[1])


@pytest.mark.parametrize("written", ["-999", "-999.0", "-9.99e2", "-999 °C", "gap"])
def test_a_value_may_be_declared_missing(save, read, written):
    path = save(CLEAN.replace(",,", f",{written},").replace("5,\n", f"5,{written}\n"))
    assert read(path, missing=("-999", "gap")) == ROUNDS


def test_names_that_look_alike_are_one_stream(save, read):
    names = ["café nord", "cafe\u0301 nord ", "café\u00a0nord"]
    rounds = read(save("stream,ann,outcome\n" + "".join(f"{name},1,1\n" for name in names)))
    assert [row[:2] for row in rounds] == [("café nord", 1), ("café nord", 2), ("café nord", 3)]


def test_a_missing_file_is_named(tmp_path, read):
    with pytest.raises(InputError, match=r"nowhere\.csv: cannot be read: No such file"):
        read(tmp_path / "nowhere.csv")


@pytest.mark.parametrize("options", [{"separator": "ab"}, {"decimal": ";"}, {"encoding": "klingon"}])
def test_a_senseless_option_is_refused(options):
    with pytest.raises(SettingsError, match=f"--{next(iter(options))}"):
        ReadOptions(**options)


@pytest.mark.parametrize(("decimal", "value"), [(".", 1.234), (",", 1234)])
def test_the_decimal_option_settles_a_doubt(save, read, decimal, value):
    assert read(save("ann;outcome\n1.234;7\n"), decimal=decimal)[0][2] == {"ann": value}


def test_lines_are_counted_through_blank_rows_and_wrapped_cells(save):
    with open_recording(save('title\n"ann\nlee",outcome\n\n"a\nb",a\nb,b\n')) as recording:
        assert [(line, each.advice) for line, each in recording.messages()] == [
            (5, {"ann lee": "a\nb"}),
            (7, {"ann lee": "b"}),
        ]


def test_words_numbers_and_booleans_share_one_list_of_spellings(save):
    with open_recording(save("a,b,outcome\nTRUE, Up ,true\n2,2.5,none\n")) as recording:
        (chunk,) = recording.chunks()
    assert sorted(map(repr, chunk.columns.spellings)) == ["'Up'", "'none'", "2", "2.5", "True"]


@pytest.mark.parametrize(("three", "kind"), [("3", int), ("3.0", float)])
def test_a_decimal_point_is_remembered(save, small_batches, three, kind):
    with open_recording(save("ann,outcome\n" + f"{three},7\n" * 300)) as recording:
        assert {chunk.columns.decimal for chunk in recording.chunks()} == {kind is float}
        assert {type(each.advice["ann"]) for _, each in recording.messages()} == {kind}


@pytest.mark.parametrize("seed", range(12))
def test_columns_may_change_their_nature_anywhere_in_a_file(save, read, small_batches, seed):
    chance = random.Random(seed)
    separator, mark = chance.choice([(",", "."), (";", ","), ("\t", ".")])
    natures = [[None], [1, 7], [0.5, 2.25, None], ["up", "down", None], [True, False], [1.5, "error"]]
    names, rounds, lines = ["a", "b", "c"], [], []
    for round_ in range(300):
        if round_ % 60 == 0:
            columns = [chance.choice(natures) if round_ else [0.5, 1.5] for _ in range(4)]
            missing = chance.choice(["", "NA", "."])
        *advice, outcome = cells = [chance.choice(column) for column in columns]
        said = {name: cell for name, cell in zip(names, advice, strict=True) if cell is not None}
        rounds.append(("default", round_ + 1, said, outcome))
        written = [
            missing or "NaN" if not said else missing if cell is None else str(cell).replace(".", mark)
            for cell in cells[:3]
        ]
        lines.append(separator.join([*written, "" if outcome is None else str(outcome).replace(".", mark)]))
    assert read(save("\n".join([separator.join([*names, "outcome"]), *lines]))) == rounds


def test_what_pandas_writes_is_read_back(save, read):
    frame = pd.DataFrame(
        {"ann": [0.1 + 0.2, None], "outcome": [1e-7, 3.0]}, pd.date_range("2025-01-01", periods=2)
    )
    assert read(save(frame.to_csv())) == [
        ("default", "2025-01-01", {"ann": 0.1 + 0.2}, 1e-7),
        ("default", "2025-01-02", {}, 3.0),
    ]
