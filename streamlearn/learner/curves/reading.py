"""Reading a round's advice as a curve: a list from each expert, and perhaps the targets."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from streamlearn.errors import Rejected
from streamlearn.kinds.values import brief, is_curve, plain
from streamlearn.learner.targets import checked_key
from streamlearn.messages import Target
from streamlearn.settings import Limits, size_in_bytes

_AS_THEY_ARE = frozenset((float, type(None)))


class Curve(NamedTuple):
    advice: dict[str, Any]  # as the journal keeps it
    lists: dict[str, list[Any]]  # those of them that can be used, each with a value or None for every step
    length: int
    targets: list[str] | None  # their keys
    unusable: dict[str, str]  # the experts who sleep throughout, and why

    def values(self) -> Iterator[Any]:
        return (value for said in self.lists.values() for value in said if value is not None)


def count_curves(advice: Mapping[str, Any]) -> tuple[int, int]:
    """How many experts give a list, and how many a single value."""
    lists = list(filter(is_curve, given := [value for value in advice.values() if value is not None]))
    return sum(map(bool, map(len, lists))), len(given) - len(lists)


def check_length(steps: int, limits: Limits) -> None:
    if steps > limits.steps:
        raise Rejected("too_many_steps", f"{steps:,} steps are more than limits.steps = {limits.steps}")


def not_a_curve(value: Any) -> str:
    return f"{brief(value)} is not a list with a value for each step, which this stream takes"


def read_curve(advice: Mapping[str, Any], targets: list[Target] | None, limits: Limits) -> Curve:
    """A list that ends early sleeps from there on."""
    lists = {name: value for name, value in advice.items() if is_curve(value)}
    longest = max(map(len, lists.values()), default=0)
    length = longest if targets is None else len(targets)
    check_length(max(length, longest), limits)
    if 8 * length * len(lists) > size_in_bytes(limits.round_bytes):  # before any work on each value
        detail = f"{len(lists):,} curves of {length:,} steps are more than limits.round_bytes"
        raise Rejected("too_large", f"{detail} = {limits.round_bytes}")
    keys = None if targets is None else [checked_key(target, limits) for target in targets]
    if keys and len(set(keys)) < length:
        raise Rejected("bad_message", "two steps of the curve have the same target")
    kept, unusable = {}, {}
    for name, value in advice.items():
        kept[name] = _storable(value) if name in lists else plain(value)
        if name not in lists and value is not None:
            unusable[name] = not_a_curve(value)
        elif name in lists and len(value) > length:
            unusable[name] = f"its curve has {len(value):,} steps, for {length:,} targets"
    lists = {
        name: kept[name] + [None] * (length - len(one)) for name, one in lists.items() if name not in unusable
    }
    if not lists or not length:
        raise Rejected("no_advice", ": ".join(["nobody is awake", *list(unusable.values())[:1]]))
    return Curve(kept, lists, length, keys, unusable)


def _storable(curve: Any) -> list[Any]:
    values = curve.tolist() if hasattr(curve, "tolist") else list(curve)
    return values if _AS_THEY_ARE.issuperset(map(type, values)) else list(map(plain, values))
