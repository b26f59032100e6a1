"""What a stream has accepted, in order: its memory of duplicates, and what it relearns from."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any, Protocol

from msgspec.structs import astuple

from streamlearn.learner.events import Entry

Placed = tuple[int, Entry]  # with its position; positions rise, and entries recorded together may share one
VOID = b""  # as a checkpoint's state: there is none until a rebuild next passes its position
_UNSET = astuple(Entry())


class Journal(Protocol):
    """It may forget its oldest entries, but not those of a round that still waits.

    Now and then it keeps a checkpoint: the stream's model as it stood after the entries up to a position.
    It has every entry after each of its checkpoints.
    """

    complete: bool  # whether it reaches back to the stream's first input
    explains: bool  # whether its entries say how each prediction came about
    pinned: bool  # while a rebuild is due, it forgets nothing

    def record(self, key: str | None, entry: Entry) -> None: ...

    def recall(self, key: str) -> Entry | None:
        """The round's entries, merged."""

    def entries_of(self, key: str) -> list[Placed]: ...

    def entries(self, after: int = 0) -> Iterator[Placed]: ...

    def checkpoints(self) -> dict[int, bool]:
        """Their positions, ascending, and whether each has a state."""

    def checkpoint(self, position: int) -> bytes: ...

    def keep_checkpoint(self, position: int, state: bytes) -> None: ...


def void_checkpoints(journal: Journal, first: int = 0) -> None:
    """Those that have learnt from the entry at this position."""
    checkpoints = journal.checkpoints()
    for position in reversed(checkpoints):
        if position < first:
            break
        if checkpoints[position]:
            journal.keep_checkpoint(position, VOID)


def overlaid(old: Any, new: Any) -> Any:
    """The newer outcome or, of a curve's, the newer value at each step that has one."""
    if type(old) is list and type(new) is list:
        return [before if now is None else now for before, now in zip_longest(old, new)]
    return new


def merge(entries: Iterable[Entry]) -> Entry:
    """All that is known of one round."""
    whole = Entry()
    for entry in entries:
        for field, value, unset in zip(Entry.__struct_fields__, astuple(entry), _UNSET, strict=True):
            if value is not unset:
                old = getattr(whole, field)
                setattr(whole, field, old | value if old and field == "shadow" else overlaid(old, value))
    return whole
