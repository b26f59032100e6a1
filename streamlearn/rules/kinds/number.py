"""Number streams: the forecast is a weighted mean."""

import math

from streamlearn.rules.jit import compiled
from streamlearn.rules.layout import LOSS_CODE, Loss
from streamlearn.rules.losses import SMALLEST_PERCENTAGE_BASE, number_loss, number_shape, number_slope
from streamlearn.rules.rule import Floats, View


@compiled
def weighted_mean(values: Floats, weights: Floats) -> float:
    """Kept within the values that have weight, so that experts who agree are followed to the last bit."""
    total, mass, low, high = 0.0, 0.0, math.inf, -math.inf
    for i in range(len(values)):
        value, weight = values[i], weights[i]
        total += weight * value
        mass += weight
        low = min(low, value if weight > 0 else math.inf)
        high = max(high, value if weight > 0 else -math.inf)
    return min(max(total / mass, low), high)


@compiled
def pool(view: View, weights: Floats, out: Floats) -> None:
    out[0] = weighted_mean(view.advice[0], weights)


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
    values = view.advice[0]
    for i in range(len(values)):
        view.losses[i] = view.awake[i] * number_loss(shape, values[i] - outcome)
        view.regrets[i] = view.awake[i] * slope * (current - values[i])
    loss = number_loss(shape, prediction - outcome)
    baseline = number_loss(shape, view.plain[0] - outcome)
    return loss, loss, baseline, loss - number_loss(shape, current - outcome)
