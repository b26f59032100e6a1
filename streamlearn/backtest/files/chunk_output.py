"""A chunk's predictions and weights, put back in the file's order."""

from collections import defaultdict
from itertools import count
from math import isnan
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn.backtest.files.run import Run
from streamlearn.compiled import Floats
from streamlearn.learner.bulk.player import Played
from streamlearn.messages import Prediction
from streamlearn.recordings.chunk import Chunk


class ChunkOutput:
    def __init__(self, run: Run, chunk: Chunk, describes: bool) -> None:
        """Unless it `describes` them, it keeps only the predictions' values."""
        self._run, self._chunk, self._describes = run, chunk, describes
        self._values = np.full(len(chunk), np.nan)
        self._described: dict[int, Prediction] = {}
        self._weights: dict[str, Floats] = defaultdict(lambda: np.zeros(len(chunk)))

    def take(self, rows: NDArray[np.integer], played: Played) -> None:
        slots, kind, experts = played.slots, played.model.kind, played.model.combiner.roster.names
        rows = rows[: len(slots.cells)]
        self._values[rows] = slots.prediction
        if self._run.weights:
            for name, weights in zip(experts, played.weights().T, strict=True):
                self._weights[name][rows] = weights
        is_plain = kind.answers_with_a_number and not kind.levels
        if self._describes and not is_plain and not np.isnan(self._values[rows[0]]):
            ids = self._chunk.rounds.gather(rows).to_list()
            self._described.update(
                zip(rows.tolist(), played.model.combiner.describe_all(slots, ids), strict=True)
            )

    def _answered(self) -> NDArray[np.intp]:
        return np.flatnonzero(~np.isnan(self._values))

    def predictions(self) -> list[Prediction]:
        rows = self._answered()
        plain = list(map(Prediction, self._chunk.rounds.gather(rows).to_list(), self._values[rows].tolist()))
        return list(map(self._described.get, rows.tolist(), plain)) if self._described else plain

    def _curves(self, targets: pl.Series) -> list[Prediction]:
        steps, curves = self._chunk.columns.steps, []
        values = [None if isnan(one) else one for one in self._values.tolist()]
        bands = [one and one.quantiles for one in map(self._described.get, range(len(values)))]
        for start, round, its in zip(count(0, steps), self._chunk.rounds[::steps], targets.to_list()):
            rows = slice(start, start + len(its))
            quantiles: Any = bands[rows] if any(bands[rows]) else None
            curves.append(Prediction(round, values[rows], quantiles=quantiles, targets=its))
        return curves

    def write(self) -> None:
        run, chunk, rows = self._run, self._chunk, self._answered()
        streams = (
            pl.repeat(run.stream, len(rows), eager=True) if chunk.streams is None else chunk.streams[rows]
        )
        rounds = chunk.rounds.gather(rows)
        if run.weights:
            run.weights.write(streams, rounds, {name: column[rows] for name, column in self._weights.items()})
        if run.writer and chunk.targets is not None and chunk.streams is not None:
            run.writer.write(chunk.streams[:: chunk.columns.steps].to_list(), self._curves(chunk.targets))
        elif run.writer and self._described:
            run.writer.write(streams.to_list(), self.predictions())
        elif run.writer:
            run.writer.write_numbers(streams, rounds, self._values[rows])
