"""Parquet files and spreadsheets, whose cells come with types."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import polars as pl

from streamlearn.recordings.formats.grid import (
    TITLE_ROWS,
    Expectation,
    Grid,
    Lines,
    header_row,
    row_naming,
    without_blank_rows,
)
from streamlearn.recordings.formats.source import Source

BATCH_CELLS = 3 << 20


class ParquetGrid(Grid):
    def __init__(self, source: Source) -> None:
        self.source = source
        with _reading(source, "Parquet", pl.exceptions.PolarsError):
            self._scan = pl.scan_parquet(source.file, glob=False)
            self._set_header(self._scan.collect_schema().names(), None)
            self._height: int = self._scan.select(pl.len()).collect().item()

    def batches(self, expected: Expectation) -> Iterator[tuple[pl.DataFrame, Lines]]:
        step = max(1, BATCH_CELLS // len(self.names))
        for start in range(0, self._height, step):
            with _reading(self.source, "Parquet", pl.exceptions.PolarsError):
                frame = self._scan.slice(start, step).cast({pl.Enum: pl.String}).collect()
            frame.columns = self.names
            self.source.progress = (start + len(frame)) / self._height
            yield without_blank_rows(frame, np.arange(len(frame)) + start + 1)


class ExcelGrid(Grid):
    """One sheet, held whole: a sheet has a million rows at most."""

    def __init__(self, source: Source, sheet: str | None, known_names: Sequence[str]) -> None:
        import fastexcel

        self.source = source
        with _reading(source, "a spreadsheet", fastexcel.FastExcelError):
            book = fastexcel.read_excel(source.file.read_bytes())

            def top_rows(name: str) -> list[list[str]]:
                top = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=TITLE_ROWS, dtypes="string")
                return [[cell or "" for cell in row] for row in top.to_polars().rows()]

            names = book.sheet_names
            if sheet is None:
                fitting = (name for name in names if row_naming(top_rows(name), known_names) is not None)
                sheet = next(fitting, names[0])
                if len(names) > 1:
                    source.note(f"read sheet {sheet!r} of {len(names)}; --sheet chooses another")
            elif sheet not in names:
                raise source.error(f"--sheet {sheet!r} is not among its sheets: {', '.join(names)}")
            if not (rows := top_rows(sheet)):
                raise source.error(f"sheet {sheet!r} is empty; --sheet chooses another")
            index = header_row(rows, known_names)
            self._note_title(rows[:index], index + 1)
            self._set_header(rows[index], index + 1)
            body = book.load_sheet(sheet, header_row=None, skip_rows=index + 1, schema_sample_rows=None)
            self._frame = pl.DataFrame(
                dict(zip(self.names, map(_whole_as_integers, body.to_polars()), strict=False))
            )
        self._first_line = index + 2

    def batches(self, expected: Expectation) -> Iterator[tuple[pl.DataFrame, Lines]]:
        self.source.progress = 1.0
        if len(self._frame):
            yield without_blank_rows(self._frame, np.arange(len(self._frame)) + self._first_line)


def _whole_as_integers(column: pl.Series) -> pl.Series:
    """A spreadsheet stores 3 as 3.0."""
    if column.dtype.is_float() and ((column == column.floor()) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64)
    return column


@contextmanager
def _reading(source: Source, form: str, failure: type[Exception]) -> Iterator[None]:
    try:
        yield
    except failure as error:
        raise source.error(f"cannot be read as {form}: {str(error).splitlines()[0]}") from None
