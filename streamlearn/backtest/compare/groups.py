"""Streams that can be ranked together, what was found on them, and the ranking that follows."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal

from msgspec import Struct

from streamlearn.backtest.compare import paste
from streamlearn.backtest.compare.inputs import Input
from streamlearn.backtest.compare.jobs import Findings
from streamlearn.backtest.oracles import Hindsight
from streamlearn.kinds.kind import Kind
from streamlearn.learner.history.history import Trace
from streamlearn.messages import KindName, Summary
from streamlearn.settings import Settings

HINDSIGHT = "hindsight"  # in `left_out`, in the place of a rule's name
Role = Literal["rule", "baseline", "hindsight"]
Key = tuple[str, str]  # a file's name and a stream's


class Standing(Struct, frozen=True, omit_defaults=True):
    name: str
    role: Role
    mean_loss: float
    coverage: dict[str, float] | None = None  # a rule's, by level
    steps: list[float | None] = []  # on curves, the mean loss at each; the oracles have none


class StreamResult(Struct, frozen=True):
    file: str
    stream: str
    rounds: int
    best_expert: str | None
    best_expert_rounds: int | None  # those it was awake for
    mean_losses: dict[str, float]  # by the names in the ranking


class Comparison(Struct, frozen=True):
    """The public result, for streams of one kind and loss."""

    kind: KindName
    loss_name: str
    quantile: float | None
    rounds: int
    ranking: list[Standing]
    left_out: dict[str, str]
    winner: str | None
    toml: str | None
    flags: str | None  # None where the streams' settings differ
    streams: list[StreamResult]
    step_rounds: list[int]  # on curves, how often each step was scored


def pooled_coverage(summaries: Iterable[Summary]) -> dict[str, float] | None:
    """Each stream counts by its rounds."""
    covered: dict[str, list[tuple[float, int]]] = defaultdict(list)
    for summary in summaries:
        for level, share in (summary.coverage or {}).items():
            covered[level].append((share * summary.rounds, summary.rounds))
    sums = {
        level: list(map(math.fsum, zip(*covered[level], strict=True))) for level in sorted(covered, key=float)
    }
    return {level: hits / rounds for level, (hits, rounds) in sums.items()} or None


def summed_by_step(summaries: Iterable[Summary], figure: str) -> list[float]:
    by_stream = ([getattr(step, figure) for step in summary.steps or ()] for summary in summaries)
    return list(map(math.fsum, zip_longest(*by_stream, fillvalue=0)))


@dataclass
class FileStreams:
    """One file's streams in a group."""

    input: Input
    settings: Settings
    surveyed: dict[str, Summary]


@dataclass
class Group:
    kind: type[Kind]
    loss: str
    quantile: float | None
    files: dict[str, FileStreams] = field(default_factory=dict)  # by the file's name
    summaries: dict[str, dict[Key, Summary]] = field(default_factory=lambda: defaultdict(dict))  # by rule
    traces: dict[Key, Trace] = field(default_factory=dict)
    hindsight: dict[Key, Hindsight] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)

    def surveyed(self) -> dict[Key, Summary]:
        return {(file, name): s for file, one in self.files.items() for name, s in one.surveyed.items()}

    def rounds(self) -> int:
        return sum(summary.rounds for summary in self.surveyed().values())

    def take(self, file: str, rule: str, findings: Findings) -> None:
        if findings.left_out:
            self.left_out.setdefault(rule, findings.left_out)
        for name, summary in findings.summaries.items():
            self.summaries[rule][file, name] = summary
        self.traces |= {(file, name): trace for name, trace in findings.traces.items()}
        self.hindsight |= {(file, name): found for name, found in findings.hindsight.items()}

    def conclude(self, rules: Iterable[str], switches: int, alone: bool) -> Comparison:
        """A tie goes to the first of `rules`. `alone`: its files hold no other group's streams."""
        surveyed, totals = self.surveyed(), self._totals(rules, switches)
        rounds, step_rounds = self.rounds(), list(map(int, summed_by_step(surveyed.values(), "rounds")))
        pooled = (
            Standing(
                name,
                role,
                math.fsum(by.values()) / rounds,
                pooled_coverage(self.summaries.get(name, {}).values()),
                self._by_step(name, role, step_rounds),
            )
            for (name, role), by in totals.items()
        )
        ranking = sorted(pooled, key=lambda standing: float(f"{standing.mean_loss:.12g}"))
        winner = next((standing.name for standing in ranking if standing.role == "rule"), None)
        streams = []
        for key, summary in surveyed.items():
            best = self.hindsight[key].best_expert if key in self.hindsight else None
            awake = summary.experts[best].rounds if best in summary.experts else None
            means = {name: by[key] / summary.rounds for (name, _), by in totals.items()}
            streams.append(StreamResult(*key, summary.rounds, best, awake, means))
        toml, flags = self._to_paste(winner, alone) if winner else (None, None)
        return Comparison(
            self.kind.name,
            self.loss,
            self.quantile,
            rounds,
            ranking,
            self.left_out,
            winner,
            toml,
            flags,
            streams,
            step_rounds,
        )

    def _by_step(self, name: str, role: Role, rounds: list[int]) -> list[float | None]:
        if role == "baseline":
            totals = summed_by_step(self.surveyed().values(), "baseline_loss")
        else:
            totals = summed_by_step(self.summaries.get(name, {}).values(), "loss")
        return [total / count if count else None for total, count in zip(totals, rounds, strict=False)]

    def _totals(self, rules: Iterable[str], switches: int) -> dict[tuple[str, Role], dict[Key, float]]:
        totals: dict[tuple[str, Role], dict[Key, float]] = {
            (rule, "rule"): {key: summary.expected_loss for key, summary in self.summaries[rule].items()}
            for rule in rules
            if rule not in self.left_out
        }
        plain = f"plain {self.kind.baseline}"
        totals[plain, "baseline"] = {key: summary.baseline_loss for key, summary in self.surveyed().items()}
        if HINDSIGHT not in self.left_out:
            sequence = f"best sequence, {switches} switch{'es' * (switches != 1)}"
            found = self.hindsight.items()
            totals["best expert", "hindsight"] = {key: one.expert_loss for key, one in found}
            totals["best fixed mix", "hindsight"] = {key: one.mix_loss for key, one in found}
            totals[sequence, "hindsight"] = {key: one.sequence_loss for key, one in found}
        return totals

    def _to_paste(self, rule: str, alone: bool) -> tuple[str, str | None]:
        chosen = [
            (name, paste.settings_for(one.settings.for_stream(name).learning(), self.kind, rule, self.loss))
            for one in self.files.values()
            for name in one.surveyed
        ]
        distinct = {settings for _, settings in chosen}
        shared = distinct.pop() if len(distinct) == 1 else None
        # A stream's own section, in the user's file or in the recording, would win over the defaults.
        has_sections = any(one.settings.streams for one in self.files.values())
        if shared and alone and not has_sections:
            return paste.as_defaults(shared), paste.as_flags(shared)
        return paste.as_sections(dict(chosen)), paste.as_flags(shared) if shared else None
