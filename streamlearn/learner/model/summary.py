"""A model's scores as the public summary."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from streamlearn.messages import ExpertSummary, Summary

if TYPE_CHECKING:
    from streamlearn.learner.model.model import Model


def summarise(model: "Model", pending: int) -> Summary:
    memory, scores, names = model.memory, model.memory.scores, model.combiner.roster.names
    count: Callable[[float], float] = int if model.kind.counts_mistakes else float
    columns = model.weights(), scores.expert_rounds, scores.expert_loss, scores.expert_regret
    weights, rounds, losses, regrets = (column.tolist() for column in columns)
    figures, more = model.kind.figures(memory.round, memory.experts)
    usual = zip(weights, map(int, rounds), map(count, losses), regrets, strict=False)
    standings = (ExpertSummary(*first, *rest) for first, rest in zip(usual, more, strict=True))
    regret, bound = memory.regret_and_bound()
    return Summary(
        kind=model.kind.name,
        rule=model.method.rule,
        loss_name=model.method.loss,
        rounds=int(scores.rounds),
        pending=pending,
        unscored=int(scores.unscored),
        unknown_outcomes=int(scores.unknown_outcomes),
        loss=count(scores.loss),
        expected_loss=scores.expected_loss,
        baseline_loss=scores.baseline_loss,
        regret=regret,
        regret_bound=bound,
        experts=dict(zip(names, standings, strict=True)) | model.shadows.summaries(model.kind),
        worst_loss=scores.worst_loss,
        coverage=model.kind.calibration(memory.round).coverage,
        unmatched_outcomes=model.unmatched_outcomes,
        steps=memory.step_summaries() if model.curves else None,
        **figures,
    )
