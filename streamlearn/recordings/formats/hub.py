"""A forecast hub in the hubverse's layout, read as one long table.

`model-output/<model>/` holds each model's files, and `target-data/` what happened. The columns that say
what a row forecasts (`location`, `target`, `age_group`) name its stream.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from streamlearn.recordings.formats.cleaning import MISSING, as_names, as_text
from streamlearn.recordings.formats.grid import Expectation, Grid, Lines, name_key
from streamlearn.recordings.formats.source import Source
from streamlearn.recordings.options import ReadOptions

OpenGrid = Callable[[Source, ReadOptions], Grid]

_ISSUED = ("reference_date", "origin_date", "forecast_date")
_TARGET = ("target_end_date", "target_date", "date", "truth_date")
_OBSERVED = ("observation", "oracle_value", "value")
_OUTPUT_TYPES = ("quantile", "median", "mean")  # the first of these that the hub has is played
_NO_STREAM = {
    "issued",
    "time",
    "advice",
    "line",
    "expert",
    "horizon",
    "model_id",
    "output_type",
    "output_type_id",
}
_TABLES = (".csv", ".csv.gz", ".parquet")


class HubGrid(Grid):
    """Held whole. Its lines run on from file to file, and `source.at` tells which file one is in."""

    def __init__(self, source: Source, options: ReadOptions, open_grid: OpenGrid) -> None:
        self.source, self._options, self._open_grid = source, options, open_grid
        self._lines = 0
        forecasts = self._of_one_type(self._forecasts())
        ids = sorted(set(forecasts.columns) - _NO_STREAM, key=lambda name: (name == "location", name))
        ids = [name for name in ids if forecasts[name].count()]
        naming = [name for name in ids if name == "location" or forecasts[name].drop_nulls().n_unique() > 1]
        stream = pl.concat_str(naming, separator="/", ignore_nulls=True) if naming else pl.lit(options.stream)
        table = self._with_outcomes(forecasts.with_columns(stream=stream), ids)
        self._row_lines = table["line"].to_numpy()
        self._frame = table.select(
            "stream", "issued", "expert", "advice", "outcome", target="time", quantile="output_type_id"
        )
        self._set_header(self._frame.columns, None)

    def batches(self, expected: Expectation) -> Iterator[tuple[pl.DataFrame, Lines]]:
        yield self._frame, self._row_lines

    def _forecasts(self) -> pl.DataFrame:
        files = _tables(self.source.file / "model-output", "*/*")
        if not files:
            raise self.source.error("is a folder, but no forecast hub: it has no model-output/<model>/*.csv")
        options = self._options
        wanted = {
            "issued": [options.issued] if options.issued else _ISSUED,
            "time": [options.target] if options.target else _TARGET,
            "advice": ["value"],
            "output_type": ["output_type"],
            "output_type_id": ["output_type_id"],
        }
        parts = (self._read(file, wanted).with_columns(expert=pl.lit(file.parent.name)) for file in files)
        return pl.concat(parts, how="diagonal")

    def _of_one_type(self, forecasts: pl.DataFrame) -> pl.DataFrame:
        if forecasts["time"].has_nulls():
            self.source.note("forecasts without a target date are left out")
            forecasts = forecasts.drop_nulls("time")
        forecasts = forecasts.with_columns(pl.col("output_type").str.to_lowercase())
        types = forecasts["output_type"].drop_nulls().unique().sort().to_list()
        if (played := next((one for one in _OUTPUT_TYPES if one in types), None)) is None:
            raise self.source.error("holds no forecast whose output_type is quantile, median or mean")
        if others := [one for one in types if one != played]:
            self.source.note(f"the {played} forecasts are played; left out: {', '.join(others)}")
        return forecasts.filter(pl.col("output_type") == played)

    def _with_outcomes(self, forecasts: pl.DataFrame, ids: list[str]) -> pl.DataFrame:
        file, named = self._outcome_file(), self._options.outcome
        truth = self._read(file, {"time": _TARGET, "outcome": [named] if named else _OBSERVED})
        key = ["time", *(name for name in ids if name in truth.columns)]
        if "output_type" in truth.columns:
            truth = truth.filter(pl.col("output_type").is_in(_OUTPUT_TYPES))
        if "as_of" in truth.columns:
            self.source.note(
                "each outcome is its latest version, which forecasters at the time may not have had"
            )
            truth = truth.filter(pl.col("as_of").eq_missing(pl.col("as_of").max().over(key)))
        truth = truth.drop_nulls("outcome").join(forecasts, on=key, how="semi", maintain_order="left")
        truth = truth.unique([*key, "outcome"], keep="first", maintain_order=True)
        for line in truth.filter(~pl.struct(key).is_first_distinct())["line"].head(1):
            raise self.source.error(f"an earlier row has another outcome for this {' and '.join(key)}", line)
        if not len(truth):
            raise self.source.error(f"no row of {file.name} matches a forecast by {' and '.join(key)}")
        if vague := [name for name in ids if name not in key and forecasts[name].drop_nulls().n_unique() > 1]:
            raise self.source.error(
                f"the forecasts differ by {vague[0]!r}, which {file.name} lacks; "
                "add that column, or pass another file as --outcomes"
            )
        table = forecasts.join(truth.select(*key, "outcome"), on=key, how="left", maintain_order="left")
        counts = table.group_by("stream", maintain_order=True).agg(pl.col("outcome").count())
        if lacking := counts.filter(pl.col("outcome") == 0)["stream"].to_list():
            self.source.note(
                f"streams with no outcome in {file.name}: {len(lacking):,}, such as {lacking[0]!r}"
            )
        return table

    def _outcome_file(self) -> Path:
        if self._options.outcomes:
            return Path(self._options.outcomes)
        files = _tables(self.source.file / "target-data", "*")
        standard = [
            one for name in ("oracle-output.", "time-series.") for one in files if one.name.startswith(name)
        ]
        if not standard and len(files) != 1:
            found = ", ".join(one.name for one in files) or "no table"
            raise self.source.error(f"target-data holds {found}; name the file of outcomes with --outcomes")
        return (standard or files)[0]

    def _read(self, file: Path, wanted: Mapping[str, Sequence[str]]) -> pl.DataFrame:
        """As text, with dates parsed. Each of `wanted` is the first of its names that the file has."""
        with ExitStack() as cleanup:
            options = ReadOptions(outcome="value", encoding=self._options.encoding)
            grid = self._open_grid(Source(file, options, cleanup), options)
            names = [name_key(name).replace(" ", "_") for name in grid.names]
            for role, choices in wanted.items():
                if (found := next((one for one in choices if one in names), None)) is None:
                    raise grid.source.error(f"a hub's file needs a column named {' or '.join(choices)}")
                names[names.index(found)] = role
            kept = {old: new for old, new in zip(grid.names, names, strict=True) if old not in grid.unnamed}
            parts = [
                pl.DataFrame(
                    {new: (as_text if new == "advice" else as_names)(frame[old]) for old, new in kept.items()}
                ).with_columns(line=lines)
                for frame, lines in grid.batches(Expectation())
            ]
        table = pl.concat(
            [pl.DataFrame(schema=dict.fromkeys(kept.values(), pl.String) | {"line": pl.Int64}), *parts]
        )
        for name in wanted.keys() & {"issued", "time", "output_type_id", "outcome"}:
            table = table.with_columns(pl.when(~pl.col(name).str.contains(MISSING)).then(name))
        for name in wanted.keys() & {"issued", "time"}:
            dates = (
                table[name]
                .str.extract(r"^(\d{4}-\d\d-\d\d)(?:[T ]00:00.*)?$")
                .str.to_date("%F", strict=False)
            )
            for text, line in table.filter(dates.is_null() & table[name].is_not_null())[name, "line"].rows():
                raise grid.source.error(
                    f"{text!r} is not a date such as 2025-01-31, which hubs require", line
                )
            table = table.with_columns(dates)
        first = self._lines
        self._lines += table.select(pl.col("line").max()).item() or 0
        self.source.parts.append((first, str(file).removeprefix(f"{self.source.file}/")))
        return table.with_columns(pl.col("line") + first)


def _tables(folder: Path, pattern: str) -> list[Path]:
    files = (one for one in folder.glob(pattern) if one.is_file() and not one.name.startswith("."))
    return sorted(one for one in files if one.name.lower().endswith(_TABLES))
