"""Writes predictions as JSON Lines, CSV or Parquet.

A table's columns and their types are known only at the end, so its batches wait on disk until then.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import msgspec
import polars as pl
from numpy.typing import NDArray

from streamlearn.errors import SettingsError, StreamlearnError
from streamlearn.messages import Prediction, RoundId, Value

_SUFFIXES = (".jsonl", ".csv", ".parquet")
BATCH_ROWS = 100_000
_MAX_LABEL_COLUMNS = 100


class _Line(msgspec.Struct, omit_defaults=True, gc=False):
    stream: str
    round: RoundId
    prediction: Value
    expert: str | None = None
    probabilities: dict[str, float] | None = None


class PredictionWriter:
    """A context manager. The file appears, whole, only if the block ends without an error."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        self._suffix = self._path.suffix.lower()
        if self._suffix not in _SUFFIXES:
            raise SettingsError(f"--output {path} must end in .jsonl, .csv or .parquet")
        self._waiting: list[_Line] = []
        self._parts: list[tuple[Path, pl.Schema]] = []
        self._labels: dict[str, float] = {}  # an ordered set

    def __enter__(self) -> Self:
        with self._writing():
            self._folder = Path(tempfile.mkdtemp(prefix=".streamlearn-", dir=self._path.parent))
        self._draft = self._folder / "draft"
        self.reset()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            if kind is None:
                self._flush()
                with self._writing():
                    if self._suffix != ".jsonl":
                        self._write_table()
                    self._draft.replace(self._path)
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)

    def write(self, stream_names: Sequence[str], predictions: Sequence[Prediction]) -> None:
        self._waiting += [
            _Line(stream, each.round, each.prediction, each.expert, each.probabilities)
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

    def reset(self) -> None:
        """Forgets everything written so far."""
        for path, _ in self._parts:
            path.unlink()
        self._waiting, self._parts, self._labels = [], [], {}
        self._draft.write_bytes(b"")

    def _flush(self) -> None:
        lines, self._waiting = self._waiting, []
        if not lines:
            return
        if self._suffix == ".jsonl":
            with self._writing(), self._draft.open("ab") as file:
                file.write(msgspec.json.Encoder().encode_lines(lines))
            return
        for line in lines:
            if line.probabilities and len(self._labels) <= _MAX_LABEL_COLUMNS:
                self._labels.update(line.probabilities)
        cells: dict[str, list[Any]] = {
            name: [getattr(line, name) for line in lines] for name in _Line.__struct_fields__
        }
        cells["probabilities"] = [each and _json(each) for each in cells["probabilities"]]
        columns = {
            name: _column(values) for name, values in cells.items() if values.count(None) < len(values)
        }
        self._keep(pl.DataFrame(columns))

    def _keep(self, frame: pl.DataFrame) -> None:
        path = self._folder / f"{len(self._parts)}.parquet"
        with self._writing():
            frame.write_parquet(path, compression="lz4", statistics=False)
        self._parts.append((path, frame.schema))

    def _write_table(self) -> None:
        if not self._parts:
            self._keep(
                pl.DataFrame(schema={"stream": pl.String, "round": pl.Int64, "prediction": pl.Float64})
            )
        types = {
            name: _common_type(found)
            for name in _Line.__struct_fields__
            if (found := {schema[name] for _, schema in self._parts if name in schema})
        }
        table = pl.concat(
            pl.scan_parquet(path, glob=False).select(
                (pl.col(name) if name in schema else pl.lit(None)).cast(dtype).alias(name)
                for name, dtype in types.items()
            )
            for path, schema in self._parts
        )
        if 0 < len(self._labels) <= _MAX_LABEL_COLUMNS:
            by_label = pl.col("probabilities").str.json_decode(
                pl.Struct(dict.fromkeys(self._labels, pl.Float64))
            )
            table = table.with_columns(by_label.name.prefix_fields("probability_")).unnest("probabilities")
        if self._suffix == ".csv":
            table.with_columns(_not_a_formula(pl.col(pl.String))).sink_csv(self._draft)
        else:
            table.sink_parquet(self._draft)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StreamlearnError(f"cannot write {self._path}: {error.strerror or error}") from None


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _column(values: list[Any]) -> pl.Series:
    types = set(map(type, values)) - {type(None)}
    if types in ({str}, {bool}) or (types == {int} and max(map(abs, values)) < 2**63):
        return pl.Series(values)
    if float in types and types <= {int, float}:
        return pl.Series(values, dtype=pl.Float64, strict=False)
    return pl.Series([each if each is None or isinstance(each, str) else _json(each) for each in values])


def _common_type(types: set[pl.DataType]) -> pl.DataType:
    if len(types) == 1:
        return next(iter(types))
    return pl.Float64() if all(dtype.is_numeric() for dtype in types) else pl.String()


def _not_a_formula(text: pl.Expr) -> pl.Expr:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = (
        text.str.contains(r"(?s)^\s*[=+\-@].|^[\t\r]") & text.cast(pl.Float64, strict=False).is_null()
    )
    return pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)
