"""Writes the weights that made each prediction: a row for each round, and a column for each expert."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn.messages import RoundId
from streamlearn.recordings.writers.output_file import OutputFile, as_column

_BATCH_CELLS = 500_000


class WeightWriter(OutputFile):
    flag = "--weights"

    def reset(self) -> None:
        super().reset()
        self._waiting: list[tuple[str, RoundId, Mapping[str, float]]] = []
        self._cells = 0
        self._columns: dict[str, str] = {}  # numbered until the end, since an expert may have any name

    def write_round(self, stream: str, round: RoundId, weights: Mapping[str, float]) -> None:
        self._waiting.append((stream, round, weights))
        self._cells += max(len(weights), len(self._columns))
        if self._cells >= _BATCH_CELLS:
            self._flush()

    def write(
        self, streams: pl.Series, rounds: pl.Series, weights: Mapping[str, NDArray[np.float64]]
    ) -> None:
        if self._suffix != ".jsonl":
            columns = {
                self._columns.setdefault(name, str(len(self._columns))): one for name, one in weights.items()
            }
            self._keep(pl.DataFrame({"stream": streams.cast(pl.String), "round": rounds, **columns}))
            return
        rows = zip(streams, rounds, *(column.tolist() for column in weights.values()), strict=True)
        self._add_lines(
            [
                {
                    "stream": stream,
                    "round": round,
                    "weights": {n: w for n, w in zip(weights, row, strict=True) if w},
                }
                for stream, round, *row in rows
            ]
        )

    def _flush(self) -> None:
        if self._waiting:
            streams, rounds, rows = zip(*self._waiting, strict=True)
            self._waiting, self._cells = [], 0
            experts = dict.fromkeys(name for row in rows for name in row)
            weights = {name: np.array([row.get(name, 0.0) for row in rows]) for name in experts}
            self.write(pl.Series(streams), as_column(list(rounds)), weights)

    def _table(self) -> pl.LazyFrame:
        table = self._kept(["stream", "round", *self._columns.values()])
        names = {
            number: f"expert {name}" if name in ("stream", "round", "*") or name.startswith("^") else name
            for name, number in self._columns.items()
        }
        return table.select(
            "stream", "round", *(pl.col(number).fill_null(0.0).alias(name) for number, name in names.items())
        )
