"""Topics that people already have: which expert or outcome each feeds, and how its payload is read."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from streamlearn import topics
from streamlearn.errors import Rejected, SettingsError
from streamlearn.kinds.values import as_number, brief, meaning, numeric
from streamlearn.settings import Source, StreamSettings

_ASLEEP = frozenset(("", "unknown", "unavailable", "none", "null", "nan"))


class Feed:
    """One mapped topic of one stream. `expert` is None for the outcome."""

    def __init__(self, stream: str, expert: str | None, source: Source) -> None:
        self.stream = stream
        self.expert = expert
        self.topic = source.topic or ""
        self.source = source
        try:
            self._path = jmespath.compile(source.path.removeprefix("$.")) if source.path else None
        except JMESPathError:
            hint = 'write it as ac.watts or phases[0].watts, with odd keys in double quotes: "pv-1".watts'
            raise SettingsError(f"stream {stream!r}: {source.path!r} is not a JMESPath; {hint}") from None

    def read(self, payload: bytes) -> Any:
        """The value in a payload; None for asleep."""
        try:
            value: Any = payload.decode("utf-8-sig").strip()
            if value.lower() not in _ASLEEP and (self._path or value.startswith(("{", '"'))):
                value = json.loads(value)
                value = self._path.search(value) if self._path else value
                json.dumps(value, ensure_ascii=False).encode()  # refuses half a surrogate pair
        except (ValueError, RecursionError):
            raise self._unusable(f"{brief(payload)} is not {'JSON' if self._path else 'a value'}") from None
        if value is None or (isinstance(value, str) and value.strip().lower() in _ASLEEP):
            return None
        if meaning(value, True) is None or (self.expert is None and isinstance(value, dict)):
            hint = "; set path to the field that holds it" if isinstance(value, dict | list) else ""
            raise self._unusable(f"{brief(value)} is not a usable value{hint}")
        number = numeric(value)
        if self.source.scale is None:
            return value if number is None else number
        if number is None or as_number(number * self.source.scale) is None:
            raise self._unusable(f"{brief(value)} cannot be scaled")
        return number * self.source.scale

    def _unusable(self, cause: str) -> Rejected:
        return Rejected("unusable_value" if self.expert else "unusable_outcome", f"{self.topic}: {cause}")


def feeds_of(stream: str, settings: StreamSettings) -> list[Feed]:
    sources = [(None, settings.outcome), *(settings.experts or {}).items()]
    return [Feed(stream, name, source) for name, source in sources if source and source.topic]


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
