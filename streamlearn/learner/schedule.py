"""When a backtest reveals its outcomes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamlearn.errors import SettingsError


@dataclass(frozen=True)
class Schedule:
    """Each outcome comes after `delay` more rounds are predicted, and outcomes come `block` at a time."""

    delay: int = 0
    block: int = 1

    def __post_init__(self) -> None:
        if not 0 <= self.delay < 2**40 or not 1 <= self.block < 2**40:
            raise SettingsError("delay is a number of rounds from 0, and block one from 1")

    def revealed(self, predicted: int) -> int:
        """How many outcomes are known once this many rounds are predicted."""
        return max(predicted - self.delay, 0) // self.block * self.block

    def revealed_before(self, rounds: NDArray[np.int64]) -> NDArray[np.int64]:
        """The same for many rounds, counted from 0."""
        due: NDArray[np.int64] = np.maximum(rounds - self.delay, 0)
        return due - due % self.block
