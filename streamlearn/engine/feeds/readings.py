"""Topics that people already have: which expert or outcome each feeds, and how its payload is read."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from enum import Enum
from functools import lru_cache
from itertools import takewhile
from typing import Any

from streamlearn import topics
from streamlearn.engine.feeds.paths import JsonPath
from streamlearn.engine.feeds.series import Marks, Series, make_series
from streamlearn.engine.feeds.timetable import zone_named
from streamlearn.errors import Rejected, SettingsError
from streamlearn.kinds.values import as_number, brief, meaning, numeric
from streamlearn.settings import Source, StreamSettings, milliseconds

MOST_POINTS = 10_000  # in a series
_ASLEEP = frozenset(("", "unknown", "unavailable", "none", "null", "nan"))
_PERIOD_KEY = re.compile(r"(?:(?<![A-Za-z])(start|end)|(Start|End))s?(?![a-z])[\w\"]*$")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Said(Enum):
    NOTHING = "the payload is about something else"


class Feed:
    """One mapped topic of one stream. `expert` is None for the outcome."""

    def __init__(self, stream: str, expert: str | None, source: Source, settings: StreamSettings) -> None:
        self.stream, self.expert, self.source, self.settings = stream, expert, source, settings
        self.topic = source.topic or ""
        try:
            self._path = JsonPath(text) if (text := source.values or source.path) else None
            self._times = JsonPath(source.times) if source.times else None
            self.zone = zone_named(source.timezone or settings.timezone)
        except SettingsError as error:
            raise SettingsError(f"stream {stream!r}: {error}") from None

    def read(self, payload: bytes) -> Any:
        """The value or `Series` in a payload; None for asleep; or `Said.NOTHING`."""
        document = self._parse(payload)
        if _is_asleep(document):
            return None
        try:
            value = self._path.find(document) if self._path else document
            if value is None:
                return Said.NOTHING
            if _is_asleep(value):
                return None
            return self._series(document, value) if self.source.values else self._single(value)
        except (ValueError, RecursionError) as error:
            raise self._unusable(str(error)[:300]) from None

    def _parse(self, payload: bytes) -> Any:
        try:
            text = payload.decode("utf-8-sig").strip()
            is_json = not _is_asleep(text) and (self._path or text.startswith(("{", '"')))
            return json.loads(text) if is_json else text
        except (ValueError, RecursionError):
            raise self._unusable(f"{brief(payload)} is not {'JSON' if self._path else 'a value'}") from None

    def _single(self, value: Any) -> Any:
        json.dumps(value, ensure_ascii=False).encode()  # refuses half a surrogate pair
        if meaning(value, True) is None or (self.expert is None and isinstance(value, dict)):
            hint = "; set path to the field that holds it" if isinstance(value, dict | list) else ""
            hint += ", or times and values for a series" if hint and self.expert else ""
            raise ValueError(f"{brief(value)} is not a usable value{hint}")
        if self.source.scale is not None:
            return self._scaled(value)
        return value if (number := numeric(value)) is None else number

    def _scaled(self, value: Any) -> float:
        number, scale = as_number(value), self.source.scale
        if number is None or (scaled := as_number(number * (1 if scale is None else scale))) is None:
            raise ValueError(
                f"{brief(value)} {'is no usable number' if scale is None else 'cannot be scaled'}"
            )
        return scaled

    def _series(self, document: Any, found: Any) -> Series | None:
        times, values = self._columns(document, found)
        if len(times) > MOST_POINTS:
            raise ValueError(f"a series may have {MOST_POINTS:,} times, and this has {len(times):,}")
        if not times:
            return None
        numbers = [None if _is_asleep(value) or value != value else self._scaled(value) for value in values]
        step = milliseconds(self.settings.every or 1)
        return make_series(times, numbers, self._marks(times[0]), self.zone, step)

    def _columns(self, document: Any, found: Any) -> tuple[list[Any], list[Any]]:
        if self._times is None:
            pairs = list(found.items()) if isinstance(found, dict) else found
            if not isinstance(pairs, list) or any(type(p) not in (list, tuple) or len(p) != 2 for p in pairs):
                raise ValueError(f"{brief(found)} is no object of time: value, nor such pairs; set times too")
            return [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        times = self._times.find(document)
        if not isinstance(times, list) or not isinstance(found, list):
            raise ValueError(f"times and values must be lists, and are {brief(times)} and {brief(found)}")
        if self._path and len(found) < len(times) <= MOST_POINTS:
            found = self._path.find_with_nulls(document)
        if not isinstance(found, list) or len(found) != len(times):
            raise ValueError(f"there are {len(times):,} times, and not as many values")
        return times, found

    def _marks(self, first_time: Any) -> Marks:
        """Unless the settings say: what the times' key is called, or what only a period can have."""
        if self.source.marks:
            return self.source.marks
        if key := _PERIOD_KEY.search(self.source.times or ""):
            return "start" if (key[1] or key[2]).lower() == "start" else "end"
        if isinstance(first_time, str) and _DATE.fullmatch(first_time):
            return "start"
        return "end" if self.settings.aggregate() == "sum" else "instant"

    def _unusable(self, cause: str) -> Rejected:
        return Rejected("unusable_value" if self.expert else "unusable_outcome", f"{self.topic}: {cause}")


def _is_asleep(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _ASLEEP)


def feeds_of(stream: str, settings: StreamSettings) -> list[Feed]:
    sources = [(None, settings.outcome), *(settings.experts or {}).items()]
    return [Feed(stream, name, source, settings) for name, source in sources if source and source.topic]


class Router:
    def __init__(self, feeds: Iterable[Feed]) -> None:
        self.feeds = list(feeds)
        self._by_stem: dict[tuple[str, ...], list[Feed]] = defaultdict(list)  # the levels before any wildcard
        for feed in self.feeds:
            stem = takewhile(lambda level: not topics.is_filter(level), feed.topic.split("/"))
            self._by_stem[tuple(stem)].append(feed)
        self.route = lru_cache(maxsize=100_000)(self._route)

    def filters(self) -> list[str]:
        return sorted({feed.topic for feed in self.feeds})

    def _route(self, topic: str) -> list[tuple[Feed, str | None]]:
        """Each feed that the topic belongs to, with its expert: `name/<what the wildcards matched>`."""
        levels, found = tuple(topic.split("/")), []
        for depth in range(len(levels) + 1):
            for feed in self._by_stem.get(levels[:depth], ()):
                if (matched := topics.captures(feed.topic, topic)) is not None:
                    found.append((feed, feed.expert and "/".join([feed.expert, *matched])))
        return found
