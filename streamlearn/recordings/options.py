"""How to read a file. Each field is the command-line flag of the same name."""

import codecs
import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from fnmatch import fnmatchcase
from zoneinfo import ZoneInfo

from streamlearn.errors import SettingsError


@dataclass(frozen=True)
class ReadOptions:
    stream: str = "default"  # for rounds that name none
    outcome: str | None = None
    outcomes: str | None = None  # a second file
    round_column: str | None = None  # "none" numbers the rows
    stream_column: str | None = None
    time_column: str | None = None  # "none" plays the rows as they stand
    expert_column: str | None = None
    advice_column: str | None = None
    issued: str | None = None  # "none" reads no curves
    target: str | None = None
    lag: str | None = None
    timezone: str | None = None  # whose days a schedule goes by
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    experts: tuple[str, ...] = ()  # globs
    encoding: str | None = None
    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    features: tuple[str, ...] = ()  # columns for fitted models
    labels: bool = False  # --kind label: 5 kg is not to be taken for a number
    kind: str | None = None  # with `loss`: whether to play point forecasts rather than their intervals
    loss: str | None = None
    prefix: str = "streamlearn"  # of the topics in mosquitto_sub output

    def __post_init__(self) -> None:
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and len(self.separator.encode()) != 1:
            raise SettingsError(f"--separator must be one ASCII character or 'tab', not {self.separator!r}")
        if self.decimal not in (None, ".", ","):
            raise SettingsError(f"--decimal must be '.' or ',', not {self.decimal!r}")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise SettingsError(f"--date-order must be dmy, mdy or ymd, not {self.date_order!r}")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise SettingsError(f"--encoding {self.encoding!r} is unknown; try cp1252 or utf-16") from None
        try:
            ZoneInfo(self.timezone) if self.timezone else None
        except (KeyError, ValueError, OSError):
            raise SettingsError(f"--timezone {self.timezone!r} is no zone such as Europe/Berlin") from None

    def lag_time(self) -> timedelta:
        from streamlearn.learner.bulk.schedule import duration  # most commands can do without NumPy

        lag = (self.lag or "0").strip()
        if lag != "0" and not lag[-1:].isalpha():
            raise SettingsError(f"--lag {lag} needs a unit, as in 36h or 7d")
        return duration("--lag", lag)

    @property
    def wants_points(self) -> bool:
        kind, loss = self.kind or "quantiles", self.loss or "pinball"
        return (kind.lower(), loss.lower()) != ("quantiles", "pinball")

    @property
    def missing_numbers(self) -> list[float]:
        numbers = []
        for value in self.missing:
            with suppress(ValueError):
                numbers.append(float(value.replace(",", ".")))
        return [number for number in numbers if math.isfinite(number)]

    def selects(self, expert: str) -> bool:
        return not self.experts or any(glob_matches(glob, expert) for glob in self.experts)


def glob_matches(glob: str, name: str) -> bool:
    return glob == name or fnmatchcase(name.casefold(), glob.casefold())
