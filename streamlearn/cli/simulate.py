"""`streamlearn simulate`: a made-up recording on standard output."""

import sys
from typing import Annotated

import typer


def simulate(
    scenario: Annotated[str, typer.Argument(help="market, perfect, adversary, load or high-low.")],
    rounds: Annotated[int | None, typer.Option(help="How many rounds; each scenario has a default.")] = None,
    experts: Annotated[int | None, typer.Option(help="How many experts; likewise.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same recording.")] = 0,
) -> None:
    """Write a made-up recording to standard output.

    market: experts of differing skill call up or down, and the best one changes midway.

    perfect: one expert never errs, as halving needs.

    adversary: the stream on which wm is wrong in every round.

    load: forecasts of electricity load, as numbers.

    high-low: an adversary makes the online threshold learner wrong in every round.
    """
    import msgspec

    from streamlearn import simulations

    encoder = msgspec.json.Encoder()
    for recorded in simulations.simulate(scenario, rounds, experts, seed):
        sys.stdout.buffer.write(encoder.encode(recorded) + b"\n")
    sys.stdout.buffer.flush()
