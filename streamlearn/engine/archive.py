"""What the engine asks of whoever stores its state. The archive never calls back."""

from collections.abc import Container, Iterable, Iterator
from typing import Any, NamedTuple, Protocol, TypeVar

from streamlearn.learner.events import Entry
from streamlearn.learner.journal.journal import Journal

T = TypeVar("T")


class Stored(NamedTuple):
    """All that it takes to carry on with a stream."""

    snapshot: bytes
    rounds: dict[str, bytes]  # those that waited then
    since: Iterator[tuple[float, Entry]]  # with their times
    last_input: float  # the last of those; 0 for none
    kept: dict[str, Any]  # by slot, oldest first, as JSON gives them back


class StreamArchive(Journal, Protocol):
    """One stream's journal, snapshot, and the small state of its rounds in the making."""

    name: str

    def might_know(self, keys: list[str]) -> Container[str]:
        """It has no entry for the others."""

    def record_all(self, keys: list[str], entries: list[Entry]) -> None:
        """Of single rounds."""

    def save(self, snapshot: bytes, rounds: dict[str, bytes], afresh: bool) -> None:
        """The stream's state as of its last entry. Unless `afresh`, a round saved before keeps its place."""

    def checkpoint_due(self, size: int) -> int | None:
        """Just after `save`: the position for a checkpoint of about so many bytes, if it is worth keeping."""

    def load(self) -> Stored:
        """With the changes that are not committed yet."""

    def keep(self, slot: str, value: object | None) -> None:
        """Store `value`, as it is at the next commit; None clears the slot."""

    def delete(self) -> None: ...


class Archive(Protocol):
    now: float  # stamped on the entries
    capacity: int  # of the journal, in bytes

    def remembered(self, key: str, type: type[T]) -> T:
        """A value that is stored, as it then is, with every commit."""

    def streams(self) -> Iterable[StreamArchive]:
        """Oldest first."""

    def new_stream(self, name: str) -> StreamArchive:
        """Nothing is stored for it before its first `save`."""

    def set_aside(self, stream: str, message: bytes, error: Exception) -> None:
        """Keep a message that tripped a bug, and drop the entries of streams that were never saved."""

    def snapshots_due(self, everything: bool) -> Iterable[str]:
        """The streams to save before the next commit."""

    def commit(self) -> None:
        """Make all changes durable, or raise `StoreError` and keep them for another try."""
