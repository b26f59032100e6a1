"""CSV and its relatives. Polars parses; a piece that it cannot vouch for is read again line by line."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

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
from streamlearn.recordings.formats.source import Source, count_byte

PIECE_BYTES = 8 << 20
_MAX_CELLS_PER_PIECE = 4 << 20
_BLANK_LINE = re.compile(rb"\n(?=\r?\n)")
_SEPARATORS = "\t;|,"  # the comma last, as it also turns up in numbers and names


class DelimitedGrid(Grid):
    separator: str

    def __init__(self, source: Source, separator: str | None, known_names: Sequence[str]) -> None:
        self.source = source
        text = source.first_lines()[: 2 * TITLE_ROWS]
        self.separator = separator or _find_separator(text, known_names)
        rows = _split(text, self.separator)
        index = _start_of_row(text, header_row(rows[:TITLE_ROWS], known_names), self.separator)
        self._note_title(rows[:index], index + 1)
        reader = csv.reader(
            (line + "\n" for line in text[index:]), delimiter=self.separator, skipinitialspace=True
        )
        try:
            header = next(reader)
        except csv.Error as error:
            raise source.error(f"the header cannot be read: {error}", index + 1) from None
        self._header_end = index + reader.line_num  # a name may be wrapped over several lines
        body = [row for row in rows[self._header_end :] if any(row)]
        self._set_header(_fitted_to_body(header, body), index + 1)

    def batches(self, expected: Expectation) -> Iterator[tuple[pl.DataFrame, Lines]]:
        for line, count, piece in self.source.pieces(self._piece_bytes(), self._header_end, quoted=True):
            frame = self._as_expected(piece, count, expected) if expected.types else None
            if frame is None:
                frame = self._parsed(piece, count, Expectation())
            if frame is None:
                yield self._line_by_line(piece, line)
            else:
                yield without_blank_rows(frame, np.arange(line, line + count))

    def skim(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        for line, count, piece in self.source.pieces(self._piece_bytes(), self._header_end, quoted=True):
            frame = None
            if not _has_comments(piece) and not (b'"' in piece and b' "' in piece):
                with suppress(pl.exceptions.PolarsError):
                    schema = dict.fromkeys(self.names, pl.String)
                    cells = pl.scan_csv(piece, has_header=False, separator=self.separator, schema=schema)
                    frame = cells.select(names).collect()
            if frame is None or len(frame) != count:
                frame = self._line_by_line(piece, line)[0][list(names)]
            yield without_blank_rows(frame, np.arange(len(frame)))[0]

    def _piece_bytes(self) -> int:
        return min(PIECE_BYTES, _MAX_CELLS_PER_PIECE * self._bytes_per_cell())

    def _bytes_per_cell(self) -> int:
        body = self.source.first_lines()[self._header_end :]
        return max(1, sum(map(len, body)) // (len(self.names) * len(body) or 1))

    def _as_expected(self, piece: bytes, count: int, expected: Expectation) -> pl.DataFrame | None:
        if expected.decimal_comma and (b"." in piece or self.separator == ","):
            return None  # polars would read the 1.234 that means a thousand as a fraction
        frame = self._parsed(piece, count, expected)
        if frame is None:
            return None
        if expected.missing_words and len(without_blank_rows(frame, np.arange(count))[0]) < count:
            return None  # a row of NA is a round, and a blank row is not
        floats = [column for column in frame if column.dtype == pl.Float64]
        if floats and all((column == column.floor()).all() for column in floats):
            return None  # only the text tells 3 from 3.0
        return frame

    def _parsed(self, piece: bytes, count: int, expected: Expectation) -> pl.DataFrame | None:
        """The piece as a frame, provided that each line is one row with the right number of cells."""
        if _has_comments(piece):
            return None
        try:
            frame = pl.read_csv(
                piece,
                has_header=False,
                separator=self.separator,
                schema={name: expected.types.get(name, pl.String()) for name in self.names},
                null_values=expected.missing_words or None,
                decimal_comma=expected.decimal_comma,
            )
        except pl.exceptions.PolarsError:
            return None
        if b'"' in piece:
            if any(column.str.contains(r'^\s+"').any() for column in frame if column.dtype == pl.String):
                return None  # after a space, polars takes a quote for part of the cell
            frame = frame.with_columns(pl.col(pl.String).replace("", None))
        return frame if len(frame) == count and not self._has_short_rows(frame, piece) else None

    def _has_short_rows(self, frame: pl.DataFrame, piece: bytes) -> bool:
        """Polars refuses long rows, but pads short ones without a word."""
        if not frame.to_series(-1).has_nulls():
            return False
        separators = count_byte(piece, self.separator)
        if b'"' in piece:
            text = frame.select(pl.col(pl.String, pl.Enum).cast(pl.String))
            separators -= sum(
                int(each.str.count_matches(self.separator, literal=True).sum()) for each in text
            )
        lacking = len(frame) * (frame.width - 1) - separators
        return lacking != 0 and lacking != (frame.width - 1) * len(_BLANK_LINE.findall(piece))

    def _line_by_line(self, piece: bytes, first_line: int) -> tuple[pl.DataFrame, Lines]:
        text = re.sub(rf'" +(?={re.escape(self.separator)}|\r?\n)', '"', piece.decode())
        reader = csv.reader(
            io.StringIO(text, newline="\n"), delimiter=self.separator, skipinitialspace=True, strict=True
        )
        rows, lines, line = [], [], first_line
        try:
            for row in reader:
                if self._is_data(row, line):
                    rows.append(row)
                    lines.append(line)
                line = first_line + reader.line_num
        except csv.Error as error:
            raise self.source.error(f"a quote or a line break is out of place ({error})", line) from None
        frame = pl.DataFrame(rows, schema=dict.fromkeys(self.names, pl.String), orient="row")
        return frame.select(pl.all().replace("", None)), np.array(lines, np.int64)

    def _is_data(self, row: list[str], line: int) -> bool:
        if not "".join(row).strip():
            return False
        if row[0].startswith("#") and (len(row) != len(self.names) or row[0].startswith("# ")):
            self.source.note("comment lines, which start with #, are left out")
            return False
        if len(row) != len(self.names):
            fix = "quote cells that hold" if len(row) > len(self.names) else "remove it, or fill it up with"
            cells = "1 cell" if len(row) == 1 else f"{len(row)} cells"
            cause = f"the row has {cells} and the header {len(self.names)}; {fix} {self.separator!r}"
            raise self.source.error(cause, line)
        return True


def _has_comments(piece: bytes) -> bool:
    return piece.startswith(b"#") or (b"#" in piece and b"\n#" in piece)


def _split(lines: Sequence[str], separator: str) -> list[list[str]]:
    """Each line alone, so that a quote in a title cannot swallow the header."""
    return [
        next(csv.reader([line.replace("\r", "")[:100_000]], delimiter=separator, skipinitialspace=True), [])
        for line in lines
    ]


def _start_of_row(lines: Sequence[str], index: int, separator: str) -> int:
    """Steps back while the line's first quote closes a cell that was opened further up."""
    while (parts := lines[index].split('"'))[0].rstrip(" ")[-1:] not in ("", separator) and len(parts) > 1:
        opening = [above for above in range(index) if lines[above].count('"') % 2]
        if not opening or parts[1][:1] not in (separator, "\r", ""):
            break
        index = opening[-1]
    return index


def _find_separator(lines: Sequence[str], known_names: Sequence[str]) -> str:
    def evidence(separator: str) -> tuple[bool, int]:
        rows = _split(lines[:TITLE_ROWS], separator)
        header = rows[header_row(rows, known_names)]
        if len(header) < 2 or all(cell.lstrip("-").isdigit() for cell in header):
            return False, 0
        return row_naming([header], known_names) is not None, sum(len(row) == len(header) for row in rows)

    # A single column gets the tab, which leaves its decimal commas alone.
    return max((each for each in _SEPARATORS if each == "\t" or each in "".join(lines)), key=evidence)


def _fitted_to_body(header: list[str], body: Sequence[list[str]]) -> list[str]:
    """Allows for writers that give every row a cell more, or less, than the header."""
    widths = Counter(map(len, body))
    if len(widths) != 1:
        return header
    (width,) = widths
    if width < len(header) and not "".join(header[width:]).strip():
        return header[:width]
    if width == len(header) + 1 and len(body) > 1:
        if not any(row[-1].strip() for row in body):
            return [*header, ""]
        if [row[0] for row in body] == [str(number + 1) for number in range(len(body))]:
            return ["", *header]  # R's write.table
    return header
