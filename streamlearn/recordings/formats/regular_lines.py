"""The columnar path through JSON Lines in which every line is one whole round.

While the experts stay the same, lines are decoded into a struct with a field for each, which spares
building a dictionary for every round.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn.kinds.columns import EXACT, Columns, Row
from streamlearn.kinds.inference import shows_numbers
from streamlearn.messages import RoundId, Value
from streamlearn.recordings.chunk import Chunk, Irregular
from streamlearn.recordings.formats.grid import Lines, tidy_name
from streamlearn.recordings.formats.message_files import decode
from streamlearn.recordings.formats.repeated_ids import repeat_finder
from streamlearn.recordings.formats.source import Source
from streamlearn.recordings.formats.units import is_no_reading
from streamlearn.recordings.options import ReadOptions

PIECE_BYTES = 2 << 20
_MAX_CELLS = 8 << 20  # beyond this the experts are too many and too sleepy for a dense table
_NUMBER = int | float | None


class _Round(msgspec.Struct, gc=False):
    round: RoundId
    advice: dict[str, Value | None]
    outcome: Value | None = None
    stream: str | None = None
    time: float | str | None = None
    # Any of these makes the line more than a round, and fails to decode.
    kind: None = None
    features: None = None
    retire: None = None
    cancel: None = None
    delete: None = None
    topic: None = None
    targets: None = None
    target: None = None
    revise: None = None
    settings: None = None


_ANY_ROUND = msgspec.json.Decoder(_Round)


class RegularLines:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source = source
        self._options = options
        self._experts: list[str] = []
        self._cell_type: Any = None
        self._decoder: msgspec.json.Decoder[Any] | None = None

    def chunks(self) -> Iterator[Chunk]:
        with repeat_finder() as finder:
            for first, count, piece in self._source.pieces(PIECE_BYTES):
                lines = np.arange(first, first + count)
                if (rounds := self._as_before(piece, count)) is not None:
                    cells = list(chain.from_iterable(map(msgspec.structs.astuple, _field(rounds, "advice"))))
                else:
                    rounds, lines = _decoded(piece, lines)
                    cells = self._learn_experts(rounds)
                if not rounds:
                    continue
                named, default = _field(rounds, "stream"), self._options.stream
                tidy = {name: tidy_name(name or "") or default for name in set(named)}
                streams = pl.Series("stream", list(map(tidy.__getitem__, named)), pl.String)
                ids = _ids(_field(rounds, "round"))
                if len(finder.add(ids, streams)):
                    raise Irregular
                columns = self._columns(
                    cells, _field(rounds, "outcome"), self._as_written(piece, lines - first)
                )
                yield Chunk(columns, ids, streams if any(named) else None, lines)
            if len(finder.across_batches()):
                raise Irregular

    def _as_before(self, piece: bytes, count: int) -> list[Any] | None:
        try:
            rounds = None if self._decoder is None else self._decoder.decode_lines(piece)
        except (msgspec.DecodeError, RecursionError):
            return None
        if rounds is None or len(rounds) != count or count * len(self._experts) > _MAX_CELLS:
            return None
        return rounds

    def _learn_experts(self, rounds: Sequence[_Round]) -> list[Value | None]:
        """Returns the advice, row after row, and prepares to decode more of the same."""
        advice = _field(rounds, "advice")
        self._experts = experts = list(dict.fromkeys(chain.from_iterable(advice)))
        if len(rounds) * len(experts) > _MAX_CELLS:
            raise Irregular
        cells = list(chain.from_iterable(map(said.get, experts) for said in advice))
        types = set(map(type, chain(cells, _field(rounds, "outcome")))) - {type(None)}
        self._cell_type = _NUMBER if types <= {int, float} else str | None if types == {str} else Value | None
        fields = {f"expert_{index}": name for index, name in enumerate(experts)}
        try:
            by_name = msgspec.defstruct(
                "Advice",
                [(field, self._cell_type, None) for field in fields],
                rename=fields,
                forbid_unknown_fields=True,
                gc=False,
            )
        except ValueError:  # a name with a quote or a backslash cannot be a field
            self._decoder = None
        else:
            narrowed: Any = [("advice", by_name), ("outcome", self._cell_type, None)]
            self._decoder = msgspec.json.Decoder(
                msgspec.defstruct("Round", narrowed, bases=(_Round,), gc=False)
            )
        return cells

    def _as_written(self, piece: bytes, places: Lines) -> Callable[[int], Row]:
        """A line's own order and spellings decide how its new labels are coded and echoed."""
        texts = cache(lambda: piece.split(b"\n"))

        def original(row: int) -> Row:
            line = decode(_ANY_ROUND, texts()[places[row]])
            return {
                name: one for name, one in line.advice.items() if self._options.selects(name)
            }, line.outcome

        return original

    def _columns(self, cells: list[Any], outcomes: list[Any], original: Callable[[int], Row]) -> Columns:
        height, width = len(outcomes), len(self._experts)
        cells += outcomes
        spellings: list[Any] | None = None
        if self._cell_type == _NUMBER and not (np.abs(values := _as_floats(cells)) >= EXACT).any():
            decimal = any(type(cell) is float and cell == cell for cell in cells[:64]) or _has_float(cells)
        else:
            # To a dictionary 1, 1.0 and True are one key, unless their types go with them.
            keys = cells if self._cell_type == str | None else list(zip(map(type, cells), cells, strict=True))
            codes, spellings = dict.fromkeys(keys, np.nan), []
            for key in codes:
                if (value := key[1] if isinstance(key, tuple) else key) is not None and value == value:
                    codes[key] = float(len(spellings))
                    spellings.append(value)
            if any(map(is_no_reading, spellings)) and shows_numbers(spellings):
                raise Irregular  # only its own message tells whether it is a label
            decimal = _has_float(spellings)
            values = _as_floats(list(map(codes.__getitem__, keys)))
        advice, experts = values[: height * width].reshape(height, width), self._experts
        if self._options.experts:
            chosen = [index for index, name in enumerate(experts) if self._options.selects(name)]
            advice, experts = advice[:, chosen], [experts[index] for index in chosen]
        if not experts:
            raise Irregular
        return Columns(experts, advice, values[height * width :], spellings, decimal, original=original)


def _decoded(piece: bytes, lines: Lines) -> tuple[list[_Round], Lines]:
    with suppress(msgspec.DecodeError, RecursionError):
        if len(rounds := _ANY_ROUND.decode_lines(piece)) == len(lines):
            return rounds, lines
    texts = piece.split(b"\n")[:-1]
    filled = [index for index, text in enumerate(texts) if text.strip()]
    try:
        return [decode(_ANY_ROUND, texts[index]) for index in filled], lines[filled]
    except ValueError:
        raise Irregular from None


def _field(rounds: Sequence[Any], name: str) -> list[Any]:
    return list(map(attrgetter(name), rounds))


def _as_floats(cells: list[float | None]) -> NDArray[np.float64]:
    try:
        return pl.Series(cells, dtype=pl.Float64).to_numpy(writable=True)
    except (TypeError, OverflowError):  # an integer too large for a float
        raise Irregular from None


def _has_float(cells: Sequence[Any]) -> bool:
    return float in set(map(type, cells)) and any(type(cell) is float and cell == cell for cell in cells)


def _ids(rounds: list[RoundId]) -> pl.Series:
    """Ids are echoed as sent, which one column cannot do for a mix of integers and strings."""
    try:
        return pl.Series("round", rounds, pl.Int64 if isinstance(rounds[0], int) else pl.String)
    except (TypeError, OverflowError):
        raise Irregular from None
