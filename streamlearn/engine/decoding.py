"""From a payload to messages, within the limits of size and nesting."""

import json
import re
from typing import Any

import msgspec
import numpy as np

from streamlearn.engine import slips
from streamlearn.errors import Rejected
from streamlearn.kinds.values import make_storable
from streamlearn.messages import Message, with_whole_round
from streamlearn.settings import Limits, size_in_bytes

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_STEPS = bytes.maketrans(b'[{]}",', b"\x01\x01\xff\xff\0\0")
_PIECE = 2**20
_MOST_EXTRA_FIELDS = 64
_PLAIN_NAME = re.compile(r'[^"\\\x00-\x1f]{1,256}')  # a Struct takes no other
_EXAMPLE = '{"round": 17, "advice": {"ann": "up"}}'


class Malformed(Message, gc=False):
    """A JSON value that is not a message."""

    detail: str = ""


class Misspelt(Message, gc=False):
    """A message with a field that looks like a slip."""

    detail: str = ""


class Decoder:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._largest = size_in_bytes(limits.payload)
        self._extra_fields: set[str] = set()
        self._pass_over_extra_fields()

    def _pass_over_extra_fields(self) -> None:
        """The quick decoder stops at any field new to it, so a sender's own is looked at only once."""
        extras = [
            (f"extra_{place}", msgspec.Raw, msgspec.field(name=name, default=msgspec.Raw()))
            for place, name in enumerate(self._extra_fields)
        ]
        few = len(extras) <= _MOST_EXTRA_FIELDS
        known: Any = msgspec.defstruct("Message", extras * few, bases=(Message,), forbid_unknown_fields=few)
        self._decode = msgspec.json.Decoder(known | list[known]).decode

    def check(self, payload: bytes) -> None:
        self._check_size(payload)
        self._check_nesting(payload, 0)

    def __call__(self, payload: bytes) -> Message | list[Message]:
        self._check_size(payload)
        most = self._limits.batch
        if len(payload) > 2 * most and payload.count(b",") >= most and _outline(payload)[1] >= most:
            raise Rejected("too_large", f"the batch has more elements than limits.batch = {most}")
        decoded: Message | list[Message]
        try:
            decoded = self._decode(payload)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            self._check_nesting(payload, 0)
            extra_fields = len(self._extra_fields)
            decoded = _decode_piecemeal(payload, self._extra_fields)
            if len(self._extra_fields) > extra_fields:
                self._pass_over_extra_fields()
        if not isinstance(decoded, list):
            self._check_nesting(payload, 0)
        else:
            self._check_nesting(payload, len(decoded) + sum([bool(m.advice) for m in decoded]) - 2)
        return decoded

    def _check_size(self, payload: bytes) -> None:
        if len(payload) > self._largest:
            detail = f"the payload is larger than limits.payload = {self._limits.payload}"
            raise Rejected("too_large", f"{detail}; send smaller batches, or raise the limit")

    def _check_nesting(self, payload: bytes, side_by_side: int) -> None:
        """Counting brackets usually settles it; `side_by_side` of them are known not to nest."""
        limit = self._limits.nesting
        if payload.count(b"{") + payload.count(b"[") - side_by_side > limit and _outline(payload)[0] > limit:
            raise Rejected("too_deep", f"the JSON is nested deeper than limits.nesting = {limit}")


def _outline(payload: bytes) -> tuple[int, int]:
    """The deepest nesting and, of an array, the commas between its elements. Nothing is decoded."""
    marks = payload.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    deepest = commas = depth = 0
    quoted = False
    for start in range(0, len(marks), _PIECE):
        piece = marks[start : start + _PIECE]
        codes = np.frombuffer(piece, np.uint8)
        outside = np.logical_xor.accumulate(codes == ord('"')) == quoted
        depths = depth + (np.frombuffer(piece.translate(_STEPS), np.int8) * outside).cumsum(dtype=np.int32)
        commas += int(np.count_nonzero((depths == 1) & (codes == ord(",")) & outside))
        deepest, depth, quoted = max(deepest, int(depths.max())), int(depths[-1]), not outside[-1]
    return deepest, commas * marks.startswith(b"[")


def _decode_piecemeal(payload: bytes, extra_fields: set[str]) -> Message | list[Message]:
    """Slower, but one bad element spoils no other, and a NaN as Python writes it spoils only its expert."""
    try:
        value = json.loads(payload.decode("utf-8-sig"))
    except ValueError as error:
        raise Rejected("bad_json", f"not JSON in UTF-8 ({str(error)[:120]}); send, say, {_EXAMPLE}") from None
    if isinstance(value, list):
        return [_convert(element, extra_fields) for element in value]
    return _convert(value, extra_fields)


def _convert(value: Any, extra_fields: set[str]) -> Message:
    round = value.get("round") if isinstance(value, dict) else None
    try:
        if isinstance(value, dict):
            msgspec.json.encode(value)  # refuses half a surrogate pair, which could never be stored or echoed
        message = msgspec.convert(with_whole_round(value), Message)
    except UnicodeEncodeError:
        return Malformed(detail="a string is not valid Unicode")
    except msgspec.ValidationError as error:
        cause = str(error)[:200].replace("`$.", "`")
        return Malformed(
            round if type(round) in (int, str) else None, detail=f"{cause}; send, say, {_EXAMPLE}"
        )
    make_storable(message)
    unknown = value.keys() - Message.__struct_encode_fields__
    if unknown and (detail := next(slips.misspelt(value.keys()), "")):
        return Misspelt(**msgspec.structs.asdict(message), detail=detail)
    if len(extra_fields) <= _MOST_EXTRA_FIELDS:
        extra_fields.update(filter(_PLAIN_NAME.fullmatch, unknown - set(filter(slips.meant_field, unknown))))
    return message
