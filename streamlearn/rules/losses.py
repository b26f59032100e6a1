"""The losses: which kind each serves, and its value and slope."""

import math

from streamlearn.messages import Kind
from streamlearn.rules.jit import compiled
from streamlearn.rules.layout import LOSS_CODE, QUANTILE, Loss
from streamlearn.rules.rule import Floats

LOG_FLOOR = 1e-9  # real experts give probability 0 to what then happens
SMALLEST_PERCENTAGE_BASE = 1e-30

LOSSES: dict[str, tuple[Kind, Loss]] = {
    "zero-one": ("label", Loss.ZERO_ONE),
    "square": ("number", Loss.SQUARE),
    "absolute": ("number", Loss.ABSOLUTE),
    "percentage": ("number", Loss.PERCENTAGE),
    "pinball": ("number", Loss.PINBALL),
    "brier": ("distribution", Loss.BRIER),
    "log": ("distribution", Loss.LOG),
}

# Every loss on numbers is curve · error² plus a price per unit over or under. The last is the slope at 0.
Shape = tuple[float, float, float, float]


@compiled
def number_shape(head: Floats, outcome: float) -> Shape:
    code = int(head[LOSS_CODE])
    if code == Loss.SQUARE:
        return 1.0, 0.0, 0.0, 0.0
    if code == Loss.PINBALL:
        return 0.0, 1.0 - head[QUANTILE], head[QUANTILE], -head[QUANTILE]
    price = 1.0 / abs(outcome) if code == Loss.PERCENTAGE else 1.0
    return 0.0, price, price, 0.0


@compiled
def number_loss(shape: Shape, error: float) -> float:
    """The loss of a prediction that is `error` above the outcome."""
    curve, over, under, _ = shape
    return curve * error * error + max(over * error, -under * error)


@compiled
def number_slope(shape: Shape, error: float) -> float:
    curve, over, under, level = shape
    return 2.0 * curve * error + float(over * (error > 0) - under * (error < 0) + level * (error == 0))


@compiled
def log_loss(probability: float) -> float:
    return -math.log(max(probability, LOG_FLOOR))


@compiled
def distribution_loss(head: Floats, probabilities: Floats, outcome: int) -> float:
    given = probabilities[outcome] if outcome >= 0 else 0.0
    if int(head[LOSS_CODE]) == Loss.LOG:
        return log_loss(given)
    total = (1.0 - given) ** 2
    for k in range(len(probabilities)):
        total += 0.0 if k == outcome else probabilities[k] ** 2
    return total


@compiled
def distribution_slope(head: Floats, probability: float, happened: bool) -> float:
    """The slope along one label's probability."""
    if int(head[LOSS_CODE]) == Loss.LOG:
        return -1.0 / max(probability, LOG_FLOOR) if happened else 0.0
    return 2.0 * (probability - happened)
