"""`streamlearn samples`: how many examples a guarantee needs."""

import json
import math
from decimal import Decimal, InvalidOperation
from typing import Annotated

import typer

from streamlearn.cli.options import AsJson
from streamlearn.errors import SettingsError

_LARGEST_COUNT = 10**15


def samples(
    epsilon: Annotated[float, typer.Option(help="The error that may be tolerated.")],
    delta: Annotated[float, typer.Option(help="The chance that the guarantee may fail.")],
    threshold: Annotated[bool, typer.Option("--threshold", help="For a threshold on one number.")] = False,
    decision_list: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=_LARGEST_COUNT, help="For a list over N boolean features."),
    ] = None,
    unknowns: Annotated[
        bool, typer.Option("--unknowns", help="With --decision-list: cells may be unknown.")
    ] = False,
    hypotheses: Annotated[
        str | None, typer.Option(metavar="H", help="For a class of H hypotheses, such as 1000 or 1e400.")
    ] = None,
    bits: Annotated[
        int | None,
        typer.Option(metavar="S", min=0, max=_LARGEST_COUNT, help="For hypotheses written in S bits."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Tell how many examples are enough for error at most epsilon, with confidence 1 - delta."""
    from streamlearn.pac.bounds import log_decision_lists, samples_needed

    if threshold + sum(option is not None for option in (decision_list, hypotheses, bits)) != 1:
        raise SettingsError("give exactly one of --threshold, --decision-list N, --hypotheses H and --bits S")
    if unknowns and decision_list is None:
        raise SettingsError("--unknowns goes with --decision-list")
    assumption = "a hypothesis that fits them all"
    if decision_list is not None:
        log_hypotheses = log_decision_lists(decision_list, unknowns)
        assumption = f"{'' if unknowns else 'no unknown cells, '}a list that fits them all"
    elif hypotheses is not None:
        log_hypotheses = _log_of_count(hypotheses)
    elif bits is not None:
        log_hypotheses = bits * math.log(2)
    else:
        log_hypotheses = 0
        assumption = "no noise, a known direction, the smallest-positive estimate"
    needed = samples_needed(epsilon, delta, log_hypotheses)
    if as_json:
        typer.echo(json.dumps({"samples": needed}))
    else:
        typer.echo(f"{needed:,} examples: error at most {epsilon} with confidence {confidence(delta)}")
    typer.echo(f"Assumes independent examples, {assumption}.", err=as_json)


def confidence(delta: float) -> str:
    """1 - delta in exact decimals, so that it is never rounded up."""
    return f"1 - {delta}" if delta < 1e-6 else f"{(100 - 100 * Decimal(str(delta))).normalize():f}%"


def _log_of_count(text: str) -> float:
    try:
        count = Decimal(text)
        if count.is_finite() and count >= 1:
            return float(count.ln())
    except InvalidOperation:
        pass
    raise SettingsError(f"--hypotheses must be a number from 1 up, not {text!r}")
