"""Every rule that fits, on every stream of some files, beside the baseline and the oracles.

A survey of each file finds its streams, which are sorted into contests by kind and loss. Each rule and the
oracles then get a job for each file. Figures are kept by stream, so the split into jobs changes none.
"""

import math
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from streamlearn.backtest.contests import HINDSIGHT, Comparison, Contest, Entrant
from streamlearn.backtest.jobs import Findings, Input, Job, LookBack, Survey, Trial
from streamlearn.backtest.oracles import MOST_MIXED
from streamlearn.backtest.schedule import Schedule
from streamlearn.backtest.workers import Workers
from streamlearn.errors import InputError, SettingsError
from streamlearn.learner.history import Trace
from streamlearn.learner.recipe import complete, rules_that_fit
from streamlearn.messages import Summary
from streamlearn.recordings import ReadOptions
from streamlearn.settings import Settings

Piece = tuple[Contest, Entrant, str]  # with a rule's name, or HINDSIGHT


@dataclass
class Comparer:
    workers: Workers
    settings: Settings = field(default_factory=Settings)
    schedule: Schedule = field(default_factory=Schedule)
    switches: int = 1
    only_rule: str | None = None
    on_progress: Callable[[float], None] | None = None
    remarks: list[str] = field(default_factory=list)
    _contests: list[Contest] = field(default_factory=list)

    def compare(self, inputs: Sequence[Input]) -> list[Comparison]:
        """One comparison for each kind and loss, the one with the most rounds first."""
        self._contests = contests = sorted(self._survey(inputs), key=lambda contest: -contest.rounds())
        if not contests:
            raise InputError("no round has both advice and an outcome, so there is nothing to compare")
        self._play(
            [
                (contest, entrant, rule)
                for contest in contests
                for rule in (HINDSIGHT, *self._rules(contest))
                for entrant in contest.entrants.values()
                if any(summary.rule != rule for summary in entrant.surveyed.values())
            ]
        )
        for contest in contests:
            self._remark_on_oracles(contest)
        entered = Counter(file for contest in contests for file in contest.entrants)
        return [
            one.conclude(self._rules(one), self.switches, all(entered[file] == 1 for file in one.entrants))
            for one in contests
        ]

    def chart(self, rule: str, points: int) -> tuple[dict[str, Summary], dict[str, Trace]]:
        """Play the first comparison's streams again under one rule, keeping their history."""
        contest = self._contests[0]
        self._play([(contest, entrant, rule) for entrant in contest.entrants.values()], points)
        names = {key: ": ".join(key) if len(contest.entrants) > 1 else key[1] for key in contest.surveyed()}
        summaries = {name: contest.summaries[rule][key] for key, name in names.items()}
        return summaries, {name: contest.traces[key] for key, name in names.items() if key in contest.traces}

    def _rules(self, contest: Contest) -> list[str]:
        return [
            r.name for r in rules_that_fit(contest.kind, contest.loss) if self.only_rule in (None, r.name)
        ]

    def _survey(self, inputs: Sequence[Input]) -> list[Contest]:
        contests: dict[tuple[str, float | None], Contest] = {}
        surveys = self.workers.run([Survey(one, self.settings, self.schedule) for one in inputs])
        for input, survey in zip(inputs, surveys, strict=True):
            assert survey.settings is not None
            where = f"{input.name}: " * (len(inputs) > 1)
            self.remarks += [remark if input.name in remark else where + remark for remark in survey.remarks]
            if idle := [name for name, summary in survey.summaries.items() if not summary.rounds]:
                more = f" and {len(idle) - 1:,} more" * (len(idle) > 1)
                self.remarks.append(f"{where}left out, having no scored round: stream {idle[0]!r}{more}")
            for name, summary in survey.summaries.items():
                if summary.rounds and summary.kind and summary.rule and (loss := summary.loss_name):
                    quantile = complete(survey.settings.for_stream(name).learning(), summary.kind).quantile
                    contest = contests.setdefault((loss, quantile), Contest(summary.kind, loss, quantile))
                    entrant = contest.entrants.setdefault(input.name, Entrant(input, survey.settings, {}))
                    entrant.surveyed[name] = summary
                    contest.take(input.name, summary.rule, Findings({name: summary}))
        return list(contests.values())

    def _play(self, pieces: list[Piece], points: int = 0) -> None:
        # Every job reads its whole file, so streams are split only to give idle workers something to do.
        shares = math.ceil(self.workers.count / len(pieces))
        owners, jobs = [], []
        for contest, entrant, rule in pieces:
            names = list(entrant.surveyed)
            for share in range(min(shares, len(names))):
                owners.append((contest, rule))
                jobs.append(self._job(entrant, frozenset(names[share::shares]), rule, contest.loss, points))
        for done, findings in enumerate(self.workers.run(jobs)):
            contest, rule = owners[done]
            contest.take(jobs[done].input.name, rule, findings)
            if self.on_progress:
                self.on_progress((done + 1) / len(jobs))

    def _job(self, entrant: Entrant, streams: frozenset[str], rule: str, loss: str, points: int) -> Job:
        if rule == HINDSIGHT:
            return LookBack(entrant.input, entrant.settings, self.schedule, streams, loss, self.switches)
        return Trial(entrant.input, entrant.settings, self.schedule, streams, rule, loss, points)

    def _remark_on_oracles(self, contest: Contest) -> None:
        surveyed = contest.surveyed()
        if extra := sum(found.rounds - surveyed[key].rounds for key, found in contest.hindsight.items()):
            self.remarks.append(f"the oracles are charged for {extra:+,} rounds, compared with the rules")
        if contest.kind != "label" and any(len(one.experts) > MOST_MIXED for one in surveyed.values()):
            self.remarks.append(f"the best fixed mix is sought among a stream's {MOST_MIXED:,} best experts")


@contextmanager
def open_inputs(files: Sequence[str], options: ReadOptions) -> Iterator[list[Input]]:
    """Standard input and pipes can be read only once, so they are copied."""
    if len({Path(file).resolve() for file in files}) < len(files):
        raise SettingsError("a file is given twice; its rounds would count double")
    with ExitStack() as stack:
        copies = {}
        for file in filter(None, (*files, options.outcomes)):
            if file == "-" or not Path(file).is_file():
                folder = stack.enter_context(TemporaryDirectory(prefix="streamlearn-"))
                copies[file] = f"{folder}/{Path(file).name}"
                try:
                    pipe = sys.stdin.buffer if file == "-" else stack.enter_context(open(file, "rb"))
                except OSError as error:
                    raise InputError(f"{file}: cannot be read: {error.strerror}") from None
                with open(copies[file], "wb") as copy:
                    shutil.copyfileobj(pipe, copy)
        yield [Input("standard input" if f == "-" else f, f, options).moved(copies) for f in files]
