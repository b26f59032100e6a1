"""What a rule is: a few compiled functions of the round at hand and of a state that the rule declares."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from streamlearn.compiled import EXPERTS, OUTPUTS, WIDTH, Fields, Floats, array, group, scalar
from streamlearn.compiled.fields import Field

RECENT_ROUNDS = 100


class Scores(Fields):
    """Totals over the scored rounds, and rings of the most recent ones."""

    predictions: float = scalar()
    rounds: float = scalar()
    unscored: float = scalar()
    unknown_outcomes: float = scalar()
    loss: float = scalar()
    expected_loss: float = scalar()
    baseline_loss: float = scalar()
    worst_loss: float = scalar()
    recent_loss: Floats = array(RECENT_ROUNDS)
    recent_baseline_loss: Floats = array(RECENT_ROUNDS)
    recent_predictions: Floats = array(RECENT_ROUNDS)
    recent_outcomes: Floats = array(RECENT_ROUNDS)
    expert_rounds: Floats = array(EXPERTS)
    expert_loss: Floats = array(EXPERTS)
    expert_regret: Floats = array(EXPERTS)
    expert_drift: Floats = array(EXPERTS)  # published loss, less that of the weights when the outcome came


class Round(Fields):
    """The round at hand. The experts are padded with some who never wake, and whose state starts at 0.

    A forecast has one output for a number, and else one for each label or level.
    """

    awake: Floats = array(EXPERTS, kept=False)  # 1 or 0
    advice: Floats = array(WIDTH, EXPERTS, kept=False)  # 0 when asleep; a label is its code
    weights: Floats = array(EXPERTS, kept=False)  # 0 when asleep; normalised after `forecast`
    plain: Floats = array(OUTPUTS, kept=False)  # the plain mean, or each label's count of votes
    forecast: Floats = array(OUTPUTS, kept=False)  # our number, or each label's probability or share
    correction: float = scalar(kept=False)  # what the rule added to its blend of the advice, if anything
    # Filled before `update`, and 0 for sleepers:
    losses: Floats = array(EXPERTS, kept=False)
    regrets: Floats = array(EXPERTS, kept=False)  # the instant (linearised) regret against `forecast`
    # About the stream:
    scores: Scores = group(Scores)
    joined: float = scalar()  # the experts that ever joined
    seated: float = scalar(kept=False)  # those of them not retired
    loss_code: float = scalar(kept=False)
    quantile: float = scalar(kept=False)
    steps: float = scalar(kept=False)  # of the longest curve; 0 unless the rounds are curves
    # For the loop alone:
    columns: float = scalar(kept=False)  # the experts with their padding
    outputs: float = scalar(kept=False)
    row_length: float = scalar(kept=False)  # of a window; a longer row ends with an account
    draw_key: float = scalar(kept=False)
    lists_weights: float = scalar(kept=False)
    record_size: float = scalar(kept=False)  # of each step's record
    rank: Floats = array(OUTPUTS, kept=False)  # a tie goes to the output of the lowest rank
    by_name: Floats = array(EXPERTS, kept=False)  # the columns, sorted by their experts' names
    weights_by_name: Floats = array(EXPERTS, kept=False)

    def recent(self, ring: Floats) -> Floats:
        """One of the scores' rings, oldest first."""
        rounds = int(self.scores.rounds)
        return np.roll(ring, -rounds) if rounds > RECENT_ROUNDS else ring[:rounds].copy()


class NoNotes(Fields):
    pass


class State(Fields):
    """What a rule keeps. `notes` are written by `forecast`, and put back before that round's `update`."""

    notes: Any = group(NoNotes, kept=False)


class Said(Fields):
    """One step's forecast from the state that all steps share, and from the step's own."""

    shared: Floats = array(WIDTH)
    apart: Floats = array(WIDTH)


class Mixer(NamedTuple):
    """How a rule that runs apart for each step of a curve makes one forecast of the two."""

    state: type[Fields]  # with `said` and `shared_weights`, which the loop fills
    mix: Callable[[Round, Any, float], None]  # into the step's own `forecast`, and `weights` with this total
    learn: Callable[[Round, Any, Any, float], None]  # with `slope` and the outcome
    # Of the loss along an output, at a value, for an outcome:
    slope: Callable[[Any, int, float, float], float]


@dataclass(frozen=True, eq=False)
class Rule:
    """An algorithm. Before each `update` the loop calls `weigh` and `forecast` on that round's advice.

    `weigh` fills `weights` from the state and `awake`, and returns what to divide them by (0 means equal
    weights). `forecast` fills `forecast`; without one it is the weighted mean or vote. Neither changes what
    is kept. `update` gets the outcome: a number, or a label's code (negative for one that nobody advised).
    """

    name: str
    kinds: tuple[str, ...]
    state: type[State]
    weigh: Callable[[Round, Any], float]
    update: Callable[[Round, Any, float], None]
    forecast: Callable[[Round, Any], None] | None = None
    version: int = 1  # raise it with any change to the state or its meaning; stored streams then relearn
    draws: bool = False  # on label streams: follow one drawn expert instead of the vote
    # (state before, state after, experts before, columns kept, experts after), where `start` is not enough
    reseat: Callable[[Any, Any, int, Any, int], None] | None = None
    # (state, experts that ever joined, an expert's loss) -> the most regret against it, outcomes being prompt
    bound: Callable[[Any, float, float], float | None] | None = None
    losses: tuple[str, ...] | None = None  # None is every loss of its kinds
    max_experts: int | None = None
    exempt: Mapping[str, str] = field(default_factory=dict)  # laws that do not apply, and why
    mixer: Mixer | None = None
    apart: bool = False  # set by `for_curves`

    @cached_property
    def notes(self) -> type[Fields]:
        own = self.state.fields["notes"].of or NoNotes
        both = {"shared": group(own), "apart": group(own), "said": group(Said)}
        return type("BothNotes", (Fields,), both) if self.apart else own

    @cached_property
    def for_curves(self) -> "Rule":
        """Without a mixer, all the steps share one state."""
        return replace(self, apart=True) if self.mixer else self

    @cached_property
    def starting_above_zero(self) -> list[Field]:
        """The arrays in which a newcomer does."""
        return [one for one in self.state.fields.values() if one.start and EXPERTS in one.axes]

    @cached_property
    def parameters(self) -> dict[str, float | None]:
        """With their defaults."""
        return {name: one.start for name, one in self.state.fields.items() if one.is_parameter}
