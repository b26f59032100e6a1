"""The losses: the value and slope of each."""

import math
from enum import IntEnum

from streamlearn.compiled import Floats, compiled, where
from streamlearn.rules.rule import Round

LOG_FLOOR = 1e-9  # real experts give probability 0 to what then happens
SMALLEST_PERCENTAGE_BASE = 1e-30


class Loss(IntEnum):
    ZERO_ONE, SQUARE, ABSOLUTE, PERCENTAGE, PINBALL, BRIER, LOG = range(7)


LOSSES = {loss.name.lower().replace("_", "-"): loss for loss in Loss}

# Every loss on numbers is curve · error² plus a price per unit over or under. The last is the slope at 0.
Shape = tuple[float, float, float, float]


@compiled
def number_shape(round: Round, outcome: float) -> Shape:
    code = int(round.loss_code)
    if code in (Loss.SQUARE, Loss.LOG):  # for the mere size of an error, the square stands in for log
        return 1.0, 0.0, 0.0, 0.0
    if code == Loss.PINBALL:
        return 0.0, 1.0 - round.quantile, round.quantile, -round.quantile
    price = 1.0 / abs(outcome) if code == Loss.PERCENTAGE else 1.0
    return 0.0, price, price, 0.0


@compiled
def number_loss(shape: Shape, error: float) -> float:
    """The loss of a prediction that is `error` above the outcome."""
    curve, over, under, _ = shape
    return curve * error * error + where(error > 0, over * error, -under * error)  # type: ignore[no-any-return]


@compiled
def number_slope(shape: Shape, error: float) -> float:
    curve, over, under, level = shape
    return 2.0 * curve * error + float(over * (error > 0) - under * (error < 0) + level * (error == 0))


@compiled
def log_loss(probability: float) -> float:
    return -math.log(max(probability, LOG_FLOOR))


@compiled
def distribution_loss(round: Round, probabilities: Floats, outcome: int) -> float:
    given = probabilities[outcome] if outcome >= 0 else 0.0
    if int(round.loss_code) == Loss.LOG:
        return log_loss(given)
    total = (1.0 - given) ** 2
    for k in range(len(probabilities)):
        total += 0.0 if k == outcome else probabilities[k] ** 2
    return total


@compiled
def distribution_slope(round: Round, probability: float, happened: bool) -> float:
    """The slope along one label's probability."""
    if int(round.loss_code) == Loss.LOG:
        return -1.0 / max(probability, LOG_FLOOR) if happened else 0.0
    return 2.0 * (probability - happened)


@compiled
def chance_loss(chance: float, outcome: float) -> float:
    """The log loss of a probability of yes."""
    return log_loss(chance if outcome else 1.0 - chance)


@compiled
def chance_slope(chance: float, outcome: float) -> float:
    return -1.0 / max(chance, LOG_FLOOR) if outcome else 1.0 / max(1.0 - chance, LOG_FLOOR)


@compiled
def slope_at(round: Round, shape: Shape, prediction: float, outcome: float) -> float:
    """For a number or a probability."""
    if int(round.loss_code) == Loss.LOG:
        return chance_slope(prediction, outcome)
    return number_slope(shape, prediction - outcome)
