"""A stream's rounds as arrays, kept on disk so that they can be gone through many times."""

from collections.abc import Iterator
from typing import IO

import numpy as np

from streamlearn.compiled import Floats
from streamlearn.learner.model.model import Model
from streamlearn.recordings.shelf import Shelf

BATCH_CELLS = 1 << 18


class StreamRounds:
    """Advice is rounds × width × experts, as the compiled loops take it."""

    def __init__(self, model: Model, file: IO[bytes]) -> None:
        """The model is the one that read them."""
        self._model, self.kind, self.method = model, model.kind.plain(), model.method
        self.experts: dict[str, int] = {}  # with their columns
        self.count = 0
        self._pieces = Shelf(file)

    @property
    def width(self) -> int:
        return self._model.memory.shape[2]

    def add(self, advice: Floats, outcomes: Floats) -> None:
        """Take the next rounds, but for those with no outcome or nobody awake."""
        awake = ~np.isnan(advice[:, 0]) & ~np.isnan(outcomes)[:, None]
        rows, speakers = awake.any(axis=1), np.flatnonzero(awake.any(axis=0))
        if len(speakers):
            experts = self._model.combiner.roster.names
            columns = [self.experts.setdefault(experts[i], len(self.experts)) for i in speakers.tolist()]
            self._pieces.append((columns, advice[rows][:, :, speakers], outcomes[rows]))
            self.count += int(rows.sum())

    def batches(self) -> Iterator[tuple[Floats, Floats]]:
        """Fresh arrays of bounded size, with a place for every expert and label that ever appeared."""
        size, held = min(max(BATCH_CELLS // (self.width * len(self.experts)), 1), self.count), 0
        for columns, said, happened in self._pieces:
            while len(happened):
                if not held:
                    advice, outcomes = np.zeros((size, self.width, len(self.experts))), np.zeros(size)
                    advice[:, 0] = np.nan
                taken = min(size - held, len(happened))
                advice[held : held + taken, : said.shape[1], columns] = said[:taken]
                outcomes[held : held + taken] = happened[:taken]
                said, happened, held = said[taken:], happened[taken:], (held + taken) % size
                if not held:
                    yield advice, outcomes
        if held:
            yield advice[:held], outcomes[:held]
