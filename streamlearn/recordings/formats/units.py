"""Readings as sensors and dashboards write them: 21.4 °C, EUR 12.50, or `unavailable` among numbers."""

import re
import unicodedata
from collections.abc import Iterable

NO_READING = ("unavailable", "unknown", "undefined", "missing", "no data")  # among words, these are labels

_QUANTITY = re.compile(
    r"'?(?P<before>[A-Z]{3} |[$€£¥₹] ?)?(?P<number>[-+−–]?(?:\d[\d.,'’ ]*)?\d(?:[eE][-+]?\d+)?)"
    r" ?(?P<after>(?:° ?|deg )?(?:[^\W\d]|[°$€£¥₹])[\w°/·^$€£¥₹%]{0,15}|°)?"
)
_KNOWN = re.compile(
    r"°.*|deg.*|[$€£¥₹].*|EUR.*|USD.*|GBP|CHF|[kMGTm]?(Wh?|VA?|Hz|Pa)|[kcmμ]?m[23]?(/[sh])?|[kmμ]g(/m3)?"
    r"|hPa|m?bar|psi|m?s|min|mph|kn|kt|ppm|ppb|dBm?|lx|lbs?|ft|in|m?[lL]|[kKMGT]i?B"
)


class MixedUnits(ValueError):
    def __init__(self, cell: str, earlier: str) -> None:
        super().__init__(f"{cell!r} and {earlier!r} have different units; convert them to one")
        self.cell = cell


class Units:
    """The one unit of some values that are compared with each other, which may come in batches."""

    def __init__(self) -> None:
        self.unit: str | None = None
        self._example = ""

    def numbers(self, cells: Iterable[str]) -> dict[str, str]:
        """The number in each cell that has a unit. Raises `MixedUnits`."""
        found = {
            cell: (match["number"], unit.replace(" ", ""), " " in match[0])
            for cell in cells
            if (match := _QUANTITY.fullmatch(unicodedata.normalize("NFKC", cell.replace("º", "°")).strip()))
            and (unit := (match["before"] or "") + (match["after"] or ""))
        }
        if self.unit is None and not any(_is_measured(*one) for one in found.values()):
            return {}
        for cell, (_, unit, _) in found.items():
            if self.unit is None:
                self.unit, self._example = unit, cell
            if unit != self.unit:
                raise MixedUnits(cell, self._example)
        return {cell: number for cell, (number, *_) in found.items()}


def is_no_reading(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() in NO_READING


def _is_measured(number: str, unit: str, spaced: bool) -> bool:
    """1st, 5G, 720p and 3 stars are labels."""
    return bool(
        _KNOWN.fullmatch(unit)
        or re.search(r"\d[.,]\d", number)
        or (spaced and len(number) > 2 and not unit.isupper())
    )
