"""Finds the stretches of a batch that may be played as blocks."""

from itertools import compress, count, repeat
from operator import is_not

from msgspec.structs import astuple

from streamlearn.engine.decoding import Malformed, Misspelt
from streamlearn.learner.bulk.block import WORTH_A_BLOCK, PlainMessage
from streamlearn.messages import Message

_PLAIN_FIELDS = 3  # a message starts with its round, advice and outcome
_UNSET = astuple(Message())[_PLAIN_FIELDS:]
_LONGEST = 1_024


class Stretches:
    """After a try that fails, it waits twice as long before the next, so an odd batch costs little more."""

    def __init__(self, batch: list[Message]) -> None:
        self._batch, self._next_try, self._pause = batch, 0, 1

    def at(self, start: int) -> list[PlainMessage] | None:
        """The plain messages from here on, if they are worth a try."""
        if start < self._next_try or len(self._batch) - start < WORTH_A_BLOCK:
            return None
        self._next_try, self._pause = start + self._pause, 2 * self._pause
        messages = self._batch[start : start + _LONGEST]
        fields = list(zip(*map(astuple, messages), strict=False))
        end = next(
            compress(count(), map({Malformed, Misspelt}.__contains__, map(type, messages))), len(messages)
        )
        for values, unset in zip(fields[_PLAIN_FIELDS:], _UNSET, strict=False):
            if values.count(unset) < len(values):
                end = min(end, next(compress(count(), map(is_not, values, repeat(unset)))))
        return list(zip(*(values[:end] for values in fields[:_PLAIN_FIELDS]), strict=True))

    def succeeded(self) -> None:
        self._pause = 1
