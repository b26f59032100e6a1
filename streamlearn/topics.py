"""MQTT topic names and filters."""

import re

# Brokers close the connection on a topic with a control character or a Unicode non-character.
_NON_CHARACTERS = "".join(f"{chr(plane << 16 | 0xFFFE)}{chr(plane << 16 | 0xFFFF)}" for plane in range(17))
_FORBIDDEN = re.compile(f"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_NON_CHARACTERS}]")


def is_filter(pattern: str) -> bool:
    return "+" in pattern or "#" in pattern


def check_filter(pattern: str) -> None:
    levels = pattern.split("/")
    misplaced = "#" in levels[:-1] or any(is_filter(level) and len(level) > 1 for level in levels)
    if not pattern or misplaced or _FORBIDDEN.search(pattern):
        raise ValueError(f"{pattern!r} is not an MQTT topic or filter: + fills a level, and # the last one")


def check_name(name: str) -> None:
    if not name or is_filter(name) or _FORBIDDEN.search(name):
        raise ValueError(
            f"{name!r} cannot be part of a topic: it is empty, or holds +, # or a control character"
        )


def captures(pattern: str, topic: str) -> list[str] | None:
    """What the filter's wildcards stand for in `topic`, or None where it does not match."""
    wanted, levels = pattern.split("/"), topic.split("/")
    found: list[str] = []
    for depth, level in enumerate(wanted):
        if level == "#":
            return found + levels[depth:]
        if depth == len(levels) or level not in ("+", levels[depth]):
            return None
        if level == "+":
            found.append(levels[depth])
    return found if len(wanted) == len(levels) else None


def matches(pattern: str, topic: str) -> bool:
    return captures(pattern, topic) is not None


def covers(wide: str, narrow: str) -> bool:
    """Whether every topic that `narrow` matches is matched by `wide`."""
    deeper = narrow.removesuffix("#") + "+/+" if narrow.endswith("#") else narrow
    return matches(wide, narrow) and matches(wide, deeper)


def narrowness(pattern: str) -> tuple[int, int]:
    levels = pattern.split("/")
    return sum(not is_filter(level) for level in levels), len(levels) - (levels[-1] == "#")
