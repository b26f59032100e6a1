"""Writes predictions."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import msgspec
import polars as pl
from numpy.typing import NDArray

from streamlearn.messages import Prediction, RoundId, Target, Value
from streamlearn.recordings.writers.output_file import OutputFile, as_column, as_json

BATCH_ROWS = 100_000
_MAX_LABEL_COLUMNS = 100


class _Line(msgspec.Struct, omit_defaults=True, gc=False):
    stream: str
    round: RoundId
    prediction: Value | list[float | None]
    expert: str | None = None
    probabilities: dict[str, float] | None = None
    quantiles: Any = None
    targets: list[Target] | None = None
    meta: Any = None
    # In a table, each step of a curve has a row:
    step: int | None = None
    target: Target | None = None


_COLUMNS = ("stream", "round", "step", "target", "prediction", "expert", "probabilities", "quantiles")


def _rows(line: _Line) -> list[_Line]:
    if not isinstance(line.prediction, list):
        return [line]
    steps = zip_longest(line.prediction, line.quantiles or (), line.targets or ())
    return [
        _Line(line.stream, line.round, value, quantiles=quantiles, step=step, target=target)
        for step, (value, quantiles, target) in enumerate(steps)
        if value is not None
    ]


class PredictionWriter(OutputFile):
    flag = "--output"

    def reset(self) -> None:
        super().reset()
        self._waiting: list[_Line] = []
        self._labels: dict[str, float] = {}  # an ordered set
        self._levels: set[str] = set()

    def write(self, stream_names: Sequence[str], predictions: Sequence[Prediction]) -> None:
        self._waiting += [
            _Line(stream, *msgspec.structs.astuple(each))
            for stream, each in zip(stream_names, predictions, strict=True)
        ]
        if len(self._waiting) >= BATCH_ROWS:
            self._flush()

    def write_numbers(self, streams: pl.Series, rounds: pl.Series, values: NDArray[Any]) -> None:
        """A NaN is a round without a prediction, and gets no row."""
        self._flush()
        columns = {"stream": streams.cast(pl.String), "round": rounds, "prediction": values}
        frame = pl.DataFrame(columns).filter(pl.col("prediction").is_not_nan())
        if self._suffix == ".jsonl":
            with self._writing(), self._draft.open("ab") as file:
                frame.write_ndjson(file)
        else:
            self._keep(frame)

    def _flush(self) -> None:
        lines, self._waiting = self._waiting, []
        if not lines:
            return
        if self._suffix == ".jsonl":
            self._add_lines(lines)
            return
        lines = [row for line in lines for row in _rows(line)]
        for line in lines:
            if line.probabilities and len(self._labels) <= _MAX_LABEL_COLUMNS:
                self._labels.update(line.probabilities)
        cells: dict[str, list[Any]] = {name: [getattr(line, name) for line in lines] for name in _COLUMNS}
        cells["probabilities"] = [each and as_json(each) for each in cells["probabilities"]]
        bands = cells.pop("quantiles")
        for level in set().union(*filter(None, bands)):
            self._levels.add(level)
            cells[f"q{level}"] = [band and band.get(level) for band in bands]
        columns = {
            name: as_column(values) for name, values in cells.items() if values.count(None) < len(values)
        }
        self._keep(pl.DataFrame(columns))

    def _table(self) -> pl.LazyFrame:
        table = self._kept([*_COLUMNS, *(f"q{one}" for one in sorted(self._levels, key=float))])
        if 0 < len(self._labels) <= _MAX_LABEL_COLUMNS:
            by_label = pl.col("probabilities").str.json_decode(
                pl.Struct(dict.fromkeys(self._labels, pl.Float64))
            )
            table = table.with_columns(by_label.name.prefix_fields("probability_")).unnest("probabilities")
        return table
