"""The one parser for columns of times: 2025-01-31T14:00+01:00, 31.01.2025 2 PM, 14:00 - 15:00, Unix times.

A cell is cut into its date, clock and zone, and Polars reads the date. A range stands for its start.
"""

from collections.abc import Iterable

import polars as pl

TIME = pl.Datetime("us")  # an instant in UTC; a time without a zone is taken as written

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_DATE = (
    rf"\d{{1,4}}[-/.] ?\d{{1,2}}[-/.] ?\d{{1,4}}\.?|\d{{8}}|\d{{4}}[- ]?(?:w\d\d?|q\d)|q\d[- ]\d{{4}}"
    rf"|\d{{4}}[-/m]\d\d?|\d\d?[-/.]\d{{4}}|{_DAY}[-/ ]?{_MONTH}[-/ ,]*(?:\d{{4}}|\d\d)"
    rf"|{_MONTH}[- ]{_DAY}[- ,]+\d{{4}}|{_MONTH}[- ,]+\d{{4}}|\d{{4}}[- ]{_MONTH}[- ]\d\d?"
)
# Each zone's hours ahead of UTC. Only a file's summer and winter need to be right against each other.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2}
_ZONES |= {"eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_PARTS = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(?P<date>{_DATE})?(?P<gap>t|,? (?:at )?|_)?"
    r"(?:(?P<hour>\d\d?)(?:[:h.]?(?P<minute>\d\d)(?::?(?P<second>\d\d(?:[.,]\d+)?))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?)?"
    rf" ?\(?(?P<zone>{'|'.join(_ZONES)})?\)?(?P<space> )?"
    r"(?:(?P<sign>[-+])(?P<ahead>\d\d?):?(?P<ahead_minutes>\d\d)?)?(?: utc|\[.*\])?"
    rf"(?: ?(?:[-–/]|to) ?\d(?:[-\d :./,+()thw]|[ap]\.?m|{_MONTH}|{'|'.join(_ZONES)})*)?$"  # a range's end
)
_ISO = [f"%Y-%m-%d{clock}" for clock in ("", "T%H:%M:%S", " %H:%M:%S", "T%H:%M", " %H:%M")]
_ISO += [f"%Y-%m-%d{gap}%H:%M:%S%.f{zone}" for gap in "T " for zone in ("", "%#z")]
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_YEAR_FIRST = ["%Y %m %d", "%Y %B %d", "%G w%V %u"]
_NAMED_MONTH = ["%d %b %y", "%d %b %Y", "%b %d %Y"]
_ORDERS = {"dmy": ["%d %m %y", "%d %m %Y"], "mdy": ["%m %d %y", "%m %d %Y"], "ymd": ["%y %m %d"]}
_SECOND = 1_000_000


class TimeParser:
    """For one column, which may come in batches."""

    def __init__(self, date_order: str | None = None) -> None:
        self._orders = [date_order] if date_order else list(_ORDERS)
        self.zoned = False  # whether any time so far said its zone

    def settle(self, batches: Iterable[pl.Series]) -> str | None:
        """Reads until day and month can be told apart. Failing that, gives a note or raises ValueError."""
        dates = pl.Series(dtype=pl.String)
        for column in batches:
            if column.dtype != pl.String or len(self._orders) == 1 or column.str.contains(r"^\d{4}").any():
                return None
            found = _parts(column)["date"].unique(maintain_order=True)
            dates = dates.append(found.filter(found.str.contains(r"^\d\d?[-/.] ?\d\d?[-/.]")))
            if not len(dates := dates.unique(maintain_order=True)):
                if found.count() or len(column) > 64:  # dates of another form, or none
                    return None
                continue
            readings = _likeliest({order: _dates(dates, order) for order in self._orders}, dates)
            if len(readings) == 1:
                self._orders = list(readings)
                return None
        if not len(dates):
            return None
        self._orders = list(readings)
        first, second, *_ = readings.values()
        doubt = f"day and month cannot be told apart in {dates[0]!r}"
        if not first.arg_sort().equals(second.arg_sort()):
            raise ValueError(f"{doubt}, and the order of the rounds depends on it")
        self._orders.sort(key=lambda order: _span(readings[order]))
        return f"{doubt}; the rounds have the same order either way"

    def parse(self, column: pl.Series, local: bool = False) -> pl.Series:
        """Null where a cell is no time. With `local`, the time on the wall, whatever its zone."""
        if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
            self.zoned = True
            return (
                (column if local else column.dt.convert_time_zone("UTC"))
                .dt.replace_time_zone(None)
                .cast(TIME)
            )
        if column.dtype in (pl.Date, pl.Datetime):
            return column.cast(TIME)
        if column.dtype.is_numeric():
            return _from_numbers(column.cast(pl.Float64))
        text = column.cast(pl.String)
        if (numbers := text.head(64).str.strip_chars().cast(pl.Float64, strict=False)).count() * 2 > len(
            numbers
        ):
            return _from_numbers(text.str.strip_chars().cast(pl.Float64, strict=False))
        layout = _usual_layout(text, self._orders[0])
        if layout and not (local and "z" in layout):  # ten times as fast
            times = text.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
            if times.null_count() == text.null_count() and (times.dt.year() > 999).all():
                return self.parse(times)
        return self._from_parts(_parts(text), local)

    def _from_parts(self, parts: pl.DataFrame, local: bool) -> pl.Series:
        def number(name: str) -> pl.Expr:
            return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)

        def has(name: str) -> pl.Expr:
            return pl.col(name).is_not_null()

        written = parts["date"].unique().drop_nulls()
        day = pl.col("date").replace_strict(written, _dates(written, self._orders[0]), default=None)
        hour = pl.when(has("half")).then(number("hour") % 12 + 12 * (pl.col("half") == "p"))
        clock = hour.otherwise(number("hour")) * 3600 + number("minute") * 60 + number("second")
        # 13:00-14:00 is a range, where 13:00:00-04:00 and T13:00-04:00 have a zone.
        is_offset = (
            (pl.col("sign") == "+") | has("second") | has("zone") | has("space") | (pl.col("gap") == "t")
        )
        offset = (number("ahead") + number("ahead_minutes") / 60) * (1 - 2 * (pl.col("sign") == "-"))
        named = pl.col("zone").replace_strict(_ZONES, default=None)
        ahead = parts.select(pl.when(has("sign") & is_offset).then(offset).otherwise(named)).to_series()
        self.zoned |= ahead.count() > 0
        start = (
            pl.when(has("date")).then(day.cast(TIME).cast(pl.Int64)).when(has("minute") | has("half")).then(0)
        )
        seconds = clock if local else clock - 3600 * pl.lit(ahead).fill_null(0)
        micros = start + (seconds * _SECOND).round().cast(pl.Int64)
        return parts.select(pl.when(number("hour") <= 25).then(micros).cast(TIME)).to_series()


def _usual_layout(text: pl.Series, order: str) -> str | None:
    """The layout of the first cell, if Polars can read it whole."""
    first = text.drop_nulls().head(1)
    if first.str.contains(r"^\d{4}-\d\d-\d\d").any():
        layouts = _ISO
    elif order != "ymd" and (mark := first.str.extract(r"^\d\d?([-/.])\d\d?.\d{4}")).count():
        layouts = [_ORDERS[order][1].replace(" ", mark[0]) + clock for clock in _CLOCKS]
    else:
        return None
    return next((layout for layout in layouts if first.str.to_datetime(layout, strict=False).count()), None)


def _parts(text: pl.Series) -> pl.DataFrame:
    tidy = text.str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars(" '")
    return tidy.str.extract_groups(_PARTS).struct.unnest()


def _dates(written: pl.Series, order: str) -> pl.Series:
    words = (
        pl.first()
        .str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1 $2 $3")
        .str.replace(r"(\d)(?:st|nd|rd|th)", "$1")
        .str.replace(r"([a-z]{3})[a-z]*", " $1 ")
        .str.replace_all(r"[-/., ]+", " ")
        .str.strip_chars()
        .str.replace(r"^(q\d) (\d{4})$", "$2$1")
        .str.replace_many(["q1", "q2", "q3", "q4"], [" 1", " 4", " 7", " 10"])
        .str.replace(r"^(\d{4})[ m]+(\d\d?)$", "$1 $2 1")  # a month, week or quarter is its first day
        .str.replace(r"^(\d{4}) ?(w\d+)$", "$1 $2 1")
        .str.replace(r"^(\w{1,3}) (\d{4})$", "$2 $1 1")
    )

    def read(layouts: list[str]) -> pl.Expr:
        return pl.coalesce(pl.first().str.to_date(layout, strict=False) for layout in layouts)

    starts_with_year = pl.first().str.contains(r"^\d{4}")
    date = pl.when(starts_with_year).then(read(_YEAR_FIRST)).otherwise(read(_ORDERS[order] + _NAMED_MONTH))
    return written.to_frame().select(words).select(date).to_series()


def _likeliest(readings: dict[str, pl.Series], written: pl.Series) -> dict[str, pl.Series]:
    most = max(dates.count() for dates in readings.values())
    kept = {order: dates for order, dates in readings.items() if dates.count() == most}
    if "ymd" in kept and len(kept) > 1:  # 25-01-31 is nearly always a date either way, but years apart
        year_first = kept.pop("ymd")
        if all(_span(year_first) < _span(dates) for dates in kept.values()):
            return {"ymd": year_first}
    if "dmy" in kept and written.str.contains(".", literal=True).all():  # nobody puts points after the month
        return {"dmy": kept["dmy"]}
    return kept


def _span(dates: pl.Series) -> int:
    return int(dates.cast(pl.Int64).drop_nulls().sort().diff().sum())


def _from_numbers(numbers: pl.Series) -> pl.Series:
    """20250131, or Unix time in the unit that its size shows."""
    number = pl.first()
    if numbers.is_between(19_000_000, 22_000_000).all():
        return numbers.cast(pl.Int64).cast(pl.String).str.to_date("%Y%m%d", strict=False).cast(TIME)
    micros = pl.when(number < 1e11).then(1e6).when(number < 1e14).then(1e3).when(number < 1e17).then(1)
    scaled = (number * micros.otherwise(1e-3)).round().cast(pl.Int64, strict=False)
    return numbers.to_frame().select(scaled.cast(TIME)).to_series()
