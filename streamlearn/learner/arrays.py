"""The arrays that the compiled loop works on, and how they grow with experts and labels."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from streamlearn.messages import Kind
from streamlearn.rules import layout as at
from streamlearn.rules.kernel import ONLY_WEIGH, kernel_for
from streamlearn.rules.lanes import aligned_zeros, padded
from streamlearn.rules.losses import LOSSES
from streamlearn.rules.rule import Floats, Rule
from streamlearn.settings import Learning


@dataclass(slots=True)
class Window:
    """A ring of rounds; see `rules/kernel.py`."""

    advice: Floats  # rounds × width × experts
    outcomes: Floats
    tickets: Floats

    def take(self, slots: NDArray[np.intp]) -> "Window":
        return Window(self.advice[slots], self.outcomes[slots], self.tickets[slots])

    def put(self, slots: NDArray[np.intp], rounds: Self) -> None:
        self.advice[slots], self.outcomes[slots], self.tickets[slots] = (
            rounds.advice,
            rounds.outcomes,
            rounds.tickets,
        )

    def copy_from(self, older: Self) -> None:
        """Take over rounds from before some experts or labels appeared: those slept, and these were at 0."""
        _, width, experts = older.advice.shape
        self.advice[:, :, :experts] = 0.0
        self.advice[:, :, experts:] = np.nan
        self.advice[:, :width, :experts] = older.advice
        self.outcomes[:] = older.outcomes
        self.tickets[:] = 0.0
        self.tickets[:, : older.tickets.shape[1]] = older.tickets


class Arrays:
    def __init__(self, rule: Rule, kind: Kind, recipe: Learning, stream: str) -> None:
        self.rule = rule
        self.kind = kind
        self.head = np.zeros(at.CELLS + rule.cells + rule.notes)
        parameters = (recipe.epsilon, recipe.eta, recipe.alpha, recipe.penalty, recipe.quantile)
        self.head[at.EPSILON : at.QUANTILE + 1] = [value or 0.0 for value in parameters]
        self.head[at.LOSS_CODE] = LOSSES[recipe.loss or ""][1]
        digest = hashlib.blake2b(f"{recipe.seed}/{stream}".encode(), digest_size=8).digest()
        self.head[at.DRAW_KEY] = int.from_bytes(digest) >> 11  # as many bits as a float holds
        self.seat(np.zeros((at.RULE_ROWS + len(rule.newcomer), 0)))
        self.first_forecast = at.TICKET_NOTES + rule.notes
        self.forecast_step = 1 + rule.label_notes
        self.fit([], [])

    def seat(self, columns: Floats) -> None:
        rows, experts = columns.shape
        self._table = aligned_zeros(rows, padded(experts))
        self.experts = self._table[:, :experts]
        self.experts[:] = columns
        self.head[at.SEATED] = experts

    def fit(self, names: list[str], label_ranks: list[int]) -> None:
        """Size the scratch space to these experts and labels."""
        rule, ranks = self.rule, [0] if self.kind == "number" else label_ranks
        self.experts[at.BY_NAME] = sorted(range(len(names)), key=names.__getitem__)
        self.labels = np.zeros((at.LABEL_NOTES + rule.label_notes + rule.spare_labels, len(ranks)))
        self.labels[at.RANK] = ranks
        self.width = max(len(ranks), 1) if self.kind == "distribution" else 1
        self.work = aligned_zeros(at.SPARE_ROWS + rule.spare + self.width, padded(len(names)))

    def reshape(self, kept: list[int], newcomers: int) -> None:
        """Keep these experts' columns, and add fresh ones."""
        rule, old = self.rule, self.experts
        if rule.reshape:
            rows = rule.reshape(self.head, old[at.RULE_ROWS :], kept, newcomers)
        else:
            fresh = np.repeat(np.array(rule.newcomer)[:, None], newcomers, axis=1)
            rows = np.concatenate([old[at.RULE_ROWS :, kept], fresh], axis=1)
        self.seat(np.zeros((at.RULE_ROWS + len(rows), len(kept) + newcomers)))
        self.experts[: at.RULE_ROWS, : len(kept)] = old[: at.RULE_ROWS, kept]
        self.experts[at.RULE_ROWS :] = rows
        self.head[at.JOINED] += newcomers

    def window(self, rounds: int) -> Window:
        ticket = self.first_forecast + self.labels.shape[1] * self.forecast_step
        advice = aligned_zeros(rounds, self.width, self._table.shape[1])
        advice[:, :, self.experts.shape[1] :] = np.nan
        return Window(advice, np.zeros(rounds), np.zeros((rounds, ticket)))

    def labels_in(self, ticket_length: int) -> int:
        return (ticket_length - self.first_forecast) // self.forecast_step

    def arguments(self, window: Window) -> tuple[Floats, Floats, Floats, Floats, Floats, Floats, Floats]:
        return self.head, self._table, self.work, self.labels, window.advice, window.outcomes, window.tickets

    def play(self, window: Window, predicted: int, stop: int, learnt: int, delay: int, block: int) -> int:
        return kernel_for(self.rule, self.kind)(
            *self.arguments(window), predicted, stop, learnt, delay, block
        )

    def weights(self) -> Floats:
        """The weights, were everyone awake."""
        if self.experts.shape[1]:
            self.play(self.window(1), 0, ONLY_WEIGH, 0, 0, 1)
        weights: Floats = self.work[at.WEIGHTS, : self.experts.shape[1]].copy()
        return weights

    def recent(self) -> Floats:
        """The last scored rounds, oldest first; the columns are the `RING_` names of the layout."""
        ring, rounds = self.head[at.RING : at.CELLS].reshape(-1, at.RING_WIDTH), int(self.head[at.ROUNDS])
        if rounds <= at.RING_ROUNDS:
            return ring[:rounds]
        cut = rounds % at.RING_ROUNDS
        return np.concatenate([ring[cut:], ring[:cut]])

    def regret_and_bound(self) -> tuple[float, float | None]:
        """The largest regret, and what the rule's theorem allows against that expert."""
        if not self.experts.shape[1]:
            return 0.0, 0.0 if self.rule.bound else None
        rival = self.experts[:, self.experts[at.EXPERT_REGRET].argmax()].tolist()
        bound = self.rule.bound(self.head, rival[at.EXPERT_LOSS]) if self.rule.bound else None
        return rival[at.EXPERT_REGRET], None if bound is None else bound + rival[at.DRIFT]
