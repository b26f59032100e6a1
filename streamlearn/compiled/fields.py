"""Named numbers and arrays over one flat vector, the same in Python and in compiled code.

    class Record(Fields):
        rounds: float = scalar()
        losses: Floats = array(EXPERTS)

`Record(cells, shape)` is a view: it owns no memory, and `record.rounds += 1` writes to `cells`. An axis is a
number or one of the stream's own sizes, so a stream can grow without being compiled again.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn.compiled import views
from streamlearn.compiled.lanes import padded

Floats = NDArray[np.float64]
# The experts, padded to whole lanes; the entries of a forecast; the values in one expert's advice.
EXPERTS, OUTPUTS, WIDTH = views.AXES
Shape = tuple[int, int, int]
Size = Counter[tuple[str, ...]]  # a sum of products of those: {(): 3, (EXPERTS,): 2} is 3 + 2 × experts


@dataclass(eq=False)
class Field:
    axes: tuple[int | str, ...] = ()
    of: "type[Fields] | None" = None
    kept: bool = True  # else it is scratch: no snapshot holds it
    start: float | None = 0.0  # a newcomer's value, or a parameter's default
    is_parameter: bool = False

    def size(self) -> Size:
        count = math.prod(axis for axis in self.axes if isinstance(axis, int))
        named = tuple(axis for axis in self.axes if isinstance(axis, str))
        each = self.of.extent if self.of else {(): 1}
        return Counter({named + axes: count * times for axes, times in each.items()})

    def __get__(self, view: "Fields", owner: type) -> Any:
        start, _, lengths = view.spans[self]
        if not lengths and view.cells.ndim == 1:
            return view.cells.item(start)
        return self.of(view.cells_of(self), view.shape) if self.of else view.cells_of(self)

    def __set__(self, view: "Fields", value: Any) -> None:
        start, _, lengths = view.spans[self]
        if lengths:
            view.cells_of(self)[...] = value
        else:
            view.cells[..., start] = value


def scalar(kept: bool = True) -> Any:
    return Field(kept=kept)


def array(*axes: int | str, start: float = 0.0, kept: bool = True) -> Any:
    """`EXPERTS` comes last among the axes."""
    return Field(axes, None, kept, start)


def group(of: "type[Fields]", *count: int, kept: bool = True) -> Any:
    """Other fields nested in these, or with a count a tuple of them."""
    return Field(count, of, kept)


def parameter(default: float | None) -> Any:
    """The setting of the same name. With no default it is 0 unless set, and the rule tunes it."""
    return Field(kept=False, start=default, is_parameter=True)


class Fields:
    """In Python, `cells` may have leading axes; every field then has them too."""

    fields: ClassVar[dict[str, Field]] = {}
    offsets: ClassVar[dict[Field, Size]]
    extent: ClassVar[Size]

    def __init_subclass__(cls) -> None:
        cls.fields = cls.fields | {name: one for name, one in vars(cls).items() if isinstance(one, Field)}
        cls.offsets, cls.extent = {}, Counter()
        for field in sorted(cls.fields.values(), key=_place):
            if _place(field) == 1:
                cls.extent[()] = padded(cls.extent[()])
            cls.offsets[field] = cls.extent.copy()
            cls.extent += field.size()
        views.register(cls)

    def __init__(self, cells: Floats, shape: Shape) -> None:
        size, self.spans = _layout(type(self), shape)  # type: ignore[arg-type]
        self.cells, self.shape = cells[..., :size], shape

    @classmethod
    def size(cls, shape: Shape) -> int:
        return _layout(cls, shape)[0]  # type: ignore[arg-type]

    @classmethod
    def start_of(cls, name: str, shape: Shape) -> int:
        return _layout(cls, shape)[1][cls.fields[name]][0]  # type: ignore[arg-type]

    def cells_of(self, field: Field) -> Floats:
        start, stop, lengths = self.spans[field]
        if not lengths:
            return self.cells[..., start]
        cells = self.cells[..., start:stop]
        return cells.reshape(cells.shape[:-1] + lengths) if len(lengths) > 1 else cells

    def leaves(self, prefix: str = "") -> Iterator[tuple[str, Field, Floats]]:
        """Each kept number and array, under its dotted name."""
        for name, field in self.fields.items():
            if field.kept and field.of:
                yield from field.of(self.cells_of(field), self.shape).leaves(f"{prefix}{name}.")
            elif field.kept:
                yield prefix + name, field, self.cells_of(field)

    @classmethod
    @lru_cache(maxsize=64)
    def places(cls, shape: Shape, experts: int) -> dict[str, NDArray[np.intp]]:
        """Where the kept ones lie in `cells`, less their padding."""
        return {
            name: cells[..., *(slice(experts if axis == EXPERTS else None) for axis in field.axes)].astype(
                np.intp
            )
            for name, field, cells in cls(np.arange(cls.size(shape), dtype=np.float64), shape).leaves()
        }

    def copy_from(self, older: Self, columns: slice | list[int]) -> None:
        """Take what was kept under another shape, for the experts in these of its columns."""
        for (_, field, new), (_, _, old) in zip(self.leaves(), older.leaves(), strict=True):
            old = old[..., columns] if EXPERTS in field.axes else old
            both: Any = (..., *(slice(min(pair)) for pair in zip(new.shape, old.shape, strict=True)))
            new[both] = old[both]


def _place(field: Field) -> int:
    """Fixed sizes go first, at constant offsets; then the experts' arrays, which stay aligned to lanes."""
    axes = {axis for product in field.size() for axis in product}
    return 1 if EXPERTS in axes else 2 if axes else 0


@lru_cache(maxsize=1024)
def _layout(cls: type[Fields], shape: Shape) -> tuple[int, dict[Field, tuple[int, int, tuple[int, ...]]]]:
    """The size, and each field's start, stop and lengths."""
    known: dict[Any, int] = dict(zip(views.AXES, shape, strict=True))

    def count(size: Size) -> int:
        return sum(times * math.prod(map(known.__getitem__, axes)) for axes, times in size.items())

    places = {}
    for field, offset in cls.offsets.items():
        lengths: Any = [known.get(axis, axis) for axis in field.axes]
        lengths += [count(field.of.extent)] if field.of else []
        places[field] = count(offset), count(offset) + math.prod(lengths), tuple(lengths)
    return count(cls.extent), places
