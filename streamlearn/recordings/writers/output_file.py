"""A file of results, as JSON Lines, CSV or Parquet.

A table's columns and their types are known only at the end, so its batches wait on disk until then.
"""

import os
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType
from typing import Any, ClassVar, Self

import msgspec
import polars as pl

from streamlearn.errors import SettingsError, StreamlearnError

_SUFFIXES = (".jsonl", ".csv", ".parquet")


class OutputFile(ABC):
    """A context manager. The file appears, whole, only if the block ends without an error."""

    flag: ClassVar[str]

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        self._suffix = self._path.suffix.lower()
        if self._suffix not in _SUFFIXES:
            raise SettingsError(f"{self.flag} {path} must end in .jsonl, .csv or .parquet")
        self._parts: list[tuple[Path, pl.Schema]] = []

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
                    if self._suffix == ".csv":
                        self._write_csv(self._table())
                    elif self._suffix == ".parquet":
                        self._table().sink_parquet(self._draft)
                    self._draft.replace(self._path)
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)

    def reset(self) -> None:
        """Forgets everything written so far."""
        for path, _ in self._parts:
            path.unlink()
        self._parts = []
        self._draft.write_bytes(b"")

    @abstractmethod
    def _flush(self) -> None:
        """Pass on the rows that still wait in memory."""

    @abstractmethod
    def _table(self) -> pl.LazyFrame: ...

    def _add_lines(self, lines: Sequence[Any]) -> None:
        with self._writing(), self._draft.open("ab") as file:
            file.write(msgspec.json.Encoder().encode_lines(lines))

    def _keep(self, frame: pl.DataFrame) -> None:
        path = self._folder / f"{len(self._parts)}.parquet"
        with self._writing():
            frame.write_parquet(path, compression="lz4", statistics=False)
        self._parts.append((path, frame.schema))

    def _kept(self, names: Iterable[str]) -> pl.LazyFrame:
        """All the batches, with those of these columns that any of them has."""
        if not self._parts:
            self._keep(
                pl.DataFrame(schema={"stream": pl.String, "round": pl.Int64, "prediction": pl.Float64})
            )
        types = {
            name: _common_type(found)
            for name in names
            if (found := {schema[name] for _, schema in self._parts if name in schema})
        }
        return pl.concat(
            pl.scan_parquet(path, glob=False).select(
                (pl.col(name) if name in schema else pl.lit(None)).cast(dtype).alias(name)
                for name, dtype in types.items()
            )
            for path, schema in self._parts
        )

    def _write_csv(self, table: pl.LazyFrame) -> None:
        header = pl.DataFrame([table.collect_schema().names()], orient="row")
        with self._draft.open("wb") as file:
            header.select(_not_a_formula(pl.all())).write_csv(file, include_header=False)
            table.with_columns(_not_a_formula(pl.col(pl.String))).sink_csv(file, include_header=False)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StreamlearnError(f"cannot write {self._path}: {error.strerror or error}") from None


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def as_column(values: list[Any]) -> pl.Series:
    types = set(map(type, values)) - {type(None)}
    if types in ({str}, {bool}) or (types == {int} and max(map(abs, values)) < 2**63):
        return pl.Series(values)
    if float in types and types <= {int, float}:
        return pl.Series(values, dtype=pl.Float64, strict=False)
    return pl.Series([each if each is None or isinstance(each, str) else as_json(each) for each in values])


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
