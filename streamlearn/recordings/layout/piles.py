"""Sorts a table's rows into piles, so that one too large for memory can be worked on a pile at a time."""

import io
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from tempfile import TemporaryFile
from typing import IO, Any

import polars as pl
from numpy.typing import NDArray

from streamlearn.recordings.shelf import Shelf
from streamlearn.recordings.tables.rows import common_type, joined


class Piles:
    """Each keeps its rows in the order in which they were added. A column has one type in all of them."""

    def __init__(self, file: IO[bytes] | None) -> None:
        """Without a file they stay in memory."""
        self._on_disk = file is not None
        self._piles: dict[int, Any] = defaultdict(lambda: Shelf(file) if file else [])
        self._samples: dict[str, list[pl.Series]] = defaultdict(list)  # a value from each frame

    def add(self, frame: pl.DataFrame, piles: NDArray[Any]) -> None:
        """`piles` has each row's."""
        for column in frame:
            sample = pl.Series(column.drop_nulls()[:1].to_list(), dtype=column.dtype)
            self._samples[column.name].append(sample)
        parts = frame.with_columns(pile=piles).partition_by("pile", as_dict=True, include_key=False)
        for (pile,), part in parts.items():
            self._piles[pile].append(
                part.write_ipc(None, compression="lz4").getvalue() if self._on_disk else part
            )

    def numbers(self) -> list[int]:
        return sorted(self._piles)

    def take(self, pile: int) -> pl.DataFrame:
        """It may be empty."""
        parts = [pl.read_ipc(io.BytesIO(one)) if self._on_disk else one for one in self._piles.pop(pile, ())]
        columns = {}
        for name, samples in self._samples.items():
            pieces = [part[name] for part in parts] or [samples[0].clear()]
            columns[name] = joined(pieces, common_type(samples)).rechunk()
        return pl.DataFrame(columns)


@contextmanager
def piles(on_disk: bool) -> Iterator[Piles]:
    with TemporaryFile() if on_disk else nullcontext() as file:
        yield Piles(file)
