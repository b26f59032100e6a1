"""Every condition that a decision list could test, with the rows it covers packed 64 to a word."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.errors import InputError
from streamlearn.pac.cells import category, is_boolean, truth
from streamlearn.pac.columns import Column, Mask

Bits = NDArray[np.uint64]

MOST_CATEGORIES = 1000
_BLOCK_WORDS = 1 << 16  # keeps the temporaries of a count within the cache


class Condition(NamedTuple):
    feature: str
    equals: str | None
    holds: bool


def pack(mask: Mask) -> Bits:
    packed = np.packbits(mask)
    return np.concatenate((packed, np.zeros(-len(packed) % 8, dtype=np.uint8))).view(np.uint64)


def count(rows: Bits) -> int:
    return int(np.bitwise_count(rows).sum())


class Conditions:
    """Each feature and its negation. A row whose cell is unknown is covered by neither."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.conditions: list[Condition] = []
        self.with_unknowns: set[str] = set()
        covers = []
        for column in columns:
            for equals, yes, no in self._features(column):
                self.conditions += [Condition(column.name, equals, holds) for holds in (True, False)]
                covers += [yes, no]
        # Words by conditions, so that a count reads only the words in which it has rows.
        self._covers: Bits = np.array(covers).T.copy()

    def cover(self, index: int) -> Bits:
        return self._covers[:, index]

    def counts(self, rows: Bits) -> NDArray[np.int64]:
        """How many of `rows` each condition covers."""
        totals = np.zeros(len(self.conditions), dtype=np.int64)
        words = np.flatnonzero(rows)
        step = max(_BLOCK_WORDS // len(totals), 1)
        for start in range(0, len(words), step):
            chosen = words[start : start + step]
            block = self._covers.take(chosen, axis=0)
            block &= rows[chosen, None]
            totals += np.bitwise_count(block).sum(axis=0, dtype=np.uint32)
        return totals

    def _features(self, column: Column) -> Iterator[tuple[str | None, Bits, Bits]]:
        present = _rows_by_cell(column)
        meaning = truth if is_boolean(cell for cell, _ in present) else category
        nothing = np.zeros_like(present[0][1])
        rows: dict[Any, Bits] = {}
        spellings: dict[Any, str] = {}
        for cell, bits in present:
            rows[meaning(cell)] = rows.get(meaning(cell), nothing) | bits
            spellings.setdefault(meaning(cell), str(cell).strip())
        if rows.pop(None, None) is not None:
            self.with_unknowns.add(column.name)
        if meaning is truth:
            yield None, rows.get(True, nothing), rows.get(False, nothing)
            return
        known = np.bitwise_or.reduce(list(rows.values()))
        for value in sorted(rows):
            yield spellings[value], rows[value], known & ~rows[value]


def _rows_by_cell(column: Column) -> list[tuple[Any, Bits]]:
    """Only the cells that occur: a part of a table must not learn of the values in the rest."""
    codes: Any = range(len(column.cells))
    if len(codes) > 3:
        codes = np.flatnonzero(np.bincount(column.codes)).tolist()
        values = len({category(column.cells[code]) for code in codes} - {None})
        if values > MOST_CATEGORIES:
            raise InputError(
                f"column {column.name!r} has {values:,} different values, and a categorical feature may "
                f"have {MOST_CATEGORIES:,}; leave it out (--ignore), or fit a threshold on it"
            )
    packed = ((column.cells[code], pack(column.codes == code)) for code in codes)
    return [(cell, bits) for cell, bits in packed if bits.any()]
