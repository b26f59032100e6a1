"""What the engine asks of whoever stores its state."""

from typing import Protocol

from streamlearn.learner.journal import Journal


class StreamArchive(Journal, Protocol):
    """One stream's journal, snapshot, and the small state of its rounds in the making."""

    def save(self, snapshot: bytes) -> None:
        """The stream's state, as of the last entry recorded."""

    def keep(self, slot: str, value: object | None) -> None:
        """Store `value`, as it is at the next commit; None clears the slot."""

    def delete(self) -> None: ...


class Archive(Protocol):
    now: float  # stamped on the entries

    def new_stream(self, name: str) -> StreamArchive:
        """Nothing is stored for it before its first `save`."""

    def set_aside(self, stream: str, message: bytes, error: Exception) -> None:
        """Keep a message that tripped a bug, and put its stream back as the journal has it."""
