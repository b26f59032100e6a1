"""Decodes JSON Lines of plain advice and outcomes, a piece at a time, with the advice as an array.

While the experts stay the same, lines are decoded into a struct with a field for each, which spares
building a dictionary for every round. So are an expert's labels or levels.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, compress, repeat
from math import nan
from operator import attrgetter, is_not
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import astuple
from numpy.typing import NDArray

from streamlearn.kinds.columns import EXACT, Columns
from streamlearn.kinds.values import as_level
from streamlearn.messages import Recorded, RoundId, Value
from streamlearn.recordings.chunk import Irregular
from streamlearn.recordings.formats.grid import Lines
from streamlearn.recordings.messages.files import decode

_MAX_CELLS = 16 << 20  # beyond this the experts are too many and too sleepy for a dense table
_NUMBER, _WORD = int | float | None, str | None
_PLAIN_FIELDS: Any = [
    ("round", RoundId),
    ("advice", dict[str, Value | dict[str, float] | None] | None, None),
    ("outcome", Value | None, None),
    ("stream", str | None, None),
    ("time", float | str | None, None),
    ("prediction", msgspec.Raw, msgspec.Raw()),
    ("meta", Any, None),
]
# Any other field of a recording makes the line more than that, and fails to decode.
_OTHER_FIELDS = set(Recorded.__struct_fields__).difference(name for name, *_ in _PLAIN_FIELDS)
_Line = msgspec.defstruct("Line", [*_PLAIN_FIELDS, *((one, None, None) for one in _OTHER_FIELDS)], gc=False)
ANY_LINE: msgspec.json.Decoder[Any] = msgspec.json.Decoder(_Line)


class Decoded(NamedTuple):
    messages: list[Any]
    lines: Lines
    advises: NDArray[np.bool_]
    advice: Columns  # a row for each message that advises; the outcomes are not filled in


class LineDecoder:
    def __init__(self) -> None:
        self._experts: list[str] = []
        self._keys: list[str] = []  # of each expert's values, where it has several
        self._cell_type: Any = None
        self._asleep: Any = None  # as such an expert's struct
        self._as_before: msgspec.json.Decoder[Any] | None = None

    def __call__(self, piece: bytes, lines: Lines) -> Decoded:
        narrowly = self._as_before and _at_once(self._as_before, piece, lines)
        messages, lines = (narrowly, lines) if narrowly else _decoded(piece, lines)
        advice, advises = filled(messages, "advice")
        if not narrowly and advice:
            self._learn_layout(advice)
            if self._keys and b"NaN" in piece:  # which would pass for a key that is left out
                raise Irregular
        shape = len(advice), len(self._experts), *[len(self._keys)] * bool(self._keys)
        if np.prod(shape) > _MAX_CELLS:
            raise Irregular
        cells = self._from_structs(advice) if narrowly else self._from_dictionaries(advice)
        return Decoded(messages, lines, advises, self._columns(list(cells), shape))

    def _from_structs(self, advice: list[Any]) -> Iterable[Any]:
        said, asleep = chain.from_iterable(map(astuple, advice)), self._asleep
        return chain.from_iterable(map(astuple, [one or asleep for one in said])) if self._keys else said

    def _from_dictionaries(self, advice: list[dict[str, Any]]) -> Iterable[Any]:
        said, keys = chain.from_iterable(map(one.get, self._experts) for one in advice), self._keys
        return chain.from_iterable(map((one or {}).get, keys) for one in said) if keys else said

    def _learn_layout(self, advice: list[dict[str, Any]]) -> None:
        self._experts = list(dict.fromkeys(chain.from_iterable(advice)))
        said = list(chain.from_iterable(map(dict.values, advice)))
        types, self._keys = set(map(type, said)) - {type(None)}, []
        self._cell_type = _NUMBER if types <= {int, float} else _WORD if types == {str} else Value | None
        if dict in types:
            if len(types) > 1 or {} in said:
                raise Irregular
            self._keys = list(dict.fromkeys(chain.from_iterable(filter(None, said))))
            if self._levels():
                self._keys.sort(key=lambda key: as_level(key) or 0.0)
        try:
            if self._keys:
                by_key = _struct(self._keys, float, nan)
                self._cell_type, self._asleep = by_key | None, by_key()
            narrowed: Any = [("advice", _struct(self._experts, self._cell_type, None) | None, None)]
        except ValueError:  # a name with a quote or a backslash cannot be a field
            self._as_before = None
        else:
            self._as_before = msgspec.json.Decoder(
                msgspec.defstruct("Line", narrowed, bases=(_Line,), gc=False)
            )

    def _levels(self) -> list[float]:
        """None unless each key is a level of its own."""
        levels = set(filter(None, map(as_level, self._keys)))
        return sorted(levels) if len(levels) == len(self._keys) else []

    def _columns(self, cells: list[Any], shape: tuple[int, ...]) -> Columns:
        no_outcomes = np.full(shape[0], nan)
        if self._keys:
            labels = () if (levels := self._levels()) else self._keys
            return Columns(
                self._experts, as_floats(cells).reshape(shape), no_outcomes, None, False, labels, levels
            )
        if self._cell_type == _NUMBER and not (np.abs(values := as_floats(cells)) >= EXACT).any():
            return Columns(self._experts, values.reshape(shape), no_outcomes, None, has_float(cells))
        values, spellings = spelt(cells, are_words=self._cell_type == _WORD)
        return Columns(self._experts, values.reshape(shape), no_outcomes, spellings, has_float(spellings))


def _struct(names: Sequence[str], of: Any, default: Any) -> Any:
    fields = {f"field_{index}": name for index, name in enumerate(names)}
    return msgspec.defstruct(
        "Values", [(one, of, default) for one in fields], rename=fields, forbid_unknown_fields=True, gc=False
    )


def _at_once(decoder: msgspec.json.Decoder[Any], piece: bytes, lines: Lines) -> list[Any] | None:
    with suppress(msgspec.DecodeError, RecursionError):
        if len(messages := decoder.decode_lines(piece)) == len(lines):
            return messages
    return None


def _decoded(piece: bytes, lines: Lines) -> tuple[list[Any], Lines]:
    if messages := _at_once(ANY_LINE, piece, lines):
        return messages, lines
    texts = piece.split(b"\n")[:-1]
    kept = [index for index, text in enumerate(texts) if text.strip()]
    try:
        return [decode(ANY_LINE, texts[index]) for index in kept], lines[kept]
    except ValueError:
        raise Irregular from None


def field(messages: Iterable[Any], name: str) -> list[Any]:
    return list(map(attrgetter(name), messages))


def filled(messages: Sequence[Any], name: str) -> tuple[list[Any], NDArray[np.bool_]]:
    """A field's values where it has one, and where that is."""
    values = field(messages, name)
    marks = bytes(map(is_not, values, repeat(None)))
    return list(compress(values, marks)), np.frombuffer(marks, bool)


def spelt(cells: list[Any], are_words: bool = False) -> tuple[NDArray[np.float64], list[Value]]:
    """Each cell's position among the different ones, and those."""
    # To a dictionary 1, 1.0 and True are one key, unless their types go with them.
    keys: list[Any] = cells if are_words else list(zip(map(type, cells), cells, strict=True))
    codes, spellings = dict.fromkeys(keys, nan), list[Value]()
    for key in codes:
        if (value := key if are_words else key[1]) is not None and value == value:
            codes[key] = float(len(spellings))
            spellings.append(value)
    return as_floats(list(map(codes.__getitem__, keys))), spellings


def as_floats(cells: list[Any]) -> NDArray[np.float64]:
    try:
        return pl.Series(cells, dtype=pl.Float64).to_numpy(writable=True)
    except (TypeError, OverflowError):  # an integer too large for a float
        raise Irregular from None


def has_float(cells: Sequence[Any]) -> bool:
    def among(some: Sequence[Any]) -> bool:
        return float in set(map(type, some)) and any(type(one) is float and one == one for one in some)

    return among(cells[:64]) or among(cells)
