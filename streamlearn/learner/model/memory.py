"""The numbers that the compiled loop works on, and how they grow with a stream's experts and labels."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from math import nan
from typing import Self

from streamlearn.compiled import Fields, Floats
from streamlearn.compiled.fields import Shape
from streamlearn.compiled.lanes import aligned_zeros, padded
from streamlearn.compiled.loop import NONE_DUE, ONLY_WEIGH, Account, Slot, loop_for
from streamlearn.compiled.steps import StepScores
from streamlearn.kinds.kind import Kind
from streamlearn.messages import StepSummary
from streamlearn.rules.losses import LOSSES
from streamlearn.rules.rule import NoNotes, Rule, State
from streamlearn.settings import Learning

RULES_PARTS = ("state", "mixing")  # of `Memory.by_step`


def columns_for(experts: int) -> int:
    """Up to a sixteenth to spare, so that a stream of newcomers is seldom laid out again."""
    step = 1 << max(experts.bit_length() - 5, 0)
    return padded(-(-experts // step) * step)


class Window:
    """Rounds for the loop, one to a row of `cells`: a slot, the rule's notes, and perhaps an account."""

    def __init__(self, cells: Floats, shape: Shape, rule: Rule) -> None:
        self.cells, self.shape, self._rule = cells, shape, rule
        self.slots = Slot(cells, shape)

    @classmethod
    def blank(cls, shape: Shape, rule: Rule, *rounds: int, accounts: bool = False) -> Self:
        """With everyone asleep."""
        length = cls.row_length(shape, rule) + accounts * padded(Account.size(shape))
        window = cls(aligned_zeros(*rounds, length), shape, rule)
        window.slots.advice[..., 0, :] = nan
        return window

    @staticmethod
    @lru_cache(maxsize=1024)
    def row_length(shape: Shape, rule: Rule) -> int:
        return padded(Slot.size(shape) + rule.notes.size(shape))

    def column(self, name: str) -> Floats:
        """One of a slot's numbers, in every row."""
        return self.slots.cells_of(Slot.fields[name])

    @property
    def accounts(self) -> Account:
        return Account(self.cells[..., self.row_length(self.shape, self._rule) :], self.shape)

    def take(self, rows: object) -> "Window":
        return Window(self.cells[rows], self.shape, self._rule)  # type: ignore[call-overload]

    def copy_from(self, older: Self, columns: slice | list[int] = slice(None)) -> None:
        """Take over rounds from before some experts or labels appeared: those slept, and these were at 0."""
        if (self.cells.shape, self.shape, columns) == (older.cells.shape, older.shape, slice(None)):
            self.cells[...] = older.cells
            return
        self.slots.copy_from(older.slots, columns)
        mine, theirs = (w._rule.notes(w.cells[..., Slot.size(w.shape) :], w.shape) for w in (self, older))
        mine.copy_from(theirs, columns)
        if self.accounts.cells.size and older.accounts.cells.size:
            self.accounts.copy_from(older.accounts, columns)


class Memory:
    """A `Round`, which holds the scores, the rule's state and, for curves, a record for each step."""

    def __init__(self, stream: str, method: Learning, rule: Rule, kind: Kind, lists_weights: bool) -> None:
        self.rule, self._method, self._kind = rule, method, type(kind)
        self.loop, self._furnish = loop_for(rule, type(kind)), kind.furnish
        digest = hashlib.blake2b(f"{method.seed}/{stream}".encode(errors="replace"), digest_size=8).digest()
        self._constants = {
            "draw_key": int.from_bytes(digest) >> 11,  # as many bits as a float holds
            "loss_code": LOSSES[method.loss or ""],
            "quantile": method.quantile or 0.0,
            "lists_weights": lists_weights,
        }
        self.steps = 0
        self.lay_out(0, kind.outputs())

    def lay_out(self, experts: int, outputs: int) -> None:
        """Start again from zeros."""
        self.experts, self.shape = experts, self._kind.shape(columns_for(experts), outputs)
        start = padded(self._kind.round_type.size(self.shape))
        end = start + padded(self.rule.state.size(self.shape))
        self._baselines: list[Floats] = []
        self.cells, self.by_step, record_size = (
            self._with_steps(end) if self.steps else (aligned_zeros(end), {}, 0)
        )
        self.round = round = self._kind.round_type(self.cells, self.shape)
        self.scores, self.state = round.scores, self.rule.state(self.cells[start:], self.shape)
        round.seated, round.columns, round.outputs = experts, *self.shape[:2]
        round.steps, round.record_size = self.steps, record_size
        round.row_length = Window.row_length(self.shape, self.rule)
        for name, value in self._constants.items():
            setattr(round, name, value)
        self._furnish(round)
        for name in self.rule.parameters:
            setattr(self.state, name, getattr(self._method, name) or 0.0)

    def _with_steps(self, start: int) -> tuple[Floats, dict[str, Fields], int]:
        """The cells; the parts of the steps' records, each with an axis of steps; and a record's size."""
        shape, rule, kinds_part = self.shape, self.rule, self._kind.step_type
        mixing = rule.mixer.state if rule.apart and rule.mixer else NoNotes
        first, own = start + padded(mixing.size(shape)), padded(StepScores.size(shape))
        size = padded(own + rule.apart * rule.state.size(shape) + kinds_part.size(shape))
        cells = aligned_zeros(first + self.steps * size)
        records = cells[first:].reshape(self.steps, size)
        parts = {
            "scores": StepScores(records, shape),
            "state": (rule.state if rule.apart else NoNotes)(records[:, own:], shape),
            "kind": kinds_part(records[:, size - kinds_part.size(shape) :], shape),
            "mixing": mixing(cells[start:], shape),
        }
        return cells, parts, size

    def resize(self, kept: list[int] | None, newcomers: int, outputs: int, steps: int = 0) -> None:
        """Keep these experts' columns, or all, and add fresh ones."""
        before, round, state = self.experts, self.round, self.state
        stay, columns = (before, slice(before)) if kept is None else (len(kept), kept)
        by_step, longer, self.steps = self.by_step, steps > self.steps, max(steps, self.steps)
        if (
            kept is not None
            or longer
            or self.shape != self._kind.shape(columns_for(stay + newcomers), outputs)
        ):
            self.lay_out(stay + newcomers, outputs)
            if round.joined:
                self.round.copy_from(round, columns)
                self.state.copy_from(state, columns)
                for name, part in by_step.items():
                    self.by_step[name].copy_from(part, columns)
        self.round.seated = self.experts = stay + newcomers
        self.round.joined += newcomers
        if newcomers or kept is not None:
            self.start(state, before, columns, stay)

    def start(self, old: State, before: int, kept: slice | list[int], stayed: int) -> None:
        """Give the rule's state to the experts beyond those who stayed."""
        for field in self.rule.starting_above_zero:
            self.state.cells_of(field)[..., stayed : self.experts] = field.start
        if self.rule.reseat:
            self.rule.reseat(old, self.state, before, kept, self.experts)

    def window_for(self, rounds: int, accounts: bool = False) -> Window:
        """The loop takes a power of two."""
        return Window.blank(self.shape, self.rule, 1 << (rounds - 1).bit_length(), accounts=accounts)

    def baselines(self) -> list[Floats]:
        """The cells that score the plain mean or vote."""
        if not self._baselines:
            parts = [self.round, self.by_step["scores"]] if self.steps else [self.round]
            self._baselines = [one for part in parts for name, _, one in part.leaves() if "baseline" in name]
        return self._baselines

    def weights(self, asleep: Sequence[int] = ()) -> Floats:
        """The weights, were everyone awake but these columns."""
        if self.experts > len(asleep):
            window = self.window_for(1)
            window.slots.advice[0, 0, : self.experts] = 0.0
            for column in asleep:
                window.slots.advice[0, 0, column] = nan
            self.loop(self.cells, window.cells, 0, ONLY_WEIGH, 0, 0, 1, NONE_DUE)
        return self.round.weights[: self.experts].copy()

    def step_summaries(self) -> list[StepSummary]:
        if not self.steps:
            return []
        rows = self.by_step["scores"].cells.tolist()
        return [StepSummary(int(rounds), loss, baseline) for rounds, loss, baseline in rows]

    def regret_and_bound(self) -> tuple[float, float | None]:
        """The largest regret, and what the rule's theorem allows against that expert."""
        scores, theorem = self.scores, self.rule.bound
        if not self.experts:
            return 0.0, 0.0 if theorem else None
        rival = int(scores.expert_regret[: self.experts].argmax())
        bound = theorem(self.state, self.round.joined, scores.expert_loss.item(rival)) if theorem else None
        return scores.expert_regret.item(rival), None if bound is None else bound + scores.expert_drift.item(
            rival
        )
