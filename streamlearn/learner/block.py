"""Many rounds as columns: the form in which tables and arrays reach a learner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn.messages import Value


@dataclass(frozen=True)
class Block:
    """Rounds in order. NaN is a sleeper in `advice`, and no outcome in `outcomes`.

    Cells are the numbers themselves or, when there are `spellings`, positions in that list.
    """

    experts: Sequence[str]
    advice: NDArray[Any]  # rounds × experts (× labels, for distributions), in any memory order
    outcomes: NDArray[np.float64]
    spellings: Sequence[Value] | None = None
    decimal: bool = True  # False when the numbers were written without a decimal point

    def __len__(self) -> int:
        return len(self.outcomes)

    def take(self, rows: slice | NDArray[np.integer]) -> Self:
        return replace(self, advice=self.advice[rows], outcomes=self.outcomes[rows])
