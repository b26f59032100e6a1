"""One stream of a table: its kind is settled by looking ahead, then its blocks are played in bulk."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamlearn.errors import InputError, Rejected
from streamlearn.learner.block import Block
from streamlearn.learner.bulk import BulkPlayer, Publish, RowNotice, ShowsNumbers
from streamlearn.learner.cells import row_as_message
from streamlearn.learner.inference import infer_kind
from streamlearn.learner.learner import Learner
from streamlearn.learner.values import Looks, is_real_number, looks_like
from streamlearn.messages import Rejection, Summary


class BlockStream:
    """`play` raises `ShowsNumbers` when earlier rows were misjudged; start again with the kind `number`."""

    def __init__(self, learner: Learner, delay: int, block: int, labels: Sequence[Any] = ()) -> None:
        self.learner = learner
        self._schedule = delay, block, labels
        self._player: BulkPlayer | None = None
        self._ambiguous = False
        self.blocks = 0

    def play(self, block: Block, notify: RowNotice, publish: Publish | None = None) -> None:
        self.blocks += 1
        if self._player is None:
            self._start(block)
        if self._player is not None:
            self._player.play(block, notify, publish)
        elif not self._ambiguous:
            for row in range(len(block)):
                notify(row, Rejection("no_advice", "nobody is awake", row))

    def finish(self) -> Summary:
        if self._ambiguous:
            raise ambiguous_input(self.learner.stream)
        return self._player.finish() if self._player else self.learner.summary()

    def _start(self, block: Block) -> None:
        rows = (row_as_message(block, row, self._schedule[2])[0] for row in range(len(block)))
        looks = next(filter(None, (looks_like(advice.values()) for advice in rows)), None)
        if looks is None:
            return
        verdict = infer_kind(Looks.SMALL_INTEGERS if self._ambiguous else looks, self.learner.possible_kinds)
        if verdict is None:
            if _shows_numbers(block):
                raise ShowsNumbers
            self._ambiguous = True
            return
        try:
            self.learner.book = self.learner.new_book(*verdict)
        except Rejected as refusal:
            raise InputError(
                f"stream {self.learner.stream!r} holds {looks.value}: {refusal.detail}"
            ) from None
        self._player = BulkPlayer(self.learner.book, *self._schedule)


def ambiguous_input(stream: str) -> InputError:
    return InputError(
        f"stream {stream!r} holds only small integers, which may be class ids or quantities "
        '(ambiguous_kind); say which with --kind label or --kind number (in Python, kind="label")'
    )


def _shows_numbers(block: Block) -> bool:
    cells = np.union1d(block.advice, block.outcomes)
    cells = cells[~np.isnan(cells)]
    if block.spellings is not None:
        return any(is_real_number(block.spellings[int(cell)]) for cell in cells)
    written = float if block.decimal else int
    return any(is_real_number(written(cell)) for cell in cells[np.isfinite(cells)])
