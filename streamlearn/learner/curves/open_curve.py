"""A predicted curve, kept until each of its steps has had its outcome."""

import sys
from typing import Self

import msgspec

from streamlearn.learner import open_rounds

TAG = b"c"
_decode = msgspec.msgpack.Decoder(tuple[bytes, list[bytes | None], list[str] | None, bool]).decode


class OpenCurve:
    """Its steps are open rounds. Most start with the same header, which is then kept once."""

    __slots__ = ("_header", "_size", "_steps", "left", "targets", "touched")

    def __init__(self, steps: list[bytes | None], targets: list[str] | None, touched: bool = False) -> None:
        held = [step for step in steps if step]
        first = open_rounds.header_of(held[0]) if held else b""
        self._header = header = first if all(step.startswith(first) for step in held) else b""
        self._steps = [step and step[len(header) :] for step in steps]
        self._size = sum(map(len, held))
        self.left, self.targets = len(held), targets
        self.touched = touched  # by an outcome

    def __len__(self) -> int:
        """The bytes of its open steps."""
        return self._size

    def length(self) -> int:
        return len(self._steps)

    def steps(self) -> list[bytes | None]:
        return [step and self._header + step for step in self._steps]

    def close(self, position: int) -> bytes | None:
        """The step, unless it was closed already."""
        self.touched = True
        if position >= len(self._steps) or (step := self._steps[position]) is None:
            return None
        self._steps[position], step = None, self._header + step
        self.left, self._size = self.left - 1, self._size - len(step)
        return step

    def open_targets(self) -> list[tuple[int, str]]:
        return [
            (position, target) for position, target in enumerate(self.targets or ()) if self._steps[position]
        ]

    def save(self) -> bytes:
        return TAG + msgspec.msgpack.encode((self._header, self._steps, self.targets, self.touched))

    @classmethod
    def restore(cls, saved: bytes) -> Self:
        header, steps, targets, touched = _decode(saved[len(TAG) :])
        return cls(
            [step and header + step for step in steps], targets and list(map(sys.intern, targets)), touched
        )
