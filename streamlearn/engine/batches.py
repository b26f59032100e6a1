"""Takes a batch: as blocks where its messages are plain, and else one by one."""

from itertools import compress, count, repeat
from operator import is_not
from typing import TYPE_CHECKING

from msgspec.structs import astuple

from streamlearn.engine.decoding import Malformed, Misspelt
from streamlearn.errors import NotYet
from streamlearn.learner.bulk.block import WORTH_A_BLOCK, PlainMessage
from streamlearn.messages import Message, Prediction

if TYPE_CHECKING:
    from streamlearn.engine.engine import Engine

_PLAIN_FIELDS = 3  # a message starts with its round, advice and outcome
_UNSET = astuple(Message())[_PLAIN_FIELDS:]
_LONGEST = 1_024


def accept_batch(
    engine: "Engine", name: str, batch: list[Message], now: float, done: int
) -> tuple[list[Prediction], int | None]:
    """The predictions and, if the rest must wait, how many messages are done.

    After each block that fails, many more go one by one, so an odd batch costs little more than that.
    """
    predictions, pause, ahead = list[Prediction](), 1, _LONGEST
    while done < len(batch):
        taken = 0
        if len(batch) - done >= WORTH_A_BLOCK and name in engine.streams:
            taken, answered = engine.accept_block(name, _plain(batch[done : done + ahead]), now)
            predictions += answered
            done += taken
        alone = 0 if taken == ahead else 1 if taken else pause
        pause, ahead = 1 if taken else 4 * pause, min(2 * max(taken, WORTH_A_BLOCK), _LONGEST)
        for message in batch[done : done + alone]:
            try:
                predictions += filter(None, [engine.accept(name, message, now)])
            except NotYet:
                return predictions, done
            done += 1
    return predictions, None


def _plain(messages: list[Message]) -> list[PlainMessage]:
    """Up to the first that has anything but a round, advice and an outcome."""
    fields = list(zip(*map(astuple, messages), strict=False))
    are_faulty = map({Malformed, Misspelt}.__contains__, map(type, messages))
    end = next(compress(count(), are_faulty), len(messages))
    for values, unset in zip(fields[_PLAIN_FIELDS:], _UNSET, strict=False):
        if values.count(unset) < len(values):
            end = min(end, next(compress(count(), map(is_not, values, repeat(unset)))))
    return list(zip(*(values[:end] for values in fields[:_PLAIN_FIELDS]), strict=True))
