"""Finds a round id that comes twice in a stream, in little memory.

Each batch's hashes are sorted and spilled to disk. At the end they are read back one range of values at a
time, so that only a small share of them is ever held. While the ids only rise, as they usually do,
none can repeat, and the sorting is put off.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
import polars as pl
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

_RANGE_STARTS = np.arange(64, dtype=np.uint64) << np.uint64(58)
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # spreads integers evenly, and no two collide


class RepeatFinder:
    def __init__(self, spill: IO[bytes]) -> None:
        self._spill = spill
        self._bounds: list[NDArray[np.intp]] = []
        self._count = 0
        self._last: pl.Series | None = None
        self._rising_sizes: list[int] | None = []  # of the batches spilled unsorted; None once ids fell

    def add(self, rounds: pl.Series, streams: pl.Series | None) -> Hashes:
        """Returns the hashes that repeat within this batch."""
        hashes = round_hashes(rounds, streams)
        if self._rising_sizes is not None and self._keeps_rising(rounds):
            self._rising_sizes.append(len(hashes))
            self._spill.write(hashes.data)
            return hashes[:0]
        return self.add_hashes(hashes)

    def add_hashes(self, hashes: Hashes) -> Hashes:
        if self._rising_sizes is not None:
            for size in self._rising_sizes:
                self._spill.seek(8 * self._count)
                self._spill_sorted(np.frombuffer(self._spill.read(8 * size), np.uint64))
            self._rising_sizes = None
        return _repeated(self._spill_sorted(hashes))

    def _keeps_rising(self, rounds: pl.Series) -> bool:
        last, self._last = self._last, rounds[-1:]
        if last is not None and (last.dtype != rounds.dtype or last[0] >= rounds[0]):
            return False
        return (rounds[1:] > rounds[:-1]).all()

    def _spill_sorted(self, hashes: Hashes) -> Hashes:
        hashes = np.sort(hashes)
        self._spill.seek(8 * self._count)
        self._spill.write(hashes.data)
        self._bounds.append(self._count + np.append(hashes.searchsorted(_RANGE_STARTS), len(hashes)))
        self._count += len(hashes)
        return hashes

    def across_batches(self) -> Hashes:
        found = [np.empty(0, np.uint64)]
        for index in range(len(_RANGE_STARTS) if len(self._bounds) > 1 else 0):
            parts = []
            for bounds in self._bounds:
                self._spill.seek(8 * int(bounds[index]))
                parts.append(self._spill.read(8 * int(bounds[index + 1] - bounds[index])))
            found.append(_repeated(np.sort(np.frombuffer(b"".join(parts), np.uint64))))
        return np.concatenate(found)


@contextmanager
def repeat_finder() -> Iterator[RepeatFinder]:
    with tempfile.SpooledTemporaryFile(16 << 20) as spill:
        yield RepeatFinder(spill)


def round_hashes(rounds: pl.Series, streams: pl.Series | None) -> Hashes:
    """17 and "17" hash alike."""
    if rounds.dtype == pl.String:
        hashes = rounds.hash().to_numpy(writable=True)
        integers = rounds.cast(pl.Int64, strict=False)
        if integers.null_count() < len(integers):
            canonical = (integers.cast(pl.String) == rounds).fill_null(False)
            hashes[canonical.to_numpy()] = round_hashes(integers.filter(canonical), None)
    else:
        hashes = rounds.to_numpy().view(np.uint64) * _ODD_MULTIPLIER
    return hashes if streams is None else hashes + streams.hash(seed=1).to_numpy()


def _repeated(ordered: Hashes) -> Hashes:
    repeated: Hashes = ordered[1:][ordered[1:] == ordered[:-1]][:1000]
    return repeated
