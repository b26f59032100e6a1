"""Number streams: the forecast is a weighted mean."""

import math

from streamlearn.rules.jit import compiled
from streamlearn.rules.lanes import add_up, highest, lowest, where, wide
from streamlearn.rules.layout import LOSS_CODE, Loss
from streamlearn.rules.losses import SMALLEST_PERCENTAGE_BASE, number_loss, number_shape, number_slope
from streamlearn.rules.rule import Floats, View


@compiled
def weighted_mean(values: Floats, weights: Floats) -> float:
    """Of floats or lanes. Kept within the values with weight, so experts who agree are followed exactly."""
    total, mass, low, high = 0.0, 0.0, math.inf, -math.inf
    for i in range(len(values)):
        value, weight = values[i], weights[i]
        total += weight * value
        mass += weight
        low = min(low, where(weight > 0, value, math.inf))
        high = max(high, where(weight > 0, value, -math.inf))
    return min(max(add_up(total) / add_up(mass), lowest(low)), highest(high))


@compiled
def pool(view: View, weights: Floats, out: Floats) -> None:
    out[0] = weighted_mean(wide(view.advice[0]), wide(weights))


@compiled
def forecast(view: View) -> None:
    pool(view, view.weights, view.forecast)


@compiled
def decide(view: View, rank: Floats) -> float:
    return float(view.forecast[0])


@compiled
def scorable(view: View, outcome: float) -> bool:
    return int(view.head[LOSS_CODE]) != Loss.PERCENTAGE or abs(outcome) >= SMALLEST_PERCENTAGE_BASE


@compiled
def judge(
    view: View, outcome: float, prediction: float, draws: bool, rank: Floats
) -> tuple[float, float, float, float]:
    shape = number_shape(view.head, outcome)
    current = view.forecast[0]
    slope = number_slope(shape, current - outcome)
    values, awake, losses, regrets = (
        wide(view.advice[0]),
        wide(view.awake),
        wide(view.losses),
        wide(view.regrets),
    )
    for i in range(len(values)):
        losses[i] = awake[i] * number_loss(shape, values[i] - outcome)
        regrets[i] = awake[i] * (current - values[i]) * slope
    loss = number_loss(shape, prediction - outcome)
    baseline = number_loss(shape, view.plain[0] - outcome)
    return loss, loss, baseline, loss - number_loss(shape, current - outcome)
