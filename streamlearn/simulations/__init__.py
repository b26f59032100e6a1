"""Made-up streams, each of which shows one thing. Adding a scenario is one function and one line here."""

from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

from streamlearn.errors import SettingsError
from streamlearn.messages import Recorded
from streamlearn.simulations import adversaries, forecasters

__all__ = ["SCENARIOS", "simulate"]


class Scenario(NamedTuple):
    """A generator of rounds, with its default size and the numbers of experts it can use."""

    play: Callable[[range, int, Random], Iterator[Recorded]]
    rounds: int
    experts: int
    fewest_experts: int = 1
    most_experts: int | None = None


SCENARIOS = {
    "market": Scenario(forecasters.market, rounds=2000, experts=8),
    "perfect": Scenario(forecasters.perfect, rounds=1000, experts=16),
    "adversary": Scenario(adversaries.against_majority, rounds=1000, experts=5, fewest_experts=2),
    "load": Scenario(forecasters.load, rounds=2000, experts=6),
    "high-low": Scenario(adversaries.high_low, rounds=1000, experts=1, most_experts=1),
}


def simulate(
    scenario: str, rounds: int | None = None, experts: int | None = None, seed: int = 0
) -> Iterator[Recorded]:
    """Whole rounds, numbered from 1 and made as they are asked for. The arguments are checked at once."""
    if scenario not in SCENARIOS:
        raise SettingsError(f"there is no scenario {scenario!r}; choose from {', '.join(SCENARIOS)}")
    chosen = SCENARIOS[scenario]
    rounds = chosen.rounds if rounds is None else rounds
    experts = chosen.experts if experts is None else experts
    if rounds < 1:
        raise SettingsError(f"rounds must be at least 1, not {rounds}")
    if experts < chosen.fewest_experts:
        raise SettingsError(f"experts must be at least {chosen.fewest_experts} for {scenario}, not {experts}")
    if chosen.most_experts is not None and experts > chosen.most_experts:
        raise SettingsError(f"experts must be at most {chosen.most_experts} for {scenario}, not {experts}")
    return chosen.play(range(1, rounds + 1), experts, Random(seed))
