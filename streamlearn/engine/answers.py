"""What the engine owes its senders. Every rejection is counted; remarks that repeat go out as one."""

from collections import OrderedDict
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from streamlearn.messages import Prediction, Rejection

Answer = tuple[str, Prediction | list[Prediction] | Rejection]  # with its stream
Sort = tuple[str, str, str | None]  # of remark: its stream, reason and expert
_MOST_REJECTIONS = 1_000  # at a time; the rest are only counted
REASONS = (
    "bad_json",
    "bad_message",
    "bad_stream",
    "no_advice",
    "unusable_value",
    "unusable_outcome",
    "conflict",
    "late",
    "too_old",
    "ambiguous_kind",
    "wrong_kind",
    "unknown_expert",
    "unknown_field",
    "unknown_outcome",
    "unknown_round",
    "unscored",
    "expired",
    "retained",
    "not_served",
    "too_large",
    "too_deep",
    "too_many_experts",
    "too_many_labels",
    "too_many_steps",
    "too_many_streams",
    "name_too_long",
    "internal_error",
)


class Counters(Struct):
    rejected: dict[str, int] = {}  # by reason, remarks on accepted messages included
    duplicates: int = 0
    sessions_lost: int = 0

    def count(self, reason: str) -> None:
        self.rejected[reason] = self.rejected.get(reason, 0) + 1


class Answers:
    """After a remark has gone out, those of its sort are only added up for `pause` seconds."""

    def __init__(self, counters: Counters, pause: float) -> None:
        self.counters, self._pause = counters, pause
        self.ready: list[Answer] = []
        self.fresh: dict[Sort, tuple[Rejection, int]] = {}  # the first of each sort, and how many there are
        self._repeats: dict[Sort, tuple[Rejection, int]] = {}
        self._paused: OrderedDict[Sort, float] = OrderedDict()  # until when
        self.room = _MOST_REJECTIONS

    def reject(self, stream: str, rejection: Rejection) -> None:
        self.counters.count(rejection.reason)
        sort = stream, rejection.reason, rejection.expert
        groups = self._repeats if sort in self._paused else self.fresh
        if rejection.accepted and (sort in groups or groups is self._repeats):
            first, count = groups.get(sort, (rejection, 0))
            groups[sort] = first, count + 1
        elif self.room > 0:
            self.room -= 1
            if rejection.accepted:
                groups[sort] = rejection, 1
            else:
                self.ready.append((stream, rejection))

    def release(self, now: float) -> None:
        """End a payload or a step, and let out the remarks whose pause is over, or whose clock was wrong."""
        self.room, paused = _MOST_REJECTIONS, self._paused
        while paused and not now < next(iter(paused.values())) <= now + self._pause:
            sort, _ = paused.popitem(last=False)
            if sort in self._repeats:
                self.fresh[sort] = self._repeats.pop(sort)
        for sort, (first, count) in self.fresh.items():
            self.ready.append((sort[0], replace(first, count=count)))
            if self._pause:
                paused[sort] = now + self._pause
        self.fresh.clear()

    def due(self) -> float:
        return next(iter(self._paused.values()), inf)

    def take(self) -> list[Answer]:
        ready, self.ready = self.ready, []
        return ready
