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
        limits = self._limits
        if len(payload) > self._largest:
            detail = f"the payload is larger than limits.payload = {limits.payload}"
            raise Rejected("too_large", f"{detail}; send smaller batches, or raise the limit")
        if payload.count(b"{") + payload.count(b"[") > limits.nesting and _depth(payload) > limits.nesting:
            raise Rejected("too_deep", f"the JSON is nested deeper than limits.nesting = {limits.nesting}")

    def __call__(self, payload: bytes) -> Message | list[Message]:
        self.check(payload)
        limits = self._limits
        decoded: Message | list[Message]
        try:
            decoded = self._decode(payload)
        except (msgspec.DecodeError, UnicodeDecodeError):
            decoded = _decode_piecemeal(payload)
        if isinstance(decoded, list) and len(decoded) > limits.batch:
            raise Rejected("too_large", f"the batch has more elements than limits.batch = {limits.batch}")
        return decoded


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
