"""Reading a round's advice as a curve: a list from each expert, and perhaps the targets."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any, NamedTuple

from streamlearn.errors import Rejected
from streamlearn.kinds.values import brief, is_curve, plain
from streamlearn.learner.targets import checked_key
from streamlearn.messages import Target
from streamlearn.settings import Limits, size_in_bytes

_AS_THEY_ARE = frozenset((float, type(None)))


class Curve(NamedTuple):
    advice: dict[str, Any]  # as the journal keeps it
    steps: list[dict[str, Any]]  # for each, the advice of those who are awake
    targets: list[str] | None  # their keys
    unusable: dict[str, str]  # the experts who sleep throughout, and why

    def values(self) -> Iterator[Any]:
        return (value for step in self.steps for value in step.values())


def count_curves(advice: Mapping[str, Any]) -> tuple[int, int]:
    """How many experts give a list, and how many a single value."""
    curves = sum(is_curve(value) and len(value) > 0 for value in advice.values())
    return curves, sum(value is not None and not is_curve(value) for value in advice.values())


def check_length(steps: int, limits: Limits) -> None:
    if steps > limits.steps:
        raise Rejected("too_many_steps", f"{steps:,} steps are more than limits.steps = {limits.steps}")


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
            unusable[name] = (
                f"{brief(value)} is not a list with a value for each step, which this stream takes"
            )
        elif name in lists and len(value) > length:
            unusable[name] = f"its curve has {len(value):,} steps, for {length:,} targets"
    names = [name for name in lists if name not in unusable]
    if not names or not length:
        raise Rejected("no_advice", ": ".join(["nobody is awake", *list(unusable.values())[:1]]))
    steps = [
        {name: one for name, one in zip(names, said, strict=True) if one is not None}
        if None in said
        else dict(zip(names, said, strict=True))
        for said in zip_longest(*map(kept.__getitem__, names))
    ]
    return Curve(kept, steps + [{}] * (length - len(steps)), keys, unusable)


def _storable(curve: Any) -> list[Any]:
    values = curve.tolist() if hasattr(curve, "tolist") else list(curve)
    return values if _AS_THEY_ARE.issuperset(map(type, values)) else list(map(plain, values))
