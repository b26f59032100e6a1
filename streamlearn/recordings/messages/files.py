"""Files of messages: JSON Lines, and what `mosquitto_sub` prints with `-v` or `-F %j`."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

import msgspec

from streamlearn.errors import InputError
from streamlearn.kinds.inference import shows_numbers
from streamlearn.kinds.values import make_storable, name_experts
from streamlearn.messages import Recorded, with_whole_round
from streamlearn.recordings.formats.grid import tidy_name
from streamlearn.recordings.formats.source import Source
from streamlearn.recordings.formats.units import is_no_reading
from streamlearn.recordings.messages.order import in_time_order, is_shuffled
from streamlearn.recordings.messages.times import MessageAtLine, unix_seconds
from streamlearn.recordings.messages.values import MessageValues
from streamlearn.recordings.options import ReadOptions

T = TypeVar("T")
_GLANCE = 200  # messages, by which a file is judged


class _Delivery(msgspec.Struct):
    """A line of `mosquitto_sub -F %j`, or of `-F %J`, whose payload is not quoted."""

    topic: str
    tst: float | str | None = None
    retain: bool | int = False
    payload: Any = None


_MESSAGES = msgspec.json.Decoder(Recorded | list[Recorded])
_DELIVERY = msgspec.json.Decoder(_Delivery)
_ANYTHING = msgspec.json.Decoder()
_PAYLOAD_START = re.compile(rb" \s*[\[{]")


def decode(decoder: "msgspec.json.Decoder[T]", text: bytes) -> T:
    """Also takes the NaN and Infinity that Python writes, and a round of 1.0. Raises ValueError."""
    try:
        return decoder.decode(text)
    except msgspec.DecodeError as error:
        if b"NaN" not in text and b"Infinity" not in text and not str(error).endswith(".round`"):
            raise ValueError(error) from None
    except RecursionError:
        raise ValueError("nested too deeply") from None
    try:
        parsed = json.loads(text)
        parsed = list(map(with_whole_round, parsed)) if isinstance(parsed, list) else with_whole_round(parsed)
        decoded: T = msgspec.convert(parsed, decoder.type)
    except (msgspec.ValidationError, RecursionError) as error:
        raise ValueError(error) from None
    for message in decoded if isinstance(decoded, list) else [decoded]:
        if isinstance(message, Recorded):
            make_storable(message)
    return decoded


class MessageFile:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source = source
        self._options = options
        self.settings: dict[str, Any] | None = None
        self.settings_line = 0
        self._parse = self._topic_line if source.format == "topics" else self._json_line
        self.is_json_lines = source.format == "json"
        if self.is_json_lines:
            self._look_at_first_line()
        self._is_plain = (
            self.is_json_lines and self.settings is None
        )  # an export or a capture is as the broker delivered it
        # A recording of the bus is played as the daemon got it; a file of rounds is tidied as a table is.
        first: list[Recorded] = []
        with suppress(InputError):  # it is raised again when that line's turn comes
            first += (message for _, message in islice(self._as_written(), _GLANCE * self._is_plain))
        self._values = MessageValues(source, options, first)
        self._is_shuffled = is_shuffled(first, options)
        self.is_json_lines &= not (self._values.need_tidying or self._is_shuffled)

    def entries(self) -> Iterator[MessageAtLine]:
        entries = self._checked(self._as_written())
        if self._values.need_tidying:
            entries = map(self._values.tidied, entries)
        return in_time_order(self._source, self._options, entries) if self._is_shuffled else entries

    def _as_written(self) -> Iterator[MessageAtLine]:
        for line, text in self._lines():
            if line == self.settings_line:
                continue
            try:
                messages = self._parse(text)
            except ValueError as error:
                raise self._source.error(f"not a message: {error}", line) from None
            for message in messages:
                self._complete(message, line)
                yield line, message

    def _checked(self, entries: Iterator[MessageAtLine]) -> Iterator[MessageAtLine]:
        has_advice = False
        for line, message in entries:
            has_advice = has_advice or bool(message.advice or message.features or message.topic)
            yield line, message
        if not has_advice and self._options.experts:
            raise self._source.error(f"--experts {', '.join(self._options.experts)} matches no expert")
        if not has_advice:
            self._source.note('no message has advice, as in {"round": 1, "advice": {"ann": 2.5}}')

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        for first, _, piece in self._source.pieces(1 << 18):
            for line, text in enumerate(piece.split(b"\n"), first):
                if text := text.removeprefix(b"\xef\xbb\xbf").strip():
                    yield line, text

    def _look_at_first_line(self) -> None:
        line, text = next(self._lines())
        try:
            first = decode(_ANYTHING, text)
        except ValueError as error:
            raise self._source.error(f"not a message: {error}", line) from None
        if not isinstance(first, dict):
            return
        if isinstance(first.get("settings"), dict) and "round" not in first:
            self.settings, self.settings_line = first["settings"], line
        elif "topic" in first and ("tst" in first or "payloadlen" in first):
            self._parse, self.is_json_lines = self._delivery_line, False

    def stream_name(self, written: str | None) -> str:
        return (tidy_name(written) if written and self._is_plain else written) or self._options.stream

    def _complete(self, message: Recorded, line: int) -> None:
        message.stream = self.stream_name(message.stream)
        no_reading = self._is_plain and is_no_reading(message.outcome)
        if message.outcome != message.outcome or (
            no_reading and shows_numbers(name_experts(message.advice or {}).values())
        ):
            message.outcome = None
        if message.time is not None:
            try:
                message.time = unix_seconds(message.time)
            except ValueError:
                cause = f"the time {message.time!r} is neither Unix seconds nor ISO 8601"
                raise self._source.error(cause, line) from None
        if self._options.experts and (advice := message.advice):
            message.prediction = None  # it was published on other advice
            named = advice.items() if isinstance(advice, dict) else enumerate(advice)
            message.advice = {str(name): said for name, said in named if self._options.selects(str(name))}

    def _json_line(self, text: bytes) -> list[Recorded]:
        decoded: Recorded | list[Recorded] = decode(_MESSAGES, text)
        return decoded if isinstance(decoded, list) else [decoded]

    def _topic_line(self, text: bytes) -> list[Recorded]:
        topic, _, payload = text.partition(b" ")
        if text.startswith(f"{self._options.prefix}/".encode()) and (start := _PAYLOAD_START.search(text)):
            topic, payload = text[: start.start()], text[start.start() :]  # a stream's name may hold spaces
        return self._published(topic.decode(), b"" if payload == b"(null)" else payload, None)

    def _delivery_line(self, text: bytes) -> list[Recorded]:
        delivery = decode(_DELIVERY, text)
        if delivery.retain:
            self._source.note("retained messages are left out: they were sent before the recording began")
            return []
        payload = "" if delivery.payload is None else delivery.payload
        raw = payload.encode() if isinstance(payload, str) else msgspec.json.encode(payload)
        return self._published(delivery.topic, raw, delivery.tst)

    def _published(self, topic: str, payload: bytes, time: float | str | None) -> list[Recorded]:
        prefix = self._options.prefix
        if not topic.startswith(f"{prefix}/"):
            if "/rounds/" in topic:
                self._source.note(
                    f"topics under {topic.split('/rounds/')[0]!r} are not rounds without --prefix"
                )
            return [Recorded(topic=topic, payload=payload.decode(), time=time)]
        stream = topic.removeprefix(f"{prefix}/rounds/")
        if stream == topic or not payload:  # an empty payload only clears a retained message
            return []
        messages = self._json_line(payload)
        for message in messages:
            message.stream, message.topic, message.payload = stream, None, None
            message.time = message.time if time is None else time
        return messages
