"""The latest rejections, for the live page. Those alike are one, so that a flood hides no other."""

import re

from msgspec import Struct

from streamlearn.messages import Rejection

_MOST, _MOST_OF_A_REASON = 50, 10
_LONGEST_TEXT = 500
_NUMBERS = re.compile(r"\d+")


class Group(Struct):
    """The latest of those alike."""

    time: float
    count: int
    stream: str
    reason: str
    detail: str
    round: str | None  # a script rounds long integers
    expert: str | None
    accepted: bool


class RecentRejections:
    def __init__(self) -> None:
        self._groups: dict[tuple[str, str, str | None, str], Group] = {}  # oldest first

    def add(self, stream: str, one: Rejection, now: float) -> None:
        groups, detail = self._groups, one.detail[:_LONGEST_TEXT]
        key = one.reason, stream, one.expert, _NUMBERS.sub("", detail)
        count = one.count + (groups.pop(key).count if key in groups else 0)
        round = None if one.round is None else str(one.round)
        groups[key] = Group(now, count, stream, one.reason, detail, round, one.expert, one.accepted)
        if len(groups) > _MOST:
            its = [other for other in groups if other[0] == one.reason]
            del groups[its[0] if len(its) > _MOST_OF_A_REASON else next(iter(groups))]

    def latest_first(self) -> list[Group]:
        return list(reversed(self._groups.values()))
