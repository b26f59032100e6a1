"""Takes units, and the words and numbers that stand for no value, out of a table's cells."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import polars as pl

from streamlearn.recordings.formats.grid import Lines
from streamlearn.recordings.formats.source import Source
from streamlearn.recordings.formats.units import NO_READING, MixedUnits, Units
from streamlearn.recordings.options import ReadOptions

_HAS_UNIT = r"^\W*\d.*[\p{L}°\p{Sc}]|^\W*([A-Z]{3}\s|\p{Sc}\s?)\W?\d"
_NO_READING = rf"(?i)^\s*({'|'.join(NO_READING)})\s*$"
_ODD = f"{_HAS_UNIT}|{_NO_READING}"


class Readings:
    """Advice and outcomes share `units`. Each of the `features` has its own."""

    def __init__(self, source: Source, options: ReadOptions, units: Units, features: Collection[str]) -> None:
        self._source, self._options = source, options
        self._units = defaultdict(lambda: units, {name: Units() for name in features})
        self._features = features

    def without_words(self, frame: pl.DataFrame, lines: Lines) -> pl.DataFrame:
        text = frame.select(pl.col(pl.String))
        if not text.width:
            return frame
        if not (self._options.missing or pl.concat(text.get_columns()).str.contains(_ODD).any()):
            return frame
        odd = text.select(pl.all().str.contains(_ODD).any()).row(0, named=True)
        has_numbers = any(map(_holds_numbers, frame.head(64)))
        changed = []
        for column in text:
            if self._options.missing:
                column = column.set(column.str.strip_chars().is_in(self._options.missing), None)
            if odd[column.name] and not self._options.labels:
                column = self._without_units(column, lines)
                rest = column.set(column.str.contains(_NO_READING), None)
                if _holds_numbers(rest) or (
                    has_numbers and not rest.count() and column.name not in self._features
                ):
                    column = rest
            changed.append(column)
        return frame.with_columns(changed)

    def finished(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Once the cells are numbers: 21 °C is no class id, and -999 stands for -999.0 too."""
        whole = [name for name, dtype in frame.schema.items() if dtype == pl.Int64]
        frame = frame.cast({name: pl.Float64 for name in whole if self._units[name].unit})
        sentinels = self._options.missing_numbers
        return frame.with_columns(_without(column, sentinels) for column in frame) if sentinels else frame

    def _without_units(self, column: pl.Series, lines: Lines) -> pl.Series:
        units = self._units[column.name]
        try:
            numbers = units.numbers(column.filter(column.str.contains(_HAS_UNIT)).unique(maintain_order=True))
        except MixedUnits as error:
            if column.name in self._features:  # to a fitted model they serve as categories
                return column
            line = int(lines[(column == error.cell).arg_true()[0]])
            raise self._source.error(f"{error}, or pass --kind label", line) from None
        if numbers and units.unit not in tuple("$€£¥₹"):
            self._source.note(f"values in {units.unit} are read as numbers")
        return column.replace(numbers) if numbers else column


def _holds_numbers(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.dtype.is_numeric()
    return 2 * column.str.contains(r"^\W*\d[\d\W]*([eE][-+]?\d+)?$").sum() > column.count()


def _without(column: pl.Series, sentinels: Sequence[float]) -> pl.Series:
    numbers = (column if column.dtype.is_numeric() else column.cast(pl.String)).cast(pl.Float64, strict=False)
    # Near enough, since a file of 32-bit floats holds -999.9 inexactly.
    is_sentinel = pl.any_horizontal(
        (pl.lit(numbers) - one).abs() <= 6e-8 * abs(one) * bool(one % 1 or abs(one) > 1e15)
        for one in sentinels
    )
    return pl.select(pl.when(~is_sentinel.fill_null(False)).then(column).alias(column.name)).to_series()
