"""A file that can be read again and again, whether it came gzipped, through a pipe or in another encoding."""

import codecs
import gzip
import io
import os
import re
import sys
import tempfile
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Literal, NamedTuple

import numpy as np

from streamlearn.errors import InputError
from streamlearn.recordings.formats.spread_json import is_spread, one_a_line
from streamlearn.recordings.options import ReadOptions

Format = Literal["delimited", "parquet", "excel", "json", "topics", "hub"]

LONGEST_LINE = 16 << 20  # bytes
_TOO_LONG = f"a line is longer than {LONGEST_LINE >> 20} MB; give each row or message a line of its own"
_HEAD_BYTES, _FIRST_PIECE = 1 << 16, 1 << 20
_PIECE_FOR_EACH_STREAM, _LARGEST_PIECE = 1 << 15, 32 << 20
_ENCODINGS = ["utf_16", "utf_32", "cp1252"]  # among all there are, a few accents would mislead
_SIGNATURES: dict[bytes, Format] = {b"PAR1": "parquet", b"PK\x03\x04": "excel", b"\xd0\xcf\x11\xe0": "excel"}
_SUFFIXES: dict[str, Format] = {".csv": "delimited", ".tsv": "delimited", ".parquet": "parquet"}


class Span(NamedTuple):
    """Some bytes of a file, to be read again."""

    file: Path
    start: int
    stop: int

    def read(self) -> bytes:
        with self.file.open("rb") as file:
            file.seek(self.start)
            return file.read(self.stop - self.start)


class Source:
    """`file` holds the content, unpacked; text is UTF-8. Temporary copies live as long as `cleanup`."""

    format: Format
    span: Span  # of the latest piece

    def __init__(self, path: str | os.PathLike[str], options: ReadOptions, cleanup: ExitStack) -> None:
        self.name = "standard input" if str(path) == "-" else str(path)
        self.progress = 0.0
        self.notes: list[str] = []
        self.parts: list[tuple[int, str]] = []  # of a folder: each file, after how many lines
        self._cleanup, self._least_piece = cleanup, 0
        if Path(path).is_dir():
            self.file, self.format = Path(path), "hub"
            return
        try:
            self.file = self._unpacked(path)
            binary = _SIGNATURES.get(self._head()[:4])
            if binary is None:
                self._to_utf8(options.encoding or self._encoding())
        except (OSError, EOFError, zlib.error) as error:
            raise self.error(f"cannot be read: {getattr(error, 'strerror', None) or error}") from None
        self.format = binary or self._text_format(options.prefix)
        if self.format == "json" and is_spread(next(filter(None, map(str.strip, self.first_lines())))):
            with (
                self.file.open(encoding="utf-8-sig", errors="replace") as spread,
                self._replacement() as copy,
            ):
                copy.writelines(map(str.encode, one_a_line(spread, LONGEST_LINE)))

    def error(self, cause: str, line: int | None = None) -> InputError:
        return InputError(
            f"{self.name}: {cause}" if line is None else f"{self.name}, {self.at(line)}: {cause}"
        )

    def at(self, line: int) -> str:
        if self.parts:
            before, name = self.parts[bisect_left(self.parts, (line, "")) - 1]
            return f"{name}, line {line - before}"
        has_rows = getattr(self, "format", None) in ("parquet", "excel")
        return f"{'row' if has_rows else 'line'} {line}"

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def expect_streams(self, count: int) -> None:
        """Each stream costs something in each piece, so the pieces grow with their number."""
        self._least_piece = max(self._least_piece, min(count * _PIECE_FOR_EACH_STREAM, _LARGEST_PIECE))

    def pieces(
        self, size: int, skip_lines: int = 0, quoted: bool = False
    ) -> Iterator[tuple[int, int, bytes]]:
        """Yields the first line's number, the number of lines, and whole lines of valid UTF-8.

        The first piece is small, since it is also the sample from which a file's layout is worked out.
        """
        total = self.file.stat().st_size
        with self.file.open("rb") as file:
            if file.read(3) != codecs.BOM_UTF8:
                file.seek(0)
            for _ in range(skip_lines):
                file.readline()
            line, wanted, start = skip_lines + 1, min(size, _FIRST_PIECE), file.tell()
            while piece := self._whole_lines(file, wanted, line):
                if quoted and b'"' in piece and count_byte(piece, '"') % 2:
                    piece += _rest_of_quoted_cell(file)
                if not piece.endswith(b"\n"):
                    piece += b"\n"
                if not piece.isascii():
                    self._decoded(piece, line)
                count = count_byte(piece, "\n")
                self.span = Span(self.file, start, start := file.tell())
                self.progress = start / total
                yield line, count, piece
                line, wanted = line + count, max(size, self._least_piece)

    def first_lines(self) -> list[str]:
        for _, _, piece in self.pieces(_HEAD_BYTES):
            return piece.decode().split("\n")[:-1]
        return []

    def _whole_lines(self, file: IO[bytes], size: int, line: int) -> bytes:
        """Looks for the end first, since appending to a piece would copy it."""
        start = file.tell()
        file.seek(start + size)
        rest = len(file.readline(LONGEST_LINE))
        file.seek(start)
        if rest == LONGEST_LINE:
            raise self.error(_TOO_LONG, line + file.read(size).count(b"\n"))
        return file.read(size + rest)

    def _decoded(self, piece: bytes, line: int) -> str:
        try:
            return piece.decode()
        except UnicodeDecodeError as error:
            raise self._undecodable("UTF-8", line + piece.count(b"\n", 0, error.start)) from None

    def _undecodable(self, encoding: str, line: int) -> InputError:
        return self.error(
            f"not {encoding} text; name its encoding with --encoding (cp1252, utf-16, ...)", line
        )

    def _head(self) -> bytes:
        with self.file.open("rb") as file:
            return file.read(_HEAD_BYTES)

    @contextmanager
    def _replacement(self) -> Iterator[IO[bytes]]:
        copy = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="streamlearn-"))) / "copy"
        with copy.open("wb") as file:
            yield file
        self.file = copy

    def _unpacked(self, path: str | os.PathLike[str]) -> Path:
        self.file = Path(path)
        if str(path) == "-":
            with self._replacement() as copy:
                copy_lines(sys.stdin.buffer, copy, self.name)
        elif not self.file.is_file():
            with self.file.open("rb") as pipe, self._replacement() as copy:
                copy_lines(pipe, copy, self.name)
        if self._head().startswith(b"\x1f\x8b"):
            with gzip.open(self.file) as packed, self._replacement() as copy:
                copy_lines(packed, copy, self.name)
        return self.file

    def _encoding(self) -> str:
        """Judged by the first stretch that is not ASCII, so that memory stays bounded."""
        with self.file.open("rb") as file:
            while (stretch := file.read(1 << 18) + file.readline(1 << 18)).isascii():
                if not stretch:
                    return "utf-8"
            with suppress(UnicodeDecodeError):  # what is valid UTF-8 needs no guess
                stretch.decode()
                return "utf-8"
            if file.peek(1):  # UTF-16 has two bytes to a line break
                stretch = stretch[: len(stretch) // 2 * 2]
        from charset_normalizer import from_bytes

        found = from_bytes(stretch, cp_isolation=_ENCODINGS, threshold=10).best()
        if found:
            self.note(f"read as {found.encoding.replace('_', '-')}; --encoding names another")
        return found.encoding if found else "utf-8"

    def _to_utf8(self, encoding: str) -> None:
        head = self._head()
        ends_lines_with_cr = b"\r" in head and b"\n" not in head
        if codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig") or ends_lines_with_cr:
            decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
            line = 1
            with self.file.open("rb") as original, self._replacement() as copy:
                while piece := original.read(1 << 20):
                    try:
                        text = decoder.decode(piece, final=not original.peek(1))
                    except UnicodeError as error:
                        before = piece[: getattr(error, "start", 0)]
                        raise self._undecodable(encoding, line + before.count(b"\n")) from None
                    line += text.count("\n")
                    copy.write(text.encode())
            head = self._head()
        if b"\0" in head:
            raise self._undecodable(encoding, 1 + head.count(b"\n", 0, head.index(b"\0")))

    def _text_format(self, prefix: str) -> Format:
        lines = [line.strip() for line in self.first_lines() if line.strip()]
        if not lines:
            raise self.error("is empty")
        suffix = Path(self.name.lower().removesuffix(".gz")).suffix
        if re.match(r"\{|\[\s*(\{|\]|$)", lines[0]):
            return "json"
        if suffix in _SUFFIXES:
            return _SUFFIXES[suffix]
        is_ours = re.compile(rf"{re.escape(prefix)}/(rounds|status|state)/.* ").match
        is_topic = re.compile(r"[^\s,;]*/[^\s,;]+ \S").match
        if any(map(is_ours, lines)) or all(map(is_topic, lines[:3])):
            return "topics"
        return "json" if suffix in (".jsonl", ".ndjson", ".json") else "delimited"


def count_byte(piece: bytes, character: str) -> int:
    """Four times as fast as `bytes.count`."""
    codes, step = np.frombuffer(piece, np.uint8), 1 << 18  # each comparison stays in the cache
    return sum(
        int(np.count_nonzero(codes[at : at + step] == ord(character))) for at in range(0, len(codes), step)
    )


def copy_lines(original: IO[bytes] | gzip.GzipFile, copy: IO[bytes], name: str) -> None:
    """Stops at a line that is too long, before it can fill the disk."""
    line, unbroken = 1, 0
    while piece := original.read(1 << 20):
        last = max(piece.rfind(b"\n"), piece.rfind(b"\r"))
        unbroken = unbroken + len(piece) if last < 0 else len(piece) - last
        if unbroken > LONGEST_LINE:
            raise InputError(f"{name}, line {line}: {_TOO_LONG}")
        line += count_byte(piece, "\n")
        copy.write(piece)


def _rest_of_quoted_cell(file: IO[bytes]) -> bytes:
    lines = []
    for _ in range(1000):  # a stray quote, as in 5", never closes
        lines.append(file.readline(LONGEST_LINE))
        if lines[-1].count(b'"') % 2 or sum(map(len, lines)) >= LONGEST_LINE:
            break
    return b"".join(lines)
