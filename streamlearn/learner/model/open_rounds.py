"""A predicted round as bytes, kept until its outcome comes.

The bytes stand alone: they name their experts by serial number, so nobody's joining or retiring touches them.
They are a header, the serials, and a window's row; where most of that is 0, just the other cells and places.
"""

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.compiled.fields import Floats, Shape
from streamlearn.compiled.lanes import padded
from streamlearn.learner.model.memory import Window
from streamlearn.rules.rule import Rule

TAG = b"o"
_HEADER = struct.Struct("<c3IIQII")  # the tag, shape, experts, the kind's changes, cells, and those listed
Serials = NDArray[np.int64]


class Opened(NamedTuple):
    serials: Serials
    changes: int
    window: Window


def header(shape: Shape, serials: Serials, changes: int, cells: int, listed: int = 0) -> bytes:
    """With `listed` at 0, the whole row follows."""
    return _HEADER.pack(TAG, *shape, len(serials), changes, cells, listed) + serials.astype("<u4").tobytes()


def pack(window: Window, serials: Serials, changes: int, rule: Rule) -> bytes:
    """Leave out the sleepers and the zeros of a window of one round."""
    awake = np.flatnonzero(~np.isnan(window.slots.advice[0]))
    small = Window.blank((padded(len(awake)), *window.shape[1:]), rule)
    small.copy_from(window, awake.tolist())
    return compact(small.cells, small.shape, serials[awake], changes)


def compact(cells: Floats, shape: Shape, serials: Serials, changes: int) -> bytes:
    places: NDArray[np.uint32] = np.flatnonzero(cells).astype("<u4")
    if not 0 < 3 * len(places) < 2 * len(cells):
        return header(shape, serials, changes, len(cells)) + cells.tobytes()
    start = header(shape, serials, changes, len(cells), len(places))
    return start + places.tobytes() + cells[places].tobytes()


def unpack(held: bytes, rule: Rule) -> Opened:
    _, columns, outputs, width, experts, changes, length, listed = _HEADER.unpack_from(held)
    start = _HEADER.size + 4 * experts
    cells = np.zeros(length)
    places = np.frombuffer(held, "<u4", listed, start) if listed else slice(None)
    cells[places] = np.frombuffer(held, "<f8", -1, start + 4 * listed)
    serials = np.frombuffer(held, "<u4", experts, _HEADER.size).astype(np.int64)
    return Opened(serials, changes, Window(cells, (columns, outputs, width), rule))


def fits(held: bytes, rule: Rule) -> bool:
    """Whether it has the length that this rule gives a round."""
    _, columns, outputs, width, experts, _, length, listed = _HEADER.unpack_from(held)
    whole = len(held) == _HEADER.size + 4 * experts + (12 * listed or 8 * length)
    return bool(whole and length == Window.row_length((columns, outputs, width), rule))
