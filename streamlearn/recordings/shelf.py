"""Keeps what has been read in a temporary file, so that memory stays small."""

import os
import pickle
from collections.abc import Iterator
from typing import IO, Any


class Shelf:
    """A list that lives in a file. Many shelves may share one."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets: list[int] = []

    def __len__(self) -> int:
        return len(self._offsets)

    def append(self, item: object) -> None:
        self._offsets.append(self._file.seek(0, os.SEEK_END))
        pickle.dump(item, self._file, protocol=5)

    def __iter__(self) -> Iterator[Any]:
        for offset in self._offsets:
            self._file.seek(offset)
            yield pickle.load(self._file)
