"""Predict the blend's next error from its past errors, and use as much of that as has proved itself.

The proposal is a ridge regression on two signs: the latest known error, and a running mean of the errors.
Each round is fitted to the signs as they stood when it was published, so the regression finds out by itself
how much of an error survives the wait for outcomes. Under the pinball loss, an offset then moves the result
from the centre of the errors to the quantile.
"""

import math

from streamlearn.compiled import Fields, compiled, scalar
from streamlearn.rules.auto.ceiling import TINY, Ceiling, admit
from streamlearn.rules.losses import Loss
from streamlearn.rules.rule import Round

LEVEL_MEMORY, VARIANCE_MEMORY, SPREAD_MEMORY, GAIN_MEMORY, FIT_MEMORY = 0.9, 0.8, 0.95, 0.999, 0.9999
PRIOR_ROUNDS = 10.0  # the fit starts as if this many rounds had shown no pattern
FULL_EVIDENCE = 4.0  # standard errors, at which the whole of a proposal is used
NOVELTY = 1.5
LEAST_STEP = 0.01  # of the offset, so that it can follow a change


class Proposal(Fields):
    amount: float = scalar()
    latest: float = scalar()  # the signs that it was made from
    level: float = scalar()


class Correction(Ceiling):
    latest: float = scalar()
    level: float = scalar()
    variance: float = scalar()
    all_squares: float = scalar()  # of every error so far
    # The regression's sums of products:
    latest_latest: float = scalar()
    latest_level: float = scalar()
    level_level: float = scalar()
    latest_error: float = scalar()
    level_error: float = scalar()
    # The loss that the proposals would have saved:
    gain: float = scalar()
    gain_squares: float = scalar()
    # The way to the quantile:
    spread: float = scalar()  # the recent mean size of an error
    offset: float = scalar()  # in spreads
    offset_rounds: float = scalar()


@compiled
def propose(fit: Correction, proposal: Proposal) -> None:
    a, b, c = fit.latest_latest + PRIOR_ROUNDS, fit.latest_level, fit.level_level + PRIOR_ROUNDS
    of_latest = c * fit.latest_error - b * fit.level_error
    of_level = a * fit.level_error - b * fit.latest_error
    proposal.amount = (of_latest * fit.latest + of_level * fit.level) / (a * c - b * b)
    proposal.latest, proposal.level = fit.latest, fit.level


@compiled
def evidence(fit: Correction) -> float:
    """How much the proposals would have helped, in standard errors."""
    return fit.gain / math.sqrt(fit.gain_squares + TINY)


@compiled
def earned(fit: Correction, proposal: Proposal) -> float:
    """The share of a proposal that the evidence supports, plus the way to the quantile."""
    share = min(max(evidence(fit) / FULL_EVIDENCE, 0.0), 1.0)
    return share * proposal.amount + fit.offset * fit.spread


@compiled
def seek_quantile(fit: Correction, proposal: Proposal, error: float, quantile: float) -> None:
    """One step of gradient descent. It judges the current offset, or late outcomes would overshoot."""
    fit.offset_rounds += 1.0
    step = max(1.0 / math.sqrt(fit.offset_rounds), LEAST_STEP)
    fit.offset += step * (quantile - (error < earned(fit, proposal)))


@compiled
def regress(fit: Correction, proposal: Proposal, error: float, squared: bool) -> None:
    """Add a round to the regression, and to the record of its proposals."""
    latest, level, left = proposal.latest, proposal.level, error - proposal.amount
    # Rounds are weighted to count alike in calm and in storm. The signs' own size bounds their leverage.
    weight = 1.0 / max(fit.variance + (1 - VARIANCE_MEMORY) * (latest * latest + level * level), TINY)
    fit.latest_latest = FIT_MEMORY * fit.latest_latest + weight * (latest * latest)
    fit.latest_level = FIT_MEMORY * fit.latest_level + weight * (latest * level)
    fit.level_level = FIT_MEMORY * fit.level_level + weight * (level * level)
    fit.latest_error = FIT_MEMORY * fit.latest_error + weight * (latest * error)
    fit.level_error = FIT_MEMORY * fit.level_error + weight * (level * error)
    gain = weight * (error * error - left * left) if squared else math.sqrt(weight) * (abs(error) - abs(left))
    fit.gain = GAIN_MEMORY * fit.gain + gain
    fit.gain_squares = GAIN_MEMORY**2 * fit.gain_squares + gain * gain


@compiled
def learn(round: Round, fit: Correction, proposal: Proposal, full_error: float) -> None:
    """`full_error` is the outcome minus the blend."""
    if int(round.loss_code) == Loss.PINBALL and fit.spread > 0:
        seek_quantile(fit, proposal, full_error, round.quantile)
    now, past = admit(fit, abs(full_error))
    error = now * full_error
    fit.spread = SPREAD_MEMORY * past * fit.spread + (1 - SPREAD_MEMORY) * abs(error)
    fit.variance = VARIANCE_MEMORY * past * fit.variance + (1 - VARIANCE_MEMORY) * error * error
    regress(fit, proposal, error, int(round.loss_code) == Loss.SQUARE)
    # An error as large as all before it together is beyond what the fit knows: a shock may as well rebound.
    known = past * fit.all_squares
    novelty = NOVELTY * full_error * full_error / known if known > 0 else 0.0
    fit.all_squares = known + error * error
    fit.latest = error / (1.0 + novelty * novelty)
    fit.level = LEVEL_MEMORY * past * fit.level + (1 - LEVEL_MEMORY) * fit.latest
