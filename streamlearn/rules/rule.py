"""What a rule is: a few compiled functions over a `View`, and a description of the state they keep."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.messages import Kind

Floats = NDArray[np.float64]


class View(NamedTuple):
    """One stream's state and the round at hand. Vectors have one entry per expert unless noted.

    They are padded to whole lanes with experts who never wake, and whose state starts at 0.
    """

    head: Floats  # parameters and counts, indexed by the names in `layout`
    cells: Floats  # the rule's scalars; they start at 0
    rows: Floats  # the rule's state, rows × experts
    awake: Floats  # 1 or 0
    advice: Floats  # [0, i] is a number or a label's code; [k, i] a probability of label k; 0 when asleep
    weights: Floats  # 0 when asleep; normalised after `forecast`
    plain: Floats  # per label: the plain mean, or each label's count of plain votes
    forecast: Floats  # per label: our number, or each label's probability or share of the vote
    # Filled before `update`:
    losses: Floats  # 0 when asleep
    regrets: Floats  # the instant (linearised) regret against `forecast`; 0 when asleep
    published: Floats  # per label: `forecast` as it was when the round was predicted
    # Written by `forecast`, and put back before `update` as they were when the round was predicted:
    notes: Floats
    label_notes: Floats  # rows × labels; 0 for a label that has appeared since
    # Scratch that lasts from `weigh` to the `update` that follows it:
    spare: Floats  # rows × experts
    spare_labels: Floats  # rows × labels


@dataclass(frozen=True, eq=False)
class Rule:
    """An algorithm. Before each `update` the loop calls `weigh` and `forecast` on that round's advice.

    `weigh` fills `weights` from the state and `awake`, and returns what to divide them by (0 means equal
    weights). `forecast` fills `forecast`; without one it is the weighted mean or vote. Neither changes state.
    `update` gets the outcome: a number, or a label's code (negative for a label that nobody advised).
    """

    name: str
    kinds: tuple[Kind, ...]
    weigh: Callable[[View], float]
    update: Callable[[View, float], None]
    forecast: Callable[[View], None] | None = None
    draws: bool = False  # on label streams: follow one drawn expert instead of the vote
    parameters: Mapping[str, float | None] = field(default_factory=dict)  # defaults; None is tuned online
    newcomer: tuple[float, ...] = ()  # a new expert's column of `rows`
    cells: int = 0
    notes: int = 0
    label_notes: int = 0
    spare: int = 0
    spare_labels: int = 0
    # (head, rows, columns kept, number of newcomers) -> rows, where `newcomer` does not say it all
    reshape: Callable[[Floats, Floats, list[int], int], Floats] | None = None
    # (head, an expert's loss) -> the most that the regret against that expert can be, outcomes being prompt
    bound: Callable[[Floats, float], float | None] | None = None
    losses: tuple[str, ...] | None = None  # None is every loss of its kinds
    max_experts: int | None = None
    exempt: Mapping[str, str] = field(default_factory=dict)  # laws that do not apply, and why
