"""Says so when two streams or two experts may be one, typed in two ways."""

import unicodedata
from collections.abc import Iterable, Mapping

from streamlearn.messages import Summary


def look_alikes(summaries: Mapping[str, Summary]) -> list[str]:
    experts = dict.fromkeys(name for summary in summaries.values() for name in summary.experts)
    return [
        f"the {what} {pair[0]!r} and {pair[1]!r} are kept apart; if they are one, spell them alike"
        for what, names in (("streams", summaries), ("experts", experts))
        if (pair := _first_pair(names))
    ]


def _first_pair(names: Iterable[str]) -> tuple[str, str] | None:
    seen: dict[str, str] = {}
    for name in names:
        key = unicodedata.normalize("NFKC", name).casefold().strip(" .")
        if (first := seen.setdefault(key, name)) != name:
            return first, name
    return None
