import polars as pl
import pytest

from streamlearn.errors import InputError
from streamlearn.recordings.options import ReadOptions
from streamlearn.recordings.recording import open_recording

WIDE = """issued,target,ann,bob,outcome
2025-03-01,2025-03-02,1.5,2.5,2.1
2025-03-01,2025-03-03,3.5,,4.1
2025-03-03,2025-03-04,5.5,6.5,6.1
2025-03-03,2025-03-05,7.5,8.5,
"""
PLAYED = [
    ("2025-03-01", ["2025-03-02", "2025-03-03"], {"ann": [1.5, 3.5], "bob": [2.5, None]}),
    ("2025-03-02", 2.1),
    ("2025-03-03", ["2025-03-04", "2025-03-05"], {"ann": [5.5, 7.5], "bob": [6.5, 8.5]}),
    ("2025-03-03", 4.1),
    ("2025-03-04", 6.1),
]
HUB_HEADER = "reference_date,target,horizon,target_end_date,location,output_type,output_type_id,value\n"


def played(path, **options):
    with open_recording(path, ReadOptions(**options)) as recording:
        return [
            (one.round, one.targets, one.advice) if one.advice else (one.target, one.outcome)
            for _, one in recording.messages()
        ]


def test_an_outcome_follows_every_curve_issued_by_its_time(save):
    assert played(save(WIDE)) == PLAYED
    assert played(save(WIDE), lag="1d") == [PLAYED[at] for at in (0, 2, 1, 3, 4)]


def test_the_order_of_rows_and_the_way_they_are_saved_change_nothing(save, small_batches):
    header, *rows = WIDE.splitlines(keepends=True)
    assert played(save(header + "".join(reversed(rows)))) == PLAYED
    german = WIDE.replace(",", ";").replace(".", ",")
    for day in range(1, 6):
        german = german.replace(f"2025-03-0{day}", f"0{day}.03.2025")
    assert played(save(german)) == PLAYED


def test_a_long_table_under_its_own_names(save):
    wide = pl.read_csv(WIDE.encode()).rename({"issued": "run_date", "target": "day", "outcome": "actual_c"})
    long = wide.unpivot(["ann", "bob"], index=["run_date", "day", "actual_c"]).with_columns(error=0.5)
    assert played(save(long.write_csv()), expert_column="variable", advice_column="value") == PLAYED
    with pytest.raises(InputError, match=r"line 6: .* also on line 2.*--expert-column"):
        played(save(long.write_csv()))
    with pytest.raises(InputError, match="needs both --expert-column and --advice-column"):
        played(save(long.write_csv()), expert_column="variable")


def test_outcomes_from_a_second_file_are_matched_by_target(save):
    table = pl.read_csv(WIDE.encode())
    truth = save(table["target", "outcome"].reverse().write_csv(), "truth.csv")
    assert played(save(table.drop("outcome").write_csv()), outcomes=str(truth)) == PLAYED


def test_a_curve_that_skips_a_lead_time_keeps_its_steps(save):
    rounds = played(save(WIDE.replace("2025-03-03,2025-03-04,5.5,6.5,6.1\n", "")))
    assert rounds[2] == ("2025-03-03", ["2025-03-04", "2025-03-05"], {"ann": [None, 7.5], "bob": [None, 8.5]})


def test_the_hour_that_comes_twice_is_two_targets(save):
    rows = "".join(f"2025-10-25 12:00,2025-10-26 0{hour}:00,{at}.5,{at}\n" for at, hour in enumerate("1223"))
    (_, targets, advice), *_ = played(save("issued,target,ann,outcome\n" + rows))
    assert len(set(targets)) == 4 and advice == {"ann": [0.5, 1.5, 2.5, 3.5]}


def test_nixtla_intervals_are_quantiles_and_windows_may_overlap(save):
    rows = "".join(
        f"a,{ds},{cutoff},{ds}.5,5.5,4.5,6.5\n" for cutoff in (1, 2) for ds in (cutoff + 1, cutoff + 2)
    )
    path = save("unique_id,ds,cutoff,y,ETS,ETS-lo-80,ETS-hi-80\n" + rows)
    said = {"ETS": [{"0.1": 4.5, "0.5": 5.5, "0.9": 6.5}] * 2}
    assert played(path) == [(1, [2, 3], said), (2, [3, 4], said), (2, 2.5), (3, 3.5), (4, 4.5)]
    assert played(path, kind="number")[0] == (1, [2, 3], {"ETS": [5.5, 5.5]})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("03-05,7.5", "03-04,7.5", "line 5: .* also on line 4"),
        ("2025-03-04,5.5", "2025-03-03,5.5", "line 4: target 2025-03-03 has the outcome 6.1 here and 4.1"),
        ("2025-03-03,2025-03-05", "soon,2025-03-05", "line 5: column 'issued' has no time"),
        ("\n2025-", "\n2026-", "every target is before its issue time"),
        (",2025-03-02", ",2025-03-02T00:00Z", "only one of 'issued' and 'target' says its time zone"),
    ],
)
def test_what_cannot_be_played_honestly_is_named(save, old, new, message):
    with pytest.raises(InputError, match=message):
        played(save(WIDE.replace(old, new)))


@pytest.fixture
def hub(tmp_path):
    for team, days in (("ann", (1, 8)), ("bob", (8,))):
        (folder := tmp_path / "model-output" / team).mkdir(parents=True)
        for day in days:
            rows = [
                f"2025-03-0{day},cases,0,2025-03-0{day},06,quantile,{q},{day + q}\n" for q in (0.25, 0.75)
            ]
            rows += [f"2025-03-0{day},cases,0,2025-03-0{day},06,sample,s1,99\n"]
            table = pl.read_csv((HUB_HEADER + "".join(rows)).encode(), infer_schema=False)
            if team == "ann":
                table.write_csv(folder / f"{day}.csv")
            else:
                table.select(reversed(table.columns)).write_parquet(folder / f"{day}.parquet")
    (tmp_path / "target-data").mkdir()
    (tmp_path / "target-data/time-series.csv").write_text(
        "as_of,date,location,observation\n2025-03-12,2025-03-01,06,3\n2025-03-05,2025-03-01,06,2\n"
    )
    return tmp_path


def test_a_hub_is_one_table_of_curves(hub):
    later = [{"0.25": 8.25, "0.75": 8.75}]
    assert played(hub) == [
        ("2025-03-01", ["2025-03-01"], {"ann": [{"0.25": 1.25, "0.75": 1.75}]}),
        ("2025-03-01", 3),
        ("2025-03-08", ["2025-03-08"], {"ann": later, "bob": later}),
    ]


def test_a_fault_in_a_hub_names_its_file(hub):
    file = hub / "model-output/ann/8.csv"
    file.write_text(file.read_text().replace("0.75", "0.25"))
    with pytest.raises(InputError, match=r"ann/8.csv, line 3: .* also on model-output/ann/8.csv, line 2"):
        played(hub)
    with pytest.raises(InputError, match="no forecast hub"):
        played(hub / "target-data")
