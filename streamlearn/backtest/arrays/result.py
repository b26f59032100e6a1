"""What `streamlearn.replay` returns. Whatever costs time is worked out when asked for, by playing again."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from msgspec import to_builtins

from streamlearn.backtest.arrays.curves import feed
from streamlearn.backtest.arrays.held_rounds import HeldRounds
from streamlearn.backtest.stated_schedule import StatedSchedule, stated
from streamlearn.backtest.table_player import TablePlayer
from streamlearn.compiled import Floats
from streamlearn.errors import InputError
from streamlearn.kinds import KINDS
from streamlearn.learner.bulk.handover import Handover
from streamlearn.learner.bulk.player import Played
from streamlearn.learner.learner import Learner
from streamlearn.messages import Summary

_ERRORS = ("rmse", "mae", "bias")
_CHART_POINTS = 256
_FRAME_STYLE = "width:100%;height:900px;border:0"


@dataclass(frozen=True)
class ReplayResult:
    predictions: Any  # one a round, in the type of the advice; missing where nobody was awake
    summary: Summary
    probabilities: Floats | None  # for distributions: rounds × labels
    quantiles: Any  # rounds × levels in the type of the advice, missing where none were published; or None
    _rounds: HeldRounds = field(repr=False)

    @property
    def schedule(self) -> StatedSchedule:
        return stated(self._rounds.schedule)

    @cached_property
    def weights(self) -> Any:
        """Rounds × experts: the weights that made each prediction. A sleeper's is 0."""
        rounds = self._rounds
        columns = {name: column for column, name in enumerate(rounds.columns.experts)}
        weights = np.zeros((len(rounds.columns), len(columns)))
        for played in self._again(rounds.player(with_weights=True)):
            rows = weights[played.row :][: len(played.slots.cells)]
            rows[:] = 0.0
            rows[:, [columns[name] for name in played.model.combiner.roster.names]] = played.weights()
            rows[np.isnan(played.slots.prediction)] = np.nan
        weights = rounds.as_given(weights).swapaxes(1, -1)  # a curve's are experts × steps
        return rounds.frame.by_expert(weights) if rounds.frame else weights

    @cached_property
    def learner(self) -> Learner:
        """Carries on from the last round. Those without an outcome are open, under their ids."""
        rounds = self._rounds
        learner = Learner(stream=rounds.stream, limits=rounds.limits, **to_builtins(rounds.settings))
        if rounds.columns.steps:
            return feed(learner, rounds.columns, rounds.schedule)
        handover = Handover(
            rounds.columns,
            rounds.round_ids(),
            rounds.limits.open_rounds,
            rounds.schedule,
            rounds.settings.votes,
        )
        for played in self._again(rounds.player()):
            handover.take(played)
        return handover.hand_to(learner)

    def scores(self) -> Any:
        """A table of the rule, the plain mean or vote, and each expert over its own rounds."""
        summary = self.summary

        def row(
            name: str, role: str, rounds: int, loss: float, of: object, prefix: str = ""
        ) -> dict[str, Any]:
            errors = {one: getattr(of, prefix + one) for one in _ERRORS if summary.rmse is not None}
            mean = loss / rounds if rounds else None
            return {"name": name, "role": role, "rounds": rounds, "mean_loss": mean, **errors}

        plain = f"plain {KINDS[summary.kind or 'number'].baseline}"
        return self._rounds.table(
            [
                row(summary.rule or "", "rule", summary.rounds, summary.loss, summary),
                row(plain, "baseline", summary.rounds, summary.baseline_loss, summary, "baseline_"),
                *(
                    row(name, "shadow" if one.shadow else "expert", one.rounds, one.loss, one)
                    for name, one in summary.experts.items()
                ),
            ]
        )

    def _repr_html_(self) -> str:
        """The report, in a frame of its own so that it and the notebook cannot reach each other."""
        from streamlearn.report import write_report

        player = self._rounds.player(_CHART_POINTS)
        for _ in self._rounds.play(player):
            pass
        summaries, traces = player.finish()
        self._check(summaries)
        with TemporaryDirectory(prefix="streamlearn-") as folder:
            write_report(
                path := Path(folder, "report.html"),
                "replay",
                summaries,
                traces,
                [f"Schedule: {self.schedule.text}."],
            )
            page = escape(path.read_text(encoding="utf-8"))
        return f'<iframe sandbox="allow-scripts" style="{_FRAME_STYLE}" srcdoc="{page}"></iframe>'

    def _again(self, player: TablePlayer) -> Iterator[Played]:
        yield from self._rounds.play(player)
        self._check(player.finish()[0])

    def _check(self, summaries: dict[str, Summary]) -> None:
        """The caller's array was not copied, which would cost as much as playing it."""
        if repr(summaries[self._rounds.stream]) != repr(self.summary):
            raise InputError(
                "the advice or the outcomes have changed since they were replayed; replay them again"
            )
