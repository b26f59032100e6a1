"""The `quantile` column of a long table, by which an expert has a row for each level."""

import numpy as np
import polars as pl

from streamlearn.kinds.columns import Columns
from streamlearn.kinds.values import as_level, brief
from streamlearn.recordings.formats.source import Source


def with_levels_read(source: Source, long: pl.DataFrame) -> pl.DataFrame:
    """With numbers in `level` and `advice`. Where either is unusable, the expert sleeps that round."""
    if long["level"].has_nulls():
        source.note("rows with no quantile are left out")
        long = long.drop_nulls("level")
    known = {text: read for text in long["level"].unique() if (read := as_level(text))}
    if not known:
        cause = "no quantile is strictly between 0 and 1; write 10% as 0.1 or p10"
        raise source.error(cause, long["line"].first())  # type: ignore[arg-type]
    written = pl.col("advice") if long["advice"].dtype.is_numeric() else pl.col("advice").cast(pl.String)
    level = pl.col("level").replace_strict(known, default=None, return_dtype=pl.Float64)
    advice = written.cast(pl.Float64, strict=False)
    faults = {
        "level": (level.is_null(), "a level strictly between 0 and 1"),
        "advice": (advice.is_null() & written.is_not_null(), "a number"),
    }
    for column, (is_faulty, expected) in faults.items():
        if len(rows := long.filter(is_faulty)):
            first = rows.row(0, named=True)
            more = f" (and so on {len(rows) - 1:,} more rows)" * (len(rows) > 1)
            source.note(
                f"{source.at(first['line'])}: {brief(first[column])} is not {expected}, "
                f"so {first['expert']!r} sleeps that round{more}"
            )
            advice = pl.when(~is_faulty.any().over("stream", "round", "expert")).then(advice)
    return long.with_columns(level=level, advice=advice)


def quantile_columns(experts: list[str], rounds: int, cells: pl.DataFrame) -> Columns:
    """From cells with a `position`, a `column`, a `level` and `advice`. It has no outcomes yet."""
    cells = cells.drop_nulls("advice")
    levels = cells["level"].unique().sort().to_numpy() if len(cells) else np.array([0.5])
    advice = np.full((rounds, len(experts), len(levels)), np.nan)
    position, column, level = (cells[name].to_numpy() for name in ("position", "column", "level"))
    advice[position, column, levels.searchsorted(level)] = cells["advice"].to_numpy()
    return Columns(experts, advice, np.full(rounds, np.nan), levels=levels.tolist())
