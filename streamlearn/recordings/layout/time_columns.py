"""Finds the columns that say when a round is: one of times, or a date and an hour, or year, month and day."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from streamlearn.recordings.formats.cleaning import as_ids, as_text
from streamlearn.recordings.formats.grid import Grid
from streamlearn.recordings.formats.times import TimeParser
from streamlearn.recordings.layout.guesses import HOUR_NAME, TIME_NAME
from streamlearn.recordings.layout.not_advice import words_of
from streamlearn.recordings.time_order import passes_midnight

_DAY = 86_400
_ISSUE_OR_TARGET = r"cutoff|issue|origin|reference|run|target|valid|forecast"


@dataclass(frozen=True)
class TimeColumns:
    date: list[str]  # one column, or the parts of a date
    parser: TimeParser
    hour: str | None = None
    hour_seconds: int = 3600  # a numbered period may be shorter than an hour
    first_hour: int = 0
    counts: bool = False  # 1, 2, 3 stand for times, and are parsed as Unix seconds

    @property
    def names(self) -> list[str]:
        return [*self.date, self.hour] if self.hour else self.date

    def ids(self, frame: pl.DataFrame) -> pl.Series:
        date = self._written_date(frame)
        if self.hour is None:
            return as_ids(date)
        return as_text(date).str.strip_suffix("T00:00:00") + " " + _clock_text(frame[self.hour])

    def spelt(self, times: pl.Series) -> pl.Series:
        """In ISO 8601, and as dates if they all are."""
        if self.counts:
            return times.dt.epoch("s")
        distinct = times.unique()
        is_dates = not self.parser.zoned and (distinct == distinct.dt.truncate("1d")).all()
        text = distinct.dt.to_string("%F" if is_dates else "%FT%T%.f" + "Z" * self.parser.zoned)
        return times.replace_strict(distinct, text)

    def wall_times(self, frame: pl.DataFrame, zone: str | None) -> pl.Series:
        """As they are written, or else as a clock in `zone` showed them."""
        if zone is None:
            return self.times(frame, local=True)
        return self.parser.parse(
            self.times(frame).dt.replace_time_zone("UTC").dt.convert_time_zone(zone), True
        )

    def times(self, frame: pl.DataFrame, local: bool = False) -> pl.Series:
        times = self.parser.parse(self._written_date(frame), local)
        if self.hour is None:
            return times
        text = _clock_text(frame[self.hour])
        if _is_clock(text):
            return times + (self.parser.parse(text, local) - datetime(1970, 1, 1))
        count = _count(text) - self.first_hour
        seconds = count * self.hour_seconds if self.hour_seconds else count // 100 * 3600 + count % 100 * 60
        # The extra hour of a long day must stay within that day, and in order.
        return times + (seconds.clip(upper_bound=_DAY - 1) * 1_000_000 + count * (seconds >= _DAY)).cast(
            pl.Duration("us")
        )

    def _written_date(self, frame: pl.DataFrame) -> pl.Series:
        first, *rest = (frame[name] for name in self.date)
        for part in rest:
            first = (
                as_text(first) + ("-W" if words_of(part.name) == "week" else "-") + as_text(part).str.zfill(2)
            )
        return first


def find_time_columns(
    grid: Grid, sample: pl.DataFrame, candidates: Sequence[str], date_order: str | None
) -> TimeColumns | None:
    """`candidates` are in order of preference."""
    by_words = {words_of(name): name for name in reversed(candidates)}
    timed = [name for name in candidates if holds_times(sample[name])]
    clocks = [name for name in timed if _is_clock(_clock_text(sample[name]))]
    hours = clocks + [
        name for name in candidates if HOUR_NAME.fullmatch(words_of(name)) and _holds_hours(sample[name])
    ]
    date = [name for name in timed if name not in hours and words_of(name) != "year"][:1]
    if not date and {"year", "month"} <= by_words.keys():
        date = [by_words[part] for part in ("year", "month", "day") if part in by_words]
    elif not date and {"year", "week"} <= by_words.keys():
        date = [by_words["year"], by_words["week"]]
    if not date:
        date, hours = [name for name in timed if words_of(name) != "year" or len(candidates) == 1][:1], []
    if not date:
        return None
    found = TimeColumns(date, TimeParser(date_order))
    try:
        note = found.parser.settle(frame[date[0]] for frame in grid.skim(date))
    except ValueError as doubt:
        raise grid.source.error(f"column {date[0]!r}: {doubt}; pass --date-order dmy or mdy") from None
    if note:
        grid.source.note(f"column {date[0]!r}: {note} (--date-order dmy or mdy says which)")
    times = found.times(sample)
    if not times.count() or passes_midnight(times):
        return None
    is_whole_days = (times.dt.time().cast(pl.Int64) == 0).all() and words_of(date[-1]) != "month"
    return _with_hour(found, sample[hours[0]]) if hours and is_whole_days else found


def has_second_date(sample: pl.DataFrame, others: Sequence[str]) -> bool:
    """Whether one of these columns is an issue time or a target time, beside the round's own."""
    return any(re.search(_ISSUE_OR_TARGET, words_of(name)) and holds_times(sample[name]) for name in others)


def _with_hour(found: TimeColumns, column: pl.Series) -> TimeColumns:
    counts = _count(_clock_text(column)).drop_nulls().sort()
    if _is_clock(_clock_text(column)):
        return TimeColumns(found.date, found.parser, column.name)
    steps = ((25, 3600), (50, 1800), (100, 900), (300, 300))
    seconds = next((step for most, step in steps if counts[-1] <= most), 0)  # else 1430 is half past two
    from_one = (
        counts[0] > 0
        and seconds
        and (counts[-1] >= 24 or re.search("end|^he$|period", words_of(column.name)))
    )
    return TimeColumns(found.date, found.parser, column.name, seconds, int(bool(from_one)))


def holds_times(column: pl.Series) -> bool:
    cells = column.drop_nulls().head(256)
    if not len(cells) or column.dtype.is_nested() or column.dtype == pl.Binary:
        return False
    numbers = as_text(cells).cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        return any(2 * TimeParser(order).parse(cells).count() > len(cells) for order in ("dmy", "mdy"))
    # A number is a time only if its name or its steps say so: an id may be as large, and a duration as named.
    is_named = bool(TIME_NAME.fullmatch(name := words_of(column.name))) or name == "year"
    is_steady = numbers.is_sorted() or numbers.is_sorted(descending=True)
    if numbers.is_between(19_000_000, 22_000_000).all():
        return not TimeParser().parse(numbers).has_nulls()
    if any(numbers.is_between(1e9 * unit, 2.2e9 * unit).all() for unit in (1, 1e3, 1e6, 1e9)):
        return is_named or (is_steady and not name.endswith("id"))
    return is_named and (is_steady or name != "time")


def _holds_hours(column: pl.Series) -> bool:
    counts = _count(_clock_text(column))
    return 2 * counts.count() > len(counts) and counts.is_between(0, 2400).all()


def _count(text: pl.Series) -> pl.Series:
    """14, HE14, 14.0 or 14 - 15."""
    return text.str.extract(r"^[A-Za-z ]{0,5}(\d{1,4})(?:\.0+|[A-Za-z*]| ?- ?\d+)?$").cast(pl.Int64)


def _clock_text(column: pl.Series) -> pl.Series:
    """A spreadsheet gives a time of day the date on which its calendar starts."""
    return as_text(column).str.replace(r"^1899-12-3\d[T ]", "")


def _is_clock(text: pl.Series) -> bool:
    return text.drop_nulls().head(1).str.contains(r"(?i)^\d\d?(:\d\d|\s?[ap]\.?m)").any()
