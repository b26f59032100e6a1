"""The numbers that the compiled loop works on, and how they grow with a stream's experts and labels."""

import hashlib
from math import nan
from typing import Self

from streamlearn.compiled import EXPERTS, Floats
from streamlearn.compiled.fields import Shape
from streamlearn.compiled.lanes import aligned_zeros, padded
from streamlearn.compiled.loop import ONLY_WEIGH, Slot, loop_for
from streamlearn.kinds.kind import Kind
from streamlearn.rules.losses import LOSSES
from streamlearn.rules.rule import Rule, State
from streamlearn.settings import Learning


def columns_for(experts: int) -> int:
    """Up to a sixteenth to spare, so that a stream of newcomers is seldom laid out again."""
    step = 1 << max(experts.bit_length() - 5, 0)
    return padded(-(-experts // step) * step)


class Window:
    """Rounds for the loop, one to a row of `cells`: a slot, then the rule's notes."""

    def __init__(self, cells: Floats, shape: Shape, rule: Rule) -> None:
        self.cells, self.shape, self._rule = cells, shape, rule
        self.slots = Slot(cells, shape)

    @classmethod
    def blank(cls, shape: Shape, rule: Rule, *rounds: int) -> Self:
        """With everyone asleep."""
        window = cls(aligned_zeros(*rounds, cls.row_length(shape, rule)), shape, rule)
        window.slots.advice[..., 0, :] = nan
        return window

    @staticmethod
    def row_length(shape: Shape, rule: Rule) -> int:
        return padded(Slot.size(shape) + rule.notes.size(shape))

    def take(self, rows: object) -> "Window":
        return Window(self.cells[rows], self.shape, self._rule)  # type: ignore[call-overload]

    def copy_from(self, older: Self, columns: slice | list[int] = slice(None)) -> None:
        """Take over rounds from before some experts or labels appeared: those slept, and these were at 0."""
        self.slots.copy_from(older.slots, columns)
        mine, theirs = (w._rule.notes(w.cells[..., Slot.size(w.shape) :], w.shape) for w in (self, older))
        mine.copy_from(theirs, columns)


class Memory:
    """A `Round`, which holds the scores, and the rule's state."""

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
        self.lay_out(0, kind.outputs())

    def lay_out(self, experts: int, outputs: int) -> None:
        """Start again from zeros."""
        self.experts, self.shape = experts, self._kind.shape(columns_for(experts), outputs)
        start = padded(self._kind.round_type.size(self.shape))
        self.cells = aligned_zeros(start + self.rule.state.size(self.shape))
        self.round = round = self._kind.round_type(self.cells, self.shape)
        self.scores, self.state = round.scores, self.rule.state(self.cells[start:], self.shape)
        round.seated, round.columns, round.outputs = experts, *self.shape[:2]
        for name, value in self._constants.items():
            setattr(round, name, value)
        self._furnish(round)
        for name in self.rule.parameters():
            setattr(self.state, name, getattr(self._method, name) or 0.0)

    def resize(self, kept: list[int] | None, newcomers: int, outputs: int) -> None:
        """Keep these experts' columns, or all, and add fresh ones."""
        before, round, state = self.experts, self.round, self.state
        stay, columns = (before, slice(before)) if kept is None else (len(kept), kept)
        if kept is not None or self.shape != self._kind.shape(columns_for(stay + newcomers), outputs):
            self.lay_out(stay + newcomers, outputs)
            if round.joined:
                self.round.copy_from(round, columns)
                self.state.copy_from(state, columns)
        self.round.seated = self.experts = stay + newcomers
        self.round.joined += newcomers
        if newcomers or kept is not None:
            self.start(state, before, columns, stay)

    def start(self, old: State, before: int, kept: slice | list[int], stayed: int) -> None:
        """Give the rule's state to the experts beyond those who stayed."""
        for name, field in self.state.fields.items():
            if field.start and EXPERTS in field.axes:
                getattr(self.state, name)[..., stayed : self.experts] = field.start
        if self.rule.reseat:
            self.rule.reseat(old, self.state, before, kept, self.experts)

    def weights(self) -> Floats:
        """The weights, were everyone awake."""
        if self.experts:
            window = Window.blank(self.shape, self.rule, 1)
            window.slots.advice[0, 0, : self.experts] = 0.0
            self.loop(self.cells, window.cells, 0, ONLY_WEIGH, 0, 0, 1)
        return self.round.weights[: self.experts].copy()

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
