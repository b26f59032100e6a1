"""The pieces of a comparison. Each names its file, so any process can do any of them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from tempfile import TemporaryFile

from msgspec import structs

from streamlearn.backtest.compare.inputs import Input, OpenInputs
from streamlearn.backtest.files.day_late import day_late
from streamlearn.backtest.files.replay import replay_recording
from streamlearn.backtest.files.run import Backtest, Run
from streamlearn.backtest.oracles import Hindsight, look_back
from streamlearn.backtest.oracles.reading import Collector
from streamlearn.backtest.stated_schedule import StatedSchedule
from streamlearn.errors import InputError
from streamlearn.kinds import KINDS
from streamlearn.learner.bulk.schedule import Schedule
from streamlearn.learner.history.history import Trace
from streamlearn.messages import KindName, Summary
from streamlearn.recordings.recording import open_recording
from streamlearn.settings import Learning, Settings, StreamSettings


@dataclass(frozen=True)
class Findings:
    """By stream."""

    summaries: dict[str, Summary] = field(default_factory=dict)
    traces: dict[str, Trace] = field(default_factory=dict)
    hindsight: dict[str, Hindsight] = field(default_factory=dict)
    left_out: str | None = None  # why there are none
    settings: Settings | None = None  # a survey's: the user's, laid over the recording's own
    remarks: list[str] = field(default_factory=list)
    schedule: StatedSchedule | None = None  # a survey's


@dataclass(frozen=True)
class Job:
    input: Input
    settings: Settings
    schedule: Schedule

    def __call__(self, inputs: OpenInputs | None = None) -> Findings:
        path, options = self.input.path, self.input.options
        try:
            with (
                nullcontext(inputs.recording(self.input))
                if inputs
                else open_recording(path, options) as recording
            ):
                return self.work(Run(recording, self.settings, self.schedule, options.stream))
        except InputError as error:
            raise InputError(self.input.named(str(error))) from None

    def work(self, run: Run) -> Findings:
        raise NotImplementedError


@dataclass(frozen=True)
class Survey(Job):
    """Replay the file as it is set, to learn its streams, their kinds and their losses."""

    def work(self, run: Run) -> Findings:
        backtest = _unless_over_limit(run)
        if backtest is None:  # either the rule's own limit, or one that the plain mean will meet too
            run.start_again()
            run.settings = run.settings.overridden(Learning(rule="mean"))
            backtest = replay_recording(run)
        remarks = [self.input.named(remark) for remark in run.remarks()]
        return Findings(
            backtest.summaries, settings=run.settings, remarks=remarks, schedule=run.stated_schedule()
        )


@dataclass(frozen=True)
class Trial(Job):
    """Replay some streams, all of one loss, under one rule."""

    streams: frozenset[str]
    kind: KindName
    loss: str
    rule: str
    history_points: int = 0

    def work(self, run: Run) -> Findings:
        run.settings = under(run.settings, self.rule, self.kind, self.loss)
        run.keeps = self.streams.__contains__
        run.history_points = self.history_points
        with _said_already():
            backtest = _unless_over_limit(run)
        if backtest is None:
            return Findings(left_out="a stream has more experts than this rule's limit")
        return Findings(backtest.summaries, backtest.traces)


@dataclass(frozen=True)
class LookBack(Job):
    """Work out the oracles for some streams, all of one loss."""

    streams: frozenset[str]
    kind: KindName
    loss: str
    switches: int

    def work(self, run: Run) -> Findings:
        run.settings = under(run.settings, "mean", self.kind, self.loss)
        run.keeps = self.streams.__contains__
        with TemporaryFile() as file, _said_already():
            run.listener = collector = Collector(run.settings, KINDS[self.kind], file)
            replay_recording(run)
            streams = collector.finish().items()
            return Findings(
                hindsight={
                    name: look_back(one, self.switches) for name, one in streams if name in self.streams
                }
            )


@dataclass(frozen=True)
class DayLate(Job):
    """Find what is left of a rule's gain with outcomes a day late. `settings` name the rule."""

    summaries: dict[str, Summary]

    def work(self, run: Run) -> Findings:
        with _said_already():
            return Findings(remarks=list(filter(None, [day_late(run, self.summaries)])))


def _unless_over_limit(run: Run) -> Backtest | None:
    try:
        return replay_recording(run)
    except InputError:
        if run.reasons["too_many_experts"]:
            return None
        raise


def under(settings: Settings, rule: str, kind: KindName, loss: str) -> Settings:
    """Naming the kind makes 0.5 a label, so it is done only where the loss leaves a doubt.

    Sections for other streams follow suit, since all are checked.
    """

    named = sum(loss in one.losses for one in KINDS.values()) > 1

    def changed(section: StreamSettings) -> StreamSettings:
        return structs.replace(section, rule=rule, loss=loss, kind=kind if named else section.kind and kind)

    streams = {name: changed(section) for name, section in settings.streams.items()}
    return structs.replace(settings, defaults=changed(settings.defaults), streams=streams)


@contextmanager
def _said_already() -> Iterator[None]:
    """The survey has logged what there is to say about the file."""
    logger = logging.getLogger("streamlearn")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)
