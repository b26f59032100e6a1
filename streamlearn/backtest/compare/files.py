"""Every rule that fits, on every stream of some files, beside the baseline and the oracles.

A survey of each file finds its streams, which are sorted into groups by kind and loss. Each rule and the
oracles then get a job for each file. Figures are kept by stream, so the split into jobs changes none.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from streamlearn.backtest.compare.groups import HINDSIGHT, Comparison, FileStreams, Group
from streamlearn.backtest.compare.inputs import Input
from streamlearn.backtest.compare.jobs import DayLate, Findings, Job, LookBack, Survey, Trial, under
from streamlearn.backtest.compare.workers import Workers
from streamlearn.backtest.oracles import MOST_MIXED
from streamlearn.backtest.stated_schedule import StatedSchedule
from streamlearn.errors import InputError
from streamlearn.kinds import KINDS
from streamlearn.learner.bulk.schedule import Schedule
from streamlearn.learner.history.history import Trace
from streamlearn.learner.model.method import method_for
from streamlearn.messages import Summary
from streamlearn.settings import Settings

Piece = tuple[Group, FileStreams, str]  # with a rule's name, or HINDSIGHT


@dataclass
class Comparer:
    workers: Workers
    settings: Settings = field(default_factory=Settings)
    schedule: Schedule = field(default_factory=Schedule)
    switches: int = 1
    only_rule: str | None = None
    on_progress: Callable[[float], None] | None = None
    remarks: list[str] = field(default_factory=list)
    _groups: list[Group] = field(default_factory=list)
    _schedules: dict[str, StatedSchedule] = field(default_factory=dict)  # by file

    def compare(self, inputs: Sequence[Input]) -> list[Comparison]:
        """One comparison for each kind and loss, the one with the most rounds first."""
        self._groups = groups = sorted(self._survey(inputs), key=lambda group: -group.rounds())
        if not groups:
            raise InputError("no round has both advice and an outcome, so there is nothing to compare")
        self._play(
            [
                (group, member, rule)
                for input in reversed(inputs)  # the last are still open
                for group in groups
                if (member := group.files.get(input.name))
                for rule in (HINDSIGHT, *self._rules(group))
                if any(summary.rule != rule for summary in member.surveyed.values())
            ]
        )
        for group in groups:
            self._remark_on_oracles(group)
        entered = Counter(file for group in groups for file in group.files)
        return [
            one.conclude(self._rules(one), self.switches, all(entered[file] == 1 for file in one.files))
            for one in groups
        ]

    def chart(self, rule: str, points: int) -> tuple[dict[str, Summary], dict[str, Trace]]:
        """Play the first comparison's streams again under one rule, keeping their history."""
        group = self._groups[0]
        self._play([(group, member, rule) for member in group.files.values()], points)
        names = {key: ": ".join(key) if len(group.files) > 1 else key[1] for key in group.surveyed()}
        summaries = {name: group.summaries[rule][key] for key, name in names.items()}
        return summaries, {name: group.traces[key] for key, name in names.items() if key in group.traces}

    def stated_schedule(self) -> StatedSchedule:
        first, *others = dict.fromkeys(self._schedules.values())
        by_file = "; ".join(f"in {Path(file).name}, {one.text}" for file, one in self._schedules.items())
        return replace(first, text=by_file) if others else first

    def day_late(self, rule: str) -> str | None:
        """For the first comparison's first file."""
        group = self._groups[0]
        file, member = next(iter(group.files.items()))
        summaries = {name: group.summaries[rule][file, name] for name in member.surveyed}
        settings = under(member.settings, rule, group.kind.name, group.loss)
        (found,) = self.workers.run([DayLate(member.input, settings, self.schedule, summaries)])
        where = f", on {Path(file).name}" * (len(self._schedules) > 1)
        return next((f"For {rule}{where}: {one[0].lower()}{one[1:]}" for one in found.remarks), None)

    def _rules(self, group: Group) -> list[str]:
        return [r.name for r in group.kind.rules(group.loss) if self.only_rule in (None, r.name)]

    def _survey(self, inputs: Sequence[Input]) -> list[Group]:
        groups: dict[tuple[str, str, float | None], Group] = {}
        surveys = self.workers.run([Survey(one, self.settings, self.schedule) for one in inputs])
        for input, survey in zip(inputs, surveys, strict=True):
            assert survey.settings is not None and survey.schedule is not None
            self._schedules[input.name] = survey.schedule
            where = f"{input.name}: " * (len(inputs) > 1)
            self.remarks += [remark if input.name in remark else where + remark for remark in survey.remarks]
            if idle := [name for name, summary in survey.summaries.items() if not summary.rounds]:
                more = f" and {len(idle) - 1:,} more" * (len(idle) > 1)
                self.remarks.append(f"{where}left out, having no scored round: stream {idle[0]!r}{more}")
            for name, summary in survey.summaries.items():
                if summary.rounds and summary.kind and summary.rule and (loss := summary.loss_name):
                    kind = KINDS[summary.kind]
                    quantile = method_for(survey.settings.for_stream(name).learning(), kind).quantile
                    group = groups.setdefault((kind.name, loss, quantile), Group(kind, loss, quantile))
                    member = group.files.setdefault(input.name, FileStreams(input, survey.settings, {}))
                    member.surveyed[name] = summary
                    group.take(input.name, summary.rule, Findings({name: summary}))
        return list(groups.values())

    def _play(self, pieces: list[Piece], points: int = 0) -> None:
        # Every job goes through its whole file, so streams are split only to keep idle workers busy.
        shares = math.ceil(self.workers.count / len(pieces))
        owners, jobs = [], []
        for group, member, rule in pieces:
            names = list(member.surveyed)
            for share in range(min(shares, len(names))):
                owners.append((group, rule))
                jobs.append(self._job(member, frozenset(names[share::shares]), rule, group, points))
        for done, findings in enumerate(self.workers.run(jobs)):
            group, rule = owners[done]
            group.take(jobs[done].input.name, rule, findings)
            if self.on_progress:
                self.on_progress((done + 1) / len(jobs))

    def _job(self, member: FileStreams, streams: frozenset[str], rule: str, group: Group, points: int) -> Job:
        common = member.input, member.settings, self.schedule, streams, group.kind.name, group.loss
        if rule == HINDSIGHT:
            return LookBack(*common, self.switches)
        return Trial(*common, rule, points)

    def _remark_on_oracles(self, group: Group) -> None:
        surveyed = group.surveyed()
        if extra := sum(found.rounds - surveyed[key].rounds for key, found in group.hindsight.items()):
            self.remarks.append(f"the oracles are charged for {extra:+,} rounds, compared with the rules")
        if not group.kind.drawn and any(len(one.experts) > MOST_MIXED for one in surveyed.values()):
            self.remarks.append(f"the best fixed mix is sought among a stream's {MOST_MIXED:,} best experts")
