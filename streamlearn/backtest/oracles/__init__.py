"""The oracles of hindsight: what one could have scored on a stream, knowing every outcome beforehand.

An expert that sleeps is taken to say what the plain mean or vote said. So every oracle answers for every
round, as the rules must, and an expert that is perfect on three rounds gains on those three alone.
"""

from dataclasses import dataclass

import numpy as np

from streamlearn.backtest.oracles.mix import best_weights
from streamlearn.backtest.oracles.rounds import StreamRounds
from streamlearn.backtest.oracles.scoring import Scorer, filled_batches

MOST_MIXED = 1_000  # the search for a mix is quadratic in the experts


@dataclass(frozen=True)
class Hindsight:
    """Losses are totals."""

    rounds: int
    best_expert: str
    expert_loss: float
    mix_loss: float
    sequence_loss: float


def look_back(rounds: StreamRounds, switches: int) -> Hindsight:
    scorer = Scorer(rounds, len(rounds.experts), min(switches, rounds.count))
    for advice, outcomes in rounds.batches():
        scorer.score(advice, outcomes)
    totals = scorer.paths[0]
    expert_loss, best_expert = min(zip(totals.tolist(), rounds.experts, strict=True))
    # To mix labels is to draw an expert, and the expected loss of that is least with all on the best one.
    mix_loss = expert_loss
    if not rounds.kind.drawn and len(totals) > 1 and expert_loss > 0:
        columns = np.sort(np.argsort(totals, kind="stable")[:MOST_MIXED])
        weights = np.zeros(len(totals))
        weights[columns] = best_weights(rounds, columns, totals[columns])
        mixed = Scorer(rounds, experts=1)
        for advice, outcomes, _ in filled_batches(rounds):
            mixed.score((advice @ weights)[:, :, None], outcomes)
        # The last digits depend on the machine's linear algebra.
        mix_loss = min(float(f"{mixed.paths[0, 0]:.10g}"), expert_loss, scorer.scores.baseline_loss)
    return Hindsight(int(scorer.scores.rounds), best_expert, expert_loss, mix_loss, float(scorer.paths.min()))
