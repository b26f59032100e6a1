"""Distribution streams: the forecast is a mixture, and the prediction its likeliest label."""

from streamlearn.rules.jit import compiled
from streamlearn.rules.kinds.label import decide, scorable
from streamlearn.rules.kinds.number import weighted_mean
from streamlearn.rules.lanes import wide
from streamlearn.rules.layout import LOSS_CODE, Loss
from streamlearn.rules.losses import distribution_loss, distribution_slope, log_loss
from streamlearn.rules.rule import Floats, View

__all__ = ["decide", "forecast", "judge", "pool", "scorable"]


@compiled
def pool(view: View, weights: Floats, out: Floats) -> None:
    for k in range(len(out)):
        out[k] = weighted_mean(wide(view.advice[k]), wide(weights))


@compiled
def forecast(view: View) -> None:
    pool(view, view.weights, view.forecast)


@compiled
def judge(
    view: View, outcome: float, prediction: float, draws: bool, rank: Floats
) -> tuple[float, float, float, float]:
    y = int(outcome)
    experts = len(view.awake)
    for i in range(experts):
        view.losses[i] = 0.0 if y >= 0 else view.awake[i]
        view.regrets[i] = 0.0
    for k in range(len(view.forecast)):
        current, given = view.forecast[k], view.advice[k]
        slope = distribution_slope(view.head, current, k == y)
        for i in range(experts):
            view.losses[i] += view.awake[i] * (given[i] - (k == y)) ** 2
            view.regrets[i] += view.awake[i] * slope * (current - given[i])
    if int(view.head[LOSS_CODE]) == Loss.LOG:
        for i in range(experts):
            view.losses[i] = view.awake[i] * log_loss(view.advice[y, i] if y >= 0 else 0.0)
    loss = distribution_loss(view.head, view.published, y)
    baseline = distribution_loss(view.head, view.plain, y)
    return loss, loss, baseline, loss - distribution_loss(view.head, view.forecast, y)
