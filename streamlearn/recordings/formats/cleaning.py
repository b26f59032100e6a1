"""Cleans cells. A clean column is Int64, Float64, an Enum of a few words, or String; a sleeper is null."""

from collections.abc import Sequence

import polars as pl

from streamlearn.kinds.columns import EXACT
from streamlearn.recordings.formats.grid import Expectation, Lines, tidy_name
from streamlearn.recordings.formats.numbers import NumberStyle
from streamlearn.recordings.formats.readings import Readings

# "none" is missing only where Python wrote it: in lower case it is a fine label.
MISSING = r"^(|\.|\?|None|\\N|(?i:na|n/a|n\.a\.|-?nan|null|<na>|nat)|#(N/A|NV|[A-Z/0]+[!?]))$"
_DASHES = ["-", "--", "–", "—"]  # missing among numbers, but "-" may be a label beside "+"
_FEW_WORDS = 255


class Cleaner:
    """Cleans one batch after another, and tells the parser what to expect of the next."""

    def __init__(self, style: NumberStyle, readings: Readings) -> None:
        self.expected = Expectation()
        self._style, self._readings = style, readings
        self._words: set[str] = set()

    def clean(self, frame: pl.DataFrame, lines: Lines) -> pl.DataFrame:
        frame = frame.with_columns(_widened(column) for column in frame if _is_unusual(column))
        frame = self._readings.without_words(frame, lines)
        if text := [column for column in frame if column.dtype == pl.String]:
            self._style.settle(pl.concat(text), lines)
            if self._style.mark != ",":
                frame = with_numbers_parsed(frame)
            frame = self._with_text_tidied(frame, lines)
        floats = [column for column in frame if column.dtype == pl.Float64]
        frame = frame.with_columns(column.fill_nan(None) for column in floats if column.is_nan().any())
        self._expect_more_like(frame)
        return self._readings.finished(frame)

    def _with_text_tidied(self, frame: pl.DataFrame, lines: Lines) -> pl.DataFrame:
        """Works on the distinct cells of all text columns at once, which are usually a handful."""
        names = [name for name, dtype in frame.schema.items() if dtype == pl.String]
        if not names:
            return frame
        cells = pl.concat(frame[name] for name in names)
        written = cells.unique().drop_nulls()
        tidy = self._tidy(written, cells, lines)
        if not tidy.equals(written):
            self._remember_missing_words(frame[names], written.filter(tidy.is_null()))
            cells = cells.replace_strict(written, tidy, default=None, return_dtype=pl.String)
            height = len(frame)
            frame = frame.with_columns(
                cells.slice(index * height, height).alias(name) for index, name in enumerate(names)
            )
            frame = with_numbers_parsed(frame)
        if len(tidy) <= _FEW_WORDS:
            words = self._words.union(tidy.drop_nulls())
            self._words = words if len(words) <= _FEW_WORDS else set(tidy.drop_nulls())
            frame = frame.cast({pl.String: pl.Enum(sorted(self._words))})
        return frame

    def _tidy(self, written: pl.Series, cells: pl.Series, lines: Lines) -> pl.Series:
        text = self._style.plain(written.str.strip_chars(), cells, lines)
        lower = text.str.to_lowercase()
        text = lower.zip_with(lower.is_in(["true", "false"]), text)
        missing = text.str.contains(MISSING)
        if "+" not in self._words and not (text == "+").any():
            missing |= text.is_in(_DASHES) & self._has_numbers(text)
        return text.set(missing, None)

    def _has_numbers(self, text: pl.Series) -> bool:
        return self._style.mark is not None or text.cast(pl.Float64, strict=False).is_finite().any()

    def _remember_missing_words(self, frame: pl.DataFrame, missing: pl.Series) -> None:
        if words := [word for word in missing if word]:
            seen = frame.select(pl.all().filter(pl.all().is_in(words)).first()).row(0, named=True)
            self.expected.missing_words.update({name: word for name, word in seen.items() if word})

    def _expect_more_like(self, frame: pl.DataFrame) -> None:
        self.expected.decimal_comma = self._style.mark == ","
        words = pl.Enum(sorted(self._words))
        # A column that mixed numbers with a word may well be all numbers next time.
        only_words = not words.categories.cast(pl.Float64, strict=False).is_not_null().any()
        for column in frame:
            is_unsettled = column.dtype == pl.Float64 and self._style.mark is None
            if column.dtype == pl.String or is_unsettled or (column.dtype == pl.Enum and not only_words):
                self.expected.types.pop(column.name, None)
            elif isinstance(column.dtype, pl.Enum):
                self.expected.types[column.name] = words
            elif column.null_count() < len(column):
                self.expected.types[column.name] = column.dtype


def with_numbers_parsed(frame: pl.DataFrame) -> pl.DataFrame:
    """Turns each text column that holds only plain numbers into Int64 or Float64."""
    for dtype in (pl.Int64, pl.Float64):
        hopeful = _parsed_in_full(frame.head(16).select(pl.col(pl.String)), dtype)
        if names := [column.name for column in hopeful]:
            frame = frame.with_columns(_parsed_in_full(frame[names], dtype))
    return frame


def as_text(column: pl.Series) -> pl.Series:
    """Ids and names: trimmed, null where empty, and otherwise as written, since NA may be Namibia."""
    if column.dtype.is_float() and (column.fill_nan(None) % 1 == 0).all():
        column = column.cast(pl.Int64, strict=False)
    if isinstance(column.dtype, pl.Datetime):
        return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if column.dtype.time_zone else ""))
    if isinstance(column.dtype, pl.Duration):
        return column.dt.to_string()
    text = column.cast(pl.String).str.strip_chars()
    return text.replace("", None) if (text == "").any() else text


def as_names(column: pl.Series) -> pl.Series:
    """Names of streams or experts, in which what looks the same is the same."""
    text = as_text(column)
    changed = {name: tidy for name in text.unique().drop_nulls() if (tidy := tidy_name(name)) != name}
    return text.replace(changed) if changed else text


def as_ids(column: pl.Series) -> pl.Series:
    """Int64 where every id is an integer as a program would write it; 007 is not 7."""
    if column.dtype.is_integer() and column.dtype not in (pl.UInt64, pl.Int128):
        return column.cast(pl.Int64)
    if column.dtype == pl.String and (integers := _as_integers(column)) is not None:
        return integers
    text = as_text(column)
    is_float = text.head(1).str.ends_with(".0").any()  # as pandas writes a column that once had a gap
    integers = _as_integers(text.str.strip_suffix(".0") if is_float else text)
    return text if integers is None else integers


def _as_integers(text: pl.Series) -> pl.Series | None:
    if text.head(1).cast(pl.Int64, strict=False).has_nulls():
        return None
    integers = text.cast(pl.Int64, strict=False)
    return integers if integers.cast(pl.String).equals(text) else None


def _parsed_in_full(text: pl.DataFrame, dtype: type[pl.DataType]) -> Sequence[pl.Series]:
    parsed = text.select(pl.all().cast(dtype, strict=False))
    return [
        new
        for new, old in zip(parsed, text, strict=True)
        if new.null_count() == old.null_count() and _is_exact(new, old)
    ]


def _is_exact(parsed: pl.Series, text: pl.Series) -> bool:
    """An integer too long for Int64 stays text, since it may be a label."""
    if parsed.dtype.is_integer() or parsed.is_between(-EXACT, EXACT).all():
        return True
    return not text.str.contains(r"^[+-]?\d{16,}$").any()


def _is_unusual(column: pl.Series) -> bool:
    return column.dtype not in (pl.Int64, pl.Float64, pl.String, pl.Enum)


def _widened(column: pl.Series) -> pl.Series:
    if column.dtype.is_integer() and column.dtype not in (pl.UInt64, pl.Int128):
        return column.cast(pl.Int64)
    is_fraction = column.dtype.is_numeric() and not column.dtype.is_integer()
    return column.cast(pl.Float64) if is_fraction else as_text(column)
