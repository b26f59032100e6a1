"""What names and first values give away: dates, ids, counters, remarks and units are not advice."""

import re
from itertools import pairwise

import numpy as np
import polars as pl

from streamlearn.recordings.formats.cleaning import MISSING, as_ids, as_text
from streamlearn.recordings.formats.grid import Grid, name_key
from streamlearn.recordings.formats.units import NO_READING
from streamlearn.recordings.layout.not_advice import Floats, words_of

TIME_NAME = re.compile(r"((.* )?(date|datetime|timestamp)|time|ts|datum|fecha)( (utc|gmt|local))?")
HOUR_NAME = re.compile(
    r"((delivery|trading|settlement|operating|opr|local) )?(hour|hr|he|period|interval|time)"
    r"( ?(end(ing)?|beginning|start(ing)?|of day))?( (utc|local|[a-z]{1,2}[sdp]?t))?"
)
_ID_NAME = re.compile(r"(.* )?(id|uuid)|round.?(id|no|number)?|index|idx|row|#")
_CALENDAR_NAME = re.compile(r"year|quarter|month|week|weekday|day|hour|minute|period|step")
_REMARK_NAME = re.compile(r"(note|remark|comment|description)s?")
_TOTAL = re.compile(r"((grand )?totals?|sum|average|mean):?")
_FRACTION = re.compile(r"\s*[-+]?\d*[.,]\d*[1-9]\d*\s*")
_NUMBER = re.compile(r"\W*\d[\d\W]*(e[-+]?\d+)?|\W*\d+([.,]\d+\s?|\s)[\w°/]+", re.IGNORECASE)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?i)^([a-z]{3,9},? )?(\d{4}-(\d\d|W\d\d|Q\d)\b|\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(\D|$)|\d{1,2}:\d\d"
    rf"|\d{{8}}T\d|\d{{1,2}}\.?[- ]{_MONTH}[- ,]+\d|{_MONTH}[- ]\d)"
)
_NO_READING = "|".join(NO_READING)
_NOTHING = re.compile(rf"{MISSING}|[-–—]+|(?i:{_NO_READING})")
_ROWS_TO_JUDGE = 8  # fewer values than this may count upwards by chance


def starts_with_units(sample: pl.DataFrame) -> bool:
    """Whether the first row gives units (MW, EUR, -) above columns of numbers."""
    first = sample.row(0)
    if len(sample) < 3 or any(
        not isinstance(cell, str | None) or re.match(r"\W*\d", cell or "") for cell in first
    ):
        return False
    numeric = [cell for cell, column in zip(first, sample[1:], strict=True) if _starts_with_numbers(column)]
    words = pl.Series([cell.strip() for cell in numeric if cell], dtype=pl.String)
    return (
        len(numeric) > 1 and not words.str.contains(f"{MISSING}|^(?i:true|false|-?inf|{_NO_READING})$").all()
    )


def ends_with_totals(labels: pl.Series) -> bool:
    last = labels[-1]
    return isinstance(last, str) and bool(_TOTAL.fullmatch(name_key(last)))


def _first_cells(column: pl.Series) -> list[str]:
    return [str(cell) for cell in column.drop_nulls().head(_ROWS_TO_JUDGE).to_list()]


def _starts_with_numbers(column: pl.Series) -> bool:
    cells = [cell for cell in _first_cells(column) if not _NOTHING.fullmatch(cell.strip())]
    return bool(cells) and all(map(_NUMBER.fullmatch, cells))


def is_id(grid: Grid, column: pl.Series, calendar: bool) -> bool:
    """With `calendar`, a month or an hour counts too; to a fitted model they are features."""
    key = words_of(column.name)
    if column.dtype.is_temporal() or TIME_NAME.fullmatch(key):
        return True
    cells = _first_cells(column)
    if not cells or any(map(_FRACTION.fullmatch, cells)):
        return False
    if _ID_NAME.fullmatch(key) or (calendar and (_CALENDAR_NAME.fullmatch(key) or _is_hour(key, cells))):
        return True
    if column.name in grid.unnamed:
        return column.name == grid.names[0]
    dates = [cell for cell in cells if re.match(_DATE, cell.strip())]
    return 2 * len(dates) > len(cells)


def _is_hour(key: str, cells: list[str]) -> bool:
    return bool(HOUR_NAME.fullmatch(key)) and all(re.search(r"\d", cell) for cell in cells)


def is_counter(column: pl.Series, outcomes: pl.Series | None) -> bool:
    """Row numbers, Unix times and dates such as 20250131, but not a good forecast of something that grows."""
    cells = [cell.strip() for cell in _first_cells(column)]
    if len(cells) < _ROWS_TO_JUDGE or not all(map(str.isdecimal, cells)) or len(set(cells)) < len(cells):
        return False
    if column.has_nulls() or (ids := as_ids(column)).dtype != pl.Int64:
        return False
    steps = ids.diff().drop_nulls()
    is_time = 19_000_000 < ids[0] < 21_000_000 or 1e9 < ids[0] < 2.2e9 or 1e12 < ids[0] < 2.2e12
    steps = -steps if is_time and steps[0] < 0 else steps  # newest first
    is_regular = 2 * steps.unique_counts().top_k(1)[0] > len(steps)
    if not ((steps > 0).all() and is_regular and (is_time or steps.median() == 1)):
        return False
    if outcomes is None or outcomes.dtype.is_nested():
        return True
    misses = (as_text(outcomes).cast(pl.Float64, strict=False) - ids).abs()
    return bool(2 * (misses < max(2, abs(ids[-1] - ids[0]) / 10)).sum() <= len(ids))


def doubt_about_order(column: pl.Series) -> str | None:
    """For a column of ids that gave no times."""
    cells = _first_cells(column)
    if len(cells) > 1 and all(map(str.isdecimal, cells)) and column.name.casefold() == "round":
        return "counts down" if all(int(a) > int(b) for a, b in pairwise(cells)) else None
    return "has no times that can be put in order" if TIME_NAME.fullmatch(words_of(column.name)) else None


def best_round_column(grid: Grid, sample: pl.DataFrame, ids: list[str], within: list[str]) -> str | None:
    """One that does not repeat, if there is one."""
    ranked = sorted(ids, key=grid.unnamed.__contains__)
    if within and name_key(within[-1]) == "expert":
        ranked = [name for name in ranked if not sample[name].is_unique().all()] or ranked
    for name in ranked:
        if not sample[name].has_nulls() and not sample.select(name, *within).is_duplicated().any():
            return name
    return None


def without_remarks(sample: pl.DataFrame, experts: list[str], outcome: str | None) -> list[str]:
    """Leaves out columns of prose or names, which show by never saying anything like an outcome."""
    numeric = [name for name in experts if _starts_with_numbers(sample[name])]
    text = [name for name in experts if name not in numeric and sample[name].dtype == pl.String]
    remarks = [name for name in text if _REMARK_NAME.fullmatch(name_key(name))]
    example = outcome or next(iter(numeric), None)
    if text and example and not sample[example].dtype.is_nested():
        outcomes = _words(sample[example])
        if _starts_with_numbers(sample[example]):
            remarks += [name for name in text if _never_says_a_number(sample[name])]
        elif not all(map(_NOTHING.fullmatch, outcomes)):
            agreeing = [name for name in text if _words(sample[name]).is_in(outcomes.implode()).any()]
            only_words = not outcomes.str.contains(r"\d|^(true|false|yes|no)$").any()
            enough = 3 if agreeing and only_words else max(_ROWS_TO_JUDGE, 2 * len(outcomes))
            remarks += [name for name in text if name not in agreeing and sample[name].n_unique() >= enough]
            remarks += numeric if agreeing and only_words else []
    return [name for name in experts if name not in remarks] or experts


def numbers_in(columns: list[pl.Series]) -> Floats:
    """Rows × columns, roughly: to judge them before the file's decimal mark is settled."""
    text = pl.concat(
        pl.Series(dtype=pl.String).clear(len(one))
        if one.dtype.is_nested() or one.dtype == pl.Binary
        else one.cast(pl.String)
        for one in columns
    )
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        written = text.unique().drop_nulls()
        numbers = numbers.fill_null(text.replace_strict(written, _undressed(written), default=None))
    return np.reshape(numbers.to_numpy(), (len(columns), -1)).T


def _undressed(text: pl.Series) -> pl.Series:
    digits = (
        text.str.replace("−", "-")
        .str.replace_all(r"(\d)[\s'’](\d{3})", "$1$2")
        .str.extract(r"^\W*?(-?\d[\d.,]*)")
    )
    point = digits.str.replace_all(r"[.,](\d{3}[.,])", "$1").str.replace(",", ".")
    # 1,234 may be either, and so proves nothing.
    rough = point.cast(pl.Float64, strict=False).set(digits.str.contains(r"^-?[1-9]\d{0,2}(,\d{3})+$"), None)
    return rough / (1 + 99 * text.str.contains("%").cast(pl.Int8))


def _never_says_a_number(column: pl.Series) -> bool:
    words = _words(column)
    said = words.filter(~words.str.contains(rf"{MISSING}|^(none|\W*|{_NO_READING})$"))
    return len(said) > 0 and not said.str.contains(r"^\W*\d|^(true|false|-?inf)$").any()


def _words(column: pl.Series) -> pl.Series:
    return as_text(column.unique()).drop_nulls().str.to_lowercase()
