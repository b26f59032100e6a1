"""A predicted curve, kept until each of its steps has had its outcome.

A stream that forecasts afresh at every tick has thousands of open steps. So a curve that closes bit by bit
sheds the rows that have closed, and keeps each distinct column once: a third of a row is padding or repeats.
"""

import sys
from array import array
from functools import lru_cache
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamlearn.compiled import Floats

TAG = b"c"
CLOSED = -1
_WORTH_SHRINKING = 6  # closed rows, and as many for each hundred rows


@lru_cache(maxsize=64)
def _shared(columns: bytes) -> NDArray[np.intp]:
    return np.frombuffer(columns, np.intp)


class _Saved(msgspec.Struct, array_like=True):
    header: bytes
    rows: bytes
    width: int
    places: list[int]
    columns: list[int] | None
    targets: list[str] | None
    touched: bool


class OpenCurve:
    """Each step is an open round: the header, which they share, and a row of the loop's window."""

    __slots__ = ("_columns", "_header", "_places", "_rows", "_step_bytes", "left", "targets", "touched")

    def __init__(self, header: bytes, rows: Floats, places: list[int], targets: list[str] | None) -> None:
        """`places` has each step's row, or CLOSED."""
        self._header, self._rows, self._places, self.targets = header, rows, array("i", places), targets
        self._columns: NDArray[np.intp] | None = None  # once it has shrunk: where each cell of a row is
        self._step_bytes: int = len(header) + 8 * rows.shape[1]
        self.left = len(places) - places.count(CLOSED)
        self.touched = False  # by an outcome

    def __len__(self) -> int:
        """The bytes of its open steps."""
        return self.left * self._step_bytes

    def length(self) -> int:
        return len(self._places)

    def step(self, position: int) -> bytes | None:
        """Unless it is closed."""
        if position >= len(self._places) or (place := self._places[position]) == CLOSED:
            return None
        row: Floats = self._rows[place]
        return self._header + (row if self._columns is None else row.take(self._columns)).tobytes()

    def close(self, position: int) -> bytes | None:
        self.touched = True
        if (step := self.step(position)) is not None:
            self._places[position], self.left = CLOSED, self.left - 1
        return step

    def shrink(self) -> None:
        if len(self._rows) - self.left < _WORTH_SHRINKING * max(len(self._rows) / 100, 1):
            return
        places = np.asarray(self._places)  # a view
        self._rows = rows = self._rows[places[places != CLOSED]]
        places[places != CLOSED] = np.arange(self.left)
        if self._columns is None:
            firsts: dict[bytes, int] = {}
            same = [firsts.setdefault(column.tobytes(), at) for at, column in enumerate(rows.T)]
            distinct, columns = np.unique(same, return_inverse=True)
            self._rows, self._columns = rows.take(distinct, axis=1), _shared(columns.tobytes())

    def open_positions(self) -> list[int]:
        return [position for position, place in enumerate(self._places) if place != CLOSED]

    def open_targets(self) -> list[str]:
        targets = self.targets
        return [targets[position] for position in self.open_positions()] if targets else []

    def save(self) -> bytes:
        rows, columns = self._rows, None if self._columns is None else self._columns.tolist()
        about = self._places.tolist(), columns, self.targets, self.touched
        return TAG + msgspec.msgpack.encode(_Saved(self._header, rows.tobytes(), rows.shape[1], *about))

    @classmethod
    def restore(cls, data: bytes) -> Self:
        saved = msgspec.msgpack.decode(data[len(TAG) :], type=_Saved)
        rows = np.frombuffer(saved.rows).reshape(-1, saved.width)
        curve = cls(saved.header, rows, saved.places, saved.targets and list(map(sys.intern, saved.targets)))
        curve.touched = saved.touched
        if saved.columns is not None:
            curve._columns = _shared(np.array(saved.columns, np.intp).tobytes())
            curve._step_bytes = len(saved.header) + 8 * len(saved.columns)
        return curve
