"""From a payload to messages, within the limits of size and nesting."""

import json
import re
from typing import Any

import msgspec
import numpy as np

from streamlearn.errors import Rejected
from streamlearn.messages import Message
from streamlearn.settings import Limits, size_in_bytes

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_EXAMPLE = '{"round": 17, "advice": {"ann": "up"}}'


class Malformed(Message, gc=False):
    """A JSON value that is not a message."""

    detail: str = ""


class Decoder:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._largest = size_in_bytes(limits.payload)
        self._decode = msgspec.json.Decoder(Message | list[Message]).decode

    def check(self, payload: bytes) -> None:
        self._check_size(payload)
        self._check_nesting(payload, 0)

    def __call__(self, payload: bytes) -> Message | list[Message]:
        self._check_size(payload)
        decoded: Message | list[Message]
        try:
            decoded = self._decode(payload)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            self._check_nesting(payload, 0)
            decoded = _decode_piecemeal(payload)
        if not isinstance(decoded, list):
            self._check_nesting(payload, 0)
        elif len(decoded) > self._limits.batch:
            detail = f"the batch has more elements than limits.batch = {self._limits.batch}"
            raise Rejected("too_large", detail)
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
        if payload.count(b"{") + payload.count(b"[") - side_by_side > limit and _depth(payload) > limit:
            raise Rejected("too_deep", f"the JSON is nested deeper than limits.nesting = {limit}")


def _depth(payload: bytes) -> int:
    unescaped = re.sub(rb"(?s)\\.", b"", payload) if b"\\" in payload else payload
    brackets = re.sub(rb'"[^"]*"?', b"", unescaped.translate(None, _NOT_STRUCTURE).replace(b'""', b""))
    return int(np.frombuffer(brackets.translate(_STEPS), np.int8).cumsum(dtype=np.int32).max(initial=0))


def _decode_piecemeal(payload: bytes) -> Message | list[Message]:
    """Slower, but one bad element spoils no other, and a NaN as Python writes it spoils only its expert."""
    try:
        value = json.loads(payload.decode("utf-8-sig"))
    except ValueError as error:
        raise Rejected("bad_json", f"not JSON in UTF-8 ({str(error)[:120]}); send, say, {_EXAMPLE}") from None
    return [_convert(element) for element in value] if isinstance(value, list) else _convert(value)


def _convert(value: Any) -> Message:
    round = value.get("round") if isinstance(value, dict) else None
    try:
        if isinstance(value, dict):
            msgspec.json.encode(value)  # refuses half a surrogate pair, which could never be stored or echoed
        return msgspec.convert(value, Message)
    except UnicodeEncodeError:
        return Malformed(detail="a string is not valid Unicode")
    except msgspec.ValidationError as error:
        cause = str(error)[:200].replace("`$.", "`")
        return Malformed(
            round if type(round) in (int, str) else None, detail=f"{cause}; send, say, {_EXAMPLE}"
        )
