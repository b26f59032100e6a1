"""`streamlearn.compare`: one stream in memory under every rule that fits, ranked as the command ranks."""

from collections.abc import Sequence
from dataclasses import replace
from tempfile import TemporaryFile
from typing import Any

from streamlearn.backtest.arrays.held_rounds import hold, log
from streamlearn.backtest.arrays.replay import play
from streamlearn.backtest.compare.groups import HINDSIGHT, FileStreams, Group
from streamlearn.backtest.compare.inputs import Input
from streamlearn.backtest.compare.jobs import Findings, under
from streamlearn.backtest.oracles import look_back
from streamlearn.backtest.oracles.reading import Collector
from streamlearn.errors import InputError, SettingsError
from streamlearn.kinds import KINDS
from streamlearn.learner.bulk.schedule import Schedule, Span
from streamlearn.learner.learner import learning
from streamlearn.learner.model.method import method_for
from streamlearn.recordings.options import ReadOptions
from streamlearn.settings import Limits, Settings


def compare(
    advice: Any,
    outcomes: Any,
    *,
    switches: int = 1,
    delay: Span = 0,
    block: Span = 1,
    labels: Sequence[Any] | None = None,
    stream: str = "default",
    limits: Limits | None = None,
    **settings: Any,
) -> Any:
    """A table of the rules, the baseline and the oracles of hindsight, the least mean loss first.

    It takes what `replay` takes. The best sequence may change expert `switches` times.
    """
    if not 0 <= switches <= 1000:
        raise SettingsError("switches is a number from 0 to 1000")
    chosen = learning(settings)
    rounds = hold(advice, outcomes, labels, stream, chosen, limits, Schedule.given(delay, block))
    survey = play(rounds).summary
    if not (survey.rounds and survey.kind and survey.loss_name):
        raise InputError("no round has both advice and an outcome, so there is nothing to compare")
    kind, loss, given = KINDS[survey.kind], survey.loss_name, Settings().overridden(chosen)
    group = Group(kind, loss, method_for(chosen, kind).quantile)
    group.files[""] = FileStreams(Input("", "", ReadOptions()), given, {stream: survey})
    rules = []
    for rule in kind.rules(loss):
        if rule.max_experts and len(survey.experts) > rule.max_experts:
            log.warning("%s is left out: it takes at most %d experts", rule.name, rule.max_experts)
        elif chosen.rule in (None, rule.name):
            trial = replace(
                rounds, settings=under(given, rule.name, kind.name, loss).for_stream(stream).learning()
            )
            for _ in trial.play(player := trial.player()):
                pass
            group.take("", rule.name, Findings(player.finish()[0]))
            rules.append(rule.name)
    with TemporaryFile() as file:
        collector, player = Collector(given, kind, file), rounds.player()
        for _ in player.passes():
            collector.reset()
            for played in player.play(stream, rounds.columns, lambda row, remark: None):
                collector.played(stream, played)
        group.take(
            "", HINDSIGHT, Findings(hindsight={stream: look_back(collector.finish()[stream], switches)})
        )
    errors = {rule: (one.rmse, one.mae) for rule in rules for one in group.summaries[rule].values()}
    errors[f"plain {kind.baseline}"] = survey.baseline_rmse, survey.baseline_mae
    return rounds.table(
        [
            {"name": one.name, "role": one.role, "mean_loss": one.mean_loss}
            | (
                {}
                if survey.rmse is None
                else dict(zip(("rmse", "mae"), errors.get(one.name, (None, None)), strict=True))
            )
            | {f"coverage_q{level}": (one.coverage or {}).get(level) for level in survey.coverage or ()}
            | {f"step_{at}": one.steps[at] if one.steps else None for at in range(len(survey.steps or ()))}
            for one in group.conclude(rules, switches, alone=True).ranking
        ]
    )
