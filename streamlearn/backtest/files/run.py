"""What a replay is given, what it reports along the way, and what it ends with."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from streamlearn.backtest.outliers import Outliers
from streamlearn.backtest.stated_schedule import StatedSchedule, stated
from streamlearn.errors import InputError
from streamlearn.learner.bulk.player import Played
from streamlearn.learner.bulk.schedule import Schedule
from streamlearn.learner.events import Entry
from streamlearn.learner.history.history import Trace
from streamlearn.messages import Rejection, Summary
from streamlearn.recordings.recording import Recording
from streamlearn.settings import Settings

if TYPE_CHECKING:
    from streamlearn.recordings.writers.predictions import PredictionWriter
    from streamlearn.recordings.writers.weights import WeightWriter

_SHOWN_PER_REASON = 3
_LIMITS = ("too_many_experts", "too_many_labels", "too_many_streams", "internal_error")
_NORMAL_IN_TABLES = ("no_advice", "ambiguous_kind", "expired")


@dataclass(frozen=True)
class Backtest:
    summaries: dict[str, Summary]
    traces: dict[str, Trace]  # empty unless `Run.history_points` asked for them


class Listener(Protocol):
    """Hears the rounds as they were read: in bulk, or as the entries of messages."""

    def played(self, stream: str, played: Played) -> None: ...

    def accepted(self, stream: str, entry: Entry | None) -> None:
        """None when the stream is deleted."""

    def reset(self) -> None: ...


@dataclass
class Run:
    recording: Recording
    settings: Settings = field(default_factory=Settings)
    schedule: Schedule = field(default_factory=Schedule)
    stream: str = "default"  # for rounds that name none
    writer: "PredictionWriter | None" = None
    weights: "WeightWriter | None" = None
    listener: Listener | None = None
    history_points: int = 0
    keeps: Callable[[str], bool] | None = None  # which streams to play; all, if None
    on_progress: Callable[[float], None] | None = None
    notices: list[str] = field(default_factory=list)  # the first few of each reason
    reasons: Counter[str] = field(default_factory=Counter)
    duplicates: int = 0
    outliers: Outliers = field(default_factory=Outliers)

    def notice(self, line: int, rejection: Rejection) -> None:
        """A recording of a live bus goes on past a bad message, as the daemon did. A table must be right."""
        reason = rejection.reason
        wrong_in_table = self.recording.is_table and reason not in _NORMAL_IN_TABLES
        fatal = not rejection.accepted and (reason in _LIMITS or wrong_in_table)
        self.reasons[reason] += rejection.count
        if fatal or self.reasons[reason] <= _SHOWN_PER_REASON:
            who = f", expert {rejection.expert!r}" if rejection.expert is not None else ""
            text = f"{self.recording.name}, line {line}{who}: {rejection.detail} ({reason})"
            if fatal:
                raise InputError(text)
            self.notices.append(text)

    def remarks(self) -> list[str]:
        """All that the user should hear beside the result."""
        many = [
            f"{reason}: {n:,} times in all" for reason, n in self.reasons.items() if n > _SHOWN_PER_REASON
        ]
        repeats = (
            [f"{self.duplicates:,} messages repeat earlier ones, and count once"] if self.duplicates else []
        )
        return [*self.recording.notes, *self.notices, *many, *repeats]

    def stated_schedule(self) -> StatedSchedule:
        return stated(self.schedule, self.recording.lag, self.recording.is_table)

    def report_progress(self) -> None:
        if self.on_progress:
            self.on_progress(self.recording.progress)

    def start_again(self) -> None:
        self.notices.clear()
        self.reasons.clear()
        if self.writer:
            self.writer.reset()
        if self.weights:
            self.weights.reset()
        self.outliers = Outliers()
        if self.listener:
            self.listener.reset()
