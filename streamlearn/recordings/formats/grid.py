"""A header and the cells beneath it, before any meaning is given to them."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn.recordings.formats.source import Source

Lines = NDArray[np.int64]
TITLE_ROWS = 60  # how far down the header may be


@dataclass
class Expectation:
    """What the columns held so far. A text file is parsed straight to these types, until that fails."""

    types: dict[str, pl.DataType] = field(default_factory=dict)
    missing_words: dict[str, str] = field(default_factory=dict)
    decimal_comma: bool = False


class Grid(ABC):
    source: Source
    names: list[str]
    unnamed: set[str]
    separator: str | None = None

    @abstractmethod
    def batches(self, expected: Expectation) -> Iterator[tuple[pl.DataFrame, Lines]]:
        """Rows that are not blank, with their line numbers. `expected` may change between batches."""

    def skim(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """A quick pass over a few columns. Faults in the others may go unseen."""
        return (frame[list(names)] for frame, _ in self.batches(Expectation()) if len(frame))

    def _set_header(self, cells: Sequence[str], line: int | None) -> None:
        tidy = [tidy_name(cell) for cell in cells]
        # pandas gives these names to an index that had none.
        tidy = ["" if name.startswith(("Unnamed: ", "__index_level_")) else name for name in tidy]
        self.names = [name or f"column {position}" for position, name in enumerate(tidy, 1)]
        self.unnamed = {name for name, given in zip(self.names, tidy, strict=True) if not given}
        positions: dict[str, int] = {}
        for position, name in enumerate(self.names, 1):
            if name == "*" or (
                name.startswith("^") and name.endswith("$")
            ):  # polars takes these for patterns
                raise self.source.error(f"a column cannot be named {name!r}; rename it", line)
            if (first := positions.setdefault(name, position)) != position:
                raise self.source.error(f"columns {first} and {position} are both {name!r}; rename one", line)

    def _note_title(self, rows: Sequence[Sequence[str]], header_line: int) -> None:
        if any(cell.strip() for row in rows for cell in row):
            self.source.note(f"the header is on {self.source.at(header_line)}; the text above it is left out")


@lru_cache(maxsize=4096)
def tidy_name(name: str) -> str:
    """One spelling for names that look alike: accents are composed, and any space is a plain one."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\u200b", "").split())


def name_key(name: str) -> str:
    """`Real price`, `real_price` and ` REAL PRICE ` name the same column."""
    return tidy_name(name.replace("_", " ").casefold())


def row_naming(rows: Sequence[Sequence[str]], names: Sequence[str]) -> int | None:
    """The fullest row that holds one of these column names."""
    keys = set(map(name_key, names))
    naming = [index for index, row in enumerate(rows) if not keys.isdisjoint(map(name_key, row))]
    return max(naming, key=lambda index: _fullness(rows[index]), default=None)


def header_row(rows: Sequence[Sequence[str]], names: Sequence[str]) -> int:
    if (index := row_naming(rows, names)) is not None:
        return index
    enough = max(map(_fullness, rows)) / 2
    return next((index for index, row in enumerate(rows) if any(row) and _fullness(row) >= enough), 0)


def without_blank_rows(frame: pl.DataFrame, lines: Lines) -> tuple[pl.DataFrame, Lines]:
    if not all(frame.null_count().row(0)):
        return frame, lines
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    return (frame, lines) if filled.all() else (frame.filter(filled), lines[filled.to_numpy()])


def _fullness(row: Sequence[str]) -> int:
    # The first cell does not count: a title fills it, and the header of an index does not.
    return sum(bool(cell.strip()) for cell in row[1:])
