"""A shadow's mean advantage, with a 95% interval that holds however often one looks.

It is the asymptotic confidence sequence of Waudby-Smith and others ("Time-uniform central limit theory"),
which needs no bound on the losses. Differences of loss are correlated in time, so their variance is taken
between 32 to 63 long batches, and raised by the correlation that is left between neighbours. They are also
skewed, so the interval leaves room for a few more rounds as large as the largest.
"""

from math import expm1, hypot, log, sqrt
from operator import mul

from msgspec import Struct

from streamlearn.messages import Advantage

_MISS = 0.05
_BATCHES = 32  # at least; there is no interval before that many rounds
_HORIZON = 1_000  # rounds; the interval is at its best at about eight times this
_MOST_CORRELATION = 0.95


class Differences(Struct, gc=False):
    """Our loss less a shadow's, round after round, in constant room."""

    rounds: int = 0
    total: float = 0.0
    largest: float = 0.0
    batch_size: int = 1
    batches: list[float] = []  # their sums
    unbatched: float = 0.0
    variance: float = 0.0  # that each round adds to a long sum

    def add(self, difference: float) -> None:
        self.rounds += 1
        self.total += difference
        self.unbatched += difference
        self.largest = max(self.largest, abs(difference))
        if self.rounds % self.batch_size == 0:
            self._close_batch()

    def _close_batch(self) -> None:
        self.batches.append(self.unbatched)
        self.unbatched = 0.0
        if len(sums := self.batches) == 2 * _BATCHES:
            self.batches = sums = [one + other for one, other in zip(sums[::2], sums[1::2], strict=True)]
            self.batch_size *= 2
        if (count := len(sums)) >= _BATCHES:
            offsets = [one - self.total / count for one in sums]
            squares = sum(map(mul, offsets, offsets))
            # So few batches understate their correlation.
            echo = sum(map(mul, offsets, offsets[1:])) / (squares or 1.0) + 2 / count
            echo = min(max(echo, 0.0), _MOST_CORRELATION)
            self.variance = squares / (count - 1) / self.batch_size * (1 + echo) / (1 - echo)

    def advantage(self, surprise: float = 0.0) -> Advantage:
        """`surprise` is a difference that one round can bring, though none may have yet."""
        rounds, freedom = self.rounds, len(self.batches) - 1
        mean = self.total / rounds if rounds else 0.0
        if rounds < _BATCHES:
            return Advantage(mean, None, None)
        caution = log((1 + rounds / _HORIZON) / _MISS**2)
        z_squared = (1 + _HORIZON / rounds) * caution
        t_squared = freedom * expm1(z_squared / freedom)  # since the variance is only an estimate
        latest = self.unbatched - mean * (rounds % self.batch_size)
        usual = sqrt((self.variance * rounds + latest * latest) * t_squared)
        radius = hypot(usual, max(self.largest, surprise) * caution) / rounds
        return Advantage(mean, mean - radius, mean + radius)
