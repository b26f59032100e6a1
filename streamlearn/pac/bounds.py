"""How many examples buy how much certainty. Class sizes are logarithms throughout, so nothing overflows."""

import math

import numpy as np

from streamlearn.errors import SettingsError


def check_share(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise SettingsError(f"{name} must be above 0 and below 1, not {value}")


def samples_needed(epsilon: float, delta: float, log_hypotheses: float = 0) -> int:
    """Examples after which any hypothesis that fits them errs at most epsilon, with confidence 1 - delta."""
    check_share("epsilon", epsilon)
    check_share("delta", delta)
    samples = (log_hypotheses - math.log(delta)) / epsilon
    if not math.isfinite(samples):
        raise SettingsError("that needs more than 1e308 examples; raise epsilon")
    return math.ceil(samples)


def log_decision_lists(features: int, unknowns: bool = False) -> float:
    """ln H for lists over boolean features. With unknown cells, a feature can be tested twice."""
    orders = math.log(2) + math.lgamma(2 * features + 1) if unknowns else math.lgamma(features + 1)
    return orders + features * math.log(4)


def decision_list_epsilon(
    examples: int, delta: float, *, features: int, unknowns: bool, columns: int, categories: int
) -> float:
    """The error certified for a list that fits every example. `categories` of the features are such values.

    The sample decides which class is counted, so delta must cover them all together.

    From two features up, the distinct lists number under 0.44 H without unknown cells and under 0.40 H with
    them, so the two cases together spend 0.84 delta.

    The values of a categorical column are read from the sample. Each is named by a column and an example,
    and that example is no longer evidence. Over all sets of such names, the factor 8 multiplies the total
    by at most e^(1/8), which leaves it under delta.
    """
    if examples <= categories:
        return math.inf
    naming = categories * math.log(8 * columns * examples)
    log_hypotheses = log_decision_lists(max(features, 2), unknowns)
    return (log_hypotheses + naming - math.log(delta)) / (examples - categories)


def threshold_epsilon(examples: int, delta: float) -> float:
    """The error certified for a threshold that fits every example: two of them fix it and its direction."""
    if examples <= 2:
        return math.inf
    return (2 * math.log(examples) - math.log(delta)) / (examples - 2)


def binomial_epsilon(errors: int, examples: int, delta: float) -> float:
    """The exact (Clopper-Pearson) bound: the error rate at which so few errors have probability delta."""
    if errors >= examples:
        return 1.0
    counts = np.arange(errors + 1)
    log_choices = np.concatenate(([0.0], np.cumsum(np.log((examples - counts[1:] + 1) / counts[1:]))))
    low, high = 0.0, 1.0
    while high - low > 1e-12 * high:
        rate = (low + high) / 2
        terms = log_choices + counts * math.log(rate) + (examples - counts) * math.log1p(-rate)
        if np.logaddexp.reduce(terms) > math.log(delta):
            low = rate
        else:
            high = rate
    return high
